#ifndef NN_DIFFERENCE_S8_H
#define NN_DIFFERENCE_S8_H

#include "../broadcast.h"
#include "rescale_params.h"

typedef struct {
    NNBroadcast broadcast; /* of the operand with the coarser scale, and the one with the finer */
    uint32_t squared;
    uint32_t headroom;   /* bits that the finer one is shifted up by, before `fine` brings it to the common scale */
    NNRescale fine;      /* with its zero point in the bias */
    uint32_t factors[2]; /* of the coarser one and of that result, in their difference */
    uint32_t offset;     /* takes the coarser one's zero point out of the difference */
    NNRescale result;    /* with no bias */
} NNDifferenceS8;

#endif
