#include "window.h"

#include "../kernel.h"
#include "cursor.h"

enum { MAX_EXTENT = 1 << 28 };

static bool axis_fits(const NNAxis *axis) {
    return axis->input > 0 && axis->output > 0 && axis->filter > 0 && axis->stride > 0 && axis->dilation > 0 &&
           axis->input <= MAX_EXTENT && (uint32_t)axis->padding <= MAX_EXTENT &&
           nn_product(axis->output, axis->stride) <= MAX_EXTENT &&
           nn_product(axis->filter, axis->dilation) <= MAX_EXTENT;
}

static uint32_t volume(int32_t batches, int32_t height, int32_t width, int32_t channels) {
    return nn_product(nn_product(batches, height), nn_product(width, channels));
}

bool nn_window_fits(const NNWindow *w, uint32_t input_elements, uint32_t output_elements) {
    return w->batches > 0 && w->input_channels > 0 && w->output_channels > 0 && axis_fits(&w->y) && axis_fits(&w->x) &&
           volume(w->batches, w->y.input, w->x.input, w->input_channels) <= input_elements &&
           volume(w->batches, w->y.output, w->x.output, w->output_channels) <= output_elements;
}

NNTaps nn_taps_inside(const NNAxis *axis, int32_t start) {
    return (NNTaps){nn_first_tap(start, axis->dilation, 0),
                    nn_end_tap(start, axis->dilation, axis->filter, axis->input)};
}

int32_t nn_axis_span(const NNAxis *axis) {
    return (axis->output - 1) * axis->stride + (axis->filter - 1) * axis->dilation + 1;
}
