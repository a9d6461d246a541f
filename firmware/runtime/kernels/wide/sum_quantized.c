/* Sums and means of int8, uint8 or int16. Bytes are added four at a time, in the halves of two words. */
#include "../any_type/reduce.h"
#include "../arch/dsp/elementwise.h"
#include "../elements.h"
#include "../int8/rescale.h"

enum { INPUT, OUTPUT, BUFFER_COUNT };
enum { BYTES_IN_A_HALF = 256 }; /* that can be added before it overflows */

static bool check(const void *params, const uint32_t sizes[]) {
    const NNSumQuantized *p = params;
    return nn_is_narrow(p->type) &&
           nn_reduction_fits(&p->sizes, nn_capacity(sizes[INPUT], p->type), nn_capacity(sizes[OUTPUT], p->type));
}

NN_INLINE void add_word(uint32_t word, uint32_t *all, uint32_t *even) {
    *all += word >> 8;
    *even += word & 0x00FF00FF;
}

/* The sum of each of the four bytes of `count` words that are `stride` bytes apart. */
NN_OUT_OF_LINE void sum_lanes(const uint8_t *bytes, uint32_t count, uint32_t stride, bool is_signed, uint32_t sums[4]) {
    const uint32_t flip = is_signed ? 0x80808080u : 0;
    sums[0] = sums[1] = sums[2] = sums[3] = is_signed ? 0u - 128 * count : 0;
    for (uint32_t at = 0; count;) {
        uint32_t block = count < BYTES_IN_A_HALF ? count : BYTES_IN_A_HALF, all = 0, even = 0;
        count -= block;
        for (; block >= 4; block -= 4) {
            add_word(nn_load_word(bytes + at) ^ flip, &all, &even), at += stride;
            add_word(nn_load_word(bytes + at) ^ flip, &all, &even), at += stride;
            add_word(nn_load_word(bytes + at) ^ flip, &all, &even), at += stride;
            add_word(nn_load_word(bytes + at) ^ flip, &all, &even), at += stride;
        }
        for (; block; block--, at += stride) add_word(nn_load_word(bytes + at) ^ flip, &all, &even);
        /* `all` holds byte 1, byte 2 raised by 8 bits, and byte 3 raised by 16. */
        uint32_t odd = all - (even >> 16 << 8);
        sums[0] += even & 0xFFFF, sums[1] += odd & 0xFFFF, sums[2] += even >> 16, sums[3] += odd >> 16;
    }
}

/* Of `count` bytes that lie next to each other, a multiple of 8. */
NN_INLINE uint32_t sum_row(const uint8_t *bytes, uint32_t count, bool is_signed) {
    const uint32_t flip = is_signed ? 0x80808080u : 0;
    uint32_t sum = is_signed ? 0u - 128 * count : 0;
    for (const uint8_t *end = bytes + count; bytes != end; bytes += 8) {
        const uint32_t first = nn_load_word(bytes), second = nn_load_word(bytes + 4);
        sum = nn_add_bytes(nn_add_bytes(sum, first ^ flip), second ^ flip);
    }
    return sum;
}

static void finish(const NNSumQuantized *p, void *output, uint32_t index, uint32_t sum) {
    nn_store_narrow(p->type, output, index, nn_to_range(nn_scale((int32_t)(sum + p->bias), p->factor), p->output));
}

NN_INLINE void add_to_pairs(uint32_t word, uint32_t pairs[2]) {
    pairs[0] = nn_add_even_bytes(pairs[0], word), pairs[1] = nn_add_odd_bytes(pairs[1], word);
}

/* Sums 8 int8 channels over at most BYTES_IN_A_HALF rows. The pairs are channels 0 and 2, 1 and 3, 4 and 6, 5 and 7. */
NN_INLINE void sum_eight(const int8_t *input, uint32_t rows, uint32_t stride, uint32_t pairs[4]) {
    uintptr_t from = (uintptr_t)input; /* A number, since it leaves the buffer in the end. */
    uint32_t sums[4] = {0}, words[4];
    for (uint32_t left = rows / 2; left; left--, from += 2 * stride) {
        const int8_t *first = (const int8_t *)from, *second = first + stride;
        words[0] = nn_load_word(first), words[1] = nn_load_word(first + 4);
        words[2] = nn_load_word(second), words[3] = nn_load_word(second + 4);
        NN_IN_ORDER();
        NN_UNROLL for (int i = 0; i < 4; i++) add_to_pairs(words[i], &sums[i % 2 * 2]);
    }
    if (rows % 2)
        NN_UNROLL for (int i = 0; i < 2; i++) add_to_pairs(nn_load_word((const int8_t *)from + 4 * i), &sums[2 * i]);
    NN_UNROLL for (int i = 0; i < 4; i++) pairs[i] = sums[i];
}

/* Says whether nothing in nn_rescale() can overflow, and saturating is all the clamping. */
static bool rescales_quickly(const NNSumQuantized *p) {
    return p->sizes.along < 1 << 20 && p->factor.shift < 0 && p->factor.shift > -23 && p->output.low == INT8_MIN &&
           p->output.high == INT8_MAX;
}

/* Gives 8 channels of int8. */
NN_OUT_OF_LINE void reduce_eight(const NNSumQuantized *p, const int8_t *input, int8_t *output) {
    uint32_t totals[8], pairs[4];
    NN_UNROLL for (int i = 0; i < 8; i++) totals[i] = p->bias;
    for (uint32_t row = 0, rows; row < p->sizes.along; row += rows) {
        rows = p->sizes.along - row < BYTES_IN_A_HALF ? p->sizes.along - row : BYTES_IN_A_HALF;
        sum_eight(input + row * p->sizes.inner, rows, p->sizes.inner, pairs);
        NN_UNROLL for (int i = 0; i < 8; i++) totals[i] += (uint32_t)(int16_t)(pairs[i / 4 * 2 + i % 2] >> (i & 2) * 8);
    }
    if (!rescales_quickly(p)) {
        for (uint32_t i = 0; i < 8; i++) finish(p, output, i, totals[i] - p->bias);
        return;
    }
    const uint32_t shift = (uint32_t)-p->factor.shift;
    const NNRescale by = {0, p->factor.multiplier, (1u << shift) / 2 + ((uint32_t)p->output.zero << shift), shift};
    NN_UNROLL for (int i = 0; i < 8; i++) output[i] = nn_saturate_s8(nn_rescale(totals[i], by));
}

static void run(const void *params, void *const buffers[]) {
    const NNSumQuantized in_ram = *(const NNSumQuantized *)params, *p = &in_ram;
    const uint32_t along = p->sizes.along, inner = p->sizes.inner, type = p->type;
    const uint8_t *input = buffers[INPUT];
    const bool bytes = type != NNTensorType_I16, is_signed = type == NNTensorType_I8;
    uint32_t sums[4];
    for (uint32_t block = 0; block < p->sizes.outer; block++) {
        uint32_t to = block * inner, from = to * along, channel = 0;
        for (; is_signed && inner - channel >= 8; channel += 8)
            reduce_eight(p, (const int8_t *)input + from + channel, (int8_t *)buffers[OUTPUT] + to + channel);
        for (; bytes && inner - channel >= 4; channel += 4) {
            sum_lanes(input + from + channel, along, inner, is_signed, sums);
            for (uint32_t lane = 0; lane < 4; lane++) finish(p, buffers[OUTPUT], to + channel + lane, sums[lane]);
        }
        for (; channel < inner; channel++) {
            uint32_t i = bytes && inner == 1 ? along / 8 * 8 : 0, sum = sum_row(input + from, i, is_signed);
            for (; i < along; i++) sum += (uint32_t)nn_load_narrow(type, input, from + i * inner + channel);
            finish(p, buffers[OUTPUT], to + channel, sum);
        }
    }
}

const NNKernel nn_kernel_sum_quantized = {check, run, sizeof(NNSumQuantized), BUFFER_COUNT, OUTPUT};
