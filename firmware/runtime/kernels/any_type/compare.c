/* Compares two broadcast tensors of any type, and writes bools. */
#include "compare.h"

#include "../elements.h"
#include "../float/pairwise.h"

enum { HEADROOM = 8 };

static NNWidths widths(const NNCompare *p) {
    uint8_t width = (uint8_t)nn_type_size(p->type);
    return (NNWidths){{width, width, 1}};
}

static bool check(const void *params, const uint32_t sizes[]) {
    const NNCompare *p = params;
    return nn_is_number(p->type) && nn_pairwise_fits(p, widths(p), sizes);
}

static int64_t comparable(const NNCompare *p, int operand, const void *values, uint32_t index) {
    int64_t value = nn_load_integer(p->type, values, index * p->broadcast.strides[operand][0]);
    if (!p->quantized) return value;
    return nn_scale(nn_times(nn_difference((int32_t)value, p->zeros[operand]), 1 << HEADROOM), p->factors[operand]);
}

NN_INLINE NNOrder order_of(int64_t a, int64_t b) { return a < b ? NN_IS_LESS : a > b ? NN_IS_GREATER : NN_IS_EQUAL; }

/* Positions are int64, and a language model compares all of them for each token. */
static void row_of_int64(const NNCompare *p, const void *first, const void *second, uint8_t *to) {
    const uint32_t a_step = p->broadcast.strides[0][0], b_step = p->broadcast.strides[1][0], true_if = p->true_if;
    for (uint32_t i = 0, count = p->broadcast.shape[0]; i < count; i++) {
        const int64_t a = nn_load_integer(NNTensorType_I64, first, i * a_step);
        const int64_t b = nn_load_integer(NNTensorType_I64, second, i * b_step);
        to[i] = (true_if & order_of(a, b)) != 0;
    }
}

static void row(const void *params, const void *first, const void *second, void *result) {
    const NNCompare *p = params;
    if (p->type == NNTensorType_I64 && !p->quantized) {
        row_of_int64(p, first, second, result);
        return;
    }
    for (uint32_t i = 0; i < p->broadcast.shape[0]; i++) {
        NNOrder order;
        if (p->type == NNTensorType_F32) {
            float a = ((const float *)first)[i * p->broadcast.strides[0][0]];
            float b = ((const float *)second)[i * p->broadcast.strides[1][0]];
            order = a < b ? NN_IS_LESS : a > b ? NN_IS_GREATER : a == b ? NN_IS_EQUAL : NN_IS_UNORDERED;
        } else {
            order = order_of(comparable(p, 0, first, i), comparable(p, 1, second, i));
        }
        ((uint8_t *)result)[i] = (p->true_if & order) != 0;
    }
}

static void run(const void *params, void *const buffers[]) { nn_pairwise_run(params, widths(params), buffers, row); }

const NNKernel nn_kernel_compare = {check, run, sizeof(NNCompare), NN_PAIRWISE_BUFFERS, NN_RESULT};
