#ifndef NN_UPDATE_SLICE_H
#define NN_UPDATE_SLICE_H

#include <stdint.h>

#define NN_MOST_SLICE_AXES 6

/* The table is [sizes..., cell] and the update [extents..., cell], with `rank` axes before the cell. */
typedef struct {
    uint32_t rank;
    uint32_t cell; /* in bytes */
    uint32_t sizes[NN_MOST_SLICE_AXES], extents[NN_MOST_SLICE_AXES];
} NNUpdateSlice;

#endif
