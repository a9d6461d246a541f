/* Float depthwise convolution. A row of the output is finished before the next, a few channels at a time, so that
 * their weights stay in the flash's cache.
 *
 * Weights: [filter y][filter x][output channel]. */
#include "depthwise_f32.h"

#include "../../kernel.h"
#include "../arch/dsp/instructions.h"
#include "../cursor.h"
#include "clamp_f32.h"

enum { INPUT, WEIGHTS, BIAS, OUTPUT, BUFFER_COUNT };
enum { BLOCK = 4, PIXELS = 4 };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNWindow *w = &((const NNDepthwiseF32 *)params)->window;
    return nn_window_fits(w, sizes[INPUT] / 4, sizes[OUTPUT] / 4) && w->output_channels % w->input_channels == 0 &&
           nn_product(nn_product(w->y.filter, w->x.filter), w->output_channels) <= sizes[WEIGHTS] / 4 &&
           (uint32_t)w->output_channels <= sizes[BIAS] / 4;
}

/* Pixels of one row that have the same taps inside the image. The pointers stand at the first such tap. */
typedef struct {
    const float *input, *weights, *bias;
    float *output;
    uint32_t pixels, rows, taps;
} Stretch;

/* Does `width` channels from `c` on, whose inputs start at channel `from`. */
NN_INLINE void convolve_plainly(uint32_t width, const NNWindow *w, const Stretch *s, uint32_t from, uint32_t c) {
    uint32_t depth = (uint32_t)w->input_channels, channels = (uint32_t)w->output_channels;
    for (uint32_t x = 0; x < s->pixels; x++) {
        float sums[BLOCK];
        NN_UNROLL
        for (uint32_t i = 0; i < width; i++) sums[i] = s->bias[c + i];
        for (uint32_t row = 0; row < s->rows; row++) {
            uint32_t pixel = row * (uint32_t)w->y.dilation * (uint32_t)w->x.input + x * (uint32_t)w->x.stride;
            size_t at = pixel * depth + from, tap = row * (uint32_t)w->x.filter * channels + c;
            for (uint32_t left = s->taps; left; left--, at += (size_t)w->x.dilation * depth, tap += channels) {
                NN_UNROLL
                for (uint32_t i = 0; i < width; i++) sums[i] += s->input[at + i] * s->weights[tap + i];
            }
        }
        NN_UNROLL
        for (uint32_t i = 0; i < width; i++) s->output[x * channels + c + i] = sums[i];
    }
}

#if NN_FPU
/* The assembly knows this layout, and uses the first five up. No count is 0. A step or a skip is in bytes; a skip leads
 * from where the steps have ended to the next row or tile. */
typedef struct {
    const float *input, *weights, *bias;
    float *output;
    uint32_t blocks, tiles, rows, taps;
    uint32_t pixel_step, tile_skip, tap_step, pitch, row_skip, weights_skip;
} Job;

void nn_depthwise_f32_fours(Job *job);
void nn_depthwise_f32_ones(Job *job);

static void convolve_blocks(const NNWindow *w, const Stretch *s, uint32_t c, uint32_t blocks) {
    uint32_t channels = (uint32_t)w->output_channels, pitch = channels * sizeof(float);
    uint32_t row_step = (uint32_t)w->y.dilation * (uint32_t)w->x.input * pitch;
    Job job;
    job.rows = s->rows, job.taps = s->taps, job.pitch = pitch;
    job.pixel_step = (uint32_t)w->x.stride * pitch, job.tap_step = (uint32_t)w->x.dilation * pitch;
    job.row_skip = row_step - s->taps * job.tap_step, job.weights_skip = ((uint32_t)w->x.filter - s->taps) * pitch;
    for (uint32_t x = 0, width; x < s->pixels; x += job.tiles * width) {
        width = s->pixels - x < PIXELS ? 1 : PIXELS;
        job.input = s->input + x * (uint32_t)w->x.stride * channels + c, job.output = s->output + x * channels + c;
        job.weights = s->weights + c, job.bias = s->bias + c;
        job.blocks = blocks, job.tiles = (s->pixels - x) / width;
        job.tile_skip = width * job.pixel_step - s->rows * row_step;
        (width == 1 ? nn_depthwise_f32_ones : nn_depthwise_f32_fours)(&job);
    }
}
#else
static void convolve_blocks(const NNWindow *w, const Stretch *s, uint32_t c, uint32_t blocks) {
    for (; blocks; blocks--, c += BLOCK) convolve_plainly(BLOCK, w, s, c, c);
}
#endif

static void convolve(const NNWindow *w, const Stretch *s) {
    uint32_t channels = (uint32_t)w->output_channels, multiplier = channels / (uint32_t)w->input_channels;
    if (multiplier > 1 || channels < BLOCK || !s->rows || !s->taps) {
        for (uint32_t c = 0; c < channels; c++) convolve_plainly(1, w, s, c / multiplier, c);
        return;
    }
    convolve_blocks(w, s, 0, channels / BLOCK);
    if (channels % BLOCK) convolve_blocks(w, s, channels - BLOCK, 1); /* which does some channels again */
}

static void run(const void *params, void *const buffers[]) {
    const NNDepthwiseF32 copy = *(const NNDepthwiseF32 *)params, *p = &copy; /* RAM is faster than flash */
    const NNWindow *w = &p->window;
    const float *input = buffers[INPUT], *weights = buffers[WEIGHTS];
    float *output = buffers[OUTPUT];
    int32_t inner_end = nn_inner_end(&w->x), channels = w->output_channels;
    for (int32_t batch = 0; batch < w->batches; batch++) {
        for (int32_t y = 0; y < w->y.output; y++, output += w->x.output * channels) {
            NNTapRow rows = nn_tap_row(&w->y, y);
            for (int32_t x = 0, end; x < w->x.output; x = end) {
                NNTapRow columns = nn_tap_row(&w->x, x);
                end = columns.count == w->x.filter ? inner_end : x + 1;
                convolve(w, &(Stretch){input + nn_input_index(w, batch, rows.position, columns.position),
                                       weights + (rows.first * w->x.filter + columns.first) * channels, buffers[BIAS],
                                       output + x * channels, (uint32_t)(end - x), (uint32_t)rows.count,
                                       (uint32_t)columns.count});
            }
            nn_clamp_floats(output, output, (uint32_t)(w->x.output * channels), p->bounds);
        }
    }
}

const NNKernel nn_kernel_depthwise_f32 = {check, run, sizeof(NNDepthwiseF32), BUFFER_COUNT, OUTPUT};
