/* Fully connected layer of any quantised type, on one row.
 *
 * Weights: for each four channels, as nn_wide_dot() reads them. Scratch: the inputs as int16. */
#include "dense_wide.h"

#include "../../kernel.h"
#include "wide.h"

enum { INPUT, WEIGHTS, CHANNELS, OUTPUT, SCRATCH, BUFFER_COUNT };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNDenseWide *p = params;
    uint32_t words = (p->inputs + 3) / 4;
    return p->inputs <= nn_wide_capacity(p->input.type, sizes[INPUT]) &&
           p->outputs <= nn_wide_output_capacity(&p->output, sizes[OUTPUT]) &&
           p->outputs <= sizes[CHANNELS] / sizeof(NNWideChannel) && words <= sizes[SCRATCH] / 8 &&
           nn_product((p->outputs + 3) / 4, words) <= sizes[WEIGHTS] / 16;
}

static void run(const void *params, void *const buffers[]) {
    const NNDenseWide *p = params;
    const uint32_t *weights = buffers[WEIGHTS];
    const NNWideChannel *channels = buffers[CHANNELS];
    int16_t *inputs = buffers[SCRATCH];
    nn_wide_centre(inputs, p->input, buffers[INPUT], 0, p->inputs);
    int64_t total = 0;
    for (uint32_t i = 0; i < p->inputs; i++) total += inputs[i];

    for (uint32_t first = 0, words = (p->inputs + 3) / 4; first < p->outputs; first += 4, weights += 4 * words) {
        uint64_t sums[4];
        nn_wide_long_dot(inputs, weights, words, sums);
        for (uint32_t c = first; c < first + 4 && c < p->outputs; c++) {
            uint64_t sum = sums[c - first] - (uint64_t)(total * channels[c].weight_zero);
            nn_wide_finish(&p->output, &channels[c], sum, buffers[OUTPUT], c);
        }
    }
}

const NNKernel nn_kernel_dense_wide = {check, run, sizeof(NNDenseWide), BUFFER_COUNT, OUTPUT};
