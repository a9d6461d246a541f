#ifndef NN_QUANTIZE_S16_H
#define NN_QUANTIZE_S16_H

#include <stdint.h>

typedef struct {
    uint32_t count;
    float scale; /* within 2^-100 and 2^100 */
    uint32_t ties_to_even;
} NNQuantizeS16;

#endif
