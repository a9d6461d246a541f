/* Int8 convolution for a PC, plain or depthwise, with one output channel in each lane of a vector.
 *
 * The whole input is first widened into scratch, padding included, so the output may overlap it in any way.
 *
 * Weights: for each 16 channels, [pair][lane][2] bytes, then an NNLaneRescales. The lanes hold channels 0-3, 8-11,
 * 4-7 and 12-15, as AVX2 interleaves them. A pair is two inputs of a run (a filter row, or one tap if x is dilated),
 * or two taps of a depthwise filter. */
#include "lanes_s8.h"

#include "../../kernel.h"
#include "../arch/dsp/instructions.h"
#include "../arch/vector.h"

enum { INPUT, WEIGHTS, OUTPUT, SCRATCH, BUFFER_COUNT };

/* The same loops, compiled over each set of instructions. */
typedef void Convolve(const NNLanesS8 *p, const int8_t *input, const int8_t *weights, int8_t *output, int16_t *image);
Convolve nn_lanes_s8_plain, nn_lanes_s8_avx2, nn_lanes_s8_neon;

static bool check(const void *params, const uint32_t sizes[]) {
    const NNLanesS8 *p = params;
    const NNWindow *w = &p->window;
    if (!nn_window_fits(w, sizes[INPUT], sizes[OUTPUT])) return false;
    if (p->depthwise && w->input_channels != w->output_channels) return false;
    uint32_t taps = nn_product(w->y.filter, w->x.filter), joined = w->x.dilation == 1 ? (uint32_t)w->x.filter : 1;
    uint32_t run = p->depthwise ? taps : nn_product(joined, w->input_channels);
    uint32_t pairs = nn_product(p->depthwise ? 1 : nn_product(w->y.filter, w->x.filter / joined), run / 2 + run % 2);
    uint64_t group = (uint64_t)pairs * 2 * NN_LANES + sizeof(NNLaneRescales);
    uint32_t image =
        nn_product(nn_product(w->batches, nn_axis_span(&w->y)), nn_product(nn_axis_span(&w->x), w->input_channels));
    return group <= sizes[WEIGHTS] / ((uint32_t)(w->output_channels + NN_LANES - 1) / NN_LANES) &&
           (uint64_t)image + NN_LANES <= sizes[SCRATCH] / sizeof(int16_t);
}

static void run(const void *params, void *const buffers[]) {
    Convolve *convolve = NN_FASTEST(nn_lanes_s8);
    convolve(params, buffers[INPUT], buffers[WEIGHTS], buffers[OUTPUT], buffers[SCRATCH]);
}

const NNKernel nn_kernel_lanes_s8 = {check, run, sizeof(NNLanesS8), BUFFER_COUNT, OUTPUT};
