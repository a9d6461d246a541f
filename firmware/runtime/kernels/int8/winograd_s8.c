/* Int8 convolution with filters three taps wide, in half the multiplications: Winograd's F(4, 3) along the rows.
 *
 * Six neighbouring inputs, and three taps, each become six values that fit int16. The six products, summed over the
 * filter's rows and the channels, give four outputs. The fractions of the method are left to the end, where they are
 * exact divisions, so the sums are the very ones of a plain convolution.
 *
 * A strip is four outputs wide and `rows` high; strips are counted along the image's rows, then down, then through the
 * batches. Two of them make a twin, whose rows are the two pixels of a tile. A whole panel of twins is gathered before
 * any of its outputs is written. Inputs go in words of four channels, and outputs in blocks of four; the last of either
 * ends at the last channel, and may repeat some.
 *
 * Weights: for each block, [filter row][pair][two channels][tap] words with the first channel in the even bytes, then
 * four NNRescale; winograd_s4 stores what nn_unpack_nibbles() makes those words of. Scratch: the panel as
 * [twin][row][pair][point][strip], a block's weights as [filter row][pair][point][channel], and the sums as
 * [point][strip][channel]. */
#include "winograd_s8.h"

#include "../../kernel.h"
#include "nibbles.h"
#include "rescale.h"
#include "tile.h"

enum { INPUT, WEIGHTS, OUTPUT, SCRATCH, BUFFER_COUNT };
enum { WIDTH = NN_WINOGRAD_WIDTH, POINTS = NN_WINOGRAD_POINTS, TAPS = 3, BLOCK = 4 };
enum { PANEL_PAIR = POINTS * 2, WEIGHTS_PAIR = POINTS * BLOCK, STORED_PAIR = 2 * TAPS }; /* in words */
enum { RESCALE_WORDS = BLOCK * sizeof(NNRescale) / 4, SUM_WORDS = POINTS * 2 * BLOCK };

/* Where a tile's row goes. The assembly reads this too. */
typedef struct {
    int8_t *output;
    int32_t offsets[WIDTH - 1]; /* of its further outputs. They are stored first, so a spare one can have 0 */
} Place;

/* Each of these is described by its portable form. */
void nn_winograd_s8_inputs(uint32_t *to, const int8_t *const from[POINTS], uint32_t words);
void nn_winograd_s8_weights(uint32_t *to, const uint32_t *from, uint32_t pairs, uint32_t offsets);
void nn_winograd_s8_products(const uint32_t *inputs, const uint32_t *weights, uint32_t *sums, uint32_t pairs);
void nn_winograd_s8_outputs(const uint32_t *sums, const uint32_t *rescales, const Place *place);

#if !NN_DSP
/* `words` words from each of six pixels, for one strip. */
void nn_winograd_s8_inputs(uint32_t *to, const int8_t *const from[POINTS], uint32_t words) {
    static const int8_t factors[POINTS][POINTS] = {{4, 0, -5, 0, 1, 0},  {0, -4, -4, 1, 1, 0}, {0, 4, -4, -1, 1, 0},
                                                   {0, -2, -1, 2, 1, 0}, {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1}};
    for (uint32_t pair = 0; pair < 2 * words; pair++) {
        for (uint32_t point = 0, at = pair / 2 * 4 + pair % 2; point < POINTS; point++) {
            int32_t first = 0, second = 0;
            for (uint32_t i = 0; i < POINTS; i++)
                first += factors[point][i] * from[i][at], second += factors[point][i] * from[i][at + 2];
            to[pair * PANEL_PAIR + 2 * point] = nn_pair(first, second);
        }
    }
}

/* The taps as a polynomial, at 0, 1, -1, 2, -2 and infinity. */
void nn_winograd_s8_weights(uint32_t *to, const uint32_t *from, uint32_t pairs, uint32_t offsets) {
    static const int8_t factors[POINTS][TAPS] = {{1, 0, 0}, {1, 1, 1}, {1, -1, 1}, {1, 2, 4}, {1, -2, 4}, {0, 0, 1}};
    for (uint32_t pair = 0; pair < pairs; pair++) {
        for (uint32_t c = 0; c < BLOCK; c++) {
            const int8_t *taps = (const int8_t *)(from + pair * STORED_PAIR + c / 2 * TAPS) + c % 2;
            for (uint32_t point = 0; point < POINTS; point++) {
                int32_t first = 0, second = 0;
                for (uint32_t i = 0; i < TAPS; i++) {
                    first += factors[point][i] * (taps[4 * i] + (int16_t)offsets);
                    second += factors[point][i] * (taps[4 * i + 2] + (int16_t)(offsets >> 16));
                }
                to[pair * WEIGHTS_PAIR + point * BLOCK + c] = nn_pair(first, second);
            }
        }
    }
}

void nn_winograd_s8_products(const uint32_t *inputs, const uint32_t *weights, uint32_t *sums, uint32_t pairs) {
    for (uint32_t point = 0; point < POINTS; point++) {
        NNTileSums tile = nn_tile_sums(inputs + 2 * point, PANEL_PAIR, weights + BLOCK * point, WEIGHTS_PAIR, pairs);
        memcpy(sums + point * 2 * BLOCK, &tile, sizeof tile);
    }
}

/* Divides a multiple of 3 << shift. */
static uint32_t exact_quotient(uint32_t value, int shift) {
    return (uint32_t)((int32_t)(value * 0xAAAAAAABu) >> shift);
}

/* A block's channels, for one strip. */
void nn_winograd_s8_outputs(const uint32_t *sums, const uint32_t *rescales, const Place *place) {
    for (uint32_t c = 0; c < BLOCK; c++) {
        uint32_t m[POINTS];
        for (uint32_t point = 0; point < POINTS; point++) m[point] = sums[point * 2 * BLOCK + c];
        uint32_t even = m[1] + m[2], odd = m[1] - m[2], far_even = m[3] + m[4], far_odd = m[3] - m[4];
        uint32_t totals[WIDTH] = {exact_quotient(6 * m[0] - 4 * even + far_even, 3),
                                  exact_quotient(far_odd - 2 * odd, 2), exact_quotient(far_even - even, 1),
                                  exact_quotient(2 * far_odd - odd + 6 * m[5], 1)};
        NNRescale rescale;
        memcpy(&rescale, rescales + c * sizeof rescale / 4, sizeof rescale);
        for (int32_t i = WIDTH; i--;)
            place->output[(int32_t)c + (i ? place->offsets[i - 1] : 0)] =
                nn_saturate_s8(nn_rescale(totals[i], rescale));
    }
}
#endif

static uint32_t pairs_of(const NNWindow *w) { return ((uint32_t)w->input_channels + 3) / 4 * 2; }

static uint32_t twin_words(const NNWinogradS8 *p) {
    return nn_product(p->rows + (uint32_t)p->window.y.filter - 1, nn_product(pairs_of(&p->window), PANEL_PAIR));
}

/* Of a block's weights. */
NN_INLINE uint32_t stored_words(uint32_t pairs, bool has_nibbles) {
    return has_nibbles ? 1 + pairs * TAPS : pairs * STORED_PAIR;
}

NN_INLINE bool fits(const NNWinogradS8 *p, const uint32_t sizes[], bool has_nibbles) {
    const NNWindow *w = &p->window;
    if (!nn_window_fits(w, sizes[INPUT], sizes[OUTPUT]) || !p->rows || !p->twins) return false;
    if (w->input_channels < 4 || w->output_channels < BLOCK) return false;
    uint32_t pairs = nn_product(w->y.filter, pairs_of(w)), scratch = sizes[SCRATCH] / 4;
    if (scratch < SUM_WORDS || pairs > (scratch - SUM_WORDS) / WEIGHTS_PAIR) return false;
    uint32_t blocks = ((uint32_t)w->output_channels + BLOCK - 1) / BLOCK;
    return nn_product(blocks, stored_words(pairs, has_nibbles) + RESCALE_WORDS) <= sizes[WEIGHTS] / 4 &&
           nn_product(p->twins, twin_words(p)) <= scratch - SUM_WORDS - pairs * WEIGHTS_PAIR;
}

/* Its first output. A strip past the last has no rows. */
typedef struct {
    int32_t batch, y, x, rows;
} Strip;

static int32_t strips_across(const NNWindow *w) { return (w->x.output + WIDTH - 1) / WIDTH; }

static int32_t strips_down(const NNWinogradS8 *p) { return (p->window.y.output + p->rows - 1) / p->rows; }

static Strip strip_at(const NNWinogradS8 *p, int32_t index) {
    const NNWindow *w = &p->window;
    int32_t band = index / strips_across(w), batch = band / strips_down(p), y = band % strips_down(p) * p->rows;
    int32_t rows = batch < w->batches ? nn_clamp(w->y.output - y, 1, p->rows) : 0;
    return (Strip){batch, y, index % strips_across(w) * WIDTH, rows};
}

/* `padding` is a pixel's worth of it. */
NN_OUT_OF_LINE void gather_strip(const NNWinogradS8 *p, uint32_t *to, const int8_t *input, const int8_t *padding,
                                 Strip strip) {
    const NNWindow *w = &p->window;
    int32_t depth = w->input_channels, left = strip.x - w->x.padding;
    for (int32_t row = 0; row < strip.rows + w->y.filter - 1; row++, to += pairs_of(w) * PANEL_PAIR) {
        int32_t y = strip.y - w->y.padding + row;
        bool is_inside = (uint32_t)y < (uint32_t)w->y.input;
        const int8_t *line = input + (is_inside ? (strip.batch * w->y.input + y) * w->x.input * depth : 0),
                     *from[POINTS];
        uint32_t width = is_inside ? (uint32_t)w->x.input : 0;
        NN_UNROLL
        for (int32_t i = 0; i < POINTS; i++)
            from[i] = (uint32_t)(left + i) < width ? line + (left + i) * depth : padding;
        nn_winograd_s8_inputs(to, from, (uint32_t)depth / 4);
        if (depth % 4 == 0) continue;
        for (int32_t i = 0; i < POINTS; i++) from[i] += depth - 4;
        nn_winograd_s8_inputs(to + depth / 4 * 2 * PANEL_PAIR, from, 1);
    }
}

/* The block of channels that starts at `output`, for the twin whose first strip is `first`. */
NN_OUT_OF_LINE void multiply_twin(const NNWinogradS8 *p, const uint32_t *twin, uint32_t *weights,
                                  const uint32_t *rescales, int8_t *output, int32_t first) {
    const NNWindow *w = &p->window;
    uint32_t pairs = (uint32_t)w->y.filter * pairs_of(w), *sums = weights + pairs * WEIGHTS_PAIR;
    int32_t channels = w->output_channels, row_step = w->x.output * channels, rows[2];
    Place places[2];
    for (int32_t i = 0; i < 2; i++) {
        Strip strip = strip_at(p, first + i);
        rows[i] = strip.rows;
        places[i].output =
            output + (strip.rows ? (strip.batch * w->y.output + strip.y) * row_step + strip.x * channels : 0);
        for (int32_t x = 1; x < WIDTH; x++) places[i].offsets[x - 1] = strip.x + x < w->x.output ? x * channels : 0;
    }
    for (uint32_t twin_step = pairs_of(w) * PANEL_PAIR; rows[0] > 0 || rows[1] > 0; twin += twin_step) {
        nn_winograd_s8_products(twin, weights, sums, pairs);
        NN_UNROLL
        for (int32_t i = 0; i < 2; i++) {
            if (rows[i] > 0) nn_winograd_s8_outputs(sums + i * BLOCK, rescales, &places[i]);
            if (--rows[i] > 0) places[i].output += row_step;
        }
    }
}

/* To where the transform, which writes from `weights` on, overtakes none that it has yet to read. */
NN_OUT_OF_LINE const uint32_t *unpacked(uint32_t *weights, const uint32_t *stored, uint32_t pairs) {
    uint32_t *bytes = weights + pairs * (WEIGHTS_PAIR - STORED_PAIR) + STORED_PAIR;
    nn_unpack_nibbles(bytes, stored, pairs * TAPS, TAPS);
    return bytes;
}

NN_INLINE void convolve(const NNWinogradS8 *p, void *const buffers[], bool has_nibbles) {
    const NNWindow *w = &p->window;
    uint32_t pairs = (uint32_t)w->y.filter * pairs_of(w), size = twin_words(p);
    uint32_t *panel = buffers[SCRATCH], *weights = panel + p->twins * size;
    int32_t strips = w->batches * strips_down(p) * strips_across(w), channels = w->output_channels;
    for (int32_t first = 0; first < strips; first += 2 * p->twins) {
        int32_t count = nn_clamp(strips - first, 1, 2 * p->twins);
        for (uint32_t i = 0; i < pairs_of(w) / 2; i++) weights[i] = (uint8_t)p->input_zero * 0x01010101u;
        for (int32_t i = 0; i < count; i++)
            gather_strip(p, panel + i / 2 * size + i % 2, buffers[INPUT], (const int8_t *)weights,
                         strip_at(p, first + i));
        const uint32_t *stored = buffers[WEIGHTS];
        for (int32_t c = 0; c < channels; c += BLOCK, stored += stored_words(pairs, has_nibbles) + RESCALE_WORDS) {
            int8_t *output = (int8_t *)buffers[OUTPUT] + (c + BLOCK > channels ? channels - BLOCK : c);
            nn_winograd_s8_weights(weights, has_nibbles ? unpacked(weights, stored, pairs) : stored, pairs,
                                   p->weight_offsets);
            for (int32_t i = 0; i < count; i += 2)
                multiply_twin(p, panel + i / 2 * size, weights, stored + stored_words(pairs, has_nibbles), output,
                              first + i);
        }
    }
}

static bool check(const void *params, const uint32_t sizes[]) { return fits(params, sizes, false); }
static bool check_s4(const void *params, const uint32_t sizes[]) { return fits(params, sizes, true); }
static void run(const void *params, void *const buffers[]) { convolve(params, buffers, false); }
static void run_s4(const void *params, void *const buffers[]) { convolve(params, buffers, true); }

const NNKernel nn_kernel_winograd_s8 = {check, run, sizeof(NNWinogradS8), BUFFER_COUNT, OUTPUT};
const NNKernel nn_kernel_winograd_s4 = {check_s4, run_s4, sizeof(NNWinogradS8), BUFFER_COUNT, OUTPUT};
