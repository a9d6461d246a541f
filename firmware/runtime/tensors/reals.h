/* A tensor's elements as the floats that they stand for, whatever their type and quantisation. */
#ifndef NN_REALS_H
#define NN_REALS_H

#include "number.h"
#include "operands.h"

/* Says whether the tensor has integers with scales. */
static inline bool nn_is_quantized(const NNTensor *tensor) { return tensor->scale_count && !nn_is_float(tensor->type); }

static inline bool nn_has_channels(const NNTensor *tensor) {
    return nn_is_quantized(tensor) && (tensor->scale_count > 1 || tensor->zero_count > 1);
}

/* The axis that several scales belong to. */
static inline int32_t nn_channel_axis(const NNTensor *tensor) {
    return tensor->axis >= 0 ? tensor->axis : tensor->dims ? tensor->dims - 1 : 0;
}

static inline float nn_scale_of(const NNTensor *tensor, int32_t channel) {
    return nn_is_quantized(tensor) ? tensor->scales[tensor->scale_count > 1 ? channel : 0] : 1;
}

static inline int32_t nn_zero_of(const NNTensor *tensor, int32_t channel) {
    return nn_is_quantized(tensor) && tensor->zero_count ? tensor->zeros[tensor->zero_count > 1 ? channel : 0] : 0;
}

/* The least and the greatest element of the types that can be quantised into; false for the others. */
bool nn_integer_range(uint32_t type, int32_t *low, int32_t *high);

/* INVALID_QUANT unless any scales are positive and finite, any zero points fit the type, and both fit the shape.
 * The functions below need this to have passed. */
NNError nn_check_quantization(const NNTensor *tensor);

/* Which of the tensor's scales an element has. */
int32_t nn_channel_of(const NNTensor *tensor, int32_t index);

/* Ties go away from zero, a NaN to the zero point. */
int32_t nn_quantize_value(float value, float scale, int32_t zero, int32_t low, int32_t high);

void nn_reals_read(const NNTensor *tensor, int32_t first, int32_t count, float values[]);
void nn_reals_write(NNTensor *tensor, int32_t first, int32_t count, const float values[]);

static inline float nn_real_at(const NNTensor *tensor, int32_t index) {
    float value;
    nn_reals_read(tensor, index, 1, &value);
    return value;
}

#endif
