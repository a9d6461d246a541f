/* Int8 subtraction and squared difference with broadcasting. It is fastest for a row less its mean, which is how
 * converters spell a normalisation.
 *
 * TFLite brings both operands to twice the coarser scale, which is a plain shift for the operand that has that scale.
 */
#include "difference_s8.h"

#include "../../kernel.h"
#include "../arch/dsp/elementwise.h"
#include "rescale.h"

enum { COARSE, FINE, OUTPUT, BUFFER_COUNT };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNDifferenceS8 *p = params;
    return p->headroom < 32 && nn_broadcast_fits(&p->broadcast, sizes[COARSE], sizes[FINE], sizes[OUTPUT]);
}

/* All of the difference that does not depend on the coarser operand. */
NN_INLINE uint32_t fine_term(const NNDifferenceS8 *p, int32_t value) {
    return (uint32_t)nn_rescale((uint32_t)value << p->headroom, p->fine) * p->factors[FINE] + p->offset;
}

/* A difference that is not to be squared comes doubled, as nn_rescale() wants its sum. */
NN_INLINE int8_t finish(uint32_t difference, NNRescale by, bool squared) {
    by.bias = difference;
    if (!squared) return nn_saturate_s8(nn_rescale(0, by));
    const int32_t product = nn_add_high_product(by.rounding, (int32_t)(2 * difference * difference), by.multiplier);
    return nn_saturate_s8(nn_shift_right(product, by.shift));
}

NN_INLINE void row_less_value(const NNDifferenceS8 *p, const int8_t *row, uint32_t term, int8_t *to, bool squared) {
    const NNRescale by = p->result;
    const uint32_t length = p->broadcast.shape[0], factor = p->factors[COARSE];
    for (const int8_t *end = row + length / 4 * 4; row != end; row += 4, to += 4) {
        uint32_t values[4];
        NN_UNROLL for (int i = 0; i < 4; i++) values[i] = (uint32_t)row[i];
        NN_IN_ORDER();
        NN_UNROLL for (int i = 0; i < 4; i++) to[i] = finish(values[i] * factor + term, by, squared);
    }
    for (uint32_t i = 0; i < length % 4; i++) to[i] = finish((uint32_t)row[i] * factor + term, by, squared);
}

NN_OUT_OF_LINE void beside_value(const NNDifferenceS8 *p, const int8_t *coarse, const int8_t *fine, int8_t *to) {
    const uint32_t term = fine_term(p, *fine);
    if (p->squared)
        row_less_value(p, coarse, term, to, true);
    else
        row_less_value(p, coarse, term, to, false);
}

NN_OUT_OF_LINE void beside_row(const NNDifferenceS8 *params, const int8_t *coarse, const int8_t *fine, int8_t *to) {
    const NNDifferenceS8 p = *params;
    const uint32_t coarse_step = p.broadcast.strides[COARSE][0], fine_step = p.broadcast.strides[FINE][0];
    for (const int8_t *end = to + p.broadcast.shape[0]; to != end; coarse += coarse_step, fine += fine_step)
        *to++ = finish((uint32_t)*coarse * p.factors[COARSE] + fine_term(&p, *fine), p.result, p.squared);
}

static void run(const void *params, void *const buffers[]) {
    const NNDifferenceS8 p = *(const NNDifferenceS8 *)params;
    const NNBroadcast *shape = &p.broadcast;
    const bool has_values = shape->strides[COARSE][0] && !shape->strides[FINE][0];
    const uint32_t plane = shape->rank > 1 ? shape->shape[1] : 1;
    int8_t *to = buffers[OUTPUT];
    for (uint32_t first = 0, rows = nn_broadcast_rows(shape); first < rows; first += plane) {
        const int8_t *coarse = (const int8_t *)buffers[COARSE] + nn_broadcast_offset(shape, COARSE, first);
        const int8_t *fine = (const int8_t *)buffers[FINE] + nn_broadcast_offset(shape, FINE, first);
        for (uint32_t row = 0; row < plane; row++, to += shape->shape[0])
            (has_values ? beside_value : beside_row)(&p, coarse + row * shape->strides[COARSE][1],
                                                     fine + row * shape->strides[FINE][1], to);
    }
}

const NNKernel nn_kernel_difference_s8 = {check, run, sizeof(NNDifferenceS8), BUFFER_COUNT, OUTPUT};
