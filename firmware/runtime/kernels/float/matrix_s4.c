#include "matrix_s4.h"

#include "../../kernel.h"

enum { GROUP = NN_MATRIX_S4_GROUP, SCALES_SIZE = GROUP * sizeof(float) };

static uint32_t blocks_of(const NNMatrixS4 *m) { return (m->rows - 1) / m->block + 1; }

static uint32_t groups_of(const NNMatrixS4 *m) { return (m->columns - 1) / GROUP + 1; }

/* Of a group. */
static uint32_t halfwords_of(const NNMatrixS4 *m) { return m->rows + (m->has_zeros ? blocks_of(m) : 0); }

uint32_t nn_matrix_s4_size(const NNMatrixS4 *m) {
    if (!m->rows || !m->columns || !m->block || m->rows > UINT32_MAX / 32) return UINT32_MAX;
    return nn_product(groups_of(m), blocks_of(m) * SCALES_SIZE + halfwords_of(m) * 2);
}

NNMatrixS4Group nn_matrix_s4_group(const NNMatrixS4 *m, const void *weights, uint32_t group) {
    const uint32_t blocks = blocks_of(m);
    const float *scales = weights;
    const uint16_t *nibbles = (const uint16_t *)(scales + groups_of(m) * blocks * GROUP);
    return (NNMatrixS4Group){scales + group * blocks * GROUP, nibbles + group * halfwords_of(m)};
}
