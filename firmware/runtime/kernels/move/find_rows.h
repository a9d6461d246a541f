#ifndef NN_FIND_ROWS_H
#define NN_FIND_ROWS_H

#include <stdint.h>

#define NN_MOST_COORDINATES 6

/* The indices are [count, depth]: for each row, its coordinates on axes of these sizes. */
typedef struct {
    uint32_t count;
    uint8_t depth;
    uint8_t index_type;
    uint8_t from_end; /* a negative coordinate counts from the end */
    uint32_t sizes[NN_MOST_COORDINATES];
} NNFindRows;

#endif
