/* Clamps a tensor in place. Most activations span all of int8, so the fast kernels saturate and leave the
 * rest. */
#include "clamp_s8.h"

#include "../../kernel.h"
#include "../arch/dsp/elementwise.h"

enum { VALUES, BUFFER_COUNT };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNClampS8 *p = params;
    return p->count <= sizes[VALUES];
}

static void run(const void *params, void *const buffers[]) {
    const NNClampS8 p = *(const NNClampS8 *)params;
    int8_t *values = buffers[VALUES], *end = values + p.count;
    const uint32_t lows = nn_four_times(p.low), highs = nn_four_times(p.high);
    for (; end - values >= 16; values += 16) {
        uint32_t words[4];
        NN_UNROLL for (int i = 0; i < 4; i++) words[i] = nn_load_word(values + 4 * i);
        NN_IN_ORDER();
        NN_UNROLL for (int i = 0; i < 4; i++)
            nn_store_word(values + 4 * i, nn_min_bytes(nn_max_bytes(words[i], lows), highs));
    }
    for (; end - values >= 4; values += 4)
        nn_store_word(values, nn_min_bytes(nn_max_bytes(nn_load_word(values), lows), highs));
    for (; values != end; values++) *values = (int8_t)nn_clamp(*values, p.low, p.high);
}

const NNKernel nn_kernel_clamp_s8 = {check, run, sizeof(NNClampS8), BUFFER_COUNT, VALUES};
