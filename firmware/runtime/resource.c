/* A model's extras. Validation skips them, so each entry is checked here before it is handed out. */
#include <string.h>

#include "nn_resource.h"
#include "nnm.h"
#include "tensor.h"

static const void *entry(const NnmHeader *model, NnmArray array, size_t index, uint32_t entry_size) {
    if (index >= array.count || !nnm_array_fits(model, array, entry_size)) return NULL;
    return nnm_at(model, array.offset + (uint32_t)index * entry_size);
}

static const void *record(const NnmHeader *model, uint32_t offset, uint32_t size) {
    return offset ? entry(model, (NnmArray){offset, 1}, 0, size) : NULL;
}

static const char *string(const NnmHeader *model, uint32_t offset) {
    return offset && nnm_string_fits(model, offset) ? nnm_at(model, offset) : NULL;
}

/* As nnm_entries(), for an array that has not been checked. */
static const void *entries(const NnmHeader *model, const NnmArray *array, uint32_t entry_size, size_t *count) {
    return nnm_entries(model, array && nnm_array_fits(model, *array, entry_size) ? array : NULL, count);
}

static const NnmExtras *extras(const NnmHeader *model) {
    static const NnmExtras none = {0};
    model = nnm_first(model);
    const NnmExtras *found = model ? record(model, model->extras, sizeof *found) : NULL;
    return found ? found : &none;
}

/* A resource or a parameter starts with its own offset. */
static const NnmHeader *file_of(const void *handle) {
    return handle ? (const void *)((const uint8_t *)handle - *(const uint32_t *)handle) : NULL;
}

static const void *handle_at(const NnmHeader *model, NnmArray array, size_t index, uint32_t entry_size) {
    const uint32_t *self = entry(model, array, index, entry_size);
    return self && *self == array.offset + index * entry_size ? self : NULL;
}

static bool is_named(const char *name, const char *wanted) { return name && wanted && !strcmp(name, wanted); }

const char *nn_model_uuid(const NNModel *model) { return string(nnm_first(model), extras(model)->uuid); }

uint32_t nn_model_serial(const NNModel *model) { return extras(model)->serial; }

int nn_model_label_count(const NNModel *model) {
    NnmArray labels = extras(model)->labels;
    return entry(nnm_first(model), labels, 0, sizeof(uint32_t)) ? (int)labels.count : 0;
}

const char *nn_model_label(const NNModel *model, int index) {
    model = nnm_first(model);
    const uint32_t *label = entry(model, extras(model)->labels, (size_t)index, sizeof *label);
    return label ? string(model, *label) : NULL;
}

const uint8_t *nn_model_label_icon(const NNModel *model, int index, size_t *size) {
    model = nnm_first(model);
    return entries(model, entry(model, extras(model)->icons, (size_t)index, sizeof(NnmArray)), 1, size);
}

size_t nn_model_resource_count(const NNModel *model) {
    return nn_model_resource_at(model, 0) ? extras(model)->resources.count : 0;
}

const NNModelResource *nn_model_resource_at(const NNModel *model, size_t index) {
    return handle_at(nnm_first(model), extras(model)->resources, index, sizeof(NnmResource));
}

const NNModelResource *nn_model_resource(const NNModel *model, const char *name) {
    const NNModelResource *resource;
    for (size_t index = 0; (resource = nn_model_resource_at(model, index)); index++)
        if (is_named(nn_model_resource_name(resource), name)) break;
    return resource;
}

const char *nn_model_resource_name(const NNModelResource *resource) {
    return resource ? string(file_of(resource), ((const NnmResource *)resource)->name) : NULL;
}

const char *nn_model_resource_meta(const NNModelResource *resource) {
    return resource ? string(file_of(resource), ((const NnmResource *)resource)->meta) : NULL;
}

const char *nn_model_resource_mime(const NNModelResource *resource) {
    return resource ? string(file_of(resource), ((const NnmResource *)resource)->mime) : NULL;
}

const uint8_t *nn_model_resource_data(const NNModelResource *resource, size_t *data_size) {
    return entries(file_of(resource), resource ? &((const NnmResource *)resource)->data : NULL, 1, data_size);
}

const NNModelParameter *nn_model_layer_parameter(const NNModel *model, size_t layer, const char *key) {
    if (layer >= nn_model_layer_count(model)) return NULL;
    for (const NnmHeader *earlier = nnm_first(model); earlier != model; earlier++) layer += earlier->layers.count;
    model = nnm_first(model);
    const uint32_t *offset = entry(model, extras(model)->parameters, layer, sizeof *offset);
    const NnmArray *set = offset ? record(model, *offset, sizeof *set) : NULL;
    const NnmParameter *parameter = NULL;
    for (size_t index = 0; set && (parameter = handle_at(model, *set, index, sizeof *parameter)); index++)
        if (is_named(string(model, parameter->key), key)) break;
    return (const NNModelParameter *)parameter;
}

const int32_t *nn_model_parameter_shape(const NNModelParameter *parameter, size_t *n_dims) {
    const NnmArray *shape = parameter ? &((const NnmParameter *)parameter)->shape : NULL;
    return entries(file_of(parameter), shape, sizeof(int32_t), n_dims);
}

static const void *data(const NNModelParameter *handle, NNTensorType type, size_t *length) {
    const NnmParameter *parameter = (const NnmParameter *)handle;
    uint32_t entry_size = type == NNTensorType_STR ? sizeof(uint32_t) : (uint32_t)nn_type_size(type);
    return entries(file_of(handle), parameter && parameter->datatype == (uint32_t)type ? &parameter->data : NULL,
                   entry_size, length);
}

const float *nn_model_parameter_data_f32(const NNModelParameter *parameter, size_t *length) {
    return data(parameter, NNTensorType_F32, length);
}

const int32_t *nn_model_parameter_data_i32(const NNModelParameter *parameter, size_t *length) {
    return data(parameter, NNTensorType_I32, length);
}

const int16_t *nn_model_parameter_data_i16(const NNModelParameter *parameter, size_t *length) {
    return data(parameter, NNTensorType_I16, length);
}

const int8_t *nn_model_parameter_data_i8(const NNModelParameter *parameter, size_t *length) {
    return data(parameter, NNTensorType_I8, length);
}

const uint8_t *nn_model_parameter_data_raw(const NNModelParameter *parameter, size_t *length) {
    return data(parameter, NNTensorType_RAW, length);
}

const char *nn_model_parameter_data_str(const NNModelParameter *parameter, size_t index) {
    size_t count;
    const uint32_t *strings = data(parameter, NNTensorType_STR, &count);
    return index < count ? string(file_of(parameter), strings[index]) : NULL;
}

size_t nn_model_parameter_data_str_len(const NNModelParameter *parameter) {
    size_t count;
    data(parameter, NNTensorType_STR, &count);
    return count;
}

size_t nn_model_layer_parameter_data_str_len(const NNModel *model, size_t layer, const char *key) {
    return nn_model_parameter_data_str_len(nn_model_layer_parameter(model, layer, key));
}

const int32_t *nn_model_layer_parameter_shape(const NNModel *model, size_t layer, const char *key, size_t *n_dims) {
    return nn_model_parameter_shape(nn_model_layer_parameter(model, layer, key), n_dims);
}

const float *nn_model_layer_parameter_data_f32(const NNModel *model, size_t layer, const char *key, size_t *length) {
    return nn_model_parameter_data_f32(nn_model_layer_parameter(model, layer, key), length);
}

const int16_t *nn_model_layer_parameter_data_i16(const NNModel *model, size_t layer, const char *key, size_t *length) {
    return nn_model_parameter_data_i16(nn_model_layer_parameter(model, layer, key), length);
}

const uint8_t *nn_model_layer_parameter_data_raw(const NNModel *model, size_t layer, const char *key, size_t *length) {
    return nn_model_parameter_data_raw(nn_model_layer_parameter(model, layer, key), length);
}

const char *nn_model_layer_parameter_data_str(const NNModel *model, size_t layer, const char *key, size_t index) {
    return nn_model_parameter_data_str(nn_model_layer_parameter(model, layer, key), index);
}
