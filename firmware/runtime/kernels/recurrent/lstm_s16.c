/* LSTM with int8 weights, and gates and a hidden state of 16 bits. recurrence.h gives the layout. */
#include "recurrence.h"

enum { INPUT, WEIGHTS, OLD_HIDDEN, OLD_CELLS, OUTPUT, HIDDEN, CELLS, SCRATCH, BUFFER_COUNT };
enum { ADMIT, KEEP, CANDIDATE, RELEASE, GATES };

static void advance(const NNCells *shared, const int16_t *x) {
    const NNCells copy = *shared, *cells = &copy; /* which no store can change */
    uint32_t padded = cells->padded;
    const int16_t *h = cells->from_hidden;
    nn_gate_rows_one(cells->hidden, cells->hidden_weights, padded / 4, cells->from_hidden, GATES * padded);
    for (uint32_t u = 0; u < cells->p.units; u++, x++, h++) {
        int32_t gates[GATES];
        NN_UNROLL
        for (uint32_t gate = 0; gate < GATES; gate++)
            gates[gate] = nn_open_gate(cells->table, x[gate * padded] + h[gate * padded], gate == CANDIDATE);
        int32_t cell = nn_carry(cells, gates[KEEP], cells->carried[u], gates[ADMIT], gates[CANDIDATE]);
        cells->carried[u] = cell;
        int32_t squashed =
            nn_curve(cells->table, nn_sum(nn_times(cell, 3 << (15 - cells->p.carried_bits)), 4) >> 3, true);
        cells->hidden[u] = (int16_t)nn_gated(gates[RELEASE], squashed, 30u - cells->p.hidden_bits);
    }
}

static const NNCellKind lstm = {GATES, advance, OLD_HIDDEN, OLD_CELLS, OUTPUT, HIDDEN, CELLS, SCRATCH};

static bool check(const void *params, const uint32_t sizes[]) { return nn_recurrence_fits(params, &lstm, sizes); }

static void run(const void *params, void *const buffers[]) { nn_recurrence_run(params, &lstm, buffers); }

const NNKernel nn_kernel_lstm_s16 = {check, run, sizeof(NNRecurrence), BUFFER_COUNT, OUTPUT};
