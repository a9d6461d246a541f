/* Copies runs of bytes between two strided layouts: transposing, slicing, joining, tiling, padding and filling. */
#include "copy.h"

#include "../../kernel.h"
#include "../arch/dsp/elementwise.h"
#include "move.h"

enum { SOURCE, OUTPUT, BUFFER_COUNT };

static bool side_fits(const NNCopy *p, const NNCopySide *side, uint32_t run, uint32_t size) {
    int64_t first = side->offset, end = first + run;
    for (uint32_t axis = 0; axis < p->rank; axis++) {
        int64_t reach = (int64_t)side->strides[axis] * (p->sizes[axis] - 1);
        *(reach < 0 ? &first : &end) += reach;
    }
    return first >= 0 && end <= size;
}

static bool check(const void *params, const uint32_t sizes[]) {
    const NNCopy *p = params;
    if (!p->rank || p->rank > NNM_MAX_RANK) return false;
    uint32_t total = p->run;
    for (uint32_t axis = 0; axis < p->rank; axis++) total = nn_product(total, p->sizes[axis]);
    return total && total <= sizes[OUTPUT] && side_fits(p, &p->source, p->repeat ? 1 : p->run, sizes[SOURCE]) &&
           side_fits(p, &p->output, p->run, sizes[OUTPUT]);
}

/* Offsets wrap around instead of pointers, which must not leave their buffers even after the last run. */
static void repeat_bytes(uint8_t *output, uint32_t to, const uint8_t *source, uint32_t from, const NNRuns *runs) {
    for (uint32_t left = runs->count; left; left--, from += (uint32_t)runs->from_step, to += (uint32_t)runs->to_step) {
        uint8_t *at = output + to, *end = at + runs->size;
        const uint32_t word = nn_four_times(source[from]);
        for (; end - at >= 16; at += 16) NN_UNROLL for (int i = 0; i < 16; i += 4) nn_store_word(at + i, word);
        for (; end - at >= 4; at += 4) nn_store_word(at, word);
        for (; at != end; at++) *at = (uint8_t)word;
    }
}

static void run(const void *params, void *const buffers[]) {
    const NNCopy *p = params;
    const NNRuns line = {p->run, p->sizes[0], p->source.strides[0], p->output.strides[0]};
    const uint8_t *source = buffers[SOURCE];
    uint8_t *output = buffers[OUTPUT];
    uint32_t index[NNM_MAX_RANK], from = p->source.offset, to = p->output.offset, axis;
    if (source + from == output + to && p->rank == 1 && line.count == 1 && !p->repeat)
        return; /* It is there already. */
    for (axis = 1; axis < p->rank; axis++) index[axis] = p->sizes[axis];
    do {
        if (p->repeat && line.size > 1)
            repeat_bytes(output, to, source, from, &line);
        else
            nn_move_runs(output + to, source + from, &line);
        for (axis = 1; axis < p->rank; axis++) {
            const uint32_t moves = --index[axis] ? 1 : 1 - p->sizes[axis];
            from += moves * (uint32_t)p->source.strides[axis];
            to += moves * (uint32_t)p->output.strides[axis];
            if (index[axis]) break;
            index[axis] = p->sizes[axis];
        }
    } while (axis < p->rank);
}

const NNKernel nn_kernel_copy = {check, run, sizeof(NNCopy), BUFFER_COUNT, OUTPUT};
