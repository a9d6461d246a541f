/* The sums of a recurrent layer's gates: int16 values times int8 weights, each row rescaled to int16 by its own factor.
 *
 * A factor is a word with a multiplier in its upper half and a shift in its lowest byte. A row's result is
 * ((sum * multiplier >> 16 >> shift) + 1) >> 1, which is TFLite's rounding for such layers. The compiler proves that
 * no sum overflows. `words` counts fours of inputs. Neither it nor `rows`, a multiple of 4, may be 0. */
#ifndef NN_GATE_ROWS_H
#define NN_GATE_ROWS_H

#include <stdint.h>

/* Weights, for each four rows: their biases, then int8 [word][row][input 0, 2, 1, 3], then their factors. */
void nn_gate_rows_one(const int16_t *inputs, const uint32_t *weights, uint32_t words, int16_t *sums, uint32_t rows);

/* For four steps, with one read of the weights. `inputs` is [pair][step][2], and `sums` is [step][row].
 * Weights, for each two rows: their biases, then int8 [input][row], then their factors. */
void nn_gate_rows_four(const int16_t *inputs, const uint32_t *weights, uint32_t words, int16_t *sums, uint32_t rows);

#endif
