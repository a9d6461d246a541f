#ifndef NN_STFT_H
#define NN_STFT_H

#include <stdint.h>

typedef struct {
    uint32_t signals, samples;
    uint32_t frames, frame_step;
    uint32_t parts, part_length; /* their product is a frame's length. A part's is 1, or one that the FFT takes */
} NNStft;

#endif
