#include "sample.h"

static struct {
    SampleKind kind;
    NNTensor *input, *output;
    uint8_t *bytes;
    uint8_t flip; /* to flip a byte's top bit is to subtract 128 */
    float floats[SAMPLE_MOST_FLOATS], results[SAMPLE_MOST_FLOATS];
} sample;

bool sample_start(NNContext *context, SampleKind kind) {
    const NNModel *model = nn_context_model(context);
    sample.kind = kind;
    sample.input = nn_context_tensor_index(context, *nn_model_inputs(model, NULL));
    sample.output = nn_context_tensor_index(context, *nn_model_outputs(model, NULL));
    sample.flip = kind == SAMPLE_PIXELS && nn_tensor_type(sample.input) == NNTensorType_I8 ? 0x80 : 0;
    /* On the CPU, a tensor's elements stay where a map has found them. */
    sample.bytes = kind == SAMPLE_FLOATS ? (void *)sample.floats : nn_tensor_maprw(sample.input);
    if (kind != SAMPLE_FLOATS) nn_tensor_unmap(sample.input);
    return nn_tensor_volume(sample.output) <= SAMPLE_MOST_FLOATS &&
           (kind != SAMPLE_FLOATS || sample_size() <= sizeof sample.floats);
}

uint32_t sample_size(void) {
    return (uint32_t)nn_tensor_volume(sample.input) * (sample.kind == SAMPLE_FLOATS ? sizeof(float) : 1);
}

void sample_write(uint32_t at, uint8_t byte) { sample.bytes[at] = byte ^ sample.flip; }

uint8_t sample_read(uint32_t at) { return sample.bytes[at] ^ sample.flip; }

NNError sample_finish(void) {
    if (sample.kind != SAMPLE_FLOATS) return NN_SUCCESS;
    if (nn_tensor_type(sample.input) == NNTensorType_F32)
        return nn_tensor_copy_buffer(sample.input, sample.floats, sample_size());
    return nn_tensor_quantize_buffer(sample.input, sample_size() / sizeof(float), sample.floats, 0);
}

NNError sample_results(const float **results, uint32_t *count) {
    *results = sample.results;
    *count = (uint32_t)nn_tensor_volume(sample.output);
    NNError error = nn_tensor_dequantize_buffer(sample.output, SAMPLE_MOST_FLOATS, sample.results);
    if (sample.kind == SAMPLE_FLOATS) {
        float sum = 0;
        for (uint32_t i = 0; i < *count; i++) {
            float difference = sample.results[i] - sample.floats[i];
            sum += difference * difference;
        }
        sample.results[0] = sum / (float)*count;
        *count = 1;
    }
    return error;
}
