#ifndef NN_MOVE_H
#define NN_MOVE_H

#include <stdint.h>

/* Copies by words, from the start, so `to` may overlap `from` if it lies below it. A small libc goes by bytes. */
void nn_move_forward(uint8_t *to, const uint8_t *from, uint32_t size);

/* Runs of bytes that lie a step apart on each side. A step may be negative, or 0. */
typedef struct {
    uint32_t size, count;
    int32_t from_step, to_step;
} NNRuns;

/* As nn_move_forward() on each run in turn. There is at least one. */
void nn_move_runs(uint8_t *to, const uint8_t *from, const NNRuns *runs);

#endif
