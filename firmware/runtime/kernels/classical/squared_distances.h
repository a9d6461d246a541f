#ifndef NN_SQUARED_DISTANCES_H
#define NN_SQUARED_DISTANCES_H

#include <stdint.h>

enum { NN_POINTS_PER_BLOCK = 8 };

typedef struct {
    uint32_t rows, features, points;
} NNSquaredDistances;

#endif
