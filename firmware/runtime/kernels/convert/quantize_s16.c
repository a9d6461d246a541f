/* From float32 to int16 with one scale and a zero point of 0.
 *
 * It multiplies by the reciprocal, and counts in 16,384ths of a step. Wherever the result does not saturate, that is
 * within 130 of the quotient: three roundings of a number up to 2^29, one of the sum, and the truncation. The offset
 * puts each rounding edge DOUBT above a whole number, and a value that close to one is divided. So is a NaN, which
 * becomes 0. */
#include "quantize_s16.h"

#include "../arch/dsp/elementwise.h"
#include "../elements.h"

enum { INPUT, OUTPUT, BUFFER_COUNT };
enum { BLOCK = 8, FRACTION_BITS = 14, DOUBT = 256 };

#ifdef __GNUC__
#define LIKELY(condition) __builtin_expect(condition, 1)
#else
#define LIKELY(condition) (condition)
#endif

static bool check(const void *params, const uint32_t sizes[]) {
    const NNQuantizeS16 *p = params;
    return p->count <= sizes[INPUT] / sizeof(float) && p->count <= sizes[OUTPUT] / sizeof(int16_t);
}

NN_INLINE void store(int16_t *to, uint32_t index, int32_t steps) {
    nn_store_narrow(NNTensorType_I16, to, index, nn_saturate_s16(steps));
}

NN_OUT_OF_LINE int32_t divided(const NNQuantizeS16 *p, float x) { return nn_nearest(x / p->scale, p->ties_to_even); }

static void run(const void *params, void *const buffers[]) {
    const NNQuantizeS16 *p = params;
    const float one = 1 << FRACTION_BITS, factor = one / p->scale, offset = one / 2 + DOUBT, *from = buffers[INPUT];
    int16_t *to = buffers[OUTPUT];
    for (const float *end = from + p->count / BLOCK * BLOCK; from != end; from += BLOCK, to += BLOCK) {
        float x[BLOCK];
        NN_UNROLL for (int i = 0; i < BLOCK; i++) x[i] = from[i];
        NN_IN_ORDER();
        NN_UNROLL for (int i = 0; i < BLOCK; i++) x[i] *= factor;
        nn_hold_floats(x, BLOCK);
        NN_UNROLL for (int i = 0; i < BLOCK; i++) x[i] += offset;
        nn_hold_floats(x, BLOCK);
        NN_UNROLL for (uint32_t i = 0; i < BLOCK; i++) {
            int32_t fixed = nn_truncate(x[i]);
            bool is_sure = fixed & ((1 << FRACTION_BITS) - 2 * DOUBT);
            store(to, i, LIKELY(is_sure) ? fixed >> FRACTION_BITS : divided(p, from[i]));
        }
    }
    for (uint32_t i = 0; i < p->count % BLOCK; i++) store(to, i, divided(p, from[i]));
}

const NNKernel nn_kernel_quantize_s16 = {check, run, sizeof(NNQuantizeS16), BUFFER_COUNT, OUTPUT};
