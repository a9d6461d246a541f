/* Resizes images by tables that say which input rows and columns each output row and column reads.
 *
 * Tables: for the nearest neighbour, a uint32 index each; for bilinear, an NNBetween each. */
#include "resize.h"

#include "../arch/dsp/elementwise.h"
#include "../elements.h"
#include "move.h"

enum { INPUT, ROWS, COLUMNS, OUTPUT, BUFFER_COUNT };
enum { WEIGHT_BITS = NN_RESIZE_WEIGHT_BITS, ONE = 1 << WEIGHT_BITS };

static bool fits(const NNResize *p, const uint32_t sizes[], uint32_t entry_size) {
    uint32_t across = nn_product(p->batches, p->depth);
    uint32_t read = nn_product(across, nn_product(p->input_height, p->input_width));
    uint32_t written = nn_product(across, nn_product(p->output_height, p->output_width));
    return nn_is_number(p->type) && read && read <= nn_capacity(sizes[INPUT], p->type) && written &&
           written <= nn_capacity(sizes[OUTPUT], p->type) && p->output_height <= sizes[ROWS] / entry_size &&
           p->output_width <= sizes[COLUMNS] / entry_size;
}

static uint32_t within(uint32_t index, uint32_t size) { return index < size ? index : size - 1; }

static bool check_nearest(const void *params, const uint32_t sizes[]) { return fits(params, sizes, sizeof(uint32_t)); }

static void run_nearest(const void *params, void *const buffers[]) {
    const NNResize *p = params;
    const uint32_t *rows = buffers[ROWS], *columns = buffers[COLUMNS];
    const uint32_t pixel = p->depth * (uint32_t)nn_type_size(p->type), line = p->input_width * pixel;
    const uint8_t *image = buffers[INPUT];
    uint8_t *output = buffers[OUTPUT];
    for (uint32_t batch = 0; batch < p->batches; batch++, image += p->input_height * line)
        for (uint32_t y = 0; y < p->output_height; y++) {
            const uint8_t *row = image + within(rows[y], p->input_height) * line;
            for (uint32_t x = 0; x < p->output_width; x++, output += pixel)
                nn_move_forward(output, row + within(columns[x], p->input_width) * pixel, pixel);
        }
}

static bool check_bilinear(const void *params, const uint32_t sizes[]) {
    const NNResize *p = params;
    return (nn_is_narrow(p->type) || p->type == NNTensorType_F32) && fits(p, sizes, sizeof(NNBetween));
}

/* Corners are in the order top left, bottom left, top right, bottom right. */
NN_OUT_OF_LINE void mix_s8(const int8_t *image, const uint32_t corners[4], int32_t down, int32_t across, int8_t *to,
                           uint32_t depth) {
    const int32_t weights[4] = {(ONE - down) * (ONE - across), down * (ONE - across), (ONE - down) * across,
                                down * across};
    const int8_t *a = image + corners[0], *b = image + corners[1], *c = image + corners[2], *d = image + corners[3];
    for (const int8_t *end = to + depth; to != end;) {
        const int32_t total = *a++ * weights[0] + *b++ * weights[1] + *c++ * weights[2] + *d++ * weights[3];
        *to++ = (int8_t)((total + ONE * ONE / 2 + (total >> 31)) >> (2 * WEIGHT_BITS));
    }
}

NN_INLINE int16_t mix_s16(const int16_t *image, const uint32_t corners[4], int32_t down, int32_t across) {
    int32_t sides[2];
    for (int side = 0; side < 2; side++)
        sides[side] = image[corners[2 * side]] * (ONE - down) + image[corners[2 * side + 1]] * down;
    int64_t total = (int64_t)sides[0] * (ONE - across) + (int64_t)sides[1] * across;
    return (int16_t)((total + ONE * ONE / 2 - (total < 0)) >> (2 * WEIGHT_BITS));
}

NN_INLINE float mix_real(uint32_t type, const void *image, const uint32_t corners[4], uint32_t channel, float down,
                         float across) {
    float total = 0;
    NN_UNROLL for (int corner = 0; corner < 4; corner++) {
        uint32_t at = corners[corner] + channel;
        float value = type == NNTensorType_U8 ? ((const uint8_t *)image)[at] : ((const float *)image)[at];
        /* A fused multiply-add would round a uint8 result differently. */
        volatile float term = value * (corner & 1 ? down : 1 - down) * (corner & 2 ? across : 1 - across);
        total += term;
    }
    return total;
}

static void mix_pixel(const NNResize *p, const void *image, const uint32_t corners[4], NNBetween y, NNBetween x,
                      void *output, uint32_t to) {
    const int32_t down = (int32_t)within(y.weight.fixed, ONE + 1), across = (int32_t)within(x.weight.fixed, ONE + 1);
    const uint32_t type = p->type, depth = p->depth;
    if (type == NNTensorType_I8)
        mix_s8(image, corners, down, across, (int8_t *)output + to, depth);
    else if (type == NNTensorType_I16)
        for (uint32_t c = 0; c < depth; c++)
            ((int16_t *)output)[to + c] = mix_s16((const int16_t *)image + c, corners, down, across);
    else if (type == NNTensorType_F32)
        for (uint32_t c = 0; c < depth; c++)
            ((float *)output)[to + c] = mix_real(NNTensorType_F32, image, corners, c, y.weight.real, x.weight.real);
    else
        for (uint32_t c = 0; c < depth; c++) {
            float value = mix_real(NNTensorType_U8, image, corners, c, y.weight.real, x.weight.real);
            ((uint8_t *)output)[to + c] = (uint8_t)nn_clamp(nn_truncate(value + 0.5f), 0, UINT8_MAX);
        }
}

static void run_bilinear(const void *params, void *const buffers[]) {
    const NNResize *p = params;
    const NNBetween *rows = buffers[ROWS], *columns = buffers[COLUMNS];
    uint32_t to = 0;
    for (uint32_t first = 0; first < p->batches * p->input_height; first += p->input_height)
        for (const NNBetween *y = rows; y != rows + p->output_height; y++) {
            uint32_t top = (first + within(y->low, p->input_height)) * p->input_width * p->depth;
            uint32_t bottom = (first + within(y->high, p->input_height)) * p->input_width * p->depth;
            for (const NNBetween *x = columns; x != columns + p->output_width; x++, to += p->depth) {
                uint32_t left = within(x->low, p->input_width) * p->depth;
                uint32_t right = within(x->high, p->input_width) * p->depth;
                const uint32_t corners[4] = {top + left, bottom + left, top + right, bottom + right};
                mix_pixel(p, buffers[INPUT], corners, *y, *x, buffers[OUTPUT], to);
            }
        }
}

const NNKernel nn_kernel_resize_nearest = {check_nearest, run_nearest, sizeof(NNResize), BUFFER_COUNT, OUTPUT};
const NNKernel nn_kernel_resize_bilinear = {check_bilinear, run_bilinear, sizeof(NNResize), BUFFER_COUNT, OUTPUT};
