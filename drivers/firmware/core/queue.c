/* A timing wheel: each pulse hangs in the bucket of its next edge, so adding and firing need no search. */
#include "queue.h"

#include <string.h>

#include "valves.h"

enum { NONE = 0xFF, BUCKET_BITS = 3, BUCKETS = 256 };
enum { FREE, WAITING, OPEN };

Outcome queue_outcomes[256];
uint8_t queue_next_outcome;

typedef struct {
    uint32_t edge;
    uint16_t length;
    uint8_t first_valve, last_valve;
} Slot;

static Slot slots[SLOTS];
static uint8_t states[SLOTS], links[SLOTS], buckets[BUCKETS], queued;
static uint32_t last_position;

static inline uint8_t bucket_of(uint32_t position) { return (uint16_t)position >> BUCKET_BITS; }

static void hang(uint8_t slot, uint32_t edge) {
    uint8_t *head = buckets + bucket_of(edge);
    slots[slot].edge = edge;
    links[slot] = *head;
    *head = slot;
}

static void finish(uint8_t slot, uint8_t code) { queue_outcomes[queue_next_outcome++] = (Outcome){slot, code}; }

void queue_start(void) { memset(buckets, NONE, sizeof buckets); }

APART void queue_add(const Pulse *pulse, uint32_t base, uint32_t position, bool may_fire) {
    uint8_t slot = pulse->slot;
    uint32_t start = base + pulse->after_base;
    if (slot >= SLOTS || states[slot] != FREE) {
        finish(slot, FULL);
    } else if (!may_fire || !pulse->length || pulse->first_valve > pulse->last_valve) {
        finish(slot, CLEARED);
    } else if (REACHED(position, start)) {
        finish(slot, LATE);
    } else {
        slots[slot] = (Slot){start, pulse->length, pulse->first_valve, pulse->last_valve};
        states[slot] = WAITING;
        queued++;
        hang(slot, start);
    }
}

static APART void pass_edge(uint8_t slot, uint32_t position) {
    const Slot *pulse = slots + slot;
    if (states[slot] == WAITING) {
        uint32_t end = pulse->edge + pulse->length;
        states[slot] = OPEN;
        valves_cover(pulse->first_valve, pulse->last_valve);
        /* An end that has gone by already must still hang ahead of the wheel. */
        hang(slot, REACHED(position, end) ? position + 1 : end);
    } else {
        states[slot] = FREE;
        queued--;
        finish(slot, valves_uncover(pulse->first_valve, pulse->last_valve) ? LIMITED : FIRED);
    }
}

APART void queue_run(uint32_t position) {
    uint32_t travel = position - last_position;
    if (!travel) return;
    uint8_t bucket = bucket_of(last_position + 1), last = bucket_of(position);
    last_position = position;
    if (!queued || (int32_t)travel < 0) return;
    if (travel > (BUCKETS - 1) << BUCKET_BITS) bucket = last + 1;
    do {
        for (uint8_t *link = buckets + bucket; *link != NONE;) {
            uint8_t slot = *link;
            if (REACHED(position, slots[slot].edge)) {
                *link = links[slot];
                pass_edge(slot, position);
            } else {
                link = links + slot;
            }
        }
    } while (bucket++ != last);
}

bool queue_edge_near(uint32_t position) {
    uint8_t bucket = bucket_of(position), last = bucket_of(position + NAP_TICKS);
    do {
        for (uint8_t slot = buckets[bucket]; slot != NONE; slot = links[slot])
            if (REACHED(position + NAP_TICKS, slots[slot].edge)) return true;
    } while (bucket++ != last);
    return false;
}

void queue_clear(uint8_t outcome) {
    if (!queued) return;
    valves_uncover_all();
    for (uint8_t slot = 0; slot < SLOTS; slot++) {
        if (states[slot] != FREE) finish(slot, outcome);
        states[slot] = FREE;
    }
    queued = 0;
    queue_start();
}
