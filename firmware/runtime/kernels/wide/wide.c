#include "wide.h"

void nn_wide_finish(const NNWideOutput *output, const NNWideChannel *channel, uint64_t sum, void *values,
                    uint32_t index) {
    int32_t value = nn_to_range(nn_wide_rescale(sum, channel, output->rounding), output->range);
    if (output->type == NNTensorType_I32)
        nn_store_integer(NNTensorType_I32, values, index, value);
    else
        nn_store_narrow(output->type, values, index, value);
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
