/* Batched products of two int8 matrices that both vary, as in attention. The operands and the output lie at any
 * strides, so the heads are read and written where they are.
 *
 * Sums advance four values at a time. If those do not divide the depth, the last four overlap the ones before, and the
 * values that come twice count as 0. The last four columns overlap likewise, and are computed twice.
 *
 * matmul_s8 widens both operands, for the tiles of tile.h. Scratch: four columns, a block of rows, and one more step.
 * matvec_s8 is for a single row, which uses each value on the right once and so reads it in place. Scratch: that row.
 */
#include "matmul_s8.h"

#include "../../kernel.h"
#include "../arch/dsp/elementwise.h"
#include "../matmul.h"
#include "rescale.h"
#include "tile.h"

enum { LEFT, RIGHT, OUTPUT, SCRATCH, BUFFER_COUNT };
enum { GROUP = NN_MATMUL_S8_LEAST };

/* The first values of one product. */
typedef struct {
    const int8_t *left, *right;
    int8_t *output;
} Matrices;

/* The assembly reads this in its order. */
typedef struct {
    const uint32_t *rows, *rows_end; /* [tile][step][row], doubled */
    uint32_t pitch, steps;
    NNRescale rescale;
} Tiles;

/* `columns` is [step][column]. There is at least one tile. */
void nn_matmul_s8_tiles(const Tiles *tiles, const uint32_t *columns, int8_t *output);

NN_INLINE int8_t finish(uint32_t doubled_sum, NNRescale by) {
    by.bias = doubled_sum;
    return nn_saturate_s8(nn_rescale(0, by));
}

#if !NN_DSP
void nn_matmul_s8_tiles(const Tiles *t, const uint32_t *columns, int8_t *output) {
    size_t at = 0;
    for (const uint32_t *rows = t->rows; rows != t->rows_end; rows += 2 * t->steps) {
        const NNTileSums sums = nn_tile_sums(rows, 2, columns, GROUP, t->steps);
        for (int row = 0; row < 2; row++, at += t->pitch)
            for (uint32_t c = 0; c < GROUP; c++) output[at + c] = finish(sums.of[row][c], t->rescale);
    }
}
#endif

static uint32_t steps_of(const NNMatmul *s) { return 2 * ((s->depth - 1) / 4 + 1); }

static bool fits(const NNMatmulS8 *p, const uint32_t sizes[]) {
    const NNMatmul *s = &p->shape;
    return s->depth >= GROUP && s->columns >= GROUP && p->output.depth == 1 && p->starts[LEFT] < sizes[LEFT] &&
           p->starts[RIGHT] < sizes[RIGHT] &&
           nn_matmul_fits(s, sizes[LEFT] - p->starts[LEFT], sizes[RIGHT] - p->starts[RIGHT], sizes[OUTPUT]) &&
           nn_matmul_last(s, &p->output, s->rows, s->columns) < sizes[OUTPUT];
}

static bool check_tiles(const void *params, const uint32_t sizes[]) {
    const NNMatmulS8 *p = params;
    return fits(p, sizes) && p->block_rows && p->block_rows % 2 == 0 && p->block_rows < sizes[SCRATCH] / 4 &&
           nn_product(steps_of(&p->shape), GROUP + p->block_rows) + (uint64_t)GROUP <= sizes[SCRATCH] / 4;
}

static bool check_rows(const void *params, const uint32_t sizes[]) {
    const NNMatmulS8 *p = params;
    const NNMatmulSteps *right = &p->shape.right;
    return fits(p, sizes) && (right->depth == 1 || right->line == 1) && steps_of(&p->shape) <= sizes[SCRATCH] / 4;
}

static Matrices matrices_of(const NNMatmulS8 *p, void *const buffers[], uint32_t batch) {
    const NNMatmul *s = &p->shape;
    return (Matrices){(const int8_t *)buffers[LEFT] + p->starts[LEFT] + nn_matmul_start(s, &s->left, batch),
                      (const int8_t *)buffers[RIGHT] + p->starts[RIGHT] + nn_matmul_start(s, &s->right, batch),
                      (int8_t *)buffers[OUTPUT] + nn_matmul_start(s, &p->output, batch)};
}

/* Where the four that follow those before `at` start, among `count`. */
NN_INLINE uint32_t next_four(uint32_t at, uint32_t count) { return at < count - 4 ? at : count - 4; }

NN_INLINE uint32_t four_values(const int8_t *from, uint32_t step) {
    if (step == 1) return nn_load_word(from);
    const uint8_t *bytes = (const uint8_t *)from;
    return bytes[0] | (uint32_t)bytes[step] << 8 | (uint32_t)bytes[2 * step] << 16 | (uint32_t)bytes[3 * step] << 24;
}

NN_INLINE void widen_four(uint32_t *to, uint32_t lines, uint32_t word, uint32_t offsets, bool doubled) {
    const uint32_t even = nn_add_even_bytes(offsets, word), odd = nn_add_odd_bytes(offsets, word);
    to[0] = doubled ? nn_doubled_pair(even) : even;
    to[lines] = doubled ? nn_doubled_pair(odd) : odd;
}

/* Into one of `lines` that are interleaved pair by pair. */
NN_INLINE void widen_line(uint32_t *to, uint32_t lines, const int8_t *from, uint32_t step, uint32_t depth, int32_t zero,
                          bool doubled) {
    const uint32_t offsets = nn_pair(-(int8_t)zero, -(int8_t)zero);
    for (uint32_t at = 0; at != depth / 4 * 4; at += 4, to += 2 * lines)
        widen_four(to, lines, four_values(from + at * step, step), offsets, doubled);
    if (depth % 4) {
        const uint32_t seen = UINT32_MAX >> depth % 4 * 8, word = four_values(from + (depth - 4) * step, step);
        widen_four(to, lines, (word & ~seen) | (nn_four_times(zero) & seen), offsets, doubled);
    }
}

/* `count` rows, as tiles of `lines`. */
NN_OUT_OF_LINE void widen_rows(const NNMatmulS8 *p, const int8_t *left, uint32_t count, uint32_t lines, uint32_t *to) {
    const uint32_t depth = p->shape.depth, line = p->shape.left.line, step = p->shape.left.depth;
    const uint32_t steps = steps_of(&p->shape), in_tile = lines - 1;
    const int32_t zero = p->zeros[LEFT];
    for (uint32_t row = 0; row < count; row++) {
        uint32_t *start = to + (row & ~in_tile) * steps + (row & in_tile);
        if (step == 1)
            widen_line(start, lines, left + row * line, 1, depth, zero, true);
        else
            widen_line(start, lines, left + row * line, step, depth, zero, true);
    }
}

NN_OUT_OF_LINE void widen_columns(const NNMatmulS8 *p, const int8_t *right, uint32_t *to) {
    const uint32_t depth = p->shape.depth, line = p->shape.right.line, step = p->shape.right.depth;
    const int32_t zero = p->zeros[RIGHT];
    if (line != 1) {
        for (uint32_t c = 0; c < GROUP; c++) widen_line(to + c, GROUP, right + c * line, step, depth, zero, false);
        return;
    }
    const uint32_t offsets = nn_pair(-(int8_t)zero, -(int8_t)zero);
    for (uint32_t at = 0; at < depth; at += 4) {
        const int8_t *from = right + next_four(at, depth) * step;
        NN_UNROLL for (uint32_t odd = 0; odd < 2; odd++, to += GROUP) {
            const uint32_t a = nn_load_word(from + odd * step), b = nn_load_word(from + (odd + 2) * step);
            widen_four(to, 1, nn_low_halves(a, b), offsets, false);
            widen_four(to + 2, 1, nn_high_halves(a, b), offsets, false);
        }
    }
}

static void multiply_block(const NNMatmulS8 *p, Matrices m, uint32_t first, uint32_t count, uint32_t *scratch) {
    const NNMatmul *s = &p->shape;
    const uint32_t steps = steps_of(s), pitch = p->output.line, paired = count & ~1u;
    uint32_t *rows = scratch + GROUP * steps, *last = rows + paired * steps;
    widen_rows(p, m.left + first * s->left.line, count, 2, rows);
    /* An odd row is both rows of its tile. */
    for (uint32_t step = 0; count % 2 && step < steps; step++) last[2 * step + 1] = last[2 * step];
    const Tiles pairs = {rows, last, pitch, steps, p->rescale}, odd = {last, last + 2 * steps, 0, steps, p->rescale};
    for (uint32_t done = 0; done < s->columns; done += GROUP) {
        const uint32_t column = next_four(done, s->columns);
        widen_columns(p, m.right + column * s->right.line, scratch);
        if (paired) nn_matmul_s8_tiles(&pairs, scratch, m.output + first * pitch + column);
        if (count % 2) nn_matmul_s8_tiles(&odd, scratch, m.output + (first + paired) * pitch + column);
    }
}

static void run_tiles(const void *params, void *const buffers[]) {
    const NNMatmulS8 p = *(const NNMatmulS8 *)params;
    for (uint32_t batch = 0, batches = nn_matmul_batches(&p.shape); batch < batches; batch++) {
        const Matrices m = matrices_of(&p, buffers, batch);
        for (uint32_t first = 0, count; first < p.shape.rows; first += count) {
            count = p.shape.rows - first < p.block_rows ? p.shape.rows - first : p.block_rows;
            multiply_block(&p, m, first, count, buffers[SCRATCH]);
        }
    }
}

/* Four values of the row times four by four on the right, in words that are `stride` apart. A word holds one column's
 * values if `by_column`, and else one value of each column. */
NN_INLINE void add_square(uint32_t sums[GROUP], const uint32_t *row, const int8_t *right, uint32_t stride,
                          bool by_column) {
    NN_UNROLL for (uint32_t half = 0; half < 2; half++) {
        const uint32_t a = nn_load_word(right + half * stride), b = nn_load_word(right + (half + 2) * stride);
        if (by_column) {
            const uint32_t even = row[0], odd = row[1];
            sums[half] = nn_dot_pairs(nn_dot_pairs(sums[half], even, nn_even_bytes(a)), odd, nn_odd_bytes(a));
            sums[half + 2] = nn_dot_pairs(nn_dot_pairs(sums[half + 2], even, nn_even_bytes(b)), odd, nn_odd_bytes(b));
        } else {
            const uint32_t pair = row[half], low = nn_low_halves(a, b), high = nn_high_halves(a, b);
            sums[0] = nn_dot_pairs(sums[0], pair, nn_even_bytes(low));
            sums[1] = nn_dot_pairs(sums[1], pair, nn_odd_bytes(low));
            sums[2] = nn_dot_pairs(sums[2], pair, nn_even_bytes(high));
            sums[3] = nn_dot_pairs(sums[3], pair, nn_odd_bytes(high));
        }
    }
}

NN_INLINE void multiply_row(const NNMatmulS8 *p, const uint32_t *row, const int8_t *right, int8_t *output,
                            bool by_column) {
    const NNMatmul *s = &p->shape;
    const uint32_t stride = by_column ? s->right.line : s->right.depth, step = by_column ? 1 : stride;
    const uint32_t offsets = nn_pair(-(int8_t)p->zeros[RIGHT], -(int8_t)p->zeros[RIGHT]);
    const uint32_t *end = row + s->depth / 4 * 2;
    uint32_t bias = 0;
    for (uint32_t i = 0, steps = steps_of(s); i < steps; i++) bias = nn_dot_pairs(bias, row[i], offsets);
    for (volatile uint32_t done = 0; done < s->columns; done += GROUP) { /* In memory, to spare a register. */
        uint32_t sums[GROUP] = {bias, bias, bias, bias};
        const int8_t *from = right + next_four(done, s->columns) * s->right.line;
        for (const uint32_t *pairs = row;; from += 4 * step) {
            add_square(sums, pairs, from, stride, by_column);
            if ((pairs += 2) == end) break;
        }
        if (s->depth % 4) add_square(sums, end, from + s->depth % 4 * step, stride, by_column);
        const NNRescale by = p->rescale;
        int8_t *to = output + next_four(done, s->columns);
        NN_UNROLL for (int c = 0; c < GROUP; c++) to[c] = finish(sums[c], by);
    }
}

NN_OUT_OF_LINE void row_by_columns(const NNMatmulS8 *p, const uint32_t *row, const int8_t *right, int8_t *output) {
    multiply_row(p, row, right, output, true);
}

NN_OUT_OF_LINE void row_by_rows(const NNMatmulS8 *p, const uint32_t *row, const int8_t *right, int8_t *output) {
    multiply_row(p, row, right, output, false);
}

static void run_rows(const void *params, void *const buffers[]) {
    const NNMatmulS8 p = *(const NNMatmulS8 *)params;
    for (uint32_t batch = 0, batches = nn_matmul_batches(&p.shape); batch < batches; batch++) {
        const Matrices m = matrices_of(&p, buffers, batch);
        for (uint32_t row = 0; row < p.shape.rows; row++) {
            widen_rows(&p, m.left + row * p.shape.left.line, 1, 1, buffers[SCRATCH]);
            (p.shape.right.depth == 1 ? row_by_columns : row_by_rows)(&p, buffers[SCRATCH], m.right,
                                                                      m.output + row * p.output.line);
        }
    }
}

const NNKernel nn_kernel_matmul_s8 = {check_tiles, run_tiles, sizeof(NNMatmulS8), BUFFER_COUNT, OUTPUT};
const NNKernel nn_kernel_matvec_s8 = {check_rows, run_rows, sizeof(NNMatmulS8), BUFFER_COUNT, OUTPUT};
