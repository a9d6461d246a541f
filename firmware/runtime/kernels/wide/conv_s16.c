/* Convolution of int16 as a matrix product, two pixels by four channels at a time. The compiler proves from the weights
 * that no sum of products leaves 32 bits.
 *
 * A whole panel of inputs is gathered before any of its outputs is written. A pixel's inputs are in the filter's order,
 * and are filled up to an even number of pairs with cells that are never written.
 *
 * Weights: for each four channels, two words per pair, which hold channels 0 and 1, and 2 and 3, in their even and odd
 * bytes; or what nn_unpack_nibbles() makes those words of.
 * Scratch: the panel as [tile][pair][pixel], a block's weights as int16, and the sums as [pixel][channel]. */
#include "conv_s16.h"

#include "../../kernel.h"
#include "../cursor.h"
#include "../int8/nibbles.h"
#include "../int8/tile.h"
#include "../int8/widen.h"
#include "wide.h"

enum { INPUT, WEIGHTS, CHANNELS, OUTPUT, SCRATCH, BUFFER_COUNT };
enum { TILE = NN_CONV_S16_TILE, BLOCK = NN_CONV_S16_BLOCK };

/* For all the tiles from `panel` up to the weights, which follow them. There is at least one. */
void nn_conv_s16_sums(const uint32_t *panel, const uint32_t *weights, uint32_t *sums, uint32_t pairs);

#if !NN_DSP
void nn_conv_s16_sums(const uint32_t *panel, const uint32_t *weights, uint32_t *sums, uint32_t pairs) {
    for (; panel != weights; panel += TILE * pairs, sums += TILE * BLOCK) {
        NNTileSums tile = nn_tile_sums(panel, TILE, weights, BLOCK, pairs);
        memcpy(sums, &tile, sizeof tile);
    }
}
#endif

static uint32_t pairs_of(const NNWindow *w) {
    return ((nn_product(nn_product(w->y.filter, w->x.filter), w->input_channels) - 1) / 4 + 1) * 2;
}

static bool check(const void *params, const uint32_t sizes[]) {
    const NNConvS16 *p = params;
    const NNWindow *w = &p->window;
    if (!nn_window_fits(w, sizes[INPUT] / 2, nn_wide_output_capacity(&p->output, sizes[OUTPUT]))) return false;
    uint32_t pairs = pairs_of(w), channels = (uint32_t)w->output_channels, scratch = sizes[SCRATCH] / 4;
    return p->tiles && pairs <= scratch / BLOCK &&
           nn_product(p->tiles * TILE, pairs + BLOCK) <= scratch - BLOCK * pairs &&
           nn_product((channels + BLOCK - 1) / BLOCK, pairs + (p->has_nibbles ? 1 : pairs)) <= sizes[WEIGHTS] / 4 &&
           channels <= sizes[CHANNELS] / sizeof(NNWideChannel);
}

/* Copies `count` inputs, at least one, to a pixel's cells from number `cell` on. */
NN_INLINE void put_run(uint32_t *column, uint32_t cell, const int16_t *from, uint32_t count) {
    uint32_t *to = column + cell / 2 * TILE;
    if (cell % 2) memcpy((int16_t *)to + 1, from++, sizeof *from), to += TILE, count--;
    for (; count >= 8; count -= 8, from += 8, to += 4 * TILE) {
        uint32_t words[4];
        NN_UNROLL for (int i = 0; i < 4; i++) words[i] = nn_load_word(from + 2 * i);
        NN_UNROLL for (int i = 0; i < 4; i++) to[i * TILE] = words[i];
    }
    for (; count >= 2; count -= 2, from += 2, to += TILE) *to = nn_load_word(from);
    if (count) memcpy(to, from, sizeof *from);
}

/* Fills the panel with `count` pixels from `at` on, and moves that past them. */
NN_OUT_OF_LINE void gather(const NNWindow *w, const int16_t *image, NNCursor *at, uint32_t *panel, uint32_t count,
                           uint32_t pairs) {
    NNTapRow rows = nn_tap_row(&w->y, at->y);
    for (uint32_t i = 0; i < count; i++, nn_cursor_advance(at, w)) {
        uint32_t *column = panel + i / TILE * TILE * pairs + i % TILE;
        if (!at->x) rows = nn_tap_row(&w->y, at->y);
        NNTapRow columns = nn_tap_row(&w->x, at->x);
        if (rows.count < w->y.filter || columns.count < w->x.filter)
            for (uint32_t pair = 0; pair < pairs; pair += 2) column[pair * TILE] = column[(pair + 1) * TILE] = 0;
        const int32_t depth = w->input_channels, taps = w->x.dilation == 1 ? columns.count : 1;
        for (int32_t tap = 0; tap < columns.count; tap += taps) {
            uint32_t from =
                (uint32_t)nn_input_index(w, at->batch, rows.position, columns.position + tap * w->x.dilation);
            uint32_t cell = (uint32_t)((rows.first * w->x.filter + columns.first + tap) * depth);
            for (int32_t left = rows.count; left; left--) {
                put_run(column, cell, image + from, (uint32_t)(taps * depth));
                from += (uint32_t)w->y.dilation * (uint32_t)(w->x.input * depth),
                    cell += (uint32_t)(w->x.filter * depth);
            }
        }
    }
}

/* Returns the end of the block's stored weights. */
NN_OUT_OF_LINE const uint32_t *widen(const NNConvS16 *p, const uint32_t *stored, uint32_t *room, uint32_t pairs) {
    const uint32_t *end = p->has_nibbles ? nn_unpack_nibbles(room + 2 * pairs, stored, pairs, 1) : stored + 2 * pairs;
    nn_widen_words(room, p->has_nibbles ? room + 2 * pairs : stored, 2 * pairs, p->weight_offsets);
    return end;
}

static void run(const void *params, void *const buffers[]) {
    const NNConvS16 copy = *(const NNConvS16 *)params, *p = &copy; /* RAM is faster than flash */
    const NNWindow *w = &p->window;
    const uint32_t pairs = pairs_of(w), channels = (uint32_t)w->output_channels, most = p->tiles * TILE;
    uint32_t *room = (uint32_t *)buffers[SCRATCH] + most * pairs, *sums = room + BLOCK * pairs;
    NNCursor at = {0};
    for (uint32_t done = 0, all = (uint32_t)(w->batches * w->y.output * w->x.output); done < all; done += most) {
        const uint32_t pixels = all - done < most ? all - done : most, *stored = buffers[WEIGHTS];
        uint32_t *panel = room - (pixels + pixels % TILE) * pairs;
        gather(w, buffers[INPUT], &at, panel, pixels, pairs);
        for (uint32_t c = 0; c < channels; c += BLOCK) {
            stored = widen(p, stored, room, pairs);
            nn_conv_s16_sums(panel, room, sums, pairs);
            NNWideSums block = {sums, channels - c < BLOCK ? channels - c : BLOCK, pixels, done * channels + c,
                                channels};
            nn_wide_finish_block(&p->output, (const NNWideChannel *)buffers[CHANNELS] + c, &block, buffers[OUTPUT]);
        }
    }
}

const NNKernel nn_kernel_conv_s16 = {check, run, sizeof(NNConvS16), BUFFER_COUNT, OUTPUT};
