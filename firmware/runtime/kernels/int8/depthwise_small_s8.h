#ifndef NN_DEPTHWISE_SMALL_S8_H
#define NN_DEPTHWISE_SMALL_S8_H

#include "../window.h"
#include "any_scale.h"

typedef struct {
    NNWindow window;
    NNAnyScaleOutput output;
    int8_t input_zero;
} NNDepthwiseSmallS8;

#endif
