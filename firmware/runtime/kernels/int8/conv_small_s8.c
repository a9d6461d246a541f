/* Int8 convolution at any scale, with little code and few bytes for each channel.
 *
 * Weights: [output channel][word], in the order of the panel's pairs: a word's even bytes, then its odd ones.
 * The biases have the input's zero point folded in. Scratch: one tile of a panel. */
#include "conv_small_s8.h"

#include "../../kernel.h"
#include "../arch/dsp/instructions.h"

enum { INPUT, WEIGHTS, CHANNELS, OUTPUT, SCRATCH, BUFFER_COUNT };
enum { TILE = NN_PANEL_TILE, BATCH = 8 /* channels that are finished together */ };

/* Sets sums[0][c] for the tile's first pixel, and sums[1][c] for its second, for `count` channels of `words` words.
 * If `pixels` is 1, the second sums may be left out. */
void nn_conv_small_s8_dots(const uint32_t *tile, const uint32_t *weights, uint32_t (*sums)[BATCH], int32_t count,
                           uint32_t words, int32_t pixels);

#if !NN_DSP
void nn_conv_small_s8_dots(const uint32_t *tile, const uint32_t *weights, uint32_t (*sums)[BATCH], int32_t count,
                           uint32_t words, int32_t pixels) {
    for (int32_t c = 0; c < count; c++, weights += words) {
        for (int32_t pixel = 0; pixel < pixels; pixel++) {
            uint32_t sum = 0;
            for (uint32_t i = 0; i < words; i++) {
                sum = nn_dot_pairs(sum, tile[2 * i * TILE + pixel], nn_even_bytes(weights[i]));
                sum = nn_dot_pairs(sum, tile[(2 * i + 1) * TILE + pixel], nn_odd_bytes(weights[i]));
            }
            sums[pixel][c] = sum;
        }
    }
}
#endif

static bool check(const void *params, const uint32_t sizes[]) {
    const NNPanel *panel = params;
    uint32_t channels = (uint32_t)panel->window.output_channels;
    return nn_panel_fits(panel, sizes[INPUT], sizes[OUTPUT]) && panel->pairs * TILE <= sizes[SCRATCH] / 4 &&
           nn_product(channels, 2 * panel->pairs) <= sizes[WEIGHTS] &&
           channels <= sizes[CHANNELS] / (sizeof(NNAnyScaleChannel) + 1);
}

static void run(const void *params, void *const buffers[]) {
    const NNConvSmallS8 *p = params;
    const NNWindow *w = &p->panel.window;
    const NNAnyScaleChannel *table = buffers[CHANNELS];
    int32_t channels = w->output_channels, per_group = channels / p->panel.groups;
    NNAnyScale scale = {table, (const int8_t *)(table + channels), p->output.zero, p->output.low, p->output.high};
    uint32_t *tile = buffers[SCRATCH], words = p->panel.pairs / 2, sums[TILE][BATCH];
    for (int32_t first = 0, all = w->batches * w->y.output * w->x.output; first < all; first += TILE) {
        int32_t pixels = first + 1 < all ? TILE : 1;
        const int8_t *input = buffers[INPUT];
        for (int32_t c = 0, count; c < channels; c += count) {
            if (c % per_group == 0) {
                for (int32_t i = 0; i < pixels; i++) nn_panel_put_pixel(tile + i, &p->panel, input, first + i);
                input += w->input_channels / p->panel.groups;
            }
            count = per_group - c % per_group < BATCH ? per_group - c % per_group : BATCH;
            nn_conv_small_s8_dots(tile, (const uint32_t *)buffers[WEIGHTS] + c * words, sums, count, words, pixels);
            for (int32_t i = 0; i < pixels; i++)
                nn_any_scale_finish((int8_t *)buffers[OUTPUT] + (first + i) * channels, sums[i], c, count, &scale);
        }
    }
}

const NNKernel nn_kernel_conv_small_s8 = {check, run, sizeof(NNConvSmallS8), BUFFER_COUNT, OUTPUT};
