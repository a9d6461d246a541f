#include "wide.h"

void nn_wide_finish(const NNWideOutput *output, const NNWideChannel *channel, uint64_t sum, void *values,
                    uint32_t index) {
    int32_t value = nn_to_range(nn_wide_rescale(sum, channel, output->rounding), output->range);
    if (output->type == NNTensorType_I32)
        nn_store_integer(NNTensorType_I32, values, index, value);
    else
        nn_store_narrow(output->type, values, index, value);
}

/* Each of these finishes one channel, whose sums start at `from` and whose outputs start at `index`. */
typedef struct {
    const uint32_t *from;
    void *values;
    uint32_t index;
} Column;

/* With the multiplier shifted up so that at least 32 bits are dropped, the bias, the rounding and the zero point are
 * one addend, and the output comes from the high word alone. The shift is from 16 to 63. */
NN_OUT_OF_LINE void finish_long(const NNWideOutput *output, const NNWideChannel *channel, const NNWideSums *block,
                                const Column *column) {
    const uint32_t shift = (uint32_t)channel->shift, down = shift < 32 ? 0 : shift - 32;
    const int32_t multiplier = (int32_t)((uint32_t)channel->multiplier << (32 + down - shift));
    const uint64_t bias = (uint64_t)channel->bias_high << 32 | channel->bias_low;
    const uint64_t addend = bias * (uint32_t)multiplier + ((2 * (uint64_t)output->range.zero + 1) << 31 << down);
    const int32_t low = output->range.low, high = output->range.high;
    const uint32_t *from = column->from, *last = from + 4 * (block->pixels - 1), pitch = block->pitch;
    for (int16_t *to = (int16_t *)column->values + column->index;; from += 4, to += pitch) {
        int32_t value = (int32_t)((addend + (uint64_t)((int64_t)(int32_t)*from * multiplier)) >> 32) >> down;
        value = value < low ? low : value;
        nn_store_narrow(NNTensorType_I16, to, 0, value > high ? high : value);
        if (from == last) break;
    }
}

NN_OUT_OF_LINE void finish_twice(const NNWideOutput *output, const NNWideChannel *channel, const NNWideSums *block,
                                 const Column *column) {
    const NNWideChannel by = *channel;
    const NNOutputRange range = output->range;
    const Column at = *column;
    for (uint32_t i = 0, count = block->pixels, pitch = block->pitch; i < count; i++)
        nn_store_narrow(NNTensorType_I16, at.values, at.index + i * pitch,
                        nn_to_range(nn_wide_rescale(at.from[4 * i], &by, NN_ROUND_TWICE), range));
}

static bool leaves_sums_as_they_are(const NNWideOutput *output, const NNWideChannel *channel) {
    return output->type == NNTensorType_I32 && output->rounding == NN_ROUND_LONG && channel->multiplier == 1 << 14 &&
           channel->shift == 14 && !(channel->bias_low | (uint32_t)output->range.zero) &&
           output->range.low == INT32_MIN && output->range.high == INT32_MAX;
}

void nn_wide_finish_block(const NNWideOutput *output, const NNWideChannel *channels, const NNWideSums *block,
                          void *values) {
    const bool is_int16 = output->type == NNTensorType_I16;
    for (uint32_t c = 0; c < block->channels; c++) {
        const NNWideChannel *channel = &channels[c];
        const Column at = {block->sums + c, values, block->index + c};
        if (is_int16 && output->rounding == NN_ROUND_LONG && channel->shift >= 16 && channel->shift < 64)
            finish_long(output, channel, block, &at);
        else if (is_int16 && output->rounding == NN_ROUND_TWICE)
            finish_twice(output, channel, block, &at);
        else if (leaves_sums_as_they_are(output, channel))
            for (uint32_t i = 0, count = block->pixels, pitch = block->pitch; i < count; i++)
                nn_store_integer(NNTensorType_I32, values, at.index + i * pitch, at.from[4 * i]);
        else
            for (uint32_t i = 0; i < block->pixels; i++)
                nn_wide_finish(output, channel, (uint64_t)(int32_t)at.from[4 * i], values, at.index + i * block->pitch);
    }
}

void nn_wide_centre(int16_t *to, NNWideFormat format, const void *values, uint32_t first, uint32_t count) {
    uint32_t i = 0;
    /* Newlib's memmove() may go byte by byte. */
    for (; format.type == NNTensorType_I16 && !format.zero && i + 4 <= count; i += 4) {
        const int16_t *from = (const int16_t *)values + first + i;
        uint32_t low = nn_load_word(from), high = nn_load_word(from + 2);
        memcpy(to + i, &low, sizeof low);
        memcpy(to + i + 2, &high, sizeof high);
    }
    if (format.type == NNTensorType_I16) {
        for (const int16_t *from = (const int16_t *)values + first; i < count; i++)
            to[i] = (int16_t)(from[i] - format.zero);
        return;
    }
#if NN_DSP
    bool is_unsigned = format.type == NNTensorType_U8;
    int32_t offset = 128 * is_unsigned - format.zero;
    uint32_t flip = is_unsigned ? 0x80808080 : 0, offsets = nn_pair(offset, offset);
    const uint8_t *bytes = (const uint8_t *)values + first;
    for (uint32_t end = count & ~3u; i < end; i += 4) {
        uint32_t even, odd = nn_load_word(bytes + i) ^ flip, low, high;
        __asm__("sxtab16 %0, %4, %1\n\tsxtab16 %1, %4, %1, ror #8\n\tpkhbt %2, %0, %1, lsl #16\n\t"
                "pkhtb %3, %1, %0, asr #16"
                : "=&r"(even), "+&r"(odd), "=&r"(low), "=r"(high)
                : "r"(offsets));
        memcpy(to + i, &low, sizeof low);
        memcpy(to + i + 2, &high, sizeof high);
    }
#endif
    for (; i < count; i++) to[i] = (int16_t)(nn_load_narrow(format.type, values, first + i) - format.zero);
}

#if !NN_DSP
void nn_wide_dot(const int16_t *inputs, const uint32_t *weights, uint32_t words, uint32_t *sums, uint32_t groups) {
    const int8_t *bytes = (const int8_t *)weights;
    for (; groups; groups--, sums += 4) {
        uint32_t four[4] = {0};
        for (const int16_t *x = inputs; x != inputs + 4 * words; x += 4) {
            NN_UNROLL
            for (int c = 0; c < 4; c++, bytes += 4)
                four[c] += (uint32_t)(x[0] * bytes[0] + x[2] * bytes[1] + x[1] * bytes[2] + x[3] * bytes[3]);
        }
        memcpy(sums, four, sizeof four);
    }
}
#endif

void nn_wide_long_dot(const int16_t *inputs, const uint32_t *weights, uint32_t words, uint64_t sums[4]) {
    enum { CHUNK_WORDS = NN_WIDE_CHUNK / 4 };
    memset(sums, 0, 4 * sizeof *sums);
    for (uint32_t done = 0; done < words; done += CHUNK_WORDS) {
        uint32_t chunk[4];
        nn_wide_dot(inputs + 4 * done, weights + 4 * done, words - done < CHUNK_WORDS ? words - done : CHUNK_WORDS,
                    chunk, 1);
        for (int c = 0; c < 4; c++) sums[c] += (uint64_t)(int32_t)chunk[c];
    }
}
