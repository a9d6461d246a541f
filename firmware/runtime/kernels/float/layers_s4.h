#ifndef NN_LAYERS_S4_H
#define NN_LAYERS_S4_H

#include "conv_f32.h"
#include "matrix_s4.h"

typedef struct {
    NNConvF32 conv; /* of one group. Its matrix has the sizes of `weights` */
    NNMatrixS4 weights;
} NNConvF32S4;

typedef struct {
    NNMatrixS4 weights;
    uint32_t batches;
    NNBounds bounds;
} NNDenseF32S4;

#endif
