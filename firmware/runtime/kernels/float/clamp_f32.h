#ifndef NN_CLAMP_F32_H
#define NN_CLAMP_F32_H

#include <math.h>

#include "../../strict_floats.h"
#include "../arch/dsp/instructions.h"
#include "bounds_f32.h"

/* A NaN stays one. */
static inline float nn_clamp_f32(float value, NNBounds bounds) {
    value = value < bounds.low ? bounds.low : value;
    return value > bounds.high ? bounds.high : value;
}

/* `to` may be `from`. */
void nn_clamp_floats(const float *from, float *to, uint32_t count, NNBounds bounds);

#endif
