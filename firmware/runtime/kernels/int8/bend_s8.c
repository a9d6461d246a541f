/* An int8 function of two straight lines for each channel, such as PRELU. The output is the input, or lies apart.
 *
 * Table: two Lines for each channel. */
#include "bend_s8.h"

#include "../../kernel.h"
#include "../arch/dsp/elementwise.h"

enum { INPUT, LINES, OUTPUT, BUFFER_COUNT };
enum { BAND = 64 }; /* rows that go channel by channel: few enough to stay in a data cache */

typedef struct {
    uint32_t slope, offset;
} Line;

static bool check(const void *params, const uint32_t sizes[]) {
    const NNBendS8 *p = params;
    const uint32_t count = nn_product(p->rows, p->channels);
    return count && count <= sizes[INPUT] && count <= sizes[OUTPUT] && p->channels <= sizes[LINES] / (2 * sizeof(Line));
}

NN_INLINE int8_t bend(int32_t x, int32_t knee, Line below, Line above) {
#if NN_DSP
    __asm__("cmp %0, %1\n\tite lt\n\tmlalt %0, %0, %2, %3\n\tmlage %0, %0, %4, %5"
            : "+r"(x)
            : "r"(knee), "r"(below.slope), "r"(below.offset), "r"(above.slope), "r"(above.offset)
            : "cc");
#else
    x = (int32_t)(x < knee ? (uint32_t)x * below.slope + below.offset : (uint32_t)x * above.slope + above.offset);
#endif
    return (int8_t)NN_WHOLE_S8(x, NN_BEND_BITS);
}

/* Addresses are numbers here, since a pointer must not leave its buffer. */
NN_OUT_OF_LINE void bend_column(uintptr_t from, uintptr_t to, const Line lines[2], const NNBendS8 *band) {
    const Line below = lines[0], above = lines[1];
    const int32_t knee = band->knee;
    const uintptr_t step = band->channels, end = from + band->rows / 4 * 4 * step;
    uintptr_t twice = 2 * step;
    NN_HOLD(twice);
    while (from != end) {
        NN_UNROLL for (int pair = 0; pair < 2; pair++) {
            const int32_t a = *(const int8_t *)from, b = *(const int8_t *)(from + step);
            NN_IN_ORDER();
            *(int8_t *)to = bend(a, knee, below, above);
            *(int8_t *)(to + step) = bend(b, knee, below, above);
            from += twice, to += twice;
            NN_HOLD(from);
            NN_HOLD(to);
        }
    }
    for (uint32_t left = band->rows % 4; left; left--, from += step, to += step)
        *(int8_t *)to = bend(*(const int8_t *)from, knee, below, above);
}

static void run(const void *params, void *const buffers[]) {
    NNBendS8 band = *(const NNBendS8 *)params;
    for (uint32_t left = band.rows, at = 0; left; left -= band.rows, at += band.rows * band.channels) {
        band.rows = left < 2 * BAND ? left : BAND;
        const uintptr_t from = (uintptr_t)buffers[INPUT] + at, to = (uintptr_t)buffers[OUTPUT] + at;
        for (uint32_t channel = 0; channel < band.channels; channel++)
            bend_column(from + channel, to + channel, (const Line *)buffers[LINES] + 2 * channel, &band);
    }
}

const NNKernel nn_kernel_bend_s8 = {check, run, sizeof(NNBendS8), BUFFER_COUNT, OUTPUT};
