/* The steps around a dynamically quantised layer: floats to uint8, those to int16, and its int32 sums to floats. */
#include "run_time_scale.h"

#include "../arch/dsp/elementwise.h"
#include "../elements.h"
#include "../wide/wide.h"
#include "quantize.h"

enum { REALS, BYTES, SCALE, ZERO, QUANTIZE_BUFFERS };
enum { VALUES, GIVEN_ZERO, CENTRED, SUBTRACT_BUFFERS };
enum { SUMS, FLOATS, CAST_BUFFERS };

extern const NNKernel nn_kernel_quantize;

static bool check_quantize(const void *params, const uint32_t sizes[]) {
    const NNDynamic *p = params;
    return p->count <= sizes[REALS] / sizeof(float) && p->count <= sizes[BYTES] && sizes[SCALE] >= sizeof(float) &&
           sizes[ZERO];
}

static void run_quantize(const void *params, void *const buffers[]) {
    const NNQuantize whole = {1, 1, ((const NNDynamic *)params)->count, NNTensorType_U8, true};
    float low = 0, high = 0;
    for (const float *at = buffers[REALS], *end = at + whole.inner; at != end; at++) {
        low = *at < low ? *at : low;
        high = *at > high ? *at : high;
    }
    NNQuantizeChannel by = {high > low ? (high - low) / UINT8_MAX : 1, 0};
    by.zero = nn_clamp(nn_nearest(-low / by.scale, true), 0, UINT8_MAX);
    nn_kernel_quantize.run(&whole, (void *[]){buffers[REALS], &by, buffers[BYTES]});
    nn_store_float(buffers[SCALE], 0, by.scale);
    *(uint8_t *)buffers[ZERO] = (uint8_t)by.zero;
}

static bool check_subtract(const void *params, const uint32_t sizes[]) {
    const NNDynamic *p = params;
    return p->count <= sizes[VALUES] && sizes[GIVEN_ZERO] && p->count <= sizes[CENTRED] / sizeof(int16_t);
}

static void run_subtract(const void *params, void *const buffers[]) {
    const NNDynamic *p = params;
    uint16_t type = p->is_signed ? NNTensorType_I8 : NNTensorType_U8;
    NNWideFormat format = {type, (int16_t)nn_load_narrow(type, buffers[GIVEN_ZERO], 0)};
    nn_wide_centre(buffers[CENTRED], format, buffers[VALUES], 0, p->count);
}

static bool check_cast(const void *params, const uint32_t sizes[]) {
    const NNDynamic *p = params;
    return p->count <= sizes[SUMS] / sizeof(int32_t) && p->count <= sizes[FLOATS] / sizeof(float);
}

static void run_cast(const void *params, void *const buffers[]) {
    enum { BLOCK = 8 };
    const int32_t *sums = buffers[SUMS];
    float *to = buffers[FLOATS];
    uint32_t left = ((const NNDynamic *)params)->count;
    for (; left >= BLOCK; left -= BLOCK, sums += BLOCK, to += BLOCK) {
        float x[BLOCK];
        NN_UNROLL for (int i = 0; i < BLOCK; i++) x[i] = (float)sums[i];
        NN_UNROLL for (uint32_t i = 0; i < BLOCK; i++) nn_store_float(to, i, x[i]);
    }
    for (uint32_t i = 0; i < left; i++) nn_store_float(to, i, (float)sums[i]);
}

const NNKernel nn_kernel_dynamic_quantize = {check_quantize, run_quantize, sizeof(NNDynamic), QUANTIZE_BUFFERS, BYTES};
const NNKernel nn_kernel_subtract_zero_point = {check_subtract, run_subtract, sizeof(NNDynamic), SUBTRACT_BUFFERS,
                                                CENTRED};
const NNKernel nn_kernel_sums_to_floats = {check_cast, run_cast, sizeof(NNDynamic), CAST_BUFFERS, FLOATS};
