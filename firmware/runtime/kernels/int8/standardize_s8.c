/* LayerNorm and RMSNorm over rows of int8, in integers. `ops/standardizing.py` defines the arithmetic. Works in place.
 *
 * Table: a Channel for each value of a row. Scratch: a copy of it, since a flash's cache is too small. */
#include "standardize_s8.h"

#include "../../kernel.h"
#include "../arch/dsp/elementwise.h"
#include "../fixed_functions.h"
#include "../move/move.h"

enum { INPUT, TABLE, SCRATCH, OUTPUT, BUFFER_COUNT };
enum { POWER_BITS = 8, OUTPUT_BITS = 10 }; /* that are fractional */

typedef struct {
    int32_t gain;
    uint32_t bias;
} Channel;

/* A value times `slope`, less `offset`, is its standardised form. */
typedef struct {
    uint32_t slope, offset;
} Line;

static bool check(const void *params, const uint32_t sizes[]) {
    const NNStandardizeS8 *p = params;
    const uint32_t count = nn_product(p->rows, p->depth), table = nn_product(p->depth, sizeof(Channel));
    return count && count <= sizes[INPUT] && count <= sizes[OUTPUT] && table <= sizes[TABLE] && table <= sizes[SCRATCH];
}

/* Rounded down, of at least 2^30. Newton's method comes down to it from a tangent. */
static uint32_t square_root(uint32_t square) {
    uint32_t root = (square >> 17) + 0x8000;
    for (uint32_t next; (next = (root + square / root) / 2) < root;) root = next;
    return root;
}

/* Each of `sum`, `centre` and `power` is for the whole row: its length, or the square of that, times a mean. */
NN_OUT_OF_LINE Line line_for(const NNStandardizeS8 *p, const int8_t *row) {
    const uint32_t whole = p->depth / 4 * 4;
    uint32_t sum = 0u - 128 * whole, squares = 0;
    for (const int8_t *end = row + whole; row != end; row += 4) {
        const uint32_t word = nn_load_word(row), even = nn_even_bytes(word), odd = nn_odd_bytes(word);
        sum = nn_add_bytes(sum, word ^ 0x80808080u);
        squares = nn_dot_pairs(nn_dot_pairs(squares, even, even), odd, odd);
    }
    for (uint32_t left = p->depth % 4; left; left--, row++) sum += (uint32_t)*row, squares += (uint32_t)(*row * *row);

    const int32_t centre = (int32_t)(p->centred ? sum : p->depth * (uint32_t)p->zero);
    uint64_t power = (uint64_t)p->depth * squares + (uint64_t)((int64_t)centre * (int32_t)((uint32_t)centre - 2 * sum));
    power = ((power << POWER_BITS) + (p->epsilon[0] | (uint64_t)p->epsilon[1] << 32)) | 1;
    const uint32_t high = (uint32_t)(power >> 32);
    const int32_t pairs = (high ? nn_leading_zeros(high) : 32 + nn_leading_zeros((uint32_t)power)) / 2;
    const uint32_t inverse = UINT32_MAX / square_root((uint32_t)(power << 2 * pairs >> 32)) << 10;
    return (Line){(uint32_t)((uint64_t)p->depth * inverse >> (31 - pairs)),
                  (uint32_t)((int64_t)centre * (int32_t)inverse >> (31 - pairs))};
}

NN_INLINE int32_t output_for(int32_t value, Line line, Channel channel) {
    const int32_t standard = (int32_t)((uint32_t)value * line.slope - line.offset);
    return NN_WHOLE_S8(nn_add_high_product(channel.bias, standard, channel.gain), OUTPUT_BITS);
}

NN_OUT_OF_LINE void scale_row(const int8_t *row, uint32_t depth, Line line, const Channel *channels, int8_t *to) {
    for (const int8_t *end = row + depth / 4 * 4; row != end; row += 4, channels += 4, to += 4) {
        int32_t values[4];
        NN_UNROLL for (int i = 0; i < 4; i++) values[i] = row[i];
        NN_IN_ORDER();
        NN_UNROLL for (int i = 0; i < 4; i++) to[i] = (int8_t)output_for(values[i], line, channels[i]);
    }
    for (uint32_t i = 0; i < depth % 4; i++) to[i] = (int8_t)output_for(row[i], line, channels[i]);
}

static void run(const void *params, void *const buffers[]) {
    const NNStandardizeS8 p = *(const NNStandardizeS8 *)params;
    const Channel *channels = buffers[p.rows > 1 ? SCRATCH : TABLE];
    if (p.rows > 1) nn_move_forward(buffers[SCRATCH], buffers[TABLE], p.depth * sizeof(Channel));
    for (uint32_t at = 0; at != p.rows * p.depth; at += p.depth) {
        const int8_t *row = (const int8_t *)buffers[INPUT] + at;
        scale_row(row, p.depth, line_for(&p, row), channels, (int8_t *)buffers[OUTPUT] + at);
    }
}

const NNKernel nn_kernel_standardize_s8 = {check, run, sizeof(NNStandardizeS8), BUFFER_COUNT, SCRATCH};
