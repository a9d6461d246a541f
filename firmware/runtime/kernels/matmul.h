/* The geometry of a batched product of matrices that lie in any order. */
#ifndef NN_MATMUL_H
#define NN_MATMUL_H

#include <stdbool.h>

#include "matmul_params.h"

/* Says whether the operands and the output fit in these many elements. */
bool nn_matmul_fits(const NNMatmul *shape, uint32_t left, uint32_t right, uint32_t output);

/* The index of the last element of matrices that have so many lines of this length. */
uint64_t nn_matmul_last(const NNMatmul *shape, const NNMatmulSteps *steps, uint32_t lines, uint32_t length);

uint32_t nn_matmul_batches(const NNMatmul *shape);

/* The index of an operand's first element, for one matrix of the output. */
uint32_t nn_matmul_start(const NNMatmul *shape, const NNMatmulSteps *steps, uint32_t batch);

#endif
