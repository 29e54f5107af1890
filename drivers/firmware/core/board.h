/* What a port to another processor supplies. It then calls controller_start once, and controller_poll for ever. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* For busy loops, which run faster with the registers to themselves. */
#define APART __attribute__((noinline))

/* Valve n is bit n / 32 of byte n % 32: each byte is one clock of eight parallel shift-register chains. */
enum { CHAIN_LENGTH = 32, VALVES = 8 * CHAIN_LENGTH };

uint32_t board_ticks(void); /* from FIRST_TICK, at TICKS_PER_S */
uint32_t board_count(void); /* the encoder, from FIRST_COUNT; read at least every NAP_TICKS */
uint8_t board_inputs(void); /* PERMIT, MAINTENANCE, AIR and BELT_RUNNING */
void board_set_valves(const uint8_t image[CHAIN_LENGTH]);
void board_set_ready(bool high);
uint8_t board_received(const uint8_t **bytes); /* how many bytes from the host are waiting there */
void board_consume(uint8_t count);
uint8_t board_write_room(void);
void board_write(uint8_t byte);
void board_flush(void); /* starts sending what has been written */

/* From a pulse's moment to its outputs takes about this long, so the core works that far ahead. */
enum { LATENCY_TICKS = 6 };

void controller_start(bool after_hang);

/* Does a little work. When it returns false, the next call can wait NAP_TICKS, or until a byte or count arrives. */
bool controller_poll(void);
enum { NAP_TICKS = 16 };
