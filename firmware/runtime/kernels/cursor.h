/* Walking over a window's output pixels, and over the taps of each. */
#ifndef NN_CURSOR_H
#define NN_CURSOR_H

#include "window.h"

typedef struct {
    int32_t batch, y, x;
} NNCursor;

static inline void nn_cursor_advance(NNCursor *at, const NNWindow *w) {
    if (++at->x < w->x.output) return;
    at->x = 0;
    if (++at->y < w->y.output) return;
    at->y = 0;
    at->batch++;
}

/* Where an output's first tap falls; negative in the padding. */
static inline int32_t nn_axis_start(const NNAxis *axis, int32_t output) {
    return output * axis->stride - axis->padding;
}

/* Of taps that lie `gap` apart from `start` on: the first that falls on or after `low`. */
static inline int32_t nn_first_tap(int32_t start, int32_t gap, int32_t low) {
    return start < low ? (low - start + gap - 1) / gap : 0;
}

/* The first of `count` such taps that falls on or after `end`; `count` if none does. Not above 0 if all do. */
static inline int32_t nn_end_tap(int32_t start, int32_t gap, int32_t count, int32_t end) {
    return start + (count - 1) * gap < end ? count : (end - start + gap - 1) / gap;
}

/* The first output whose last tap falls after the image, or the number of outputs. Not above 0 if all do. */
static inline int32_t nn_inner_end(const NNAxis *axis) {
    return nn_end_tap((axis->filter - 1) * axis->dilation - axis->padding, axis->stride, axis->output, axis->input);
}

/* A row of taps: the number of the first, where it falls, and how many there are. */
typedef struct {
    int32_t first, position, count;
} NNTapRow;

/* Those of an output's taps that fall from `low` up to, but not on, `end`. */
static inline NNTapRow nn_tap_row_between(const NNAxis *axis, int32_t output, int32_t low, int32_t end) {
    int32_t start = nn_axis_start(axis, output), gap = axis->dilation;
    int32_t first = nn_first_tap(start, gap, low), stop = nn_end_tap(start, gap, axis->filter, end);
    return stop > first ? (NNTapRow){first, start + first * gap, stop - first} : (NNTapRow){0, 0, 0};
}

static inline NNTapRow nn_tap_row(const NNAxis *axis, int32_t output) {
    return nn_tap_row_between(axis, output, 0, axis->input);
}

/* The index of a pixel's first channel in the input. */
static inline int32_t nn_input_index(const NNWindow *w, int32_t batch, int32_t y, int32_t x) {
    return ((batch * w->y.input + y) * w->x.input + x) * w->input_channels;
}

#endif
