#ifndef NN_GATHER_S4_H
#define NN_GATHER_S4_H

#include "../float/matrix_s4.h"

typedef struct {
    NNMatrixS4 table; /* with a column for each row that can be picked */
    uint32_t count;   /* of indices */
    uint16_t type;    /* of the output: float32, int8 or uint8 */
    int16_t zero;     /* is added to integers */
} NNGatherS4;

#endif
