/* A second port of the firmware's core, to this computer, for running under the sanitizers.
 * It plays standard input as the host's bytes, one a tick, and prints how many times a valve opened. */
#include <stdio.h>

#include "board.h"
#include "protocol.h"

static uint8_t input[1 << 22], shown[CHAIN_LENGTH];
static size_t input_length, input_at;
static uint32_t polls, openings;

uint32_t board_ticks(void) { return FIRST_TICK + input_at; }
uint32_t board_count(void) { return FIRST_TICK + input_at - 3 * (polls % 1024 > 512 ? polls % 512 : 0); }
uint8_t board_inputs(void) { return polls % 200000 < 100 ? 0 : PERMIT | MAINTENANCE | AIR; }
void board_set_ready(bool high) { (void)high; }
uint8_t board_write_room(void) { return polls % 7 ? 255 : 0; }
void board_write(uint8_t byte) { (void)byte; }
void board_flush(void) {}
void board_consume(uint8_t count) { input_at += count; }

uint8_t board_received(const uint8_t **bytes) {
    *bytes = input + input_at;
    return input_length - input_at < polls % 20 ? input_length - input_at : polls % 20;
}

void board_set_valves(const uint8_t image[CHAIN_LENGTH]) {
    for (int at = 0; at < CHAIN_LENGTH; at++) {
        openings += __builtin_popcount(image[at] & ~shown[at]);
        shown[at] = image[at];
    }
}

int main(void) {
    input_length = fread(input, 1, sizeof input, stdin);
    controller_start(false);
    for (; input_at < input_length; polls++) controller_poll();
    printf("%u\n", openings);
}
