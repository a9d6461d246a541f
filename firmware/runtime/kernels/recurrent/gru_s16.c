/* GRU with int8 weights and gates of 16 bits. recurrence.h gives the layout. */
#include "recurrence.h"

enum { INPUT, WEIGHTS, OLD_HIDDEN, OUTPUT, HIDDEN, SCRATCH, BUFFER_COUNT };
enum { UPDATE, RESET, CANDIDATE, GATES };

static void advance(const NNCells *shared, const int16_t *x) {
    const NNCells copy = *shared, *cells = &copy; /* which no store can change */
    uint32_t padded = cells->padded, words = padded / 4;
    bool is_linear = cells->p.linear_before_reset;
    int16_t *h = cells->from_hidden, *recalled = h + CANDIDATE * padded;
    nn_gate_rows_one(cells->hidden, cells->hidden_weights, words, h, (is_linear ? GATES : CANDIDATE) * padded);

    int16_t *reset = is_linear ? recalled : cells->hidden, *end = reset + cells->p.units;
    for (const int16_t *a = x + RESET * padded, *b = h + RESET * padded; reset != end; reset++)
        *reset = (int16_t)nn_gated(nn_open_gate(cells->table, *a++ + *b++, false), *reset, 15);
    if (!is_linear)
        nn_gate_rows_one(cells->hidden, cells->hidden_weights + CANDIDATE * padded * (words + 2), words, recalled,
                         padded);

    for (uint32_t u = 0; u < cells->p.units; u++) {
        int32_t keep = nn_open_gate(cells->table, x[u] + h[u], false);
        int32_t candidate = nn_open_gate(cells->table, x[CANDIDATE * padded + u] + recalled[u], true);
        int32_t carried = cells->carried[u] = nn_carry(cells, keep, cells->carried[u], (1 << 15) - keep, candidate);
        cells->hidden[u] = nn_as_hidden(&cells->p, carried);
    }
}

static const NNCellKind gru = {GATES, advance, OLD_HIDDEN, OLD_HIDDEN, OUTPUT, HIDDEN, HIDDEN, SCRATCH};

static bool check(const void *params, const uint32_t sizes[]) { return nn_recurrence_fits(params, &gru, sizes); }

static void run(const void *params, void *const buffers[]) { nn_recurrence_run(params, &gru, buffers); }

const NNKernel nn_kernel_gru_s16 = {check, run, sizeof(NNRecurrence), BUFFER_COUNT, OUTPUT};
