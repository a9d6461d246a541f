/* conv_f32 and dense_f32 for weights that are an NNMatrixS4, with the same buffers. */
#include "layers_s4.h"

#include "../../kernel.h"
#include "../arch/dsp/elementwise.h"
#include "clamp_f32.h"

enum { INPUT, WEIGHTS, BIAS, OUTPUT, SCRATCH };
enum { GROUP = NN_MATRIX_S4_GROUP };

_Static_assert(GROUP == NN_CONV_F32_CHANNELS, "conv_f32 widens a group at a time");

NN_INLINE void split(uint32_t nibbles, int32_t values[GROUP]) {
    NN_UNROLL for (int c = 0; c < GROUP; c++) values[c] = (int32_t)(nibbles >> 4 * c & 15);
}

/* A row's weights, before their scales. */
NN_INLINE void centre(uint32_t nibbles, const int32_t zeros[GROUP], float steps[GROUP]) {
    int32_t values[GROUP];
    split(nibbles, values);
    NN_UNROLL for (int c = 0; c < GROUP; c++) steps[c] = (float)(values[c] - zeros[c]);
    nn_hold_floats(steps, GROUP);
}

static bool check_conv(const void *params, const uint32_t sizes[]) {
    const NNConvF32S4 *p = params;
    return p->conv.groups == 1 && p->conv.weights.rows == p->weights.rows &&
           p->conv.weights.columns == p->weights.columns && nn_matrix_s4_size(&p->weights) <= sizes[WEIGHTS] &&
           nn_conv_f32_fits(&p->conv, sizes);
}

static void widen(const void *params, const void *weights, uint32_t first, uint32_t count, float *to) {
    (void)count; /* The last group is filled up. */
    const NNMatrixS4 m = ((const NNConvF32S4 *)params)->weights;
    NNMatrixS4Group at = nn_matrix_s4_group(&m, weights, first / GROUP);
    for (uint32_t left = m.rows, rows; left; left -= rows, at.scales += GROUP) {
        const float scales[GROUP] = {at.scales[0], at.scales[1], at.scales[2], at.scales[3]};
        int32_t zeros[GROUP];
        split(m.has_zeros ? *at.nibbles++ : NN_MATRIX_S4_MIDDLES, zeros);
        rows = left < m.block ? left : m.block;
        for (const uint16_t *end = at.nibbles + rows; at.nibbles != end; to += GROUP) {
            float x[GROUP];
            centre(*at.nibbles++, zeros, x);
            NN_UNROLL for (int c = 0; c < GROUP; c++) x[c] *= scales[c];
            nn_hold_floats(x, GROUP);
            NN_UNROLL for (int c = 0; c < GROUP; c++) to[c] = x[c];
        }
    }
}

static void run_conv(const void *params, void *const buffers[]) { nn_conv_f32_run(params, buffers, widen); }

static bool check_dense(const void *params, const uint32_t sizes[]) {
    const NNDenseF32S4 *p = params;
    return nn_matrix_s4_size(&p->weights) <= sizes[WEIGHTS] && p->weights.columns <= sizes[BIAS] / 4 &&
           nn_product(p->batches, p->weights.rows) <= sizes[INPUT] / 4 &&
           nn_product(p->batches, p->weights.columns) <= sizes[OUTPUT] / 4;
}

/* Sets a group's sums, and moves on to the next group. */
NN_OUT_OF_LINE void sum_group(const NNMatrixS4 *m, NNMatrixS4Group *at, const float *input, float result[GROUP]) {
    const uint16_t *nibbles = at->nibbles;
    float totals[GROUP] = {0};
    for (uint32_t left = m->rows, rows; left; left -= rows, at->scales += GROUP) {
        float sums[GROUP] = {0};
        int32_t zeros[GROUP];
        split(m->has_zeros ? *nibbles++ : NN_MATRIX_S4_MIDDLES, zeros);
        rows = left < m->block ? left : m->block;
        for (const float *end = input + rows; input != end; input++) {
            float x[GROUP];
            centre(*nibbles++, zeros, x);
            NN_UNROLL for (int c = 0; c < GROUP; c++) x[c] *= *input;
            nn_hold_floats(x, GROUP);
            NN_UNROLL for (int c = 0; c < GROUP; c++) sums[c] += x[c];
        }
        NN_UNROLL for (int c = 0; c < GROUP; c++) totals[c] += sums[c] * at->scales[c];
    }
    at->nibbles = nibbles;
    NN_UNROLL for (int c = 0; c < GROUP; c++) result[c] = totals[c];
}

static void run_dense(const void *params, void *const buffers[]) {
    const NNDenseF32S4 p = *(const NNDenseF32S4 *)params; /* RAM is faster than flash */
    const float *input = buffers[INPUT], *bias = buffers[BIAS];
    float *output = buffers[OUTPUT], sums[GROUP];
    for (uint32_t left = p.batches; left; left--, input += p.weights.rows) {
        NNMatrixS4Group at = nn_matrix_s4_group(&p.weights, buffers[WEIGHTS], 0);
        for (uint32_t c = 0; c < p.weights.columns; c++) {
            if (c % GROUP == 0) sum_group(&p.weights, &at, input, sums);
            *output++ = nn_clamp_f32(sums[c % GROUP] + bias[c], p.bounds);
        }
    }
}

const NNKernel nn_kernel_conv_f32_s4 = {check_conv, run_conv, sizeof(NNConvF32S4), SCRATCH + 1, OUTPUT};
const NNKernel nn_kernel_dense_f32_s4 = {check_dense, run_dense, sizeof(NNDenseF32S4), OUTPUT + 1, OUTPUT};
