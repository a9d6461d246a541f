/* Picks rows of a table that is stored in 4 bits, such as an embedding.
 *
 * The indices are int32, which find_rows has checked; the limit on them keeps a forged file inside its buffers. */
#include "gather_s4.h"

#include "../arch/dsp/elementwise.h"
#include "../elements.h"

enum { TABLE, INDICES, OUTPUT, BUFFER_COUNT };
enum { GROUP = NN_MATRIX_S4_GROUP };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNGatherS4 *p = params;
    return nn_matrix_s4_size(&p->table) <= sizes[TABLE] && p->count <= sizes[INDICES] / 4 &&
           nn_product(p->count, p->table.rows) <= sizes[OUTPUT] / (p->type == NNTensorType_F32 ? 4 : 1);
}

static void run(const void *params, void *const buffers[]) {
    const NNGatherS4 p = *(const NNGatherS4 *)params; /* RAM is faster than flash */
    const uint32_t *indices = buffers[INDICES];
    for (uint32_t i = 0, to = 0; i < p.count; i++) {
        const uint32_t column = indices[i] < p.table.columns ? indices[i] : 0, shift = column % GROUP * 4;
        NNMatrixS4Group at = nn_matrix_s4_group(&p.table, buffers[TABLE], column / GROUP);
        for (uint32_t left = p.table.rows, rows; left; left -= rows, at.scales += GROUP) {
            const float scale = at.scales[column % GROUP];
            const int32_t zero = (p.table.has_zeros ? *at.nibbles++ : NN_MATRIX_S4_MIDDLES) >> shift & 15;
            rows = left < p.table.block ? left : p.table.block;
            for (const uint16_t *end = at.nibbles + rows; at.nibbles != end; to++) {
                const float value = (float)((*at.nibbles++ >> shift & 15) - zero) * scale;
                if (p.type == NNTensorType_F32)
                    nn_store_float(buffers[OUTPUT], to, value);
                else
                    ((uint8_t *)buffers[OUTPUT])[to] = (uint8_t)nn_sum(nn_truncate(value), p.zero);
            }
        }
    }
}

const NNKernel nn_kernel_gather_s4 = {check, run, sizeof(NNGatherS4), BUFFER_COUNT, OUTPUT};
