/* The 4-bit weights of a float layer: one row per input, one column per output, and a scale for each block of a column.
 *
 * Columns are in groups of four. First come the float scales, [group][block][column]. Then halfwords with a nibble for
 * each column of a group, the first lowest: for each group and block, the zero points and then the rows. A column's
 * last block may be short. A weight is its nibble less its zero point, times its scale. */
#ifndef NN_MATRIX_S4_H
#define NN_MATRIX_S4_H

#include <stdint.h>

#define NN_MATRIX_S4_GROUP 4
#define NN_MATRIX_S4_MIDDLES 0x8888 /* the zero points, where they are left out */

typedef struct {
    uint32_t rows, columns;
    uint32_t block;     /* rows that share a scale */
    uint32_t has_zeros; /* 0 if all zero points are 8, and are left out */
} NNMatrixS4;

/* In bytes. Larger than any buffer if the matrix is unsound. */
uint32_t nn_matrix_s4_size(const NNMatrixS4 *matrix);

/* Where a group starts. */
typedef struct {
    const float *scales;
    const uint16_t *nibbles;
} NNMatrixS4Group;

NNMatrixS4Group nn_matrix_s4_group(const NNMatrixS4 *matrix, const void *weights, uint32_t group);

#endif
