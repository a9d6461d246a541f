#ifndef NN_RECURRENCE_PARAMS_H
#define NN_RECURRENCE_PARAMS_H

#include "../wide/wide_params.h"
#include "sequence.h"

#define NN_RECURRENCE_TABLE_SIZE 520
#define NN_RECURRENCE_FEWEST_TOGETHER 3 /* With so many steps, the inputs of four are summed at once. */

/* Of gru_s16 and lstm_s16. The carried state is a GRU's hidden state, or an LSTM's cell. */
typedef struct {
    NNSequence sequence;
    uint32_t units;
    NNWideFormat input, output;
    NNFactor to_output;   /* from `hidden_bits` */
    uint8_t carried_bits; /* fractional ones, up to 15 */
    uint8_t hidden_bits;  /* likewise, of the hidden state where weights multiply it */
    uint8_t float_states; /* They come and go as float32, not int16, and the carried one has 29 bits in between. */
    uint8_t linear_before_reset;
} NNRecurrence;

#endif
