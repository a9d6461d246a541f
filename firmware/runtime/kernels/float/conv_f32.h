#ifndef NN_CONV_F32_H
#define NN_CONV_F32_H

#include "../window.h"
#include "bounds_f32.h"
#include "matrix_f32.h"

#define NN_CONV_F32_CHANNELS 4 /* that are computed together */

typedef struct {
    NNWindow window;
    NNMatrix weights;
    uint32_t transposed; /* 1 for float weights that lie [column][row], as a model computes them */
    int32_t groups;
    uint32_t band; /* pixels */
    NNBounds bounds;
} NNConvF32;

/* For kernels that store the weights in other ways. Their parameters start with an NNConvF32. */

/* Checks all but the weights. The caller has found that they have under 2^29 rows. */
bool nn_conv_f32_fits(const NNConvF32 *p, const uint32_t sizes[]);

/* Writes `count` columns from `first` on as floats, in rows of NN_CONV_F32_CHANNELS. */
typedef void NNConvF32Widen(const void *params, const void *weights, uint32_t first, uint32_t count, float *to);

void nn_conv_f32_run(const void *params, void *const buffers[], NNConvF32Widen *widen);

#endif
