/* Int8 convolution at any scale, with little code and few bytes for each channel.
 *
 * Weights: for each four channels of a group, two words per pair, which hold channels 0 and 1, and 2 and 3, in their
 * even and odd bytes. For conv_small_s4 they are a word with the four channels' least weights, and then one per pair as
 * nn_dot_nibbles() takes it. The biases have the input's zero point folded in. Scratch: one tile of a panel. */
#include "conv_small_s8.h"

#include "../../kernel.h"
#include "nibbles.h"

enum { INPUT, WEIGHTS, CHANNELS, OUTPUT, SCRATCH, BUFFER_COUNT };
enum { TILE = NN_PANEL_TILE, BLOCK = 4, BATCH = NN_ANY_SCALE_BATCH };

/* Sets the sums of the blocks of weights that lie before `end`. */
void nn_conv_small_s8_sums(const uint32_t *tile, const uint32_t *weights, const uint32_t *end, NNAnyScale *scale,
                           uint32_t pairs);

#if !NN_DSP
void nn_conv_small_s8_sums(const uint32_t *tile, const uint32_t *weights, const uint32_t *end, NNAnyScale *scale,
                           uint32_t pairs) {
    for (uint32_t c = 0; weights + c / BLOCK * 2 * pairs != end; c++) {
        const uint32_t *own = weights + c / BLOCK * 2 * pairs + c / 2 % 2;
        for (int32_t pixel = 0; pixel < scale->pixels; pixel++) {
            uint32_t sum = 0;
            for (uint32_t i = 0; i < pairs; i++)
                sum = nn_dot_pairs(sum, tile[i * TILE + (uint32_t)pixel], nn_even_bytes(own[2 * i] >> c % 2 * 8));
            scale->sums[c][pixel] = sum;
        }
    }
}
#endif

/* The same for the nibbles of conv_small_s4, without their least weights, and always for two pixels. */
void nn_conv_small_s4_sums(const uint32_t *tile, const uint32_t *weights, const uint32_t *end, NNAnyScale *scale,
                           uint32_t pairs);

#if !NN_DSP
void nn_conv_small_s4_sums(const uint32_t *tile, const uint32_t *weights, const uint32_t *end, NNAnyScale *scale,
                           uint32_t pairs) {
    for (uint32_t first = 0; weights != end; weights += 1 + pairs, first += BLOCK) {
        for (uint32_t pixel = 0; pixel < TILE; pixel++) {
            uint32_t sums[BLOCK] = {0};
            for (uint32_t i = 0; i < pairs; i++)
                nn_dot_nibbles(sums, tile[i * TILE + pixel], weights[1 + i], NN_NIBBLE_MASK);
            for (uint32_t c = 0; c < BLOCK; c++) scale->sums[first + c][pixel] = sums[c];
        }
    }
}
#endif

NN_OUT_OF_LINE void sum_nibbles(const uint32_t *tile, const uint32_t *weights, const uint32_t *end, NNAnyScale *scale,
                                uint32_t pairs) {
    uint32_t totals[TILE] = {0}, (*sums)[TILE] = scale->sums;
    for (const uint32_t *at = tile; at != tile + TILE * pairs; at += TILE)
        NN_UNROLL for (int i = 0; i < TILE; i++) totals[i] = nn_dot_pairs(totals[i], at[i], nn_pair(1, 1));
    nn_conv_small_s4_sums(tile, weights, end, scale, pairs);
    for (; weights != end; weights += 1 + pairs, sums += BLOCK) {
        const uint32_t least = *weights;
        NN_UNROLL for (int c = 0; c < BLOCK; c++) NN_UNROLL for (int i = 0; i < TILE; i++) sums[c][i] +=
            nn_share_of_least(least, c, totals[i]);
    }
}

/* Of a block. */
NN_INLINE uint32_t stored_words(uint32_t pairs, bool has_nibbles) { return has_nibbles ? 1 + pairs : 2 * pairs; }

static int32_t blocks_of(int32_t channels) { return (channels + BLOCK - 1) / BLOCK; }

NN_INLINE bool fits(const NNPanel *panel, const uint32_t sizes[], bool has_nibbles) {
    int32_t channels = panel->window.output_channels;
    return nn_panel_fits(panel, sizes[INPUT], sizes[OUTPUT]) && panel->pairs * TILE <= sizes[SCRATCH] / 4 &&
           nn_product(panel->groups * blocks_of(channels / panel->groups),
                      4 * stored_words(panel->pairs, has_nibbles)) <= sizes[WEIGHTS] &&
           (uint32_t)channels <= sizes[CHANNELS] / (sizeof(NNAnyScaleChannel) + 1);
}

NN_INLINE void convolve(const NNConvSmallS8 *p, void *const buffers[], bool has_nibbles) {
    const NNWindow *w = &p->panel.window;
    NNAnyScale scale;
    scale.channels = buffers[CHANNELS], scale.output = &p->output, scale.count = w->output_channels;
    uint32_t *tile = buffers[SCRATCH];
    for (int32_t first = 0, all = w->batches * w->y.output * w->x.output; first < all; first += TILE) {
        const int8_t *input = buffers[INPUT];
        const uint32_t *weights = buffers[WEIGHTS];
        scale.pixels = first + 1 < all ? TILE : 1;
        for (int32_t c = 0, group_end = 0, end; c < scale.count; c = end) {
            if (c == group_end) {
                for (int32_t i = 0; i < scale.pixels; i++) nn_panel_put_pixel(tile + i, &p->panel, input, first + i);
                input += w->input_channels / p->panel.groups, group_end += scale.count / p->panel.groups;
            }
            end = group_end - c < BATCH ? group_end : c + BATCH;
            const uint32_t *next = weights + (uint32_t)blocks_of(end - c) * stored_words(p->panel.pairs, has_nibbles);
            (has_nibbles ? sum_nibbles : nn_conv_small_s8_sums)(tile, weights, next, &scale, p->panel.pairs);
            nn_any_scale_finish((int8_t *)buffers[OUTPUT] + first * scale.count, c, end, &scale);
            weights = next;
        }
    }
}

static bool check(const void *params, const uint32_t sizes[]) { return fits(params, sizes, false); }
static bool check_s4(const void *params, const uint32_t sizes[]) { return fits(params, sizes, true); }
static void run(const void *params, void *const buffers[]) { convolve(params, buffers, false); }
static void run_s4(const void *params, void *const buffers[]) { convolve(params, buffers, true); }

const NNKernel nn_kernel_conv_small_s8 = {check, run, sizeof(NNConvSmallS8), BUFFER_COUNT, OUTPUT};
const NNKernel nn_kernel_conv_small_s4 = {check_s4, run_s4, sizeof(NNConvSmallS8), BUFFER_COUNT, OUTPUT};
