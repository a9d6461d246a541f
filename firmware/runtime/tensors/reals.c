#include "reals.h"

#include <float.h>
#include <string.h>

bool nn_integer_range(uint32_t type, int32_t *low, int32_t *high) {
    switch (type) {
    case NNTensorType_I8: return *low = INT8_MIN, *high = INT8_MAX, true;
    case NNTensorType_U8: return *low = 0, *high = UINT8_MAX, true;
    case NNTensorType_I16: return *low = INT16_MIN, *high = INT16_MAX, true;
    case NNTensorType_U16: return *low = 0, *high = UINT16_MAX, true;
    default: return *low = INT32_MIN, *high = INT32_MAX, type == NNTensorType_I32;
    }
}

NNError nn_check_quantization(const NNTensor *tensor) {
    if (!nn_is_quantized(tensor)) return NN_SUCCESS;
    int32_t axis = nn_channel_axis(tensor), low, high;
    if (nn_has_channels(tensor) && axis >= tensor->dims) return NN_ERROR_INVALID_QUANT;
    uint32_t channels = nn_has_channels(tensor) ? (uint32_t)tensor->shape[axis] : 1;
    if ((tensor->scale_count > 1 && tensor->scale_count != channels) ||
        (tensor->zero_count > 1 && tensor->zero_count != channels))
        return NN_ERROR_INVALID_QUANT;
    nn_integer_range(tensor->type, &low, &high);
    for (int32_t i = 0; i < (int32_t)channels; i++) {
        float scale = nn_scale_of(tensor, i);
        if (!(scale >= FLT_MIN && scale <= FLT_MAX) || nn_zero_of(tensor, i) < low || nn_zero_of(tensor, i) > high)
            return NN_ERROR_INVALID_QUANT;
    }
    return NN_SUCCESS;
}

int32_t nn_quantize_value(float value, float scale, int32_t zero, int32_t low, int32_t high) {
    float steps = value / scale;
    if (steps >= 2147483648.0f) return high;
    if (!(steps > -2147483648.0f)) return steps < 0 ? low : zero;
    int32_t whole = (int32_t)steps;
    float rest = steps - (float)whole;
    int64_t rounded = (int64_t)whole + (rest >= 0.5f) - (rest <= -0.5f) + zero;
    return rounded < low ? low : rounded > high ? high : (int32_t)rounded;
}

int32_t nn_channel_of(const NNTensor *tensor, int32_t index) {
    int32_t axis = nn_channel_axis(tensor);
    return nn_has_channels(tensor) ? index / tensor->strides[axis] % tensor->shape[axis] : 0;
}

static float stored_at(const NNTensor *tensor, int32_t index) {
    float value;
    switch (tensor->type) {
    case NNTensorType_I8: return ((const int8_t *)tensor->data)[index];
    case NNTensorType_U8: return ((const uint8_t *)tensor->data)[index];
    case NNTensorType_I16: return ((const int16_t *)tensor->data)[index];
    default:
        nn_number_store(NNTensorType_F32, &value, 0, nn_number_load(tensor->type, tensor->data, index));
        return value;
    }
}

void nn_reals_read(const NNTensor *tensor, int32_t first, int32_t count, float values[]) {
    if (tensor->type == NNTensorType_F32) {
        memmove(values, (const float *)tensor->data + first, count * sizeof(float));
        return;
    }
    for (int32_t i = 0; i < count; i++) {
        int32_t channel = nn_channel_of(tensor, first + i);
        values[i] = (stored_at(tensor, first + i) - (float)nn_zero_of(tensor, channel)) * nn_scale_of(tensor, channel);
    }
}

void nn_reals_write(NNTensor *tensor, int32_t first, int32_t count, const float values[]) {
    if (tensor->type == NNTensorType_F32) {
        memmove((float *)tensor->data + first, values, count * sizeof(float));
        return;
    }
    int32_t low, high;
    nn_integer_range(tensor->type, &low, &high);
    for (int32_t i = 0, index = first; i < count; i++, index++) {
        if (nn_is_float(tensor->type)) {
            nn_number_store(tensor->type, tensor->data, index, nn_number_load(NNTensorType_F32, values, i));
            continue;
        }
        int32_t channel = nn_channel_of(tensor, index);
        int32_t value =
            nn_quantize_value(values[i], nn_scale_of(tensor, channel), nn_zero_of(tensor, channel), low, high);
        if (tensor->type == NNTensorType_I8 || tensor->type == NNTensorType_U8)
            ((uint8_t *)tensor->data)[index] = (uint8_t)value;
        else
            nn_number_store(tensor->type, tensor->data, index, nn_number_load(NNTensorType_I32, &value, 0));
    }
}
