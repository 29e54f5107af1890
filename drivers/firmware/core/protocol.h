/* The messages of docs/protocol.md. Fields are little-endian, as the processor must be. */
#pragma once
#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "messages are read in place");

enum { VERSION = 1, LONGEST_FRAME = 256, MOST_OUTCOMES = 32, OLDEST_AGE = 0xFFFF };
enum { HELLO_KIND = 0x01, COMMAND_KIND = 0x02, DESCRIPTION_KIND = 0x81, REPORT_KIND = 0x82 };
enum { HAS_ENCODER = 0x01, KEEP_LATCHED = 0x02 };
enum { MODE_BITS = 0x03, READY_WANTED = 0x04, REPEAT_OUTCOMES = 0x08, HALF_PACE = 0x10 };
enum { PERMIT = 0x01, MAINTENANCE = 0x02, AIR = 0x04, BELT_RUNNING = 0x08 };
enum { READY = 0x10, LATCHED = 0x20, GREETED = 0x40 };
enum { OFF, LIVE, TEST };
enum { FIRED, LATE, FULL, LIMITED, CLEARED, LOST };

#define TICKS_PER_S 62500UL
/* Just short of the wrap, so that every run proves that a wrap is harmless. */
#define FIRST_TICK (UINT32_MAX - 624999)
#define FIRST_COUNT (UINT32_MAX - 4999)

#define MESSAGE struct __attribute__((packed, may_alias))

typedef MESSAGE {
    uint8_t kind, version;
    uint32_t session;
    uint8_t flags;
    uint16_t longest_on_ms, duty, silence_ms;
} Hello;

typedef MESSAGE {
    uint8_t kind, version;
    uint32_t session, first_session, ticks_per_s;
    uint16_t valves;
    uint8_t slots, hung;
} Description;

typedef MESSAGE {
    uint8_t slot, first_valve, last_valve;
    uint16_t after_base, length;
} Pulse;

typedef MESSAGE {
    uint8_t kind;
    uint16_t number;
    uint8_t flags, trip_acknowledged, next_outcome;
    uint16_t lead_ticks;
    uint32_t inspected_until;
    uint16_t first_pulse;
    uint32_t base;
    Pulse pulses[];
} Command;

typedef MESSAGE {
    uint8_t slot, code;
} Outcome;

typedef MESSAGE {
    uint8_t kind, flags;
    uint32_t ticks, count;
    uint16_t command, command_age, next_pulse;
    uint8_t first_outcome, trip, lapses, bad_frames;
    Outcome outcomes[];
} Report;

/* Whether a wrapping clock or count has got to a mark. */
#define REACHED(position, mark) ((int32_t)((uint32_t)(position) - (uint32_t)(mark)) >= 0)
