#include "frames.h"

#include <string.h>

enum { END = 0xC0, ESCAPE = 0xDB, ESCAPED_END = 0xDC, ESCAPED_ESCAPE = 0xDD, BYTES_A_CALL = 6 };
#define CRC_POLYNOMIAL 0xEDB88320UL
#define CRC_RESIDUE 0xDEBB20E3UL /* what any message followed by its own CRC leaves in the register */

uint8_t frames_in[LONGEST_FRAME];
uint8_t frames_out[sizeof frames_out];
uint8_t frames_bad;

static uint32_t crc_table[256], in_crc = UINT32_MAX, out_crc;
static uint16_t in_length;
static bool in_escape, in_spoilt;
static uint8_t out_at, out_message, out_length;

static inline __attribute__((always_inline)) uint32_t crc_step(uint32_t crc, uint8_t byte) {
    return crc_table[(uint8_t)(crc ^ byte)] ^ (crc >> 8);
}

void frames_start(void) {
    for (uint16_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (uint8_t bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (crc & 1 ? CRC_POLYNOMIAL : 0);
        crc_table[byte] = crc;
    }
}

static int16_t end_frame(void) {
    bool sound = in_length > CRC_BYTES && in_crc == CRC_RESIDUE && !in_spoilt && !in_escape;
    int16_t message = sound ? (int16_t)in_length - CRC_BYTES : MORE_WAITING;
    if (!sound && in_length) frames_bad++;
    in_length = 0;
    in_crc = UINT32_MAX;
    in_escape = in_spoilt = false;
    return message;
}

int16_t frames_receive(void) {
    for (uint8_t left = BYTES_A_CALL; left; left--) {
        int16_t next = board_read();
        if (next < 0) return NOTHING_WAITING;
        uint8_t byte = next;
        if (byte == END) return end_frame();
        if (in_escape) {
            in_escape = false;
            in_spoilt |= byte != ESCAPED_END && byte != ESCAPED_ESCAPE;
            byte = byte == ESCAPED_END ? END : ESCAPE;
        } else if (byte == ESCAPE) {
            in_escape = true;
            continue;
        }
        if (in_length == LONGEST_FRAME) {
            in_spoilt = true;
        } else {
            frames_in[in_length++] = byte;
            in_crc = crc_step(in_crc, byte);
        }
    }
    return MORE_WAITING;
}

void frames_send(uint8_t length) {
    out_at = 0;
    out_message = length;
    out_length = length + CRC_BYTES;
    out_crc = UINT32_MAX;
}

bool frames_sending(void) { return out_at != out_length; }

bool frames_transmit(void) {
    if (!frames_sending() || board_write_room() < 2 * BYTES_A_CALL + 2) return false;
    if (out_at == 0) board_write(END);
    for (uint8_t left = BYTES_A_CALL; left && out_at < out_length; left--) {
        if (out_at == out_message) {
            uint32_t crc = ~out_crc;
            memcpy(frames_out + out_at, &crc, CRC_BYTES);
        }
        uint8_t byte = frames_out[out_at++];
        out_crc = crc_step(out_crc, byte);
        if (byte == END || byte == ESCAPE) {
            board_write(ESCAPE);
            byte = byte == END ? ESCAPED_END : ESCAPED_ESCAPE;
        }
        board_write(byte);
    }
    if (out_at == out_length) board_write(END);
    return true;
}
