/* Arithmetic on two broadcast tensors of plain integers or bools, and the extremes of quantised values. */
#include "../arch/dsp/elementwise.h"
#include "../elements.h"
#include "../float/pairwise.h"
#include "combine.h"

static NNWidths widths(const NNArithmetic *p) {
    uint8_t width = (uint8_t)nn_type_size(p->type);
    return (NNWidths){{width, width, width}};
}

static bool check(const void *params, const uint32_t sizes[]) {
    const NNArithmetic *p = params;
    return nn_is_integer(p->type) && nn_pairwise_fits(p, widths(p), sizes);
}

static void extremes_s8(const int8_t *a, uint32_t a_step, const int8_t *b, uint32_t b_step, int8_t *to, uint32_t count,
                        bool largest) {
    /* An operand that repeats is read from a word of its own. Inverting the bits reverses the order. */
    const uint32_t same[2] = {nn_four_times(*a), nn_four_times(*b)}, flip = largest ? 0 : UINT32_MAX;
    if (!a_step) a = (const int8_t *)&same[0];
    if (!b_step) b = (const int8_t *)&same[1];
    for (const int8_t *end = to + count / 4 * 4; to != end; a += 4 * a_step, b += 4 * b_step, to += 4) {
        const uint32_t x = nn_load_word(a), y = nn_load_word(b);
        nn_store_word(to, nn_select_bytes(x ^ flip, y ^ flip, x, y));
    }
    for (uint32_t i = 0; i < count % 4; i++) to[i] = (a[i] > b[i]) == largest ? a[i] : b[i];
}

static void row(const void *params, const void *a, const void *b, void *result) {
    const NNArithmetic *p = params;
    const uint32_t a_step = p->broadcast.strides[0][0], b_step = p->broadcast.strides[1][0];
    const uint32_t type = p->type, function = p->function, count = p->broadcast.shape[0];
    if (type == NNTensorType_I8 && (function == NN_MAXIMUM || function == NN_MINIMUM)) {
        extremes_s8(a, a_step, b, b_step, result, count, function == NN_MAXIMUM);
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        int64_t x = nn_load_integer(type, a, i * a_step), y = nn_load_integer(type, b, i * b_step);
        nn_store_integer(type, result, i, nn_combine_integers(function, x, y));
    }
}

static void run(const void *params, void *const buffers[]) { nn_pairwise_run(params, widths(params), buffers, row); }

const NNKernel nn_kernel_arithmetic_integer = {check, run, sizeof(NNArithmetic), NN_PAIRWISE_BUFFERS, NN_RESULT};
