/* Convolution of any quantised type, two pixels by two channels at a time.
 *
 * The inputs under the filter are gathered as int16, for a panel of pixels. With one group, a whole panel is read
 * before any of its outputs is written.
 *
 * Weights: bytes, [output channel][filter y][filter x][input channel of the group], as a model holds or computes
 * them. Scratch: two channels' weights as int16, then the panel. */
#include "conv_wide.h"

#include "../../kernel.h"
#include "../cursor.h"
#include "wide.h"

enum { INPUT, WEIGHTS, CHANNELS, OUTPUT, SCRATCH, BUFFER_COUNT };
enum { STEP = NN_CONV_WIDE_STEP };

static uint32_t filter_size(const NNConvWide *p) {
    return nn_product(nn_product(p->window.y.filter, p->window.x.filter), p->window.input_channels / p->groups);
}

static uint32_t padded(uint32_t size) { return (size + STEP - 1) / STEP * STEP; }

static bool check(const void *params, const uint32_t sizes[]) {
    const NNConvWide *p = params;
    const NNWindow *w = &p->window;
    if (!nn_window_fits(w, nn_wide_capacity(p->input.type, sizes[INPUT]),
                        nn_wide_output_capacity(&p->output, sizes[OUTPUT])))
        return false;
    if (p->groups < 1 || w->input_channels % p->groups || w->output_channels % p->groups) return false;
    return nn_product(filter_size(p), w->output_channels) <= nn_wide_capacity(p->weight_type, sizes[WEIGHTS]) &&
           (uint32_t)w->output_channels <= sizes[CHANNELS] / sizeof(NNWideChannel) && p->panel &&
           p->panel <= sizes[SCRATCH] && nn_product(p->panel + 2, padded(filter_size(p))) <= sizes[SCRATCH] / 2;
}

static void gather(const NNConvWide *p, const void *image, int32_t group, NNCursor at, int16_t *column) {
    const NNWindow *w = &p->window;
    NNTapRow rows = nn_tap_row(&w->y, at.y), columns = nn_tap_row(&w->x, at.x);
    int32_t depth = w->input_channels / p->groups, run = w->x.dilation == 1 && p->groups == 1 ? columns.count : 1;
    if (rows.count < w->y.filter || columns.count < w->x.filter)
        memset(column, 0, (size_t)(w->y.filter * w->x.filter * depth) * sizeof *column);
    for (int32_t row = 0; row < rows.count; row++) {
        int32_t y = rows.position + row * w->y.dilation;
        for (int32_t tap = 0; tap < columns.count; tap += run) {
            int32_t from = nn_input_index(w, at.batch, y, columns.position + tap * w->x.dilation) + group * depth;
            int16_t *to = column + ((rows.first + row) * w->x.filter + columns.first + tap) * depth;
            nn_wide_centre(to, p->input, image, (uint32_t)from, (uint32_t)(run * depth));
        }
    }
}

/* Sets `sums`, [pixel][channel], from `count` inputs. */
NN_OUT_OF_LINE void dot(const int16_t *a, const int16_t *b, const int16_t *u, const int16_t *v, uint32_t count,
                        uint32_t sums[4]) {
    uint32_t au = 0, av = 0, bu = 0, bv = 0;
    for (const int16_t *end = a + count; a != end; a += STEP, b += STEP, u += STEP, v += STEP) {
        NN_UNROLL
        for (int i = 0; i < STEP; i += 2) {
            uint32_t first = nn_load_word(a + i), second = nn_load_word(b + i);
            uint32_t left = nn_load_word(u + i), right = nn_load_word(v + i);
            au = nn_dot_pairs(au, first, left), av = nn_dot_pairs(av, first, right);
            bu = nn_dot_pairs(bu, second, left), bv = nn_dot_pairs(bv, second, right);
        }
    }
    sums[0] = au, sums[1] = av, sums[2] = bu, sums[3] = bv;
}

/* Computes `count` channels from `first` on, one or two, for the panel's pixels. They go to `index` and on. */
static void multiply(const NNConvWide *p, void *const buffers[], uint32_t first, uint32_t count, uint32_t pixels,
                     uint32_t index) {
    uint32_t size = filter_size(p), pitch = padded(size), output_pitch = (uint32_t)p->window.output_channels;
    int16_t *widened = buffers[SCRATCH];
    NNWideChannel channels[2];
    for (uint32_t c = 0; c < count; c++) {
        channels[c] = ((const NNWideChannel *)buffers[CHANNELS])[first + c];
        NNWideFormat format = {(uint16_t)p->weight_type, channels[c].weight_zero};
        nn_wide_centre(widened + c * pitch, format, buffers[WEIGHTS], (first + c) * size, size);
    }
    for (uint32_t pixel = 0; pixel < pixels; pixel += 2) {
        bool both = pixel + 1 < pixels;
        const int16_t *a = widened + (2 + pixel) * pitch, *b = both ? a + pitch : a;
        uint64_t sums[4];
        sums[0] = sums[1] = sums[2] = sums[3] = 0; /* an initialiser would call memset() */
        for (uint32_t at = 0; at < pitch; at += NN_WIDE_CHUNK) {
            uint32_t chunk[4], length = pitch - at < NN_WIDE_CHUNK ? pitch - at : NN_WIDE_CHUNK;
            dot(a + at, b + at, widened + at, widened + pitch + at, length, chunk);
            NN_UNROLL
            for (int i = 0; i < 4; i++) sums[i] += (uint64_t)(int32_t)chunk[i];
        }
        for (uint32_t c = 0, to = index + pixel * output_pitch; c < count; c++, to++) {
            nn_wide_finish(&p->output, &channels[c], sums[c], buffers[OUTPUT], to);
            if (both) nn_wide_finish(&p->output, &channels[c], sums[2 + c], buffers[OUTPUT], to + output_pitch);
        }
    }
}

static void run(const void *params, void *const buffers[]) {
    const NNConvWide copy = *(const NNConvWide *)params, *p = &copy; /* RAM is faster than flash */
    const NNWindow *w = &p->window;
    uint32_t pitch = padded(filter_size(p)), channels = (uint32_t)w->output_channels;
    uint32_t per_group = channels / (uint32_t)p->groups, total = (uint32_t)(w->batches * w->y.output * w->x.output);
    int16_t *panel = (int16_t *)buffers[SCRATCH] + 2 * pitch;
    memset(buffers[SCRATCH], 0, 2 * pitch * sizeof *panel);

    NNCursor start = {0}, at = start;
    for (uint32_t done = 0; done < total; done += p->panel, start = at) {
        uint32_t pixels = total - done < p->panel ? total - done : p->panel;
        for (int32_t group = 0; group < p->groups; group++) {
            at = start;
            for (uint32_t i = 0; i < pixels; i++, nn_cursor_advance(&at, w))
                gather(p, buffers[INPUT], group, at, panel + i * pitch);
            for (uint32_t c = (uint32_t)group * per_group, end = c + per_group; c < end; c += 2)
                multiply(p, buffers, c, c + 1 < end ? 2 : 1, pixels, done * channels + c);
        }
    }
}

const NNKernel nn_kernel_conv_wide = {check, run, sizeof(NNConvWide), BUFFER_COUNT, OUTPUT};
