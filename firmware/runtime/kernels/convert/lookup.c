/* Any function of one element, by table.
 *
 * Table: for bytes, 256 bytes; for int16, 513 int16 to interpolate between. */
#include "lookup.h"

#include "../../kernel.h"
#include "../arch/dsp/elementwise.h"
#include "../fixed_functions.h"

enum { INPUT, TABLE, OUTPUT, BUFFER_COUNT };
enum { GROUP = 8, BLOCK = 4 * GROUP };

static bool check_bytes(const void *params, const uint32_t sizes[]) {
    const NNLookup *p = params;
    return p->count <= sizes[INPUT] && p->count <= sizes[OUTPUT] && sizes[TABLE] >= 256;
}

NN_INLINE void look_up(const uint8_t *input, const uint8_t *table, uint8_t *output) {
    int32_t values[GROUP];
    NN_UNROLL for (int i = 0; i < GROUP; i++) values[i] = input[i];
    NN_IN_ORDER();
    NN_UNROLL for (int i = 0; i < GROUP; i++) values[i] = table[values[i]];
    NN_IN_ORDER();
    NN_UNROLL for (int i = 0; i < GROUP; i += 4) nn_store_four(output + i, values + i);
}

static void run_bytes(const void *params, void *const buffers[]) {
    const uint32_t count = ((const NNLookup *)params)->count;
    const uint8_t *input = buffers[INPUT], *table = buffers[TABLE];
    uint8_t *output = buffers[OUTPUT];
    for (const uint8_t *end = input + count / BLOCK * BLOCK; input != end; input += BLOCK, output += BLOCK) {
        NN_UNROLL for (int at = 0; at < BLOCK; at += GROUP) look_up(input + at, table, output + at);
        NN_HOLD(input);
        NN_HOLD(output);
    }
    for (uint32_t left = count % BLOCK / GROUP; left; left--, input += GROUP, output += GROUP)
        look_up(input, table, output);
    for (uint32_t left = count % GROUP; left; left--) *output++ = table[*input++];
}

static bool check_s16(const void *params, const uint32_t sizes[]) {
    const NNLookup *p = params;
    return p->count <= sizes[INPUT] / 2 && p->count <= sizes[OUTPUT] / 2 && sizes[TABLE] >= NN_INTERPOLATION_SIZE;
}

static void run_s16(const void *params, void *const buffers[]) {
    const int16_t *input = buffers[INPUT], *table = buffers[TABLE];
    int16_t *output = buffers[OUTPUT];
    for (uint32_t left = ((const NNLookup *)params)->count; left; left--) *output++ = nn_interpolate(table, *input++);
}

const NNKernel nn_kernel_lookup = {check_bytes, run_bytes, sizeof(NNLookup), BUFFER_COUNT, OUTPUT};
const NNKernel nn_kernel_interpolate_s16 = {check_s16, run_s16, sizeof(NNLookup), BUFFER_COUNT, OUTPUT};
