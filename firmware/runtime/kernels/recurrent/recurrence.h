/* What gru_s16 and lstm_s16 share: all but the step from the gates' sums to the new state.
 *
 * Weights: the table of sigmoid_table.h, less 32768 and with its last entry repeated; then the rows for the inputs and
 * those for the hidden state, as gate_rows.h has them. Rows are [gate][unit], with the units padded to a multiple of 4.
 * Sums have 10 fractional bits, and gates 15. */
#ifndef NN_RECURRENCE_H
#define NN_RECURRENCE_H

#include "../elements.h"
#include "gate_rows.h"
#include "recurrence_params.h"

/* A run's constants, and the parts of its scratch. */
typedef struct {
    NNRecurrence p;
    uint32_t padded; /* units */
    int32_t most;    /* of the carried state */
    const uint16_t *table;
    const uint32_t *hidden_weights;
    int32_t *carried;
    int16_t *hidden, *from_hidden;
} NNCells;

typedef struct {
    uint32_t gates;
    /* Sums the hidden state, and updates both states. */
    void (*advance)(const NNCells *cells, const int16_t *from_input);
    /* Indices of buffers. A GRU has no hidden state besides the carried one: there, both are the same. */
    uint8_t old_hidden, old_carried, output, hidden, carried, scratch;
} NNCellKind;

bool nn_recurrence_fits(const NNRecurrence *p, const NNCellKind *kind, const uint32_t sizes[]);

/* Buffers 0 and 1 are the input and the weights. */
void nn_recurrence_run(const NNRecurrence *p, const NNCellKind *kind, void *const buffers[]);

/* As nn_sigmoid_s16(), with no branch and one load. */
NN_INLINE int32_t nn_curve(const uint16_t *table, int32_t x, bool tanh) {
    uint32_t bits = tanh ? 8 : 9, sign = (uint32_t)(x >> 31), size = ((uint32_t)x ^ sign) - sign;
    size = (uint32_t)nn_clamp((int32_t)size, 0, (256 << bits) - 1);
    uint32_t past = size & ((1u << bits) - 1), shares = (past << 16) - past + (1u << bits);
    int32_t sum = (int32_t)nn_dot_pairs(tanh ? 128 : 512, nn_load_word(table + (size >> bits)), shares);
    uint32_t from_middle = (uint32_t)(tanh ? sum >> 8 : nn_clamp(sum >> 10, 0, (1 << 14) - 1));
    return (int32_t)((from_middle ^ sign) - sign) + (tanh ? 0 : 1 << 14);
}

NN_INLINE int32_t nn_open_gate(const uint16_t *table, int32_t sum, bool tanh) {
    return nn_curve(table, 3 * 4 * nn_saturate_s16(sum), tanh);
}

/* The product of a gate and a value, less `bits` bits, with both of TFLite's roundings. */
NN_INLINE int32_t nn_gated(int32_t gate, int32_t value, uint32_t bits) {
    return (nn_sum(nn_times(gate, value), (1 << (bits - 1)) + 1 + 2 * (value >> 31))) >> bits;
}

/* What `keep` leaves of the carried state, plus what `admit` lets in of the candidate. */
NN_INLINE int32_t nn_carry(const NNCells *cells, int32_t keep, int32_t old, int32_t admit, int32_t candidate) {
    int32_t kept = (int32_t)(((int64_t)keep * old + (uint32_t)((1 << 14) + 1 + 2 * (old >> 31))) >> 15);
    return nn_clamp(kept + nn_gated(admit, candidate, 30u - cells->p.carried_bits), ~cells->most, cells->most);
}

/* A GRU's state, as its weights see it. */
NN_INLINE int16_t nn_as_hidden(const NNRecurrence *p, int32_t carried) {
    uint32_t bits = (uint32_t)(p->carried_bits - p->hidden_bits) & 15;
    return (int16_t)nn_saturate_s16((carried + (1 << bits >> 1)) >> bits);
}

#endif
