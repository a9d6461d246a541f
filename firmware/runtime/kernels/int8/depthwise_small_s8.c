/* Int8 depthwise convolution at any scale, stride and dilation, with little code and no scratch. It takes four channels
 * at a time straight from the input, so it needs at least four, and no depth multiplier.
 *
 * Weights: for each four channels, a word for each tap. The last four end at the last channel, and may repeat some. */
#include "depthwise_small_s8.h"

#include "../../kernel.h"
#include "../arch/dsp/instructions.h"
#include "../cursor.h"

enum { INPUT, WEIGHTS, CHANNELS, OUTPUT, BUFFER_COUNT };
enum { BLOCK = 4 };

/* The part of a pixel's filter that lies inside the image. The assembly reads this too. */
typedef struct {
    int32_t rows, taps;
    int32_t tap_step, row_step, weights_row_step; /* in bytes */
    uint32_t offsets;                             /* the pair that takes off the input's zero point */
} Reach;

void nn_depthwise_small_s8_sums(const int8_t *input, const uint32_t *weights, uint32_t sums[BLOCK], const Reach *reach);

#if !NN_DSP
void nn_depthwise_small_s8_sums(const int8_t *input, const uint32_t *weights, uint32_t sums[BLOCK], const Reach *r) {
    for (int32_t c = 0; c < BLOCK; c++) {
        sums[c] = 0;
        for (int32_t row = 0; row < r->rows; row++) {
            const int8_t *by = (const int8_t *)weights + row * r->weights_row_step + c;
            for (int32_t tap = 0; tap < r->taps; tap++) {
                int16_t centred = (int16_t)(input[row * r->row_step + tap * r->tap_step + c] + (int16_t)r->offsets);
                sums[c] += (uint32_t)(centred * by[BLOCK * tap]);
            }
        }
    }
}
#endif

static bool check(const void *params, const uint32_t sizes[]) {
    const NNWindow *w = params;
    uint32_t channels = (uint32_t)w->output_channels;
    return nn_window_fits(w, sizes[INPUT], sizes[OUTPUT]) && w->input_channels == w->output_channels &&
           channels >= BLOCK && channels <= sizes[CHANNELS] / (sizeof(NNAnyScaleChannel) + 1) &&
           nn_product(nn_product(w->y.filter, w->x.filter), (channels + BLOCK - 1) / BLOCK) <= sizes[WEIGHTS] / 4;
}

static void run(const void *params, void *const buffers[]) {
    const NNDepthwiseSmallS8 *p = params;
    const NNWindow *w = &p->window;
    const NNAnyScaleChannel *table = buffers[CHANNELS];
    int32_t channels = w->output_channels;
    NNAnyScale scale = {table, (const int8_t *)(table + channels), p->output.zero, p->output.low, p->output.high};
    Reach r = {.weights_row_step = BLOCK * w->x.filter,
               .offsets = nn_pair(-(int8_t)p->input_zero, -(int8_t)p->input_zero)};
    int8_t *output = buffers[OUTPUT];
    for (NNCursor at = {0, 0, 0}; at.batch < w->batches; nn_cursor_advance(&at, w), output += channels) {
        int32_t top = nn_axis_start(&w->y, at.y), left = nn_axis_start(&w->x, at.x);
        NNTaps down = nn_taps_inside(&w->y, top), across = nn_taps_inside(&w->x, left);
        const int8_t *input = buffers[INPUT];
        const uint32_t *weights = buffers[WEIGHTS];
        r.taps = across.end - across.first;
        r.rows = r.taps > 0 && down.end > down.first ? down.end - down.first : 0;
        if (r.rows) {
            r.tap_step = r.taps > 1 ? w->x.dilation * channels : 0;
            r.row_step = r.rows > 1 ? w->y.dilation * w->x.input * channels : 0;
            input += nn_input_index(w, at.batch, top + down.first * w->y.dilation, left + across.first * w->x.dilation);
            weights += down.first * w->x.filter + across.first;
        }
        for (int32_t c = 0, index = 0; c < channels; c += BLOCK, index += w->y.filter * w->x.filter) {
            int32_t first = c + BLOCK > channels ? channels - BLOCK : c;
            uint32_t sums[BLOCK];
            nn_depthwise_small_s8_sums(input + first, weights + index, sums, &r);
            nn_any_scale_finish(output, sums, first, BLOCK, &scale);
        }
    }
}

const NNKernel nn_kernel_depthwise_small_s8 = {check, run, sizeof(NNDepthwiseSmallS8), BUFFER_COUNT, OUTPUT};
