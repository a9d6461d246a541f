/* Int8 multiplication with broadcasting, for products that are scaled down. */
#include "multiply_s8.h"

#include "../../kernel.h"
#include "../arch/dsp/elementwise.h"

enum { FIRST, SECOND, OUTPUT, BUFFER_COUNT };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNBroadcast *shape = params;
    return nn_broadcast_fits(shape, sizes[FIRST], sizes[SECOND], sizes[OUTPUT]) &&
           (shape->strides[FIRST][0] || shape->strides[SECOND][0] || shape->shape[0] == 1);
}

/* The two innermost axes. Operand `a` moves along a row. */
typedef struct {
    uint32_t length, rows, a_stride, b_stride;
    uint32_t a_offsets, b_offsets; /* pairs that take the zero points out */
    NNRescale by;                  /* with the result's zero point in its rounding, and a shift that is one short */
} Plane;

/* As nn_rescale(), of a product that is doubled already. */
NN_INLINE int32_t finish(int32_t doubled, NNRescale by) {
    const int32_t scaled = nn_add_high_product(by.rounding + (uint32_t)(doubled >> 31), doubled, by.multiplier);
    return NN_WHOLE_S8(nn_shift_right(scaled, by.shift), 1);
}

/* Gives every other one of four results. */
NN_INLINE void multiply_pairs(uint32_t a, uint32_t doubled_b, NNRescale by, int32_t *results) {
    results[0] = finish(nn_multiply_halves(a, doubled_b, 0), by);
    results[2] = finish(nn_multiply_halves(a, doubled_b, 1), by);
}

NN_INLINE void multiply_plane(const Plane *p, const int8_t *a, const int8_t *b, int b_step, uint8_t *to) {
    const NNRescale by = p->by;
    const uint32_t a_offsets = p->a_offsets, b_offsets = p->b_offsets;
    /* These stay in memory, which leaves the registers to the inner loop. */
    const volatile uint32_t whole = p->length / 4 * 4, rest = p->length % 4;
    const volatile int32_t a_skip = (int32_t)(p->a_stride - whole), b_skip = (int32_t)(p->b_stride - whole * b_step);
    for (volatile uint32_t left = p->rows;; a += a_skip, b += b_skip) {
        const uint32_t same = nn_four_times(*b);
        for (const uint8_t *end = to + whole; to != end; a += 4, b += 4 * b_step, to += 4) {
            const uint32_t x = nn_load_word(a), y = b_step ? nn_load_word(b) : same;
            int32_t results[4];
            multiply_pairs(nn_add_even_bytes(a_offsets, x), nn_doubled_pair(nn_add_even_bytes(b_offsets, y)), by,
                           results);
            multiply_pairs(nn_add_odd_bytes(a_offsets, x), nn_doubled_pair(nn_add_odd_bytes(b_offsets, y)), by,
                           results + 1);
            nn_store_four(to, results);
        }
        for (uint32_t i = 0; i != rest; i++)
            *to++ = (uint8_t)finish(2 * (a[i] + (int16_t)a_offsets) * (b[i * b_step] + (int16_t)b_offsets), by);
        if (!--left) return;
    }
}

NN_OUT_OF_LINE void rows_times_rows(const Plane *p, const int8_t *a, const int8_t *b, uint8_t *to) {
    multiply_plane(p, a, b, 1, to);
}

NN_OUT_OF_LINE void rows_times_values(const Plane *p, const int8_t *a, const int8_t *b, uint8_t *to) {
    multiply_plane(p, a, b, 0, to);
}

static void run(const void *params, void *const buffers[]) {
    enum { LONGEST_SHIFT = 23 }; /* that leaves room for a zero point. It brings every product to 0 already. */
    const NNMultiplyS8 *p = params;
    const NNBroadcast *shape = &p->broadcast;
    const int a = shape->strides[FIRST][0] ? FIRST : SECOND, b = !a;
    const uint32_t shift = p->product.shift < LONGEST_SHIFT ? p->product.shift : LONGEST_SHIFT;
    const Plane plane = {
        .length = shape->shape[0],
        .rows = shape->rank > 1 ? shape->shape[1] : 1,
        .a_stride = shape->strides[a][1],
        .b_stride = shape->strides[b][1],
        .a_offsets = nn_pair(-p->zeros[a], -p->zeros[a]),
        .b_offsets = nn_pair(-p->zeros[b], -p->zeros[b]),
        .by = {0, p->product.multiplier, (1u << shift) / 2 + ((uint32_t)p->zeros[OUTPUT] << shift), shift - 1},
    };
    for (uint32_t row = 0, rows = nn_broadcast_rows(shape); row < rows; row += plane.rows) {
        const int8_t *first = (const int8_t *)buffers[a] + nn_broadcast_offset(shape, a, row);
        const int8_t *second = (const int8_t *)buffers[b] + nn_broadcast_offset(shape, b, row);
        uint8_t *to = (uint8_t *)buffers[OUTPUT] + row * plane.length;
        (shape->strides[b][0] ? rows_times_rows : rows_times_values)(&plane, first, second, to);
    }
}

const NNKernel nn_kernel_multiply_s8 = {check, run, sizeof(NNMultiplyS8), BUFFER_COUNT, OUTPUT};
