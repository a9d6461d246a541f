#include "any_scale.h"

#include "../arch/dsp/instructions.h"
#include "../fixed_point.h"

void nn_any_scale_finish(int8_t *pixel, const uint32_t *sums, int32_t first, int32_t count, const NNAnyScale *scale) {
    const NNAnyScale by = *scale;
    for (int32_t c = first; c < first + count; c++) {
        int32_t sum = (int32_t)(*sums++ + (uint32_t)by.channels[c].bias);
        int32_t value = nn_requantize(sum, by.channels[c].multiplier, by.shifts[c]);
        pixel[c] = (int8_t)nn_clamp((int32_t)((uint32_t)value + (uint32_t)by.zero), by.low, by.high);
    }
}
