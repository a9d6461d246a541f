/* The spectrum of a real frame. `ops/processing/fourier.py` does the same operations in the same order. */
#ifndef NN_FOURIER_H
#define NN_FOURIER_H

#include <stdbool.h>
#include <stdint.h>

#include "../../strict_floats.h"

/* Other lengths are summed bin by bin. */
static inline bool nn_fourier_is_fast(uint32_t length) { return length >= 4 && !(length & (length - 1)); }

/* Writes the squared magnitudes of the first `bins` bins, at most length / 2 + 1, and overwrites the frame.
 *
 * `table` holds cos(2 pi k / length) for each k below `length`; unless the length is fast, -sin of the same follows. */
void nn_fourier_powers(float *frame, uint32_t length, const float *table, uint32_t bins, float *powers);

/* For a fast length. Writes the real and the imaginary part of bins 0 to length / 2, and overwrites the frame. */
void nn_fourier_spectrum(float *frame, uint32_t length, const float *table, float *spectrum);

#endif
