/* Pulses waiting for their edges, and the outcomes of those that are over. */
#pragma once
#include "board.h"
#include "protocol.h"

enum { SLOTS = 255 };

/* A ring. It cannot overflow, since the host reuses a slot only after reading its outcome. */
extern Outcome queue_outcomes[256];
extern uint8_t queue_next_outcome;

void queue_start(void);
void queue_add(const Pulse *pulse, uint32_t base, uint32_t position, bool may_fire);
void queue_run(uint32_t position);
bool queue_edge_near(uint32_t position); /* never false if an edge is within NAP_TICKS */
void queue_clear(uint8_t outcome);
