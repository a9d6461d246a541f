/* Finishes a transposed convolution, in order. An input pixel is [group][phase y][phase x][channel of the group]. */
#include "interleave.h"

#include "../../kernel.h"
#include "move.h"

enum { INPUT, OUTPUT, BUFFER_COUNT };

static bool axis_fits(const NNInterleaveAxis *axis) {
    uint32_t cells = nn_product(axis->input, axis->stride);
    return axis->output && axis->offset <= cells && axis->output <= cells - axis->offset;
}

static bool check(const void *params, const uint32_t sizes[]) {
    const NNInterleave *p = params;
    uint32_t pixel = nn_product(p->batches, nn_product(p->groups, p->size));
    uint32_t cells = nn_product(nn_product(p->y.input, p->y.stride), nn_product(p->x.input, p->x.stride));
    return pixel && axis_fits(&p->y) && axis_fits(&p->x) && nn_product(cells, pixel) <= sizes[INPUT] &&
           nn_product(nn_product(p->y.output, p->x.output), pixel) <= sizes[OUTPUT];
}

/* `row` is the row's phase in the first pixel of its input row. */
static void interleave_row(const NNInterleave *p, const uint8_t *row, uint8_t *output) {
    const uint32_t stride = p->x.stride, group_size = p->y.stride * stride * p->size;
    for (uint32_t x = p->x.offset, end = x + p->x.output, done; x != end; x += done) {
        const uint8_t *from = row + x / stride * p->groups * group_size + x % stride * p->size;
        NNRuns runs = {p->size, p->groups, (int32_t)group_size, (int32_t)p->size};
        done = 1;
        if (p->groups == 1 && x % stride == 0 && end - x >= stride) { /* A pixel's phases follow each other. */
            runs = (NNRuns){stride * p->size, (end - x) / stride, (int32_t)group_size, (int32_t)(stride * p->size)};
            done = runs.count * stride;
        }
        nn_move_runs(output, from, &runs);
        output += runs.count * runs.size;
    }
}

static void run(const void *params, void *const buffers[]) {
    const NNInterleave *p = params;
    const uint32_t phase_size = p->x.stride * p->size, row_size = p->x.input * p->groups * p->y.stride * phase_size;
    const uint8_t *input = buffers[INPUT];
    uint8_t *output = buffers[OUTPUT];
    for (uint32_t batch = 0; batch < p->batches; batch++, input += p->y.input * row_size)
        for (uint32_t y = p->y.offset; y < p->y.offset + p->y.output; y++) {
            interleave_row(p, input + y / p->y.stride * row_size + y % p->y.stride * phase_size, output);
            output += p->x.output * p->groups * p->size;
        }
}

const NNKernel nn_kernel_interleave = {check, run, sizeof(NNInterleave), BUFFER_COUNT, OUTPUT};
