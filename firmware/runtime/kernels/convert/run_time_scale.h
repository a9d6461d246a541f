#ifndef NN_RUN_TIME_SCALE_H
#define NN_RUN_TIME_SCALE_H

#include <stdint.h>

typedef struct {
    uint32_t count;
    uint32_t is_signed; /* of subtract_zero_point: 1 for int8, 0 for uint8 */
} NNDynamic;

#endif
