/* Between float32 and quantised integers.
 *
 * Table: a Channel for each scale. */
#include "quantize.h"

#include "../arch/dsp/elementwise.h"
#include "../elements.h"

enum { INPUT, CHANNELS, OUTPUT, BUFFER_COUNT };
enum { BLOCK = 8, FRACTION_BITS = 16, DOUBT = 8 };

typedef NNQuantizeChannel Channel;

static bool fits(const NNQuantize *p, uint32_t reals, uint32_t channels, uint32_t integers) {
    uint32_t count = nn_product(nn_product(p->outer, p->along), p->inner);
    return (nn_is_narrow(p->type) || p->type == NNTensorType_I32) && count && count <= reals / sizeof(float) &&
           count <= nn_capacity(integers, p->type) && p->along <= channels / sizeof(Channel);
}

static bool check_quantize(const void *params, const uint32_t sizes[]) {
    return fits(params, sizes[INPUT], sizes[CHANNELS], sizes[OUTPUT]);
}

static bool check_dequantize(const void *params, const uint32_t sizes[]) {
    return fits(params, sizes[OUTPUT], sizes[CHANNELS], sizes[INPUT]);
}

/* As nn_nearest(), but exact only as far as a narrow type reaches. */
NN_INLINE int32_t nearest_narrow(float x, bool ties_to_even) {
    enum { WHOLE_FROM = 3 << 22, FAR = 1 << 17 }; /* Floats around WHOLE_FROM have no fractional bits. */
    if (ties_to_even) return nn_clamp(nn_truncate(x + WHOLE_FROM), WHOLE_FROM - FAR, WHOLE_FROM + FAR) - WHOLE_FROM;
    const int32_t halves = x > -FAR ? nn_truncate(x + x) : -2 * FAR;
    return halves - ((halves - (halves >> 31)) >> 1);
}

NN_OUT_OF_LINE void divide_to_bytes(const float *from, const float *end, uint8_t *to, Channel by, bool ties_to_even) {
    if (ties_to_even)
        while (from != end) *to++ = (uint8_t)nn_saturate_s8(nn_sum(nearest_narrow(*from++ / by.scale, true), by.zero));
    else
        while (from != end) *to++ = (uint8_t)nn_saturate_s8(nn_sum(nearest_narrow(*from++ / by.scale, false), by.zero));
}

/* Multiplies by the reciprocal instead, and counts in 65,536ths of a step. Wherever the result does not saturate, that
 * is within 6 of the quotient: three roundings of a number up to 2^24, one of the sum, and the truncation. The offset
 * puts each rounding edge DOUBT above a whole number, and this stops before a block with a value that close to one.
 * A NaN becomes 0, which is that close. Returns how many values it has done. */
NN_OUT_OF_LINE uint32_t multiply_to_bytes(const float *start, uint32_t count, uint8_t *to, float factor, float offset) {
    const float *from = start;
    uint32_t clear = (1 << FRACTION_BITS) - 2 * DOUBT;
    NN_HOLD(clear);
    for (const float *end = from + count / BLOCK * BLOCK; from != end; from += BLOCK, to += BLOCK) {
        float x[BLOCK];
        int32_t fixed[BLOCK];
        NN_UNROLL for (int i = 0; i < BLOCK; i++) x[i] = from[i];
        NN_IN_ORDER();
        NN_UNROLL for (int i = 0; i < BLOCK; i++) x[i] *= factor;
        nn_hold_floats(x, BLOCK);
        NN_UNROLL for (int i = 0; i < BLOCK; i++) x[i] += offset;
        nn_hold_floats(x, BLOCK);
        NN_UNROLL for (int i = 0; i < BLOCK; i++) fixed[i] = nn_truncate(x[i]);
        NN_UNROLL for (int i = 0; i < BLOCK; i++) if (!((uint32_t)fixed[i] & clear)) return (uint32_t)(from - start);
        NN_UNROLL for (int i = 0; i < BLOCK; i++) fixed[i] = NN_WHOLE_S8(fixed[i], FRACTION_BITS);
        NN_UNROLL for (int i = 0; i < BLOCK; i += 4) nn_store_four(to + i, fixed + i);
    }
    return (uint32_t)(from - start);
}

static void quantize_s8(const float *from, uint32_t count, uint8_t *to, Channel by, bool ties_to_even) {
    enum { AFTER_A_DOUBT = 32 }; /* values to divide. Some inputs have all their values halfway between two steps. */
    if (count < BLOCK || !(by.scale > 0x1p-100f && by.scale < 0x1p100f)) {
        divide_to_bytes(from, from + count, to, by, ties_to_even);
        return;
    }
    const float one = 1 << FRACTION_BITS, factor = one / by.scale, offset = ((float)by.zero + 0.5f) * one + DOUBT;
    for (uint32_t at = 0, end; at != count; at = end) {
        at += multiply_to_bytes(from + at, count - at, to + at, factor, offset);
        end = count - at > AFTER_A_DOUBT ? at + AFTER_A_DOUBT : count;
        divide_to_bytes(from + at, from + end, to + at, by, ties_to_even);
    }
}

static void run_quantize(const void *params, void *const buffers[]) {
    const NNQuantize p = *(const NNQuantize *)params;
    const float *input = buffers[INPUT];
    uint8_t *output = buffers[OUTPUT];
    for (uint32_t row = 0, i = 0; row < p.outer * p.along; row++) {
        const Channel channel = ((const Channel *)buffers[CHANNELS])[row % p.along];
        const uint32_t end = i + p.inner;
        if (p.type == NNTensorType_I8) {
            quantize_s8(input + i, p.inner, output + i, channel, p.ties_to_even);
        } else if (p.type == NNTensorType_U8) {
            const Channel as_signed = {channel.scale, nn_sum(channel.zero, INT8_MIN)};
            quantize_s8(input + i, p.inner, output + i, as_signed, p.ties_to_even);
            for (; end - i >= 4; i += 4) nn_store_word(output + i, nn_load_word(output + i) ^ 0x80808080u);
            for (; i != end; i++) output[i] ^= 0x80;
        } else if (p.type == NNTensorType_I16) {
            for (; i != end; i++) {
                int32_t steps = nearest_narrow(input[i] / channel.scale, p.ties_to_even);
                nn_store_narrow(NNTensorType_I16, output, i, nn_saturate_s16(nn_sum(steps, channel.zero)));
            }
        } else {
            for (; i != end; i++) {
                int64_t value = (int64_t)nn_nearest(input[i] / channel.scale, p.ties_to_even) + channel.zero;
                value = value < INT32_MIN ? INT32_MIN : value > INT32_MAX ? INT32_MAX : value;
                nn_store_integer(NNTensorType_I32, output, i, value);
            }
        }
        i = end;
    }
}

/* Does the whole blocks from `i` on, and returns where they end. */
NN_INLINE uint32_t dequantize_blocks(uint32_t type, const void *input, uint32_t i, uint32_t end, float *output,
                                     Channel by) {
    const uint32_t width = type == NNTensorType_I16 ? 2 : 1, rest = end - (end - i) % BLOCK;
    const uint8_t *from = (const uint8_t *)input + i * width;
    for (float *to = output + i; to != output + rest; from += BLOCK * width, to += BLOCK) {
        int32_t steps[BLOCK];
        float x[BLOCK];
        NN_UNROLL for (uint32_t at = 0; at < BLOCK; at++) steps[at] = nn_load_narrow(type, from, at);
        NN_IN_ORDER();
        NN_UNROLL for (int at = 0; at < BLOCK; at++) x[at] = (float)nn_difference(steps[at], by.zero) * by.scale;
        NN_UNROLL for (uint32_t at = 0; at < BLOCK; at++) nn_store_float(to, at, x[at]);
    }
    return rest;
}

NN_OUT_OF_LINE uint32_t dequantize_narrow(uint32_t type, const void *input, uint32_t i, uint32_t end, float *output,
                                          Channel by) {
    if (type == NNTensorType_I8) return dequantize_blocks(NNTensorType_I8, input, i, end, output, by);
    if (type == NNTensorType_U8) return dequantize_blocks(NNTensorType_U8, input, i, end, output, by);
    return dequantize_blocks(NNTensorType_I16, input, i, end, output, by);
}

static void run_dequantize(const void *params, void *const buffers[]) {
    const NNQuantize p = *(const NNQuantize *)params;
    const void *input = buffers[INPUT];
    float *output = buffers[OUTPUT];
    for (uint32_t row = 0, i = 0; row < p.outer * p.along; row++) {
        const Channel channel = ((const Channel *)buffers[CHANNELS])[row % p.along];
        const uint32_t end = i + p.inner;
        if (p.inner >= BLOCK && nn_is_narrow(p.type)) i = dequantize_narrow(p.type, input, i, end, output, channel);
        for (; i != end; i++) {
            int32_t steps = nn_difference((int32_t)nn_load_integer(p.type, input, i), channel.zero);
            nn_store_float(output, i, (float)steps * channel.scale);
        }
    }
}

const NNKernel nn_kernel_quantize = {check_quantize, run_quantize, sizeof(NNQuantize), BUFFER_COUNT, OUTPUT};
const NNKernel nn_kernel_dequantize = {check_dequantize, run_dequantize, sizeof(NNQuantize), BUFFER_COUNT, OUTPUT};
