/* Int8 depthwise convolution at any scale, stride and dilation, with little code and no scratch. It takes four channels
 * at a time straight from the input, so it needs at least four, and no depth multiplier.
 *
 * Weights: for each four channels, a word for each tap. The last four end at the last channel, and may repeat some. */
#include "depthwise_small_s8.h"

#include "../../kernel.h"
#include "../arch/dsp/instructions.h"
#include "../cursor.h"

enum { INPUT, WEIGHTS, CHANNELS, OUTPUT, BUFFER_COUNT };
enum { BLOCK = 4, BATCH = NN_ANY_SCALE_BATCH };

/* The part of a pixel's filter that lies inside the image, for some blocks. The assembly reads this too. */
typedef struct {
    uint32_t offsets; /* the pair that takes off the input's zero point */
    int32_t blocks, tap_step, rows, taps;
    int32_t row_step, weights_row_step, weights_block_step; /* like `tap_step`, in bytes */
} Reach;

void nn_depthwise_small_s8_sums(const int8_t *input, const int8_t *weights, uint32_t (*sums)[2], const Reach *reach);

#if !NN_DSP
void nn_depthwise_small_s8_sums(const int8_t *input, const int8_t *weights, uint32_t (*sums)[2], const Reach *r) {
    for (int32_t c = 0; c < BLOCK * r->blocks; c++) {
        sums[c][0] = 0;
        for (int32_t row = 0; row < r->rows; row++) {
            const int8_t *by = weights + c / BLOCK * r->weights_block_step + row * r->weights_row_step + c % BLOCK;
            for (int32_t tap = 0; tap < r->taps; tap++) {
                int32_t centred = input[row * r->row_step + tap * r->tap_step + c] + (int16_t)r->offsets;
                sums[c][0] += (uint32_t)(centred * by[BLOCK * tap]);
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
    int32_t channels = w->output_channels;
    NNAnyScale scale;
    scale.channels = buffers[CHANNELS], scale.output = &p->output, scale.count = channels, scale.pixels = 1;
    Reach r;
    r.offsets = nn_pair(-p->input_zero, -p->input_zero);
    r.weights_row_step = BLOCK * w->x.filter, r.weights_block_step = w->y.filter * r.weights_row_step;
    int8_t *output = buffers[OUTPUT];
    for (NNCursor at = {0, 0, 0}; at.batch < w->batches; nn_cursor_advance(&at, w), output += channels) {
        int32_t top = nn_axis_start(&w->y, at.y), left = nn_axis_start(&w->x, at.x);
        NNTaps down = nn_taps_inside(&w->y, top), across = nn_taps_inside(&w->x, left);
        const int8_t *input = buffers[INPUT], *weights = buffers[WEIGHTS];
        r.taps = across.end - across.first;
        r.rows = r.taps > 0 && down.end > down.first ? down.end - down.first : 0;
        if (r.rows) {
            r.tap_step = r.taps > 1 ? w->x.dilation * channels : 0;
            r.row_step = r.rows > 1 ? w->y.dilation * w->x.input * channels : 0;
            input += nn_input_index(w, at.batch, top + down.first * w->y.dilation, left + across.first * w->x.dilation);
            weights += down.first * r.weights_row_step + across.first * BLOCK;
        }
        for (int32_t c = 0; c < channels; c += BLOCK * r.blocks) {
            int32_t first = c + BLOCK > channels ? channels - BLOCK : c;
            r.blocks = (channels - first < BATCH ? channels - first : BATCH) / BLOCK;
            nn_depthwise_small_s8_sums(input + first, weights + c / BLOCK * r.weights_block_step, scale.sums, &r);
            nn_any_scale_finish(output, first, first + BLOCK * r.blocks, &scale);
        }
    }
}

const NNKernel nn_kernel_depthwise_small_s8 = {check, run, sizeof(NNDepthwiseSmallS8), BUFFER_COUNT, OUTPUT};
