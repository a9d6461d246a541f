#include "nnm.h"

#include <string.h>

#include "crc32.h"

const NnmLayer *nnm_layer(const NnmHeader *model, size_t index) {
    if (index >= nn_model_layer_count(model)) return NULL;
    return nnm_layers(model) + index;
}

const void *nnm_entries(const NnmHeader *model, const NnmArray *array, size_t *count) {
    if (count) *count = array ? array->count : 0;
    return array && array->count ? nnm_at(model, array->offset) : NULL;
}

const char *nn_model_name(const NNModel *model) {
    const NnmHeader *header = model;
    return header ? nnm_at(header, header->name) : NULL;
}

size_t nn_model_memory_size(const NNModel *model) {
    const NnmHeader *header = model;
    if (!header) return 0;
    return header->arena_size +
           (header->inputs.count + header->outputs.count + header->pinned.count) * NN_TENSOR_SIZEOF;
}

bool nnm_rereads_weights(const NnmHeader *model, const NnmLayer *layer) {
    const int32_t *shape = nnm_at(model, layer->shape.offset);
    for (uint32_t axis = 0; axis + 1 < layer->shape.count; axis++)
        if (shape[axis] > 1) return true;
    return false;
}

size_t nn_model_cache_minimum_size(const NNModel *model) {
    (void)model;
    return 0;
}

static size_t cache_optimum_size(const NnmHeader *model) {
    size_t largest = 0;
    for (size_t index = 0; index < nn_model_layer_count(model); index++) {
        const NnmLayer *layer = nnm_layer(model, index);
        const NnmStep *steps = nnm_at(model, layer->steps.offset);
        for (uint32_t step = 0; nnm_rereads_weights(model, layer) && step < layer->steps.count; step++) {
            const NnmBuffer *buffers = nnm_at(model, steps[step].buffers.offset);
            size_t size = 0;
            for (uint32_t i = 0; i < steps[step].buffers.count; i++)
                if (buffers[i].space == NNM_IN_FILE) size += nnm_cached_size(&buffers[i]);
            if (size > largest) largest = size;
        }
    }
    return largest;
}

size_t nn_model_cache_optimum_size(const NNModel *model) {
    size_t largest = cache_optimum_size(model);
    for (size_t index = 0; index < nn_model_profile_count(model); index++) {
        size_t size = cache_optimum_size(nn_model_profile(model, index));
        if (size > largest) largest = size;
    }
    return model ? nnm_fast_size(model) + largest : 0;
}

const uint32_t *nn_model_inputs(const NNModel *model, size_t *n_inputs) {
    const NnmHeader *header = model;
    return nnm_entries(header, header ? &header->inputs : NULL, n_inputs);
}

const uint32_t *nn_model_outputs(const NNModel *model, size_t *n_outputs) {
    const NnmHeader *header = model;
    return nnm_entries(header, header ? &header->outputs : NULL, n_outputs);
}

size_t nn_model_layer_count(const NNModel *model) {
    const NnmHeader *header = model;
    return header ? header->layers.count : 0;
}

/* A short form ends in '~' and the CRC-32 of the whole name, as 8 hexadecimal digits. */
static bool is_short_form(const char *stored, uint32_t checksum) {
    size_t length = strlen(stored);
    if (length < 9) return false;
    for (size_t digit = 1; digit <= 8; digit++, checksum >>= 4)
        if (stored[length - digit] != "0123456789abcdef"[checksum & 15]) return false;
    return stored[length - 9] == '~';
}

int nn_model_layer_lookup(const NNModel *model, const char *name) {
    /* The same values in another layout bear the same name, but have no data. They come second. */
    int found = -1;
    uint32_t checksum = name ? nn_crc32(0, name, strlen(name)) : 0;
    for (size_t index = name ? nn_model_layer_count(model) : 0; index--;) {
        const char *stored = nn_model_layer_name(model, index);
        if (strcmp(name, stored) && !is_short_form(stored, checksum)) continue;
        if (found < 0 || nnm_layer(model, found)->data.space == NNM_NOWHERE) found = (int)index;
    }
    return found;
}

const char *nn_model_layer_name(const NNModel *model, size_t index) {
    const NnmLayer *layer = nnm_layer(model, index);
    return layer ? nnm_at(model, layer->name) : NULL;
}

const char *nn_model_layer_type(const NNModel *model, size_t index) {
    const NnmLayer *layer = nnm_layer(model, index);
    return layer ? nnm_at(model, layer->operator_name) : NULL;
}

int16_t nn_model_layer_type_id(const NNModel *model, size_t index) {
    const char *name = nn_model_layer_type(model, index);
    return name ? (int16_t)(nn_crc32(0, name, strlen(name)) & INT16_MAX) : -1;
}

const char *nn_model_layer_datatype(const NNModel *model, size_t index) {
    static const char names[NNTensorType_BOOL + 1][8] = {"raw",     "string",  "int8",    "uint8", "int16",
                                                         "uint16",  "int32",   "uint32",  "int64", "uint64",
                                                         "float16", "float32", "float64", "bool"};
    const NnmLayer *layer = nnm_layer(model, index);
    return layer ? names[layer->datatype] : NULL;
}

NNTensorType nn_model_layer_datatype_id(const NNModel *model, size_t index) {
    const NnmLayer *layer = nnm_layer(model, index);
    return layer ? layer->datatype : NNTensorType_RAW;
}

const int32_t *nn_model_layer_shape(const NNModel *model, size_t index, size_t *n_dims) {
    const NnmLayer *layer = nnm_layer(model, index);
    return nnm_entries(model, layer ? &layer->shape : NULL, n_dims);
}

const float *nn_model_layer_scales(const NNModel *model, size_t index, size_t *n_scales) {
    const NnmLayer *layer = nnm_layer(model, index);
    return nnm_entries(model, layer ? &layer->scales : NULL, n_scales);
}

const int32_t *nn_model_layer_zeros(const NNModel *model, size_t index, size_t *n_zeros) {
    size_t count;
    const float *scales = nn_model_layer_scales(model, index, &count);
    if (n_zeros) *n_zeros = count;
    return scales ? (const int32_t *)(scales + count) : NULL;
}

int nn_model_layer_axis(const NNModel *model, size_t index) {
    const NnmLayer *layer = nnm_layer(model, index);
    return layer ? layer->axis : -1;
}

size_t nn_model_layer_inputs(const NNModel *model, size_t index, const uint32_t **inputs) {
    const NnmLayer *layer = nnm_layer(model, index);
    size_t count;
    const uint32_t *indices = nnm_entries(model, layer ? &layer->inputs : NULL, &count);
    if (inputs) *inputs = indices;
    return count;
}
