/* Float fully connected layer, row by row. Weights: an NNMatrix. */
#include "dense_f32.h"

#include <string.h>

#include "../../kernel.h"
#include "clamp_f32.h"

enum { INPUT, WEIGHTS, BIAS, OUTPUT, BUFFER_COUNT };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNDenseF32 *p = params;
    return nn_matrix_size(&p->weights) <= sizes[WEIGHTS] && p->weights.columns <= sizes[BIAS] / 4 &&
           nn_product(p->batches, p->weights.rows) <= sizes[INPUT] / 4 &&
           nn_product(p->batches, p->weights.columns) <= sizes[OUTPUT] / 4;
}

static void run(const void *params, void *const buffers[]) {
    const NNDenseF32 *p = params;
    const float *input = buffers[INPUT];
    float *output = buffers[OUTPUT];
    uint32_t columns = p->weights.columns;
    for (uint32_t left = p->batches; left; left--, input += p->weights.rows, output += columns) {
        memmove(output, buffers[BIAS], columns * sizeof *output);
        nn_matrix_accumulate(&p->weights, buffers[WEIGHTS], input, output);
        nn_clamp_floats(output, output, columns, p->bounds);
    }
}

const NNKernel nn_kernel_dense_f32 = {check, run, sizeof(NNDenseF32), BUFFER_COUNT, OUTPUT};
