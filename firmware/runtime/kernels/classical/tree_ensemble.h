#ifndef NN_TREE_ENSEMBLE_H
#define NN_TREE_ENSEMBLE_H

#include <stdint.h>

enum { NN_VOTES_SUM, NN_VOTES_MIN, NN_VOTES_MAX };

typedef struct {
    uint32_t rows, features, targets;
    uint32_t trees, branches, leaves, weights;
    uint16_t span;     /* the weights of each leaf, for neighbouring targets; 0 if the leaves are sparse */
    uint8_t link_size; /* 1, 2 or 4 bytes */
    uint8_t aggregate; /* how sparse leaves' votes are joined. The others are summed */
} NNTreeEnsemble;

#endif
