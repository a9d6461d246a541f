#include "matmul.h"

#include "../kernel.h"

uint32_t nn_matmul_batches(const NNMatmul *shape) {
    uint32_t count = 1;
    for (int axis = 0; axis < NN_MATMUL_BATCH_AXES; axis++) count = nn_product(count, shape->batches[axis]);
    return count;
}

uint64_t nn_matmul_last(const NNMatmul *shape, const NNMatmulSteps *steps, uint32_t lines, uint32_t length) {
    uint64_t index = (uint64_t)nn_product(lines - 1, steps->line) + nn_product(length - 1, steps->depth);
    for (int axis = 0; axis < NN_MATMUL_BATCH_AXES; axis++)
        index += nn_product(shape->batches[axis] - 1, steps->batch[axis]);
    return index;
}

bool nn_matmul_fits(const NNMatmul *shape, uint32_t left, uint32_t right, uint32_t output) {
    uint32_t volume = nn_product(nn_matmul_batches(shape), nn_product(shape->rows, shape->columns));
    return volume && volume <= output && shape->depth && shape->depth <= left &&
           nn_matmul_last(shape, &shape->left, shape->rows, shape->depth) < left &&
           nn_matmul_last(shape, &shape->right, shape->columns, shape->depth) < right;
}

uint32_t nn_matmul_start(const NNMatmul *shape, const NNMatmulSteps *steps, uint32_t batch) {
    uint32_t index = 0;
    for (int axis = NN_MATMUL_BATCH_AXES - 1; axis >= 0; batch /= shape->batches[axis--])
        index += batch % shape->batches[axis] * steps->batch[axis];
    return index;
}
