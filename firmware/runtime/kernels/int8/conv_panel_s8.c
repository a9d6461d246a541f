/* Int8 convolution as a matrix product, two pixels by four channels at a time.
 *
 * A whole panel of inputs is gathered before any of its outputs is written, and panels run forwards or backwards,
 * so with one group the output can overlap the input from either side.
 *
 * Weights: for each block of four channels of a group, two words per pair, then four NNRescale. The last block ends at
 * the group's last channel, and may repeat some. Packed weights are as arch/dsp/tile_loop.h describes them, and are
 * used as they are: taking the low channel's sum off the shared one leaves 24 bits for the high channel's. In the
 * widened form the words hold channels 0 and 1, and 2 and 3, in their even and odd bytes.
 *
 * The rectified form is packed, and rescales in fewer instructions. Its block starts with what the four sums start
 * from, and ends with a multiplier, an addend and a shift for each channel. The high channels' sums stay multiplied by
 * 256, and an output is the addend plus the high word of the product, shifted.
 *
 * conv_panel_s4 has one of the packed forms, and stores what nn_unpack_nibbles() makes the packed words of.
 *
 * Scratch: the panel, then two spare words or a block's weights. */
#include "conv_panel_s8.h"

#include "../../kernel.h"
#include "nibbles.h"
#include "rescale.h"
#include "tile.h"
#include "widen.h"

enum { INPUT, WEIGHTS, OUTPUT, SCRATCH, BUFFER_COUNT };
enum {
    TILE = NN_PANEL_TILE,
    BLOCK = NN_CONV_BLOCK,
    RESCALE_WORDS = BLOCK * sizeof(NNRescale) / 4,
    SPARE_WORDS = NN_CONV_SPARE / 4
};

/* The assembly reads this too. */
typedef struct {
    const uint32_t *panel, *panel_end;
    uint32_t pitch; /* from one pixel's outputs to the next's. A tile's first pixel is stored last */
    uint32_t pairs;
} Tiles;

typedef void Multiply(const Tiles *tiles, const uint32_t *weights, int8_t *output);

#if NN_DSP
extern Multiply nn_conv_panel_s8_rectified, nn_conv_panel_s8_rectified_4, nn_conv_panel_s8_rectified_8,
    nn_conv_panel_s8_packed, nn_conv_panel_s8_packed_4, nn_conv_panel_s8_packed_8, nn_conv_panel_s8_widened;

/* With 8 or 16 inputs, entering and leaving a loop would take a tenth of the time. */
NN_INLINE Multiply *multiplier(NNConvForm form, uint32_t pairs) {
    static Multiply *const packed[][3] = {
        {nn_conv_panel_s8_rectified, nn_conv_panel_s8_rectified_4, nn_conv_panel_s8_rectified_8},
        {nn_conv_panel_s8_packed, nn_conv_panel_s8_packed_4, nn_conv_panel_s8_packed_8}};
    return form == NN_CONV_WIDENED ? nn_conv_panel_s8_widened : packed[form][pairs == 4 || pairs == 8 ? pairs / 4 : 0];
}

/* For 4-bit weights, where the unrolled ones are not worth their 2 KB. */
NN_INLINE Multiply *looping_multiplier(NNConvForm form) {
    return form == NN_CONV_RECTIFIED ? nn_conv_panel_s8_rectified : nn_conv_panel_s8_packed;
}
#else
/* The high channels' sums are multiplied by 256. */
static NNTileSums packed_sums(const uint32_t *tile, const uint32_t *weights, uint32_t pairs, const uint32_t *starts) {
    NNTileSums sums;
    for (uint32_t c = 0; c < 2; c++) {
        NNSharedSums first = {starts ? starts[c] : 0, starts ? starts[c + 2] : 0}, second = first;
        for (uint32_t i = 0; i < pairs; i++) {
            const uint32_t *x = tile + i * TILE;
            first = nn_add_shared(first, (int16_t)x[0], (int16_t)(x[0] >> 16), weights[2 * i + c]);
            second = nn_add_shared(second, (int16_t)x[1], (int16_t)(x[1] >> 16), weights[2 * i + c]);
        }
        sums.of[0][c] = first.shared - first.low, sums.of[0][c + 2] = first.low;
        sums.of[1][c] = second.shared - second.low, sums.of[1][c + 2] = second.low;
    }
    return sums;
}

static int32_t rescaled(uint32_t sum, const uint32_t *end_of_block, uint32_t channel, NNConvForm form) {
    if (form == NN_CONV_RECTIFIED) {
        const uint32_t *by = end_of_block - 3 * (BLOCK - channel);
        return nn_shift_right((int32_t)(by[1] + (uint32_t)((int64_t)(int32_t)sum * (int32_t)by[0] >> 32)), by[2]);
    }
    const uint32_t *by = end_of_block - 4 * (BLOCK - channel);
    if (form == NN_CONV_PACKED && channel < 2) sum = (uint32_t)((int32_t)sum >> 8);
    return nn_rescale(sum, (NNRescale){by[0], (int32_t)by[1], by[2], by[3]});
}

static void multiply_tiles(const Tiles *t, const uint32_t *block, int8_t *output, NNConvForm form) {
    const uint32_t *end = block + (form == NN_CONV_WIDENED ? BLOCK : 2) * t->pairs + RESCALE_WORDS;
    for (uint32_t first = 0; t->panel + first * t->pairs != t->panel_end; first += TILE) {
        const uint32_t *tile = t->panel + first * t->pairs;
        NNTileSums sums = form == NN_CONV_WIDENED  ? nn_tile_sums(tile, TILE, block, BLOCK, t->pairs)
                          : form == NN_CONV_PACKED ? packed_sums(tile, block, t->pairs, NULL)
                                                   : packed_sums(tile, block + BLOCK, t->pairs, block);
        for (uint32_t pixel = TILE; pixel--;)
            for (uint32_t c = 0; c < BLOCK; c++)
                output[(first + pixel) * t->pitch + c] = nn_saturate_s8(rescaled(sums.of[pixel][c], end, c, form));
    }
}

static void rectified(const Tiles *t, const uint32_t *b, int8_t *to) { multiply_tiles(t, b, to, NN_CONV_RECTIFIED); }
static void packed(const Tiles *t, const uint32_t *b, int8_t *to) { multiply_tiles(t, b, to, NN_CONV_PACKED); }
static void widened(const Tiles *t, const uint32_t *b, int8_t *to) { multiply_tiles(t, b, to, NN_CONV_WIDENED); }

NN_INLINE Multiply *multiplier(NNConvForm form, uint32_t pairs) {
    (void)pairs;
    return form == NN_CONV_WIDENED ? widened : form == NN_CONV_PACKED ? packed : rectified;
}

NN_INLINE Multiply *looping_multiplier(NNConvForm form) { return form == NN_CONV_RECTIFIED ? rectified : packed; }
#endif

/* Of a block. */
NN_INLINE uint32_t stored_words(uint32_t pairs, bool has_nibbles) {
    return (has_nibbles ? 1 + pairs : 2 * pairs) + RESCALE_WORDS;
}

NN_INLINE bool fits(const NNConvPanelS8 *p, const uint32_t sizes[], bool has_nibbles) {
    const NNPanel *panel = &p->panel;
    if (!nn_panel_fits(panel, sizes[INPUT], sizes[OUTPUT]) || !p->tiles || p->form > NN_CONV_WIDENED) return false;
    uint32_t blocks = (uint32_t)(panel->groups * ((panel->window.output_channels / panel->groups + BLOCK - 1) / BLOCK));
    uint32_t copy = stored_words(panel->pairs, false), scratch = sizes[SCRATCH] / 4;
    uint32_t after = p->form == NN_CONV_WIDENED ? copy + 2 * panel->pairs : p->copies ? copy : SPARE_WORDS;
    return nn_product(blocks, stored_words(panel->pairs, has_nibbles)) <= sizes[WEIGHTS] / 4 && after <= scratch &&
           nn_product(p->tiles, TILE * panel->pairs) <= scratch - after;
}

NN_OUT_OF_LINE const uint32_t *fetch_weights(const NNConvPanelS8 *p, const uint32_t *weights, uint32_t *room) {
    uint32_t words = 2 * p->panel.pairs, widened = p->form == NN_CONV_WIDENED ? words : 0;
    if (widened) nn_widen_words(room, weights, words, p->weight_offsets);
    nn_copy_quads(room + 2 * widened, weights + widened, (words - widened + RESCALE_WORDS) / 4);
    return room;
}

NN_OUT_OF_LINE const uint32_t *fetch_nibbles(const NNConvPanelS8 *p, const uint32_t *weights, uint32_t *room) {
    uint32_t pairs = p->panel.pairs, before = p->form == NN_CONV_RECTIFIED ? BLOCK : 0;
    if (before) nn_copy_quads(room, weights, 1);
    weights = nn_unpack_nibbles(room + before, weights + before, pairs, 1);
    nn_copy_quads(room + before + 2 * pairs, weights, (RESCALE_WORDS - before) / 4);
    return room;
}

/* One group's channels; returns the end of its weights. */
typedef const uint32_t *Group(const NNConvPanelS8 *p, const uint32_t *weights, uint32_t *panel, uint32_t pixels,
                              int8_t *output);

NN_INLINE const uint32_t *multiply(const NNConvPanelS8 *p, const uint32_t *weights, uint32_t *panel, uint32_t pixels,
                                   int8_t *output, bool has_nibbles) {
    uint32_t pairs = p->panel.pairs, pitch = (uint32_t)p->panel.window.output_channels;
    uint32_t channels = pitch / (uint32_t)p->panel.groups, even = pixels / TILE * TILE;
    uint32_t *room = panel + p->tiles * TILE * pairs;
    /* A core with dual issue has a data cache, which keeps the weights as well as a copy would. */
    bool fetches = has_nibbles || p->form == NN_CONV_WIDENED || (p->copies && !NN_DUAL_ISSUE);
    const uint32_t *(*fetch)(const NNConvPanelS8 *, const uint32_t *, uint32_t *) =
        has_nibbles ? fetch_nibbles : fetch_weights;
    Multiply *multiply_block = has_nibbles ? looping_multiplier(p->form) : multiplier(p->form, pairs);
    Tiles whole = {panel, panel + even * pairs, pitch, pairs};
    if (channels < BLOCK) {
        /* The results take the place of the panel, whose tiles are larger, and the wanted ones go on from there. */
        whole.panel_end = panel + (pixels + pixels % TILE) * pairs, whole.pitch = BLOCK;
        multiply_block(&whole, fetches ? fetch(p, weights, room) : weights, (int8_t *)panel);
        for (uint32_t c = 0; c < channels; c++)
            for (uint32_t i = 0; i < pixels; i++) output[i * pitch + c] = ((int8_t *)panel)[i * BLOCK + c];
        return weights + stored_words(pairs, has_nibbles);
    }
    Tiles odd = {whole.panel_end, whole.panel_end + TILE * pairs, 0, pairs};
    for (uint32_t c = 0; c < channels; c += BLOCK, weights += stored_words(pairs, has_nibbles)) {
        const uint32_t *ready = fetches ? fetch(p, weights, room) : weights;
        int8_t *to = output + (c + BLOCK > channels ? channels - BLOCK : c);
        if (even) multiply_block(&whole, ready, to);
        if (even != pixels) multiply_block(&odd, ready, to + even * pitch);
    }
    return weights;
}

NN_OUT_OF_LINE const uint32_t *multiply_s8(const NNConvPanelS8 *p, const uint32_t *weights, uint32_t *panel,
                                           uint32_t pixels, int8_t *output) {
    return multiply(p, weights, panel, pixels, output, false);
}

NN_OUT_OF_LINE const uint32_t *multiply_s4(const NNConvPanelS8 *p, const uint32_t *weights, uint32_t *panel,
                                           uint32_t pixels, int8_t *output) {
    return multiply(p, weights, panel, pixels, output, true);
}

NN_INLINE void convolve(const NNConvPanelS8 *p, void *const buffers[], Group *multiply_group) {
    const NNWindow *w = &p->panel.window;
    int32_t pixels = w->batches * w->y.output * w->x.output, per_panel = p->tiles * TILE, groups = p->panel.groups;
    int32_t last = (pixels - 1) / per_panel * per_panel;
    for (int32_t done = 0; done <= last; done += per_panel) {
        int32_t first = p->backwards ? last - done : done, count = first == last ? pixels - last : per_panel;
        const uint32_t *weights = buffers[WEIGHTS];
        for (int32_t group = 0; group < groups; group++) {
            const int8_t *input = (const int8_t *)buffers[INPUT] + group * (w->input_channels / groups);
            int32_t at = first * w->output_channels + group * (w->output_channels / groups);
            nn_panel_gather(buffers[SCRATCH], &p->panel, input, first, count);
            weights = multiply_group(p, weights, buffers[SCRATCH], (uint32_t)count, (int8_t *)buffers[OUTPUT] + at);
        }
    }
}

static bool check(const void *params, const uint32_t sizes[]) { return fits(params, sizes, false); }

static bool check_s4(const void *params, const uint32_t sizes[]) {
    const NNConvPanelS8 *p = params;
    return p->copies && p->form != NN_CONV_WIDENED && fits(p, sizes, true);
}

static void run(const void *params, void *const buffers[]) { convolve(params, buffers, multiply_s8); }
static void run_s4(const void *params, void *const buffers[]) { convolve(params, buffers, multiply_s4); }

const NNKernel nn_kernel_conv_panel_s8 = {check, run, sizeof(NNConvPanelS8), BUFFER_COUNT, OUTPUT};
const NNKernel nn_kernel_conv_panel_s4 = {check_s4, run_s4, sizeof(NNConvPanelS8), BUFFER_COUNT, OUTPUT};
