/* SLIP frames that end in a CRC-32. Both directions move a few bytes a call, so that no valve waits for them. */
#pragma once
#include "board.h"
#include "protocol.h"

enum { CRC_BYTES = 4, NOTHING_WAITING = -1, MORE_WAITING = 0 };

extern uint8_t frames_in[LONGEST_FRAME];
extern uint8_t frames_out[sizeof(Report) + MOST_OUTCOMES * sizeof(Outcome) + CRC_BYTES];
extern uint8_t frames_bad;

void frames_start(void);
int16_t frames_receive(void); /* above zero: the length of a sound message, in frames_in until the next call */
void frames_send(uint8_t length); /* of frames_out, which is in use while frames_sending */
bool frames_sending(void);
bool frames_transmit(void); /* whether it moved any bytes */
