#include "frames.h"

#include <string.h>

enum { END = 0xC0, ESCAPE = 0xDB, ESCAPED_END = 0xDC, ESCAPED_ESCAPE = 0xDD, BYTES_A_CALL = 12 };
#define CRC_POLYNOMIAL 0xEDB88320UL
#define CRC_RESIDUE 0xDEBB20E3UL /* what any message followed by its own CRC leaves in the register */

uint8_t frames_in[LONGEST_FRAME];
uint8_t frames_out[sizeof frames_out];
uint8_t frames_bad;

static uint32_t crc_table[256], in_crc = UINT32_MAX, out_crc;
static uint8_t *in_at = frames_in;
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
    int16_t length = in_at - frames_in;
    bool sound = length > CRC_BYTES && in_crc == CRC_RESIDUE && !in_spoilt && !in_escape;
    if (!sound && length) frames_bad++;
    in_at = frames_in;
    in_crc = UINT32_MAX;
    in_escape = in_spoilt = false;
    return sound ? length - CRC_BYTES : MORE_WAITING;
}

APART int16_t frames_receive(void) {
    const uint8_t *next;
    uint8_t waiting = board_received(&next);
    if (!waiting) return NOTHING_WAITING;
    if (waiting > BYTES_A_CALL) waiting = BYTES_A_CALL;
    uint8_t left = waiting;
    uint32_t crc = in_crc;
    uint8_t *at = in_at;
    bool ended = false;
    do {
        uint8_t byte = *next++;
        left--;
        if (byte == END) {
            ended = true;
            break;
        }
        if (in_escape) {
            in_escape = false;
            in_spoilt |= byte != ESCAPED_END && byte != ESCAPED_ESCAPE;
            byte = byte == ESCAPED_END ? END : ESCAPE;
        } else if (byte == ESCAPE) {
            in_escape = true;
            continue;
        }
        if (at == frames_in + LONGEST_FRAME) {
            in_spoilt = true;
        } else {
            *at++ = byte;
            crc = crc_step(crc, byte);
        }
    } while (left);
    board_consume(waiting - left);
    in_crc = crc;
    in_at = at;
    return ended ? end_frame() : MORE_WAITING;
}

void frames_send(uint8_t length) {
    out_at = 0;
    out_message = length;
    out_length = length + CRC_BYTES;
    out_crc = UINT32_MAX;
}

bool frames_sending(void) { return out_at != out_length; }

APART bool frames_transmit(void) {
    if (!frames_sending() || board_write_room() < 2 * BYTES_A_CALL + 2) return false;
    uint8_t at = out_at, stop = at < out_message ? out_message : out_length;
    if (stop - at > BYTES_A_CALL) stop = at + BYTES_A_CALL;
    uint32_t crc = out_crc;
    if (at == 0) board_write(END);
    do {
        uint8_t byte = frames_out[at];
        crc = crc_step(crc, byte);
        if (byte == END || byte == ESCAPE) {
            board_write(ESCAPE);
            byte = byte == END ? ESCAPED_END : ESCAPED_ESCAPE;
        }
        board_write(byte);
    } while (++at != stop);
    out_at = at;
    out_crc = crc;
    if (at == out_message) {
        crc = ~crc;
        memcpy(frames_out + at, &crc, CRC_BYTES);
    }
    if (at == out_length) board_write(END);
    board_flush();
    return true;
}
