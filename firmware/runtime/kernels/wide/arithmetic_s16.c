/* ADD, SUB and MUL of two broadcast tensors of int16, where all zero points are 0 and the factor is below a half. */
#include "arithmetic_s16.h"
#include "../elements.h"
#include "../float/pairwise.h"

static const NNWidths WIDTHS = {{2, 2, 2}};
enum { HEADROOM = NN_ARITHMETIC_S16_HEADROOM };

static bool check(const void *params, const uint32_t sizes[]) { return nn_pairwise_fits(params, WIDTHS, sizes); }

/* As nn_scale(), for a value of at most 2^30 in size. */
NN_INLINE int32_t scaled(int32_t value, NNShrink by) {
    int32_t once = nn_multiply_q31(value, by.multiplier);
    return nn_shift_right(nn_sum(nn_sum(once, by.half), once >> 31), by.shift);
}

NN_INLINE void store(int16_t *to, int32_t value, int32_t low, int32_t high) {
    nn_store_narrow(NNTensorType_I16, to, 0, nn_clamp(value, low, high));
}

static void multiply(const void *params, const void *first, const void *second, void *result) {
    const NNArithmeticS16 *p = params;
    const uint32_t a_step = p->broadcast.strides[0][0], b_step = p->broadcast.strides[1][0];
    const int16_t *a = first, *b = second, low = p->low, high = p->high;
    const NNShrink by = p->result;
    for (int16_t *to = result, *end = to + p->broadcast.shape[0]; to != end; a += a_step, b += b_step)
        store(to++, scaled(*a * *b, by), low, high);
}

static void add(const void *params, const void *first, const void *second, void *result) {
    const NNArithmeticS16 p = *(const NNArithmeticS16 *)params; /* RAM is faster than flash */
    const int16_t *a = first, *b = second;
    for (int16_t *to = result, *end = to + p.broadcast.shape[0]; to != end; to++) {
        int32_t fine = nn_times(scaled(*a * (1 << HEADROOM), p.first), p.signs[0]);
        store(to, scaled(nn_sum(fine, nn_times(*b * p.signs[1], 1 << (HEADROOM - 1))), p.result), p.low, p.high);
        a += p.broadcast.strides[0][0], b += p.broadcast.strides[1][0];
    }
}

static void run(const void *params, void *const buffers[]) {
    nn_pairwise_run(params, WIDTHS, buffers, ((const NNArithmeticS16 *)params)->signs[0] ? add : multiply);
}

const NNKernel nn_kernel_arithmetic_s16 = {check, run, sizeof(NNArithmeticS16), NN_PAIRWISE_BUFFERS, NN_RESULT};
