/* Running sums along an axis. Each element is read before the output at its place is written. */
#include "accumulate.h"

#include "../elements.h"

enum { INPUT, OUTPUT, BUFFER_COUNT };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNAccumulate *p = params;
    uint32_t lines = nn_product(p->outer, p->inner), count = nn_product(lines, p->along);
    return count && nn_is_number(p->type) && count <= nn_capacity(sizes[INPUT], p->type) &&
           (p->only_totals ? lines : count) <= nn_capacity(sizes[OUTPUT], p->type);
}

/* Where a line starts in the input and in the output, and how far apart its elements lie. A step may wrap around. */
typedef struct {
    uint32_t from, from_step, to, to_step;
} Line;

static void sum_floats(const NNAccumulate *p, const float *input, void *output, Line at) {
    float sum = 0;
    for (uint32_t left = p->along; left; left--, at.from += at.from_step, at.to += at.to_step) {
        const float before = sum;
        sum += input[at.from];
        nn_store_float(output, at.to, p->exclusive ? before : sum);
    }
}

static void sum_steps(const NNAccumulate *p, const int8_t *input, void *output, Line at) {
    int32_t sum = nn_difference(0, p->input_zero);
    for (uint32_t left = p->along; left; left--, at.from += at.from_step, at.to += at.to_step) {
        const int32_t before = sum;
        sum = nn_sum(sum, nn_difference(input[at.from], p->input_zero));
        const int32_t shifted = nn_times(p->exclusive ? before : sum, 1 << NN_ACCUMULATE_SHIFT);
        nn_store_narrow(NNTensorType_I8, output, at.to, nn_to_range(nn_scale(shifted, p->factor), p->range));
    }
}

static void sum_integers(const NNAccumulate *p, const void *input, void *output, Line at) {
    uint64_t sum = 0;
    for (uint32_t left = p->along; left; left--, at.from += at.from_step, at.to += at.to_step) {
        const uint64_t before = sum;
        sum += (uint64_t)nn_load_integer(p->type, input, at.from);
        nn_store_integer(p->type, output, at.to, (int64_t)(p->exclusive ? before : sum));
    }
}

static void run(const void *params, void *const buffers[]) {
    const NNAccumulate *p = params;
    const uint32_t step = p->reverse ? -p->inner : p->inner, first = p->reverse ? p->along - 1 : 0;
    for (uint32_t line = 0; line < p->outer * p->inner; line++) {
        const uint32_t from = (line / p->inner * p->along + first) * p->inner + line % p->inner;
        const Line at = {from, step, p->only_totals ? line : from, p->only_totals ? 0 : step};
        if (p->type == NNTensorType_F32)
            sum_floats(p, buffers[INPUT], buffers[OUTPUT], at);
        else if (p->type == NNTensorType_I8)
            sum_steps(p, buffers[INPUT], buffers[OUTPUT], at);
        else
            sum_integers(p, buffers[INPUT], buffers[OUTPUT], at);
    }
}

const NNKernel nn_kernel_accumulate = {check, run, sizeof(NNAccumulate), BUFFER_COUNT, OUTPUT};
