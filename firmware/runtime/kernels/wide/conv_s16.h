#ifndef NN_CONV_S16_H
#define NN_CONV_S16_H

#include "../window.h"
#include "wide_params.h"

#define NN_CONV_S16_TILE 2  /* pixels */
#define NN_CONV_S16_BLOCK 4 /* channels that are computed together */

typedef struct {
    NNWindow window;
    NNWideOutput output;
    uint32_t weight_offsets; /* as nn_widen_words() takes them */
    uint16_t tiles;          /* in the panel */
    uint16_t has_nibbles;    /* 1 if the weights have 4 bits */
} NNConvS16;

#endif
