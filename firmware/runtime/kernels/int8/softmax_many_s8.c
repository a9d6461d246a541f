/* As softmax_s8, four values at a time, for outputs that are long enough to be worth more code.
 *
 * Table: that of softmax_s8. Scratch: a copy of it, since a flash's cache is too small. */
#include "softmax_many_s8.h"

#include "../../kernel.h"
#include "../arch/dsp/elementwise.h"
#include "../fixed_functions.h"
#include "../move/move.h"
#include "softmax_row.h"

enum { INPUT, TABLE, SCRATCH, OUTPUT, BUFFER_COUNT };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNSoftmaxManyS8 *p = params;
    const uint32_t count = nn_product(p->rows, p->depth);
    return count && count <= sizes[INPUT] && count <= sizes[OUTPUT] && sizes[TABLE] >= NN_EXPONENTIALS_SIZE &&
           sizes[SCRATCH] >= NN_EXPONENTIALS_SIZE;
}

/* In each byte of a word. */
NN_INLINE uint32_t largest_of(const uint8_t *row, const uint8_t *tail, const uint8_t *end) {
    uint32_t largest = 0x80808080u;
    for (; row != tail; row += 4) largest = nn_max_bytes(largest, nn_load_word(row));
    for (; row != end; row++) largest = nn_max_bytes(largest, nn_four_times(*row));
    largest = nn_max_bytes(largest, largest >> 16 | largest << 16);
    return nn_max_bytes(largest, largest >> 8 | largest << 24);
}

NN_INLINE void look_up(const uint32_t *table, uint32_t largest, const uint8_t *from, uint32_t powers[4]) {
    const uint32_t distances = nn_subtract_bytes(largest, nn_load_word(from));
    NN_UNROLL for (int i = 0; i < 4; i++) powers[i] = distances >> 8 * i & 0xFF;
    NN_UNROLL for (int i = 0; i < 4; i++) NN_HOLD(powers[i]);
    NN_UNROLL for (int i = 0; i < 4; i++) powers[i] = table[powers[i]];
    NN_IN_ORDER();
}

NN_INLINE uint32_t term(uint32_t power) { return (power + (1 << (NN_SUM_INTEGER_BITS - 1))) >> NN_SUM_INTEGER_BITS; }

NN_INLINE uint32_t sum_of(const uint32_t *table, uint32_t largest, const uint8_t *row, const uint8_t *tail,
                          const uint8_t *end) {
    uint32_t sum = 0, powers[4];
    for (; row != tail; row += 4) {
        look_up(table, largest, row, powers);
        NN_UNROLL for (int i = 0; i < 4; i++) sum += term(powers[i]);
    }
    for (; row != end; row++) sum += term(table[(uint8_t)(largest - *row)]);
    return sum;
}

/* A doubled scale that reads as negative lacks 2^32, which adding `power` makes up. `shift` is one short, which leaves
 * a bit to round by. */
NN_INLINE int32_t share(uint32_t power, int32_t doubled_scale, uint32_t shift) {
    const int32_t product = nn_add_high_product(power & (uint32_t)(doubled_scale >> 31), (int32_t)power, doubled_scale);
    return NN_WHOLE_S8((uint32_t)nn_shift_right(product, shift) + 1 - 256, 1);
}

NN_OUT_OF_LINE void softmax_row(const uint8_t *row, uint32_t depth, const uint32_t *table, uint8_t *to) {
    const uint8_t *tail = row + depth / 4 * 4, *end = row + depth;
    const uint32_t largest = largest_of(row, tail, end), sum = sum_of(table, largest, row, tail, end);
    const int32_t spare = nn_leading_zeros(sum | 1), doubled = (int32_t)(2 * (uint32_t)nn_reciprocal(sum << spare));
    const uint32_t shift = (uint32_t)nn_clamp(NN_SUM_INTEGER_BITS + 30 - 8 - spare, 0, 31);
    for (uint32_t powers[4]; row != tail; row += 4, to += 4) {
        look_up(table, largest, row, powers);
        int32_t shares[4];
        NN_UNROLL for (int i = 0; i < 4; i++) shares[i] = share(powers[i], doubled, shift);
        nn_store_four(to, shares);
    }
    for (; row != end; row++) *to++ = (uint8_t)share(table[(uint8_t)(largest - *row)], doubled, shift);
}

static void run(const void *params, void *const buffers[]) {
    const NNSoftmaxManyS8 p = *(const NNSoftmaxManyS8 *)params;
    nn_move_forward(buffers[SCRATCH], buffers[TABLE], NN_EXPONENTIALS_SIZE);
    for (uint32_t at = 0; at != p.rows * p.depth; at += p.depth)
        softmax_row((const uint8_t *)buffers[INPUT] + at, p.depth, buffers[SCRATCH], (uint8_t *)buffers[OUTPUT] + at);
}

const NNKernel nn_kernel_softmax_many_s8 = {check, run, sizeof(NNSoftmaxManyS8), BUFFER_COUNT, OUTPUT};
