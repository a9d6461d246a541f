/* Weights are brought into scratch once for many uses: flash is slow, and SMLAD takes int16. */
#ifndef NN_WIDEN_H
#define NN_WIDEN_H

#include <stdint.h>

/* Turns each of `count` words into two pairs: its even bytes, then its odd bytes. The pair `offsets` is added to
 * both, which takes off the weights' zero point. `count` is a multiple of 4, and not 0. */
void nn_widen_words(uint32_t *pairs, const uint32_t *words, uint32_t count, uint32_t offsets);

/* Copies `count` times four words, from the first to the last. `count` is not 0. */
void nn_copy_quads(uint32_t *to, const uint32_t *from, uint32_t count);

#endif
