/* Giving elements another layout: by copying blocks of them, or by a new shape alone. */
#include <string.h>

#include "nn_tensor_data.h"
#include "reals.h"

/* Where a block starts, and how far apart its neighbours are along each axis, in elements. */
typedef struct {
    const NNTensor *tensor;
    int32_t start;
    const int32_t *strides;
} Block;

static void copy_block(Block to, Block from, const int32_t shape[], int32_t dims) {
    size_t size = nn_type_size(to.tensor->type);
    int32_t run = 1, runs = 1;
    while (dims && to.strides[dims - 1] == run && from.strides[dims - 1] == run) run *= shape[--dims];
    for (int32_t axis = 0; axis < dims; axis++) runs *= shape[axis];
    for (int32_t i = 0; i < runs; i++) {
        int32_t target = to.start, source = from.start;
        for (int32_t axis = dims, rest = i; axis--; rest /= shape[axis]) {
            target += rest % shape[axis] * to.strides[axis];
            source += rest % shape[axis] * from.strides[axis];
        }
        memcpy((uint8_t *)to.tensor->data + target * size, (uint8_t *)from.tensor->data + source * size, run * size);
    }
}

static Block from_element(const NNTensor *tensor, int32_t start) { return (Block){tensor, start, tensor->strides}; }

static NNError open_alike(NNTensor *output, NNTensor *input) {
    NN_TRY(nn_open_pair(output, input, NN_APART));
    return output->type == input->type ? NN_SUCCESS : NN_ERROR_TYPE_MISMATCH;
}

static NNError gather(NNTensor *output, Block from, const int32_t shape[]) {
    if (!nn_has_shape(output, shape)) return NN_ERROR_SHAPE_MISMATCH;
    int64_t start = nn_now();
    copy_block(from_element(output, 0), from, shape, from.tensor->dims);
    return nn_tensor_written(output, start);
}

/* Gives the scales to the axis of `shape` along which the same elements have them. */
static NNError follow_channels(NNTensor *tensor, int32_t dims, const int32_t shape[]) {
    int32_t old = nn_channel_axis(tensor);
    for (int32_t axis = dims, stride = 1; axis--; stride *= shape[axis]) {
        if (stride != tensor->strides[old] || shape[axis] != tensor->shape[old]) continue;
        if (tensor->axis >= 0 || axis != dims - 1) nn_tensor_set_axis(tensor, axis);
        return NN_SUCCESS;
    }
    return NN_ERROR_INVALID_QUANT;
}

NNError nn_tensor_reshape(NNTensor *tensor, int32_t n_dims, const int32_t shape[]) {
    if (!tensor || !shape) return NN_ERROR_INVALID_PARAMETER;
    if (n_dims < 1 || n_dims > NN_MAX_USER_DIMS) return NN_ERROR_INVALID_SHAPE;
    int32_t wanted[NN_MAX_USER_DIMS], *inferred = NULL;
    for (int32_t axis = 0; axis < n_dims; axis++) {
        wanted[axis] = shape[axis];
        if (shape[axis] == -1 && !inferred) *(inferred = &wanted[axis]) = 1;
    }
    uint32_t known = nn_shape_size(NNTensorType_RAW, n_dims, wanted), volume = nn_tensor_volume(tensor);
    if (!known) return NN_ERROR_INVALID_SHAPE;
    if (!volume || (inferred ? volume % known : volume != known)) return NN_ERROR_SHAPE_MISMATCH;
    if (inferred) *inferred = (int32_t)(volume / known);
    if (nn_has_channels(tensor) && !nn_check_quantization(tensor)) NN_TRY(follow_channels(tensor, n_dims, wanted));
    nn_tensor_set_shape(tensor, n_dims, wanted);
    return NN_SUCCESS;
}

NNError nn_tensor_shuffle(NNTensor *output, NNTensor *input, int32_t n_dims, const int32_t order[]) {
    NN_TRY(order ? open_alike(output, input) : NN_ERROR_INVALID_PARAMETER);
    if (n_dims != input->dims) return NN_ERROR_INVALID_ORDER;
    int32_t shape[NNM_MAX_RANK], strides[NNM_MAX_RANK], seen = 0;
    for (int32_t i = 0; i < NNM_MAX_RANK; i++) {
        int32_t axis = i < n_dims ? nn_axis_of(input, order[i]) : i;
        if (axis < 0 || seen >> axis & 1) return NN_ERROR_INVALID_ORDER;
        seen |= 1 << axis;
        shape[i] = input->shape[axis];
        strides[i] = input->strides[axis];
    }
    return gather(output, (Block){input, 0, strides}, shape);
}

NNError nn_tensor_slice(NNTensor *output, NNTensor *input, int32_t n_axes, const int32_t axes[], const int32_t head[],
                        const int32_t tail[]) {
    if (!axes) return nn_tensor_copy(output, input);
    NN_TRY(n_axes >= 0 ? open_alike(output, input) : NN_ERROR_INVALID_PARAMETER);
    int32_t shape[NNM_MAX_RANK], start = 0, seen = 0;
    memcpy(shape, input->shape, sizeof shape);
    for (int32_t i = 0; i < n_axes; i++) {
        int32_t axis = nn_axis_of(input, axes[i]);
        if (axis < 0 || seen >> axis & 1) return NN_ERROR_INVALID_AXIS;
        seen |= 1 << axis;
        int32_t first = head ? head[i] : 0, end = tail ? tail[i] : shape[axis];
        if (first < 0 || first >= end || end > shape[axis]) return NN_ERROR_INVALID_PARAMETER;
        shape[axis] = end - first;
        start += first * input->strides[axis];
    }
    return gather(output, from_element(input, start), shape);
}

NNError nn_tensor_concat(NNTensor *output, int32_t n_inputs, NNTensor *inputs[], int32_t axis) {
    if (!output || !inputs || n_inputs < 1) return NN_ERROR_INVALID_PARAMETER;
    for (int32_t i = 0; i < n_inputs; i++) NN_TRY(open_alike(output, inputs[i]));
    if ((axis = nn_axis_of(output, axis)) < 0) return NN_ERROR_INVALID_AXIS;
    int64_t length = 0;
    for (int32_t i = 0; i < n_inputs; i++) {
        int32_t shape[NNM_MAX_RANK];
        memcpy(shape, output->shape, sizeof shape);
        length += shape[axis] = inputs[i]->shape[axis];
        if (!nn_has_shape(inputs[i], shape)) return NN_ERROR_SHAPE_MISMATCH;
    }
    if (length != output->shape[axis]) return NN_ERROR_SHAPE_MISMATCH;

    int64_t start = nn_now();
    for (int32_t i = 0, at = 0; i < n_inputs; at += inputs[i++]->shape[axis])
        copy_block(from_element(output, at * output->strides[axis]), from_element(inputs[i], 0), inputs[i]->shape,
                   output->dims);
    return nn_tensor_written(output, start);
}

NNError nn_tensor_pad(NNTensor *output, NNTensor *input, const int32_t head[4], const int32_t tail[4],
                      double constant) {
    NN_TRY(head && tail ? open_alike(output, input) : NN_ERROR_INVALID_PARAMETER);
    if (input->dims > 4) return NN_ERROR_INVALID_SHAPE;
    int32_t corner = 0;
    for (int32_t axis = 0; axis < NNM_MAX_RANK; axis++) {
        int32_t before = axis < input->dims ? head[axis] : 0, after = axis < input->dims ? tail[axis] : 0;
        if (before < 0 || after < 0) return NN_ERROR_INVALID_PARAMETER;
        if ((int64_t)before + input->shape[axis] + after != output->shape[axis]) return NN_ERROR_SHAPE_MISMATCH;
        corner += before * output->strides[axis];
    }
    int64_t start = nn_now();
    NN_TRY(nn_tensor_fill(output, constant));
    copy_block(from_element(output, corner), from_element(input, 0), input->shape, input->dims);
    return nn_tensor_written(output, start);
}

static bool is_word(const char *text, const char *capitals) {
    while (*capitals && (*text & ~0x20) == *capitals) text++, capitals++;
    return !*text && !*capitals;
}

NNError nn_tensor_padding(NNTensor *tensor, const char *padtype, const int32_t *window, const int32_t *stride,
                          const int32_t *dilation, int32_t *padded_shape, int32_t *paddings) {
    if (!tensor || !padtype || !window || !padded_shape || !paddings) return NN_ERROR_INVALID_PARAMETER;
    bool same = is_word(padtype, "SAME");
    if (!same && !is_word(padtype, "VALID")) return NN_ERROR_INVALID_PARAMETER;
    for (int32_t axis = 0; axis < tensor->dims; axis++) {
        int32_t size = tensor->shape[axis], step = stride ? stride[axis] : 1, gap = dilation ? dilation[axis] : 1;
        if (window[axis] < 1 || step < 1 || gap < 1) return NN_ERROR_INVALID_PARAMETER;
        int64_t span = (int64_t)(window[axis] - 1) * gap + 1;
        if (span > (same ? INT32_MAX : size)) return NN_ERROR_SHAPE_MISMATCH;
        padded_shape[axis] = (size - (same ? 1 : (int32_t)span)) / step + 1;
        int32_t total = (padded_shape[axis] - 1) * step - size + (int32_t)span;
        if (total < 0) total = 0;
        paddings[2 * axis] = total / 2;
        paddings[2 * axis + 1] = total - total / 2;
    }
    return NN_SUCCESS;
}
