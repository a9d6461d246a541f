/* Fully connected layer of any quantised type, on one row.
 *
 * Weights: for each four channels, as nn_wide_dot() reads them; or for dense_wide_s4, a word for each pair of inputs as
 * nn_dot_nibbles() takes it, filled up to an even number. Scratch: the inputs as int16. */
#include "dense_wide.h"

#include "../../kernel.h"
#include "../int8/nibbles.h"
#include "wide.h"

enum { INPUT, WEIGHTS, CHANNELS, OUTPUT, SCRATCH, BUFFER_COUNT };

/* `stored` is the words of weights for four inputs of four channels. */
NN_INLINE bool fits(const NNDenseWide *p, const uint32_t sizes[], uint32_t stored) {
    uint32_t words = (p->inputs + 3) / 4;
    return p->inputs <= nn_wide_capacity(p->input.type, sizes[INPUT]) &&
           p->outputs <= nn_wide_output_capacity(&p->output, sizes[OUTPUT]) &&
           p->outputs <= sizes[CHANNELS] / sizeof(NNWideChannel) && words <= sizes[SCRATCH] / 8 &&
           nn_product((p->outputs + 3) / 4, words) <= sizes[WEIGHTS] / 4 / stored;
}

/* The compiler gives it so few inputs that the sums fit 32 bits. */
NN_OUT_OF_LINE void dot_nibbles(const int16_t *inputs, const uint32_t *weights, uint32_t words, uint64_t result[4]) {
    uint32_t sums[4] = {0}, mask = NN_NIBBLE_MASK;
    NN_HOLD(mask);
    for (const uint32_t *end = weights + 2 * words; weights != end; inputs += 4, weights += 2) {
        const uint32_t first = nn_load_word(inputs), second = nn_load_word(inputs + 2), by[] = {weights[0], weights[1]};
        NN_IN_ORDER();
        nn_dot_nibbles(sums, first, by[0], mask), nn_dot_nibbles(sums, second, by[1], mask);
    }
    NN_UNROLL for (int c = 0; c < 4; c++) result[c] = (uint64_t)(int32_t)sums[c];
}

typedef void Dot(const int16_t *inputs, const uint32_t *weights, uint32_t words, uint64_t sums[4]);

NN_INLINE void multiply(const NNDenseWide *p, void *const buffers[], Dot *dot, uint32_t stored) {
    const uint32_t *weights = buffers[WEIGHTS];
    const NNWideChannel *channels = buffers[CHANNELS];
    int16_t *inputs = buffers[SCRATCH];
    nn_wide_centre(inputs, p->input, buffers[INPUT], 0, p->inputs);
    int64_t total = 0;
    for (uint32_t i = 0; i < p->inputs; i++) total += inputs[i];

    for (uint32_t first = 0, words = (p->inputs + 3) / 4; first < p->outputs; first += 4, weights += stored * words) {
        uint64_t sums[4];
        dot(inputs, weights, words, sums);
        for (uint32_t c = first; c < first + 4 && c < p->outputs; c++) {
            uint64_t sum = sums[c - first] - (uint64_t)(total * channels[c].weight_zero);
            nn_wide_finish(&p->output, &channels[c], sum, buffers[OUTPUT], c);
        }
    }
}

static bool check(const void *params, const uint32_t sizes[]) { return fits(params, sizes, 4); }
static bool check_s4(const void *params, const uint32_t sizes[]) { return fits(params, sizes, 2); }
static void run(const void *params, void *const buffers[]) { multiply(params, buffers, nn_wide_long_dot, 4); }
static void run_s4(const void *params, void *const buffers[]) { multiply(params, buffers, dot_nibbles, 2); }

const NNKernel nn_kernel_dense_wide = {check, run, sizeof(NNDenseWide), BUFFER_COUNT, OUTPUT};
const NNKernel nn_kernel_dense_wide_s4 = {check_s4, run_s4, sizeof(NNDenseWide), BUFFER_COUNT, OUTPUT};
