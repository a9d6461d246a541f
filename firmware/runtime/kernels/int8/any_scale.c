#include "any_scale.h"

#include "../arch/dsp/instructions.h"
#include "../fixed_point.h"

#if !NN_DSP
void nn_any_scale_finish(int8_t *pixel, int32_t first, int32_t end, const NNAnyScale *by) {
    const int8_t *shifts = (const int8_t *)(by->channels + by->count);
    for (int32_t c = first; c < end; c++) {
        for (int32_t i = 0; i < by->pixels; i++) {
            int32_t sum = (int32_t)(by->sums[c - first][i] + (uint32_t)by->channels[c].bias);
            uint32_t value = (uint32_t)nn_requantize(sum, by->channels[c].multiplier, shifts[c]);
            value += (uint32_t)by->output->zero;
            pixel[i * by->count + c] = (int8_t)nn_clamp((int32_t)value, by->output->low, by->output->high);
        }
    }
}
#endif
