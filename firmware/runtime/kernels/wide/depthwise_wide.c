/* Depthwise convolution of any quantised type. A row of the output is finished before the next, a few channels at a
 * time, so that their weights stay in the flash's cache.
 *
 * Weights: int16 less their zero point, [filter y][filter x][output channel]. */
#include "depthwise_wide.h"

#include "../../kernel.h"
#include "../cursor.h"
#include "wide.h"

enum { INPUT, WEIGHTS, CHANNELS, OUTPUT, BUFFER_COUNT };
enum { BLOCK = 4, PIXELS = 16 /* that are finished together */ };

_Static_assert(NN_DEPTHWISE_WIDE_MAX_TAPS <= NN_WIDE_CHUNK, "a sum must fit in 32 bits");

static bool check(const void *params, const uint32_t sizes[]) {
    const NNDepthwiseWide *p = params;
    const NNWindow *w = &p->window;
    uint32_t taps = nn_product(w->y.filter, w->x.filter);
    return nn_window_fits(w, nn_wide_capacity(p->input.type, sizes[INPUT]),
                          nn_wide_output_capacity(&p->output, sizes[OUTPUT])) &&
           w->output_channels % w->input_channels == 0 && taps <= NN_DEPTHWISE_WIDE_MAX_TAPS &&
           nn_product(taps, w->output_channels) <= sizes[WEIGHTS] / 2 &&
           (uint32_t)w->output_channels <= sizes[CHANNELS] / sizeof(NNWideChannel);
}

/* Those of a pixel that lie inside the image. Steps are in bytes. The assembly reads this too. */
typedef struct {
    uint32_t next_input, next_weight, next_input_row, next_weight_row;
    uint32_t columns, rows;
} Taps;

NN_INLINE void sum_pixel(NNWideFormat format, uint32_t width, const uint8_t *input, const uint8_t *weights,
                         const Taps *t, uint32_t sums[BLOCK]) {
    uint32_t four[BLOCK] = {0};
    for (uint32_t row = 0; row < t->rows; row++) {
        uint32_t at = row * t->next_input_row, by = row * t->next_weight_row;
        for (uint32_t left = t->columns; left; left--, at += t->next_input, by += t->next_weight) {
            NN_UNROLL
            for (uint32_t i = 0; i < width; i++)
                four[i] += (uint32_t)nn_times(nn_load_narrow(format.type, input + at, i) - format.zero,
                                              nn_load_narrow(NNTensorType_I16, weights + by, i));
        }
    }
    memcpy(sums, four, sizeof four);
}

/* For four channels of int16, and at least one tap. */
void nn_depthwise_wide_sums(const uint8_t *input, const uint8_t *weights, const Taps *taps, uint32_t sums[BLOCK]);

#if !NN_DSP
void nn_depthwise_wide_sums(const uint8_t *input, const uint8_t *weights, const Taps *taps, uint32_t sums[BLOCK]) {
    sum_pixel((NNWideFormat){NNTensorType_I16, 0}, BLOCK, input, weights, taps, sums);
}
#endif

NN_OUT_OF_LINE void sum_any(NNWideFormat format, uint32_t width, const uint8_t *input, const uint8_t *weights,
                            const Taps *taps, uint32_t sums[BLOCK]) {
    if (width == 1)
        sum_pixel(format, 1, input, weights, taps, sums);
    else if (format.type == NNTensorType_U8)
        sum_pixel((NNWideFormat){NNTensorType_U8, format.zero}, BLOCK, input, weights, taps, sums);
    else
        sum_pixel((NNWideFormat){NNTensorType_I8, format.zero}, BLOCK, input, weights, taps, sums);
}

static void convolve_row(const NNDepthwiseWide *p, void *const buffers[], NNCursor at, int32_t c, uint32_t width) {
    const NNWindow *w = &p->window;
    const NNTapRow rows = nn_tap_row(&w->y, at.y);
    const uint32_t channels = (uint32_t)w->output_channels, size = p->input.type == NNTensorType_I16 ? 2 : 1;
    const uint32_t pixel = size * (uint32_t)w->input_channels;
    Taps taps = {(uint32_t)w->x.dilation * pixel,
                 2 * channels,
                 (uint32_t)w->y.dilation * (uint32_t)w->x.input * pixel,
                 2 * channels * (uint32_t)w->x.filter,
                 0,
                 (uint32_t)rows.count};
    const int32_t top = nn_input_index(w, at.batch, rows.position, 0) + c / (w->output_channels / w->input_channels);
    const uint8_t *line = (const uint8_t *)buffers[INPUT] + size * (uint32_t)top;
    const uint8_t *filter = (const uint8_t *)buffers[WEIGHTS] + (uint32_t)rows.first * taps.next_weight_row + 2 * c;
    uint32_t sums[PIXELS][BLOCK], line_number = (uint32_t)(at.batch * w->y.output + at.y);
    NNWideSums block = {*sums, width, 0, line_number * (uint32_t)w->x.output * channels + (uint32_t)c, channels};
    for (int32_t x = 0; x < w->x.output;) {
        const NNTapRow columns = nn_tap_row(&w->x, x++);
        const uint8_t *input = line + (uint32_t)columns.position * pixel;
        const uint8_t *weights = filter + (uint32_t)columns.first * taps.next_weight;
        taps.columns = (uint32_t)columns.count;
        if (size == 2 && width == BLOCK && taps.columns && taps.rows)
            nn_depthwise_wide_sums(input, weights, &taps, sums[block.pixels]);
        else
            sum_any(p->input, width, input, weights, &taps, sums[block.pixels]);
        if (++block.pixels < PIXELS && x < w->x.output) continue;
        nn_wide_finish_block(&p->output, (const NNWideChannel *)buffers[CHANNELS] + c, &block, buffers[OUTPUT]);
        block.index += PIXELS * channels, block.pixels = 0;
    }
}

static void run(const void *params, void *const buffers[]) {
    const NNDepthwiseWide copy = *(const NNDepthwiseWide *)params, *p = &copy; /* RAM is faster than flash */
    const NNWindow *w = &p->window;
    for (NNCursor at = {0}; at.batch < w->batches; at.batch++) {
        for (at.y = 0; at.y < w->y.output; at.y++) {
            for (int32_t c = 0, width; c < w->output_channels; c += width) {
                width = w->input_channels == w->output_channels && c + BLOCK <= w->output_channels ? BLOCK : 1;
                convolve_row(p, buffers, at, c, (uint32_t)width);
            }
        }
    }
}

const NNKernel nn_kernel_depthwise_wide = {check, run, sizeof(NNDepthwiseWide), BUFFER_COUNT, OUTPUT};
