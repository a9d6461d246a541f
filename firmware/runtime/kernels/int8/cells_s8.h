/* The part of a pool's window that lies inside an int8 image. */
#ifndef NN_CELLS_S8_H
#define NN_CELLS_S8_H

#include <stdint.h>

enum { NN_MOST_CELLS = 1 << 23 }; /* so that a sum fits in an int32 */
enum { NN_SUMS_AT_ONCE = 8 };

typedef struct {
    const int8_t *corner;
    int32_t height, width, channels, line;
} NNCellsS8;

/* Adds up the cells of some channels, from `channel` on. Returns how many channels that was: at least 1. */
int32_t nn_sum_cells(const NNCellsS8 *cells, int32_t channel, int32_t sums[NN_SUMS_AT_ONCE]);

/* Halves round away from zero. */
static inline int8_t nn_rounded_mean(int32_t sum, int32_t count) {
    return (int8_t)((sum + (sum > 0 ? count / 2 : -(count / 2))) / count);
}

#endif
