/* Faults that the host orders, so that one test of recovery runs in a simulator and on a real board. */
#ifndef PROVOCATION_H
#define PROVOCATION_H

#include "outcome.h"

void provocation_forget(void);

/* Replaces any earlier order. */
Outcome provocation_arm(const WireProvocation *request);

/* A bit may flip from the arena's offset `low` up to, but not at, `high`. */
void provocation_before_layer(uint32_t layer, uint8_t *(*byte_at)(int32_t), int32_t low, int32_t high);

/* How many of the next flash operations may happen. If that is fewer than asked for, reset after them. */
uint32_t provocation_allow_flash(uint32_t operations);

#endif
