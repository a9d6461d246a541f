/* Float LSTM. The old states are first copied to the new ones' places.
 *
 * Weights: the matrices, with columns [gate][unit] for the input gate, the forget gate, the candidate and the output
 * gate; then the gates' biases, three gates' peepholes if any, and the projection's bias if any. Scratch: the gates. */
#include "lstm_f32.h"

#include <string.h>

#include "../../kernel.h"
#include "../float/clamp_f32.h"

enum { INPUT, WEIGHTS, OLD_HIDDEN, OLD_CELLS, OUTPUT, HIDDEN, CELLS, SCRATCH, BUFFER_COUNT };

static uint32_t projection_size(const NNLstmF32 *p) { return p->projection.rows ? nn_matrix_size(&p->projection) : 0; }

static bool check(const void *params, const uint32_t sizes[]) {
    const NNLstmF32 *p = params;
    uint32_t width = p->recurrent.rows, columns = p->input.columns;
    if (!nn_sequence_fits(&p->sequence, sizes[INPUT] / 4, width, sizes[OUTPUT] / 4)) return false;
    if (columns > sizes[SCRATCH] / 4 || (columns != nn_product(p->units, 3) && columns != nn_product(p->units, 4)))
        return false;
    if (p->input.rows != p->sequence.inputs || p->recurrent.columns != columns) return false;
    if (p->projection.rows ? p->projection.rows != p->units || p->projection.columns != width : width != p->units)
        return false;
    uint32_t hidden = nn_product(p->sequence.batches, width), cells = nn_product(p->sequence.batches, p->units);
    uint64_t vectors = columns + (p->has_peepholes ? 3 * p->units : 0) + (p->projection.rows ? width : 0);
    return hidden <= sizes[OLD_HIDDEN] / 4 && hidden <= sizes[HIDDEN] / 4 && cells <= sizes[OLD_CELLS] / 4 &&
           cells <= sizes[CELLS] / 4 &&
           4 * vectors + nn_matrix_size(&p->input) + nn_matrix_size(&p->recurrent) + projection_size(p) <=
               sizes[WEIGHTS];
}

static void peep(float *sums, const float *peepholes, const float *cells, uint32_t units) {
    for (uint32_t u = 0; u < units; u++) sums[u] += peepholes[u] * cells[u];
}

/* Gate by gate, so that a code cache need hold only one curve at a time. */
static void open_gates(const NNGate *gate, float *sums, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) sums[i] = nn_gate(gate, sums[i]);
}

/* Leaves what the cells release in the first of the `sums`. */
static void update_cells(const NNLstmF32 *p, const float *peepholes, float *sums, float *cells) {
    uint32_t units = p->units;
    float *forget = sums + p->input.columns - 3 * units, *candidate = forget + units, *output = candidate + units;
    if (p->has_peepholes && forget != sums) peep(sums, peepholes, cells, units);
    if (p->has_peepholes) peep(forget, peepholes + units, cells, units);
    open_gates(&p->gate, sums, (uint32_t)(candidate - sums));
    open_gates(&p->candidate, candidate, units);
    for (uint32_t u = 0; u < units; u++) {
        float admit = forget == sums ? 1 - forget[u] : sums[u];
        sums[u] = cells[u] = nn_clamp_f32(forget[u] * cells[u] + admit * candidate[u], p->cell_bounds);
    }
    open_gates(&p->output, sums, units);
    if (p->has_peepholes) peep(output, peepholes + 2 * units, cells, units);
    open_gates(&p->gate, output, units);
    for (uint32_t u = 0; u < units; u++) sums[u] *= output[u];
}

static void advance(const NNLstmF32 *p, const float *weights, const float *input, float *hidden, float *cells,
                    float *sums) {
    const float *recurrent = weights + nn_matrix_size(&p->input) / 4;
    const float *projection = recurrent + nn_matrix_size(&p->recurrent) / 4;
    const float *biases = projection + projection_size(p) / 4, *peepholes = biases + p->input.columns;
    uint32_t width = p->recurrent.rows;
    memmove(sums, biases, p->input.columns * sizeof *sums);
    nn_matrix_accumulate(&p->input, weights, input, sums);
    nn_matrix_accumulate(&p->recurrent, recurrent, hidden, sums);
    update_cells(p, peepholes, sums, cells);
    memmove(hidden, p->projection.rows ? peepholes + (p->has_peepholes ? 3 * p->units : 0) : sums,
            width * sizeof *hidden);
    if (!p->projection.rows) return;
    nn_matrix_accumulate(&p->projection, projection, sums, hidden);
    for (uint32_t i = 0; i < width; i++) hidden[i] = nn_clamp_f32(hidden[i], p->projection_bounds);
}

static void run(const void *params, void *const buffers[]) {
    const NNLstmF32 *p = params;
    const NNSequence *s = &p->sequence;
    uint32_t width = p->recurrent.rows;
    float *hidden = memmove(buffers[HIDDEN], buffers[OLD_HIDDEN], s->batches * width * sizeof *hidden);
    float *cells = memmove(buffers[CELLS], buffers[OLD_CELLS], s->batches * p->units * sizeof *cells);
    for (uint32_t batch = 0; batch < s->batches; batch++, hidden += width, cells += p->units) {
        for (uint32_t step = 0; step < s->steps; step++) {
            uint32_t row = nn_sequence_row(s, batch, step);
            advance(p, buffers[WEIGHTS], (const float *)buffers[INPUT] + row * s->inputs, hidden, cells,
                    buffers[SCRATCH]);
            memmove((float *)buffers[OUTPUT] + row * width, hidden, width * sizeof *hidden);
        }
    }
}

const NNKernel nn_kernel_lstm_f32 = {check, run, sizeof(NNLstmF32), BUFFER_COUNT, OUTPUT};
