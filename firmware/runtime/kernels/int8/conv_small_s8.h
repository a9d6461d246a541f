#ifndef NN_CONV_SMALL_S8_H
#define NN_CONV_SMALL_S8_H

#include "any_scale.h"
#include "panel.h"

typedef struct {
    NNPanel panel;
    NNAnyScaleOutput output;
} NNConvSmallS8;

#endif
