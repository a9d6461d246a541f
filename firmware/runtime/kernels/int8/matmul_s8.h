#ifndef NN_MATMUL_S8_H
#define NN_MATMUL_S8_H

#include "../matmul_params.h"
#include "rescale_params.h"

#define NN_MATMUL_S8_LEAST 4 /* columns, and values in a sum */

typedef struct {
    NNMatmul shape;
    NNMatmulSteps output; /* Its depth is the step from a column to the next, which must be 1. */
    uint32_t starts[2];   /* of the left operand and of the right one, in their buffers */
    int32_t zeros[2];
    NNRescale rescale;   /* with no bias */
    uint32_t block_rows; /* that matmul_s8 widens together; an even number */
} NNMatmulS8;

#endif
