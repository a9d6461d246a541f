#ifndef NN_SCATTER_H
#define NN_SCATTER_H

#include <stdint.h>

typedef enum { NN_SCATTER_ADD, NN_SCATTER_MUL, NN_SCATTER_MAX, NN_SCATTER_MIN } NNScatterFunction;

/* The table is [batches, outer, along, run], the uint32 rows [batches, count], the updates [batches, outer, count,
 * run]. */
typedef struct {
    uint32_t batches, outer, along, count;
    uint32_t run;     /* in bytes */
    uint8_t type;     /* of the elements, for scatter_combine */
    uint8_t function; /* NNScatterFunction, likewise */
} NNScatter;

#endif
