#ifndef NN_DEPTHWISE_PLANE_S8_H
#define NN_DEPTHWISE_PLANE_S8_H

#include "../window.h"
#include "rescale_params.h"

#define NN_PLANE_STRIP 4 /* outputs of a line that are computed together */

typedef struct {
    NNWindow window;
    uint16_t words;    /* of weights, in one line of the filter */
    uint16_t strips;   /* in the plane */
    uint8_t along_y;   /* 1 if the plane's lines are the image's columns */
    uint8_t rectified; /* 1 if no negative sum's rounding shows in the output */
    int8_t input_zero;
} NNDepthwisePlaneS8;

#endif
