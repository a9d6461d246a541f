/* Scratch: the carried state as int32; then, as int16, the hidden state, its sums, the sums of the inputs of one step
 * or of four, and those inputs. */
#include "recurrence.h"

#include "../int8/rescale.h"
#include "../wide/wide.h"

enum { INPUT, WEIGHTS };
enum { MOST_BITS = 15, INT8_LIFT = 7 };

static uint32_t steps_together(const NNRecurrence *p) {
    return p->sequence.steps < NN_RECURRENCE_FEWEST_TOGETHER ? 1 : 4;
}

static uint32_t in_fours(uint32_t count) { return (count + 3) & ~3u; }

bool nn_recurrence_fits(const NNRecurrence *p, const NNCellKind *kind, const uint32_t sizes[]) {
    const NNSequence *s = &p->sequence;
    if (!nn_sequence_fits(s, nn_wide_capacity(p->input.type, sizes[INPUT]), p->units,
                          nn_wide_capacity(p->output.type, sizes[kind->output])))
        return false;
    uint64_t padded = in_fours(p->units), depth = in_fours(s->inputs), rows = kind->gates * padded;
    uint64_t together = steps_together(p);
    uint32_t states = nn_product(nn_product(s->batches, p->units), p->float_states ? 4 : 2);
    return p->hidden_bits <= MOST_BITS && p->carried_bits <= MOST_BITS && states <= sizes[kind->old_hidden] &&
           states <= sizes[kind->old_carried] && states <= sizes[kind->hidden] && states <= sizes[kind->carried] &&
           NN_RECURRENCE_TABLE_SIZE + rows * (depth + padded + 16) <= sizes[WEIGHTS] &&
           3 * padded + rows + together * (rows + depth) <= sizes[kind->scratch] / 2;
}

static int32_t read_state(const NNRecurrence *p, const void *from, uint32_t index, uint32_t bits, int32_t most) {
    if (!p->float_states) return ((const int16_t *)from)[index];
    return nn_clamp(nn_nearest(((const float *)from)[index] * (float)(1 << bits), false), ~most, most);
}

static void write_state(const NNRecurrence *p, void *to, uint32_t index, uint32_t bits, int32_t value) {
    if (p->float_states)
        nn_store_float(to, index, (float)value * (float)(1 << (MOST_BITS - bits)) * 0x1p-15f);
    else
        nn_store_narrow(NNTensorType_I16, to, index, value);
}

/* A byte, in the range of int16. */
NN_INLINE int16_t lifted(int32_t value, int32_t zero) { return (int16_t)((value - zero) * (1 << INT8_LIFT)); }

/* Each pair of values is followed by those of the other steps. */
static void read_inputs(const NNRecurrence *p, const void *input, uint32_t row, int16_t *to, uint32_t together) {
    uint32_t count = p->sequence.inputs, skipped = 2 * together - 2;
    if (p->input.type == NNTensorType_I16) {
        const int16_t *from = (const int16_t *)input + row * count;
        for (uint32_t i = 0; i < count; i++) to[i + i / 2 * skipped] = from[i];
    } else {
        const int8_t *from = (const int8_t *)input + row * count;
        int32_t zero = p->input.zero;
        for (const int8_t *end = from + (count & ~1u); from != end; from += 2, to += 2 + skipped) {
            int32_t first = from[0], second = from[1];
            to[0] = lifted(first, zero), to[1] = lifted(second, zero);
        }
        if (count % 2) *to = lifted(*from, zero);
    }
}

static void write_outputs(const NNCells *cells, void *output, uint32_t row) {
    const int16_t *hidden = cells->hidden, *end = hidden + cells->p.units;
    NNFactor factor = cells->p.to_output;
    int32_t zero = cells->p.output.zero;
    uint32_t type = cells->p.output.type, at = row * cells->p.units, right = -(uint32_t)factor.shift & 31;
    if (type == NNTensorType_I8 && factor.shift < 0) {
        NNRescale by = {0, factor.multiplier, 1u << right >> 1, right};
        for (int8_t *to = (int8_t *)output + at; hidden != end;)
            *to++ = nn_saturate_s8(nn_sum(nn_rescale((uint32_t)*hidden++, by), zero));
    }
    for (int32_t most = type == NNTensorType_I16 ? INT16_MAX : INT8_MAX; hidden != end;)
        nn_store_narrow(type, output, at++, nn_clamp(nn_sum(nn_scale(*hidden++, factor), zero), ~most, most));
}

static void run_batch(const NNCells *cells, const NNCellKind *kind, void *const buffers[], uint32_t batch) {
    const NNRecurrence *p = &cells->p;
    const NNSequence *s = &p->sequence;
    const uint32_t *weights = (const uint32_t *)buffers[WEIGHTS] + NN_RECURRENCE_TABLE_SIZE / 4;
    uint32_t rows = kind->gates * cells->padded, together = steps_together(p), words = in_fours(s->inputs) / 4;
    int16_t *from_input = cells->from_hidden + rows, *inputs = from_input + together * rows;
    for (uint32_t first = 0; first < s->steps; first += together) {
        uint32_t count = s->steps - first < together ? s->steps - first : together;
        for (uint32_t i = 0; i < count; i++)
            read_inputs(p, buffers[INPUT], nn_sequence_row(s, batch, first + i), inputs + 2 * i, together);
        (together == 1 ? nn_gate_rows_one : nn_gate_rows_four)(inputs, weights, words, from_input, rows);
        for (uint32_t i = 0; i < count; i++) {
            kind->advance(cells, from_input + i * rows);
            write_outputs(cells, buffers[kind->output], nn_sequence_row(s, batch, first + i));
        }
    }
}

void nn_recurrence_run(const NNRecurrence *params, const NNCellKind *kind, void *const buffers[]) {
    NNCells cells = {.p = *params, .padded = in_fours(params->units), .table = buffers[WEIGHTS]};
    const NNRecurrence *p = &cells.p; /* RAM is faster than flash */
    uint32_t input_size = kind->gates * cells.padded * (in_fours(p->sequence.inputs) + 8);
    cells.most = p->float_states ? (1 << 28) - 1 : INT16_MAX;
    cells.hidden_weights = (const uint32_t *)buffers[WEIGHTS] + (NN_RECURRENCE_TABLE_SIZE + input_size) / 4;
    cells.carried = buffers[kind->scratch];
    cells.hidden = (int16_t *)(cells.carried + cells.padded);
    cells.from_hidden = cells.hidden + cells.padded;
    bool is_one_state = kind->hidden == kind->carried;
    for (uint32_t batch = 0, first = 0; batch < p->sequence.batches; batch++, first += p->units) {
        for (uint32_t u = 0; u < p->units; u++) {
            cells.carried[u] = read_state(p, buffers[kind->old_carried], first + u, p->carried_bits, cells.most);
            cells.hidden[u] =
                is_one_state ? nn_as_hidden(p, cells.carried[u])
                             : (int16_t)read_state(p, buffers[kind->old_hidden], first + u, p->hidden_bits, INT16_MAX);
        }
        run_batch(&cells, kind, buffers, batch);
        for (uint32_t u = 0; u < p->units; u++) {
            if (!is_one_state) write_state(p, buffers[kind->hidden], first + u, p->hidden_bits, cells.hidden[u]);
            write_state(p, buffers[kind->carried], first + u, p->carried_bits, cells.carried[u]);
        }
    }
}
