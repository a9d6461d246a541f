/* Copies a table, unless the output lies on it, and then replaces a box in it. The box's place comes as a row from
 * find_rows, among the sizes - extents + 1 places that each axis has for it. */
#include "update_slice.h"

#include "../../kernel.h"
#include "move.h"

enum { TABLE, PLACE, UPDATE, OUTPUT, BUFFER_COUNT };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNUpdateSlice *p = params;
    if (!p->rank || p->rank > NN_MOST_SLICE_AXES || !p->cell) return false;
    uint32_t table = p->cell, update = p->cell;
    for (uint32_t axis = 0; axis < p->rank; axis++) {
        if (!p->extents[axis] || p->extents[axis] > p->sizes[axis]) return false;
        table = nn_product(table, p->sizes[axis]), update = nn_product(update, p->extents[axis]);
    }
    return table <= sizes[TABLE] && table <= sizes[OUTPUT] && update <= sizes[UPDATE] &&
           sizes[PLACE] >= sizeof(uint32_t);
}

static void run(const void *params, void *const buffers[]) {
    const NNUpdateSlice *p = params;
    uint32_t place = *(const uint32_t *)buffers[PLACE], strides[NN_MOST_SLICE_AXES];
    uint32_t size = p->cell, corner = 0, cells = 1;
    for (uint32_t axis = p->rank; axis--; size *= p->sizes[axis]) {
        const uint32_t places = p->sizes[axis] - p->extents[axis] + 1;
        corner += place % places * size, place /= places;
        strides[axis] = size, cells *= p->extents[axis];
    }
    uint8_t *output = buffers[OUTPUT];
    if (output != buffers[TABLE]) nn_move_forward(output, buffers[TABLE], size);
    const uint32_t last = p->rank - 1, line_size = p->extents[last] * p->cell;
    for (uint32_t line = 0; line < cells / p->extents[last]; line++) {
        uint32_t offset = corner;
        for (uint32_t axis = last, rest = line; axis--; rest /= p->extents[axis])
            offset += rest % p->extents[axis] * strides[axis];
        nn_move_forward(output + offset, (const uint8_t *)buffers[UPDATE] + line * line_size, line_size);
    }
}

const NNKernel nn_kernel_update_slice = {check, run, sizeof(NNUpdateSlice), BUFFER_COUNT, OUTPUT};
