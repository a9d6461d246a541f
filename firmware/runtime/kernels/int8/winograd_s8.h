#ifndef NN_WINOGRAD_S8_H
#define NN_WINOGRAD_S8_H

#include "../window.h"
#include "rescale_params.h"

#define NN_WINOGRAD_WIDTH 4  /* outputs of a row that are computed together */
#define NN_WINOGRAD_POINTS 6 /* products that give them */

typedef struct {
    NNWindow window;
    uint32_t weight_offsets; /* as nn_widen_words() takes them */
    uint16_t rows;           /* of outputs in a strip */
    uint16_t twins;          /* in the panel: each is two strips */
    int8_t input_zero;
} NNWinogradS8;

#endif
