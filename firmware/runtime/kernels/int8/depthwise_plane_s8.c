/* Int8 depthwise convolution, four channels at a time, so that the output can take the input's place.
 *
 * The channels are widened into a padded plane, [column][line][channel], where a column is two neighbours of a line in
 * one word. A strip is four neighbouring outputs of every line. The plane moves along the lines by a few strips, and
 * keeps the columns that it still needs. A dilated filter is a plain one on each phase of the image.
 *
 * Weights: for each channel its NNRescale, with `words` pairs for each line of the filter after the bias. They are
 * doubled, as the bias is. At a stride of 1 along the lines, pair i holds taps i and i + 1, and the taps are an odd
 * number. At 2, it holds taps 2i and 2i + 1.
 * Scratch: the plane. */
#include "depthwise_plane_s8.h"

#include "../../kernel.h"
#include "../cursor.h"
#include "rescale.h"
#include "widen.h"

enum { INPUT, WEIGHTS, OUTPUT, SCRATCH, BUFFER_COUNT };
enum { STRIP = NN_PLANE_STRIP, BLOCK = 4, CELL = 4 * BLOCK, RESCALE_WORDS = sizeof(NNRescale) / 4 };

/* What filtering some tiles of a plane needs, in bytes. A tile is one line of a strip. The assembly reads this too. */
typedef struct {
    int32_t offsets[STRIP - 1]; /* of a tile's further outputs. They are stored first, so a spare one can have 0 */
    int32_t output_step, plane_step;
    int32_t tiles, channels, column_step;
    int32_t lines, words, stride;
} Job;

typedef void Filter(const uint32_t *plane, const uint32_t *weights, int8_t *output, const Job *job);

/* Some columns of the plane, and where their inputs lie. Steps are in bytes. The assembly reads this too. */
typedef struct {
    int32_t cell; /* of the first column's first half, counted from the first that lies inside the image */
    int32_t count, cells_inside;
    int32_t cell_step, line_step, lines; /* those inside the image */
    int32_t skip;                        /* over the other lines of the plane */
    uint32_t padding;                    /* four bytes of it */
} Columns;

/* Four neighbouring channels at once. */
void nn_depthwise_plane_s8_gather(uint32_t *plane, const int8_t *input, const Columns *columns);

static void gather_channel(uint32_t *plane, const int8_t *input, const Columns *c) {
    for (int32_t half = 0; half < 2 * c->count; half++) {
        int32_t cell = c->cell + half, step = c->line_step;
        const int8_t *from = (const int8_t *)&c->padding;
        if ((uint32_t)cell < (uint32_t)c->cells_inside)
            from = input + cell * c->cell_step;
        else
            step = 0;
        uint8_t *to = (uint8_t *)plane + half / 2 * (c->lines * CELL + c->skip) + half % 2 * 2;
        for (int32_t line = 0, lines = c->lines; line < lines; line++) {
            int16_t value = from[line * step];
            memcpy(to + line * CELL, &value, sizeof value);
        }
    }
}

#if NN_DSP
extern Filter nn_depthwise_3x3, nn_depthwise_3x3_rectified, nn_depthwise_3x3_half, nn_depthwise_3x3_half_rectified,
    nn_depthwise_3x3_by_2, nn_depthwise_3x3_by_2_rectified, nn_depthwise_5, nn_depthwise_5_by_2, nn_depthwise_any,
    nn_depthwise_any_by_2;

static Filter *filter_for(const Job *job, bool rectified, bool is_half) {
    if (job->lines == 3 && job->words == 2) {
        if (job->stride == 2) return rectified ? nn_depthwise_3x3_by_2_rectified : nn_depthwise_3x3_by_2;
        if (is_half) return rectified ? nn_depthwise_3x3_half_rectified : nn_depthwise_3x3_half;
        return rectified ? nn_depthwise_3x3_rectified : nn_depthwise_3x3;
    }
    if (job->stride == 2) return job->words == 3 ? nn_depthwise_5_by_2 : nn_depthwise_any_by_2;
    return job->words == 4 ? nn_depthwise_5 : nn_depthwise_any;
}
#else
void nn_depthwise_plane_s8_gather(uint32_t *plane, const int8_t *input, const Columns *columns) {
    for (int32_t i = 0; i < BLOCK; i++) gather_channel(plane + i, input + i, columns);
}

/* Adds one line's share to a tile's sums. Here and below, `step` is the words from one column to the next. */
NN_INLINE void add_line(uint32_t sums[STRIP], const uint32_t *line, int32_t step, const uint32_t *weights,
                        int32_t words) {
    int32_t x1 = (int16_t)(line[0] >> 16), x2 = (int16_t)line[step], x3 = (int16_t)(line[step] >> 16);
    int32_t tap = (int16_t)weights[0];
    sums[0] += (uint32_t)((int16_t)line[0] * tap), sums[1] += (uint32_t)(x1 * tap);
    sums[2] += (uint32_t)(x2 * tap), sums[3] += (uint32_t)(x3 * tap);
    for (int32_t i = 0; i < words; i += 2) {
        uint32_t column = line[(2 + i / 2) * step];
        int32_t x4 = (int16_t)column, x5 = (int16_t)(column >> 16);
        tap = (int16_t)(weights[i] >> 16);
        sums[0] += (uint32_t)(x1 * tap), sums[1] += (uint32_t)(x2 * tap);
        sums[2] += (uint32_t)(x3 * tap), sums[3] += (uint32_t)(x4 * tap);
        tap = (int16_t)(weights[i + 1] >> 16);
        sums[0] += (uint32_t)(x2 * tap), sums[1] += (uint32_t)(x3 * tap);
        sums[2] += (uint32_t)(x4 * tap), sums[3] += (uint32_t)(x5 * tap);
        x1 = x3, x2 = x4, x3 = x5;
    }
}

NN_INLINE void add_line_by_2(uint32_t sums[STRIP], const uint32_t *line, int32_t step, const uint32_t *weights,
                             int32_t words) {
    for (int32_t i = 0; i < words; i++) {
        NN_UNROLL
        for (int32_t at = 0; at < STRIP; at++) sums[at] = nn_dot_pairs(sums[at], line[(at + i) * step], weights[i]);
    }
}

NN_INLINE void filter_with(const uint32_t *plane, const uint32_t *weights, int8_t *output, const Job *job,
                           int32_t stride, int32_t words) {
    int32_t lines = job->lines, step = job->column_step / 4;
    for (int32_t c = 0; c < job->channels; c++, weights += lines * words + RESCALE_WORDS) {
        const uint32_t *rest = weights + 1 + lines * words;
        for (int32_t tile = 0; tile < job->tiles; tile++) {
            const uint32_t *corner = plane + c + tile * ((job->plane_step + lines * CELL) / 4);
            uint32_t sums[STRIP] = {weights[0], weights[0], weights[0], weights[0]};
            for (int32_t line = 0; line < lines; line++) {
                if (stride == 1)
                    add_line(sums, corner + line * BLOCK, step, weights + 1 + line * words, words);
                else
                    add_line_by_2(sums, corner + line * BLOCK, step, weights + 1 + line * words, words);
            }
            NN_UNROLL
            for (int32_t i = STRIP - 1; i >= 0; i--)
                output[c + tile * job->output_step + (i ? job->offsets[i - 1] : 0)] =
                    nn_saturate_s8(nn_rescale(0, (NNRescale){sums[i], (int32_t)rest[0], rest[1], rest[2]}));
        }
    }
}

static void filter_3(const uint32_t *plane, const uint32_t *weights, int8_t *output, const Job *job) {
    filter_with(plane, weights, output, job, 1, 2);
}

static void filter_any(const uint32_t *plane, const uint32_t *weights, int8_t *output, const Job *job) {
    filter_with(plane, weights, output, job, job->stride, job->words);
}

static Filter *filter_for(const Job *job, bool rectified, bool is_half) {
    (void)rectified, (void)is_half;
    return job->stride == 1 && job->words == 2 ? filter_3 : filter_any;
}
#endif

static const NNAxis *along(const NNDepthwisePlaneS8 *p) { return p->along_y ? &p->window.y : &p->window.x; }

static const NNAxis *across(const NNDepthwisePlaneS8 *p) { return p->along_y ? &p->window.x : &p->window.y; }

/* The columns that a strip reads beyond its own. */
static int32_t kept_columns(const NNDepthwisePlaneS8 *p) { return along(p)->stride == 1 ? p->words / 2 : p->words - 1; }

static int32_t plane_columns(const NNDepthwisePlaneS8 *p) { return 2 * along(p)->stride * p->strips + kept_columns(p); }

static int32_t outputs_in_phase(const NNAxis *axis, int32_t phase) {
    return (axis->output - phase + axis->dilation - 1) / axis->dilation;
}

static int32_t plane_lines(const NNAxis *axis) { return (outputs_in_phase(axis, 0) - 1) * axis->stride + axis->filter; }

static bool check(const void *params, const uint32_t sizes[]) {
    const NNDepthwisePlaneS8 *p = params;
    const NNWindow *w = &p->window;
    if (!nn_window_fits(w, sizes[INPUT], sizes[OUTPUT]) || w->output_channels % w->input_channels) return false;
    int32_t stride = along(p)->stride;
    if ((stride > 1 && along(p)->dilation > 1) || (across(p)->stride > 1 && across(p)->dilation > 1)) return false;
    if (stride > 2 || p->words < 2 || (stride == 1 && p->words % 2) || !p->strips) return false;
    uint32_t filter = nn_product(across(p)->filter, p->words), columns = (uint32_t)plane_columns(p);
    return filter <= sizes[WEIGHTS] / 4 &&
           nn_product(w->output_channels, filter + RESCALE_WORDS) <= sizes[WEIGHTS] / 4 &&
           nn_product(columns, plane_lines(across(p))) <= sizes[SCRATCH] / CELL;
}

/* All that stays the same through one phase of both axes of one image. */
typedef struct {
    const int8_t *input; /* of the first cell that lies inside the image */
    int8_t *output;
    Columns columns;
    int32_t first_cell, first_line; /* that lie inside the image */
    int32_t length, lines;          /* in outputs */
    int32_t output_step, output_line_step;
} Phase;

/* Cell i of a phase is the input at `phase - padding + i * dilation`. */
static NNTapRow cells_inside(const NNAxis *axis, int32_t phase) {
    NNAxis cells = *axis;
    cells.filter += (outputs_in_phase(axis, phase) - 1) * axis->stride;
    NNTaps inside = nn_taps_inside(&cells, phase - axis->padding);
    if (inside.end <= inside.first) return (NNTapRow){0, 0, 0};
    return (NNTapRow){inside.first, phase - axis->padding + inside.first * axis->dilation, inside.end - inside.first};
}

NN_OUT_OF_LINE void find_phase(Phase *s, const NNDepthwisePlaneS8 *p, int32_t line, int32_t cell) {
    const NNWindow *w = &p->window;
    int32_t input_steps[] = {w->input_channels, w->x.input * w->input_channels}, y = p->along_y != 0;
    int32_t output_steps[] = {w->output_channels, w->x.output * w->output_channels};
    NNTapRow cells = cells_inside(along(p), cell), lines = cells_inside(across(p), line);
    s->input += cells.position * input_steps[y] + lines.position * input_steps[!y];
    s->output += cell * output_steps[y] + line * output_steps[!y];
    s->columns = (Columns){.cells_inside = cells.count,
                           .cell_step = cells.count > 1 ? along(p)->dilation * input_steps[y] : 0,
                           .line_step = lines.count > 1 ? across(p)->dilation * input_steps[!y] : 0,
                           .lines = lines.count,
                           .skip = (plane_lines(across(p)) - lines.count) * CELL,
                           .padding = (uint8_t)p->input_zero * 0x01010101u};
    s->first_cell = cells.first, s->first_line = lines.first;
    s->length = outputs_in_phase(along(p), cell), s->lines = outputs_in_phase(across(p), line);
    s->output_step = s->length > 1 ? along(p)->dilation * output_steps[y] : 0;
    s->output_line_step = s->lines > 1 ? across(p)->dilation * output_steps[!y] : 0;
}

/* Channels that share an input, or are too few to make a word, are gathered one by one. */
NN_OUT_OF_LINE void gather_apart(uint32_t *plane, const Phase *s, const NNWindow *w, int32_t first) {
    for (int32_t c = first; c < first + BLOCK && c < w->output_channels; c++)
        gather_channel(plane++, s->input + c / (w->output_channels / w->input_channels), &s->columns);
}

static void set_width(Job *job, int32_t width, int32_t step) {
    for (int32_t i = 1; i < STRIP; i++) job->offsets[i - 1] = i < width ? i * step : 0;
}

NN_OUT_OF_LINE void convolve_phase(Phase *s, const NNDepthwisePlaneS8 *p, const uint32_t *weights, uint32_t *plane) {
    int32_t channels = p->window.output_channels, kept = kept_columns(p), stride = along(p)->stride;
    int32_t column = plane_lines(across(p)) * BLOCK, strip = 2 * stride * column; /* in words */
    bool by_words = channels == p->window.input_channels && channels >= BLOCK, is_one_line = s->lines == 1;
    /* With one line, a call takes the tiles of all whole strips. */
    Job job = {.output_step = is_one_line && s->length > STRIP ? STRIP * s->output_step : s->output_line_step,
               .plane_step = (is_one_line ? 4 * strip : across(p)->stride * CELL) - across(p)->filter * CELL,
               .column_step = 4 * column,
               .lines = across(p)->filter,
               .words = p->words,
               .stride = stride};
    Filter *whole = filter_for(&job, p->rectified, false),
           *part = filter_for(&job, p->rectified, s->length % STRIP <= 2);
    /* Every block overwrites the same lines, so the padding around them is written once. */
    if (s->columns.skip)
        for (uint32_t *at = plane + plane_columns(p) * column, pair = nn_even_bytes(s->columns.padding); at != plane;
             at -= BLOCK)
            at[-1] = at[-2] = at[-3] = at[-4] = pair;
    for (int32_t c = 0; c < channels; c += BLOCK, weights += job.channels * (job.lines * job.words + RESCALE_WORDS)) {
        job.channels = channels - c < BLOCK ? channels - c : BLOCK;
        int32_t repeated = by_words ? BLOCK - job.channels : 0;
        for (int32_t done = 0; done < s->length; done += STRIP * p->strips) {
            int32_t count = s->length - done < STRIP * p->strips ? s->length - done : STRIP * p->strips;
            int32_t ready = done ? kept : 0, strips = count / STRIP;
            if (done) nn_copy_quads(plane, plane + p->strips * strip, (uint32_t)(kept * column / BLOCK));
            s->columns.cell = done * stride + 2 * ready - s->first_cell;
            s->columns.count = (count + STRIP - 1) / STRIP * 2 * stride + kept - ready;
            uint32_t *to = plane + ready * column + s->first_line * BLOCK;
            if (!by_words)
                gather_apart(to, s, &p->window, c);
            else if (s->columns.lines)
                nn_depthwise_plane_s8_gather(to, s->input + c - repeated, &s->columns);

            int8_t *output = s->output + done * s->output_step + c;
            set_width(&job, count, s->output_step);
            job.tiles = is_one_line ? strips : s->lines;
            for (int32_t i = 0; i < strips; i += is_one_line ? strips : 1)
                whole(plane + repeated + i * strip, weights, output + i * STRIP * s->output_step, &job);
            if (count % STRIP == 0) continue;
            set_width(&job, count % STRIP, s->output_step);
            job.tiles = s->lines;
            part(plane + repeated + strips * strip, weights, output + strips * STRIP * s->output_step, &job);
        }
    }
}

static void run(const void *params, void *const buffers[]) {
    const NNDepthwisePlaneS8 *p = params;
    const NNWindow *w = &p->window;
    for (int32_t batch = 0; batch < w->batches; batch++) {
        for (int32_t line = 0; line < across(p)->dilation && line < across(p)->output; line++) {
            for (int32_t cell = 0; cell < along(p)->dilation && cell < along(p)->output; cell++) {
                Phase s;
                s.input = (const int8_t *)buffers[INPUT] + nn_input_index(w, batch, 0, 0);
                s.output = (int8_t *)buffers[OUTPUT] + batch * w->y.output * w->x.output * w->output_channels;
                find_phase(&s, p, line, cell);
                convolve_phase(&s, p, buffers[WEIGHTS], buffers[SCRATCH]);
            }
        }
    }
}

const NNKernel nn_kernel_depthwise_plane_s8 = {check, run, sizeof(NNDepthwisePlaneS8), BUFFER_COUNT, OUTPUT};
