/* Depthwise convolution of any quantised type. A row of the output is finished before the next, a few channels at a
 * time, so that their weights stay in the flash's cache.
 *
 * Weights: int16 less their zero point, [filter y][filter x][output channel]. */
#include "depthwise_wide.h"

#include "../../kernel.h"
#include "../cursor.h"
#include "wide.h"

enum { INPUT, WEIGHTS, CHANNELS, OUTPUT, BUFFER_COUNT };
enum { BLOCK = 4 };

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

/* Sums `width` channels of one pixel. `from` and `tap` are the indices of its first input and weight in the image. */
NN_INLINE void sum_pixel(NNTensorType type, uint32_t width, const NNDepthwiseWide *p, void *const buffers[],
                         uint32_t from, uint32_t tap, int32_t rows, int32_t columns, uint32_t sums[BLOCK]) {
    const NNWindow *w = &p->window;
    uint32_t channels = (uint32_t)w->output_channels, next = (uint32_t)w->x.dilation * (uint32_t)w->input_channels;
    uint32_t next_row = (uint32_t)w->y.dilation * (uint32_t)(w->x.input * w->input_channels), four[BLOCK] = {0};
    int32_t zero = type == NNTensorType_I16 ? 0 : p->input.zero;
    for (; rows; rows--, from += next_row, tap += (uint32_t)w->x.filter * channels) {
        for (uint32_t left = (uint32_t)columns, at = from, by = tap; left; left--, at += next, by += channels) {
            const uint8_t *inputs = (const uint8_t *)buffers[INPUT] + (type == NNTensorType_I16 ? 2 * at : at);
            const int16_t *weights = (const int16_t *)buffers[WEIGHTS] + by;
            NN_UNROLL
            for (uint32_t i = 0; i < width; i++)
                four[i] += (uint32_t)nn_times(nn_load_narrow(type, inputs, i) - zero, weights[i]);
        }
    }
    memcpy(sums, four, sizeof four);
}

NN_OUT_OF_LINE void sum_any(uint32_t width, const NNDepthwiseWide *p, void *const buffers[], uint32_t from,
                            uint32_t tap, int32_t rows, int32_t columns, uint32_t sums[BLOCK]) {
    if (width == 1)
        sum_pixel(p->input.type, 1, p, buffers, from, tap, rows, columns, sums);
    else if (p->input.type == NNTensorType_I16)
        sum_pixel(NNTensorType_I16, BLOCK, p, buffers, from, tap, rows, columns, sums);
    else if (p->input.type == NNTensorType_U8)
        sum_pixel(NNTensorType_U8, BLOCK, p, buffers, from, tap, rows, columns, sums);
    else
        sum_pixel(NNTensorType_I8, BLOCK, p, buffers, from, tap, rows, columns, sums);
}

static void convolve_row(const NNDepthwiseWide *p, void *const buffers[], NNCursor at, int32_t c, uint32_t width) {
    const NNWindow *w = &p->window;
    NNTapRow rows = nn_tap_row(&w->y, at.y);
    NNWideChannel channels[BLOCK];
    memcpy(channels, (const NNWideChannel *)buffers[CHANNELS] + c, width * sizeof *channels);
    int32_t top = nn_input_index(w, at.batch, rows.position, 0) + c / (w->output_channels / w->input_channels);
    int32_t to = (at.batch * w->y.output + at.y) * w->x.output * w->output_channels + c;
    for (int32_t x = 0; x < w->x.output; x++, to += w->output_channels) {
        NNTapRow columns = nn_tap_row(&w->x, x);
        int32_t tap = (rows.first * w->x.filter + columns.first) * w->output_channels + c;
        uint32_t sums[BLOCK];
        sum_any(width, p, buffers, (uint32_t)(top + columns.position * w->input_channels), (uint32_t)tap, rows.count,
                columns.count, sums);
        for (uint32_t i = 0; i < width; i++)
            nn_wide_finish(&p->output, &channels[i], (uint64_t)(int32_t)sums[i], buffers[OUTPUT], (uint32_t)to + i);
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
