/* Edges must be quick, so they only count covers. The limits belong to a sweep that samples each valve every 4 ms. */
#include "valves.h"

#include <string.h>

#include "protocol.h"

enum { FULL_DUTY = 256, LONGEST_ON_MS = 1000, VALVES_A_STEP = VALVES / SWEEP_STEPS };

static uint8_t covers[VALVES];
static uint8_t ages[VALVES];       /* sweeps that have found it open, in a row */
static uint16_t heats[VALVES];     /* 256ths of a sweep spent open beyond the duty's share */
static uint8_t recovering[VALVES]; /* it needs the sweep even when nothing covers it */
static uint8_t image[CHAIN_LENGTH], held_shut[CHAIN_LENGTH];
static bool changed;
static uint8_t oldest, warming, sweep_at;
static uint16_t cooling, hottest;

static const uint8_t chain_bits[8] = {1, 2, 4, 8, 16, 32, 64, 128};

void valves_limit(uint16_t longest_on_ms, uint16_t duty) {
    uint32_t longest_us = 1000UL * (longest_on_ms < LONGEST_ON_MS ? longest_on_ms : LONGEST_ON_MS);
    if (longest_us) longest_us -= 1000; /* a sweep may be late */
    oldest = longest_us / (SWEEP_TICKS * (1000000UL / TICKS_PER_S));
    hottest = (uint16_t)oldest * FULL_DUTY;
    cooling = duty < 1 ? 1 : duty > FULL_DUTY ? FULL_DUTY : duty;
    warming = FULL_DUTY - cooling;
}

/* Runs the statement for each valve in a range, with `cover` its count and `bit` its place in image[at]. */
#define FOR_EACH_VALVE(first, last, statement)                                \
    uint8_t *cover = covers + (first), left = (last) - (first);               \
    uint8_t at = (first) % CHAIN_LENGTH, bit = chain_bits[(first) / CHAIN_LENGTH]; \
    do {                                                                      \
        statement;                                                            \
        cover++;                                                              \
        if (++at == CHAIN_LENGTH) at = 0, bit <<= 1;                          \
    } while (left--)

void valves_cover(uint8_t first, uint8_t last) {
    FOR_EACH_VALVE(first, last, {
        ++*cover;
        image[at] |= bit & ~held_shut[at];
    });
    changed = true;
}

bool valves_uncover(uint8_t first, uint8_t last) {
    uint8_t limited = 0;
    FOR_EACH_VALVE(first, last, {
        limited |= bit & held_shut[at];
        if (!--*cover) image[at] &= ~bit;
    });
    changed = true;
    return limited;
}

void valves_uncover_all(void) {
    memset(image, 0, sizeof image);
    board_set_valves(image);
    memset(covers, 0, sizeof covers);
}

static APART void look_at(uint8_t valve) {
    uint8_t bit = chain_bits[valve / CHAIN_LENGTH], at = valve % CHAIN_LENGTH;
    uint16_t heat = heats[valve];
    if (image[at] & bit) {
        heat += warming;
        if (++ages[valve] >= oldest || heat >= hottest) {
            held_shut[at] |= bit;
            image[at] &= ~bit;
            changed = true;
        }
        recovering[valve] = true;
    } else {
        ages[valve] = 0;
        heat = heat > cooling ? heat - cooling : 0;
        if (!covers[valve] && heat <= hottest / 2) held_shut[at] &= ~bit;
        recovering[valve] = heat || covers[valve];
    }
    heats[valve] = heat;
}

APART bool valves_sweep(void) {
    const uint8_t *cover = covers + sweep_at, *is_recovering = recovering + sweep_at;
    uint8_t valve = sweep_at, stop = sweep_at += VALVES_A_STEP;
    do {
        if (*cover++ | *is_recovering++) look_at(valve);
    } while (++valve != stop);
    return stop == 0;
}

void valves_show(void) {
    if (changed) board_set_valves(image);
    changed = false;
}
