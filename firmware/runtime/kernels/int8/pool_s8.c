/* Int8 average and maximum pools. Cells in the padding do not count. The parameters are an NNWindow. */
#include "../../kernel.h"
#include "../arch/dsp/instructions.h"
#include "../window.h"
#include "cells_s8.h"

enum { INPUT, OUTPUT, BUFFER_COUNT };

static bool always_meets_image(const NNAxis *axis) {
    return axis->padding < axis->filter && (axis->output - 1) * axis->stride - axis->padding < axis->input;
}

static bool check(const void *params, const uint32_t sizes[]) {
    const NNWindow *w = params;
    return nn_window_fits(w, sizes[INPUT], sizes[OUTPUT]) && w->input_channels == w->output_channels &&
           always_meets_image(&w->y) && always_meets_image(&w->x) &&
           nn_product(w->y.filter, w->x.filter) <= NN_MOST_CELLS;
}

/* Returns the first input inside the image, and sets `count` to how many there are. With no dilation, this is
 * shorter than nn_taps_inside(). */
static int32_t clip(const NNAxis *axis, int32_t output, int32_t *count) {
    int32_t start = output * axis->stride - axis->padding, first = start < 0 ? 0 : start;
    *count = nn_clamp(start + axis->filter, 0, axis->input) - first;
    return first;
}

static void pool(const NNWindow *w, void *const buffers[], void (*reduce)(const NNCellsS8 *, int8_t *)) {
    NNCellsS8 cells = {.channels = w->input_channels, .line = w->x.input * w->input_channels};
    const int8_t *image = buffers[INPUT];
    int8_t *output = buffers[OUTPUT];
    for (int32_t batch = 0; batch < w->batches; batch++, image += w->y.input * cells.line) {
        for (int32_t y = 0; y < w->y.output; y++) {
            const int8_t *row = image + clip(&w->y, y, &cells.height) * cells.line;
            for (int32_t x = 0; x < w->x.output; x++, output += cells.channels) {
                cells.corner = row + clip(&w->x, x, &cells.width) * cells.channels;
                reduce(&cells, output);
            }
        }
    }
}

static void average(const NNCellsS8 *cells, int8_t *output) {
    const int32_t count = cells->height * cells->width, channels = cells->channels;
    const NNCellsS8 whole_rows = {cells->corner, 1, count, channels, 0};
    if (cells->width * channels == cells->line) cells = &whole_rows;
    for (int32_t c = 0, sums[NN_SUMS_AT_ONCE]; c < channels;)
        for (int32_t i = 0, done = nn_sum_cells(cells, c, sums); i < done; i++)
            output[c++] = nn_rounded_mean(sums[i], count);
}

/* Of 4 * `words` channels. */
NN_INLINE void maximum_of_words(const NNCellsS8 *cells, int32_t channel, int words, int8_t *output) {
    const int32_t step = cells->channels, span = cells->width * step;
    uint32_t largest[4] = {0x80808080, 0x80808080, 0x80808080, 0x80808080};
    for (int32_t left = cells->height, row = channel; left; left--, row += cells->line) {
        const int8_t *cell = cells->corner + row, *last = cell + (span - step);
        for (;; cell += step) {
            uint32_t values[4];
            NN_UNROLL
            for (int i = 0; i < words; i++) values[i] = nn_load_word(cell + 4 * i);
            NN_UNROLL
            for (int i = 0; i < words; i++) largest[i] = nn_max_bytes(largest[i], values[i]);
            if (cell == last) break;
        }
    }
    NN_UNROLL
    for (int i = 0; i < words; i++) memcpy(output + channel + 4 * i, &(uint32_t){largest[i]}, 4);
}

static void maximum(const NNCellsS8 *given, int8_t *output) {
    const NNCellsS8 cells = *given;
    int32_t span = cells.width * cells.channels, c = 0;
    for (; c + 16 <= cells.channels; c += 16) maximum_of_words(&cells, c, 4, output);
    for (; c + 4 <= cells.channels; c += 4) maximum_of_words(&cells, c, 1, output);
    for (; c < cells.channels; c++) {
        int8_t largest = INT8_MIN;
        for (int32_t y = 0; y < cells.height; y++)
            for (int32_t at = y * cells.line + c, end = at + span; at != end; at += cells.channels)
                if (cells.corner[at] > largest) largest = cells.corner[at];
        output[c] = largest;
    }
}

static void run_average(const void *params, void *const buffers[]) { pool(params, buffers, average); }

static void run_maximum(const void *params, void *const buffers[]) { pool(params, buffers, maximum); }

const NNKernel nn_kernel_average_pool_s8 = {check, run_average, sizeof(NNWindow), BUFFER_COUNT, OUTPUT};
const NNKernel nn_kernel_max_pool_s8 = {check, run_maximum, sizeof(NNWindow), BUFFER_COUNT, OUTPUT};
