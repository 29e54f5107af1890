/* A valve is open while any pulse covers it, unless its on-time or duty limit is holding it shut. */
#pragma once
#include "board.h"

enum { SWEEP_STEP_TICKS = 16, SWEEP_STEPS = 16, SWEEP_TICKS = SWEEP_STEPS * SWEEP_STEP_TICKS };

void valves_limit(uint16_t longest_on_ms, uint16_t duty);
void valves_cover(uint8_t first, uint8_t last);
bool valves_uncover(uint8_t first, uint8_t last); /* whether a limit was holding any of them shut */
void valves_uncover_all(void);
bool valves_sweep(void); /* every SWEEP_STEP_TICKS; true when it has been round all the valves */
void valves_show(void);  /* puts any changes on the outputs */
