/* Float convolution, a tile of pixels by a few channels at a time, straight from the image.
 *
 * Weights: an NNMatrix whose rows are [filter y][filter x][input channel of the group]. A band of pixels is finished
 * before the next. For each, a few columns at a time are widened into scratch, since flash is slow.
 * Scratch: those columns, then zeros that stand in for a filter row of padding. */
#include "conv_f32.h"

#include "../../kernel.h"
#include "../arch/dsp/instructions.h"
#include "../cursor.h"
#include "clamp_f32.h"

enum { INPUT, WEIGHTS, BIAS, OUTPUT, SCRATCH, BUFFER_COUNT };
enum { PIXELS = 4, CHANNELS = NN_CONV_F32_CHANNELS, MAX_RUNS = 5 };

/* Tiles that follow each other. The assembly knows this layout. */
typedef struct {
    const float *const *sources; /* the first tile's, [run][pixel]. A run is `length` adjacent inputs */
    uint32_t runs, length;
    const float *weights;
    uint32_t tiles; /* at least one */
    float *output;
    uint32_t pitch;     /* from one pixel's output to the next */
    const float *start; /* what the sums start from. It moves on as the job is done */
    uint32_t start_pitch;
    uint32_t advance; /* from one tile's inputs to the next */
} Job;

void nn_conv_f32_tiles(Job *job);

#if !NN_FPU
void nn_conv_f32_tiles(Job *job) {
    for (uint32_t tile = 0; tile < job->tiles; tile++) {
        float sums[PIXELS][CHANNELS];
        for (uint32_t pixel = 0; pixel < PIXELS; pixel++)
            memcpy(sums[pixel], job->start + (tile * PIXELS + pixel) * job->start_pitch, sizeof sums[pixel]);
        const float *const *sources = job->sources, *weights = job->weights;
        for (uint32_t left = job->runs; left; left--, sources += PIXELS) {
            for (uint32_t i = tile * job->advance, end = i + job->length; i < end; i++, weights += CHANNELS) {
                NN_UNROLL
                for (int pixel = 0; pixel < PIXELS; pixel++)
                    for (int c = 0; c < CHANNELS; c++) sums[pixel][c] += sources[pixel][i] * weights[c];
            }
        }
        for (uint32_t pixel = 0; pixel < PIXELS; pixel++)
            memcpy(job->output + (tile * PIXELS + pixel) * job->pitch, sums[pixel], sizeof sums[pixel]);
    }
}
#endif

bool nn_conv_f32_fits(const NNConvF32 *p, const uint32_t sizes[]) {
    const NNWindow *w = &p->window;
    if (!nn_window_fits(w, sizes[INPUT] / 4, sizes[OUTPUT] / 4) || p->groups < 1 || !p->band) return false;
    if (w->input_channels % p->groups || w->output_channels % p->groups) return false;
    uint32_t row = nn_product(w->x.filter, w->input_channels / p->groups);
    return p->weights.rows == nn_product(w->y.filter, row) && p->weights.columns == (uint32_t)w->output_channels &&
           p->weights.columns <= sizes[BIAS] / 4 && p->weights.rows * CHANNELS + row <= sizes[SCRATCH] / 4;
}

static bool check(const void *params, const uint32_t sizes[]) {
    const NNConvF32 *p = params;
    return nn_matrix_size(&p->weights) <= sizes[WEIGHTS] && (!p->transposed || p->weights.type == NN_WEIGHTS_F32) &&
           nn_conv_f32_fits(p, sizes);
}

/* Some channels of one group. */
typedef struct {
    const float *input; /* the group's first channel */
    const float *weights, *zeros;
    float bias[CHANNELS];
    uint32_t channels;
    int32_t depth, inner_end;
} Block;

/* Where the first tap of one output pixel falls. The index wraps around in the padding. */
typedef struct {
    uint32_t top, left, index;
} Corner;

/* Sums these rows of the filter. A run is `taps` of them, so with more than one no tap may fall beside the image. */
static void sum_tiles(const NNWindow *w, const Block *block, const Corner corners[PIXELS], NNTapRow rows, int32_t taps,
                      Job *job) {
    const float *sources[MAX_RUNS * PIXELS], **next = sources;
    job->sources = sources, job->runs = 0, job->length = (uint32_t)(taps * block->depth);
    job->weights = block->weights + rows.first * w->x.filter * block->depth * CHANNELS;
    job->start = block->bias, job->start_pitch = 0;
    for (int32_t row = rows.first; row < rows.first + rows.count; row++) {
        for (int32_t tap = 0; tap < w->x.filter; tap += taps, job->runs++) {
            if (job->runs == MAX_RUNS) {
                nn_conv_f32_tiles(job);
                job->weights += MAX_RUNS * job->length * CHANNELS;
                job->start = job->output, job->start_pitch = job->pitch;
                job->runs = 0, next = sources;
            }
            uint32_t down = (uint32_t)(row * w->y.dilation), right = (uint32_t)(tap * w->x.dilation);
            uint32_t offset = (down * (uint32_t)w->x.input + right) * (uint32_t)w->input_channels;
            for (const Corner *at = corners; at < corners + PIXELS; at++) {
                bool inside = at->top + down < (uint32_t)w->y.input && at->left + right < (uint32_t)w->x.input;
                *next++ = inside ? block->input + (uint32_t)(at->index + offset) : block->zeros;
            }
        }
    }
    nn_conv_f32_tiles(job);
}

/* Does the next tile, with those after it in its row if none reaches into the padding at the sides. Returns how many
 * of the pixels that was. */
static uint32_t convolve_tiles(const NNConvF32 *p, const Block *block, NNCursor *at, uint32_t pixels, float *output) {
    const NNWindow *w = &p->window;
    uint32_t count = pixels < PIXELS ? pixels : PIXELS;
    int32_t x = at->x;
    bool in_one_row = x + (int32_t)count <= w->x.output, is_inner = true;
    NNTapRow rows = in_one_row ? nn_tap_row(&w->y, at->y) : (NNTapRow){.count = w->y.filter};
    Corner corners[PIXELS];
    for (uint32_t i = 0; i < count; i++, nn_cursor_advance(at, w)) {
        uint32_t top = (uint32_t)nn_axis_start(&w->y, at->y), left = (uint32_t)nn_axis_start(&w->x, at->x);
        uint32_t row = (uint32_t)(at->batch * w->y.input) + top;
        corners[i] = (Corner){top, left, (row * (uint32_t)w->x.input + left) * (uint32_t)w->input_channels};
        is_inner &= (int32_t)left >= 0 && at->x < block->inner_end;
    }
    for (uint32_t i = count; i < PIXELS; i++) corners[i] = corners[0];

    float spare[PIXELS][CHANNELS];
    bool is_whole = count == PIXELS && block->channels == CHANNELS;
    Job job;
    job.tiles = 1, job.advance = PIXELS * (uint32_t)w->x.stride * (uint32_t)w->input_channels;
    job.output = is_whole ? output : (float *)spare, job.pitch = is_whole ? (uint32_t)w->output_channels : CHANNELS;
    if (is_whole && in_one_row && is_inner) {
        uint32_t inner = (uint32_t)(block->inner_end - x);
        job.tiles = (pixels < inner ? pixels : inner) / PIXELS;
    }
    sum_tiles(w, block, corners, rows, is_inner && w->x.dilation == 1 && p->groups == 1 ? w->x.filter : 1, &job);
    for (uint32_t i = 0; !is_whole && i < count; i++, output += w->output_channels)
        for (uint32_t c = 0; c < block->channels; c++) output[c] = spare[i][c];
    if (job.tiles == 1) return count;
    at->x = x + (int32_t)(job.tiles * PIXELS) - 1;
    nn_cursor_advance(at, w);
    return job.tiles * PIXELS;
}

static bool is_pointwise(const NNAxis *axis) {
    return axis->filter == 1 && axis->stride == 1 && !axis->padding && axis->input == axis->output;
}

/* If each pixel reads only its own, makes all of them one row. */
static void join_rows(NNWindow *w) {
    if (!is_pointwise(&w->y) || !is_pointwise(&w->x)) return;
    w->x.input = w->x.output *= w->batches * w->y.output;
    w->batches = w->y.input = w->y.output = 1;
}

static void widen_matrix(const void *params, const void *stored, uint32_t first, uint32_t count, float *to) {
    const NNConvF32 *p = params;
    const float *weights = stored;
    if (!p->transposed) {
        nn_matrix_widen(&p->weights, weights, first, count, CHANNELS, to);
        return;
    }
    for (uint32_t row = 0; row < p->weights.rows; row++)
        for (uint32_t c = 0; c < CHANNELS; c++) *to++ = c < count ? weights[(first + c) * p->weights.rows + row] : 0;
}

void nn_conv_f32_run(const void *params, void *const buffers[], NNConvF32Widen *widen) {
    NNConvF32 copy = *(const NNConvF32 *)params, *p = &copy; /* RAM is faster than flash */
    join_rows(&p->window);
    const NNWindow *w = &p->window;
    const float *input = buffers[INPUT], *bias = buffers[BIAS];
    float *output = buffers[OUTPUT], *widened = buffers[SCRATCH], *zeros = widened + p->weights.rows * CHANNELS;
    Block block = {
        .weights = widened, .zeros = zeros, .depth = w->input_channels / p->groups, .inner_end = nn_inner_end(&w->x)};
    memset(zeros, 0, (size_t)(w->x.filter * block.depth) * sizeof *zeros);

    uint32_t channels = p->weights.columns, per_group = channels / (uint32_t)p->groups;
    NNCursor at = {0}, next = at;
    for (uint32_t left = (uint32_t)(w->batches * w->y.output * w->x.output); left; at = next) {
        uint32_t pixels = left < p->band ? left : p->band;
        for (uint32_t c = 0; c < channels; c += block.channels) {
            uint32_t rest = per_group - c % per_group;
            block.channels = rest < CHANNELS ? rest : CHANNELS;
            block.input = input + c / per_group * (uint32_t)block.depth;
            memcpy(block.bias, bias + c, block.channels * sizeof *bias);
            widen(params, buffers[WEIGHTS], c, block.channels, widened);
            next = at;
            for (uint32_t done = 0; done < pixels;)
                done += convolve_tiles(p, &block, &next, pixels - done, output + done * channels + c);
        }
        nn_clamp_floats(output, output, pixels * channels, p->bounds);
        output += pixels * channels;
        left -= pixels;
    }
}

static void run(const void *params, void *const buffers[]) { nn_conv_f32_run(params, buffers, widen_matrix); }

const NNKernel nn_kernel_conv_f32 = {check, run, sizeof(NNConvF32), BUFFER_COUNT, OUTPUT};
