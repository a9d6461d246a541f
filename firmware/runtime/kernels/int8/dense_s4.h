#ifndef NN_DENSE_S4_H
#define NN_DENSE_S4_H

#include <stdint.h>

typedef struct {
    uint32_t input_words;
    uint32_t output_channels;
} NNDenseS4;

#endif
