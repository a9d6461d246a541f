/* Resizes 8-bit pictures with any filter: across, then down, rounding to a byte after each.
 *
 * Tables: for each output row or column, the first input that it reads and then its weights, all of 32 bits.
 * Scratch: a ring of the last `down.taps` input rows, each already resized across. */
#include "resize_picture.h"

#include "elements.h"

enum { INPUT, ROWS, COLUMNS, OUTPUT, SCRATCH, BUFFER_COUNT };
enum { WEIGHT_BITS = 22, HALF = 1 << (WEIGHT_BITS - 1) };

static bool axis_fits(NNPictureAxis axis, uint32_t table_size) {
    return axis.outputs && axis.taps && axis.taps <= axis.inputs &&
           nn_product(axis.outputs, axis.taps + 1) <= table_size / sizeof(uint32_t);
}

static bool check(const void *params, const uint32_t sizes[]) {
    const NNResizePicture *p = params;
    const uint32_t planes = nn_product(p->batches, p->depth);
    return planes && axis_fits(p->down, sizes[ROWS]) && axis_fits(p->across, sizes[COLUMNS]) &&
           nn_product(planes, nn_product(p->down.inputs, p->across.inputs)) <= sizes[INPUT] &&
           nn_product(planes, nn_product(p->down.outputs, p->across.outputs)) <= sizes[OUTPUT] &&
           nn_product(p->down.taps, nn_product(p->across.outputs, p->depth)) <= sizes[SCRATCH];
}

NN_INLINE uint32_t first_input(NNPictureAxis axis, const uint32_t *entry) {
    return *entry < axis.inputs - axis.taps ? *entry : axis.inputs - axis.taps;
}

/* Sums are unsigned, so that they may wrap around. */
NN_INLINE uint32_t weigh(uint32_t sum, const uint8_t *values, uint32_t at, uint32_t stride, const uint32_t *weights,
                         const uint32_t *end) {
    for (; weights != end; at += stride) sum += values[at] * *weights++;
    return sum;
}

NN_INLINE uint8_t to_byte(uint32_t sum) { return (uint8_t)nn_clamp((int32_t)sum >> WEIGHT_BITS, 0, 255); }

static void resize_across(NNPictureAxis axis, uint32_t depth, const uint32_t *entry, const uint8_t *from, uint8_t *to) {
    for (uint32_t x = 0; x < axis.outputs; x++, entry += axis.taps + 1)
        for (uint32_t at = first_input(axis, entry) * depth, end = at + depth; at != end; at++)
            *to++ = to_byte(weigh(HALF, from, at, depth, entry + 1, entry + 1 + axis.taps));
}

/* The first weight belongs to the row in slot `oldest` of the ring. */
static void resize_down(const uint8_t *ring, uint32_t line, uint32_t taps, uint32_t oldest, const uint32_t *weights,
                        uint8_t *to) {
    const uint32_t *wrap = weights + taps - oldest;
    for (uint32_t x = 0; x < line; x++)
        to[x] = to_byte(
            weigh(weigh(HALF, ring, oldest * line + x, line, weights, wrap), ring, x, line, wrap, weights + taps));
}

static void run(const void *params, void *const buffers[]) {
    const NNResizePicture p = *(const NNResizePicture *)params;
    const uint32_t input_line = p.across.inputs * p.depth, line = p.across.outputs * p.depth, taps = p.down.taps;
    const uint8_t *picture = buffers[INPUT];
    uint8_t *output = buffers[OUTPUT], *ring = buffers[SCRATCH];
    for (uint32_t batch = 0; batch < p.batches; batch++, picture += p.down.inputs * input_line) {
        const uint32_t *entry = buffers[ROWS];
        for (uint32_t y = 0, row = 0; y < p.down.outputs; y++, entry += taps + 1, output += line) {
            const uint32_t first = first_input(p.down, entry);
            for (row = row > first ? row : first; row < first + taps; row++)
                resize_across(p.across, p.depth, buffers[COLUMNS], picture + row * input_line,
                              ring + row % taps * line);
            resize_down(ring, line, taps, first % taps, entry + 1, output);
        }
    }
}

const NNKernel nn_kernel_resize_picture = {check, run, sizeof(NNResizePicture), BUFFER_COUNT, OUTPUT};
