/* Distrusts all of a model but its extras. What passes here is used everywhere else without a check. */
#include "kernels/unfused.h"

#include "crc32.h"
#include "kernel.h"
#include "nnm.h"
#include "tensor.h"

enum { MAX_INPUTS_OR_OUTPUTS = 1024 };

bool nnm_array_fits(const NnmHeader *model, NnmArray array, uint32_t entry_size) {
    return nnm_fits(array.offset, nn_product(array.count, entry_size), model->size);
}

bool nnm_string_fits(const NnmHeader *model, uint32_t offset) {
    /* memchr() would add 160 bytes to a firmware. */
    while (offset < model->size && *(const char *)nnm_at(model, offset)) offset++;
    return offset < model->size;
}

static bool buffer_fits(const NnmHeader *model, const NnmBuffer *buffer) {
    uint32_t fast = nnm_fast_size(model);
    if (buffer->space == NNM_IN_ARENA)
        return nnm_fits(buffer->offset, buffer->size, buffer->offset < fast ? fast : model->arena_size);
    return buffer->space == NNM_IN_FILE && nnm_fits(buffer->offset, buffer->size, model->size);
}

static bool indices_fit(const NnmHeader *model, NnmArray array) {
    if (!nnm_array_fits(model, array, sizeof(uint32_t))) return false;
    const uint32_t *indices = nnm_at(model, array.offset);
    for (uint32_t i = 0; i < array.count; i++)
        if (indices[i] >= model->layers.count) return false;
    return true;
}

static bool layer_is_valid(const NnmHeader *model, const NnmLayer *layer) {
    if (!nnm_string_fits(model, layer->name) || !nnm_string_fits(model, layer->operator_name)) return false;
    if (layer->shape.count > NNM_MAX_RANK || !nnm_array_fits(model, layer->shape, sizeof(int32_t))) return false;
    if (!nnm_array_fits(model, layer->scales, sizeof(float) + sizeof(int32_t))) return false;
    if (!indices_fit(model, layer->inputs) || !nnm_array_fits(model, layer->steps, sizeof(NnmStep))) return false;
    uint32_t size = nn_shape_size(layer->datatype, layer->shape.count, nnm_at(model, layer->shape.offset));
    if (!size || size > NNM_MAX_SIZE) return false;
    return layer->data.space == NNM_NOWHERE || (buffer_fits(model, &layer->data) && layer->data.size == size);
}

static bool is_retired(uint32_t kernel) {
#define NN_RETIRED(number, name)                                                                                       \
    if (kernel == number) return true;
#include "retired_kernels.h"
    return false;
}

static NNModelFault check_step(const NnmHeader *model, const NnmStep *step) {
    const NNKernel *kernel = step->kernel < nn_kernel_table_size ? nn_kernel_table[step->kernel] : NULL;
    if (!kernel) return is_retired(step->kernel) ? NN_MODEL_OUTDATED : NN_MODEL_KERNEL_MISSING;
    if (step->params.count != kernel->params_size || !nnm_array_fits(model, step->params, 1) ||
        step->buffers.count != kernel->buffer_count || !nnm_array_fits(model, step->buffers, sizeof(NnmBuffer)))
        return NN_MODEL_BAD_STEP;

    const NnmBuffer *buffers = nnm_at(model, step->buffers.offset);
    uint32_t sizes[NNM_MAX_BUFFERS];
    for (uint32_t i = 0; i < step->buffers.count; i++) {
        bool written = i >= kernel->read_count;
        if (!buffer_fits(model, &buffers[i]) || (written && buffers[i].space != NNM_IN_ARENA)) return NN_MODEL_BAD_STEP;
        sizes[i] = buffers[i].size;
    }
    if (kernel->check(nnm_at(model, step->params.offset), sizes)) return NN_MODEL_VALID;
    return nn_floats_are_unfused() ? NN_MODEL_BAD_STEP : NN_MODEL_FAST_MATH;
}

static bool ends_are_valid(const NnmHeader *model, NnmArray ends) {
    if (ends.count > MAX_INPUTS_OR_OUTPUTS || !indices_fit(model, ends)) return false;
    const uint32_t *indices = nnm_at(model, ends.offset);
    for (uint32_t i = 0; i < ends.count; i++)
        if (nnm_layer(model, indices[i])->data.space == NNM_NOWHERE) return false;
    return true;
}

static NNModelFault check_steps(const NnmHeader *model, NnmArray array) {
    const NnmStep *steps = nnm_at(model, array.offset);
    NNModelFault fault = NN_MODEL_VALID;
    for (uint32_t i = 0; !fault && i < array.count; i++) fault = check_step(model, &steps[i]);
    return fault;
}

static NNModelFault check_header(const NnmHeader *model, size_t size) {
    enum { CHECKED_FROM = offsetof(NnmHeader, checksum) + sizeof(uint32_t) };
    if ((uintptr_t)model % NN_ALIGNMENT) return NN_MODEL_MISALIGNED;
    if (!model || size < sizeof *model) return NN_MODEL_TRUNCATED;
    if (model->magic != NNM_MAGIC) return NN_MODEL_FOREIGN;
    if (model->version != NNM_VERSION) return NN_MODEL_UNKNOWN_VERSION;
    if (model->size > size) return NN_MODEL_TRUNCATED;
    if (model->size < sizeof *model || model->size > NNM_MAX_SIZE) return NN_MODEL_BAD_TABLE;
    if (model->checksum != nn_crc32(0, nnm_at(model, CHECKED_FROM), model->size - CHECKED_FROM))
        return NN_MODEL_BAD_CHECKSUM;
    bool sound = model->arena_size <= NNM_MAX_SIZE && model->arena_size % NN_ALIGNMENT == 0 &&
                 model->profile_count * sizeof *model <= model->size;
    return sound ? NN_MODEL_VALID : NN_MODEL_BAD_TABLE;
}

/* Of one profile, or of a model with none. */
static bool tables_are_valid(const NnmHeader *first, uint32_t profile) {
    const NnmHeader *model = first + profile;
    return model->profile == profile && model->profile_count == first->profile_count &&
           model->fast_units == first->fast_units && nnm_fast_size(model) <= model->arena_size &&
           model->arena_size == first->arena_size && model->size <= first->size - profile * sizeof *model &&
           nnm_string_fits(model, model->name) && nnm_array_fits(model, model->layers, sizeof(NnmLayer)) &&
           nnm_array_fits(model, model->setup, sizeof(NnmStep)) && ends_are_valid(model, model->inputs) &&
           ends_are_valid(model, model->outputs) && ends_are_valid(model, model->pinned);
}

static NNModelFault check_layers(const NnmHeader *model) {
    NNModelFault fault = NN_MODEL_VALID;
    for (uint32_t index = 0; !fault && index < model->layers.count; index++) {
        const NnmLayer *layer = nnm_layer(model, index);
        if (!layer_is_valid(model, layer)) return NN_MODEL_BAD_LAYER;
        fault = check_steps(model, layer->steps);
    }
    return fault ? fault : check_steps(model, model->setup);
}

int nn_model_validate(const NNModel *memory, size_t size) {
    const NnmHeader *first = memory;
    NNModelFault fault = nn_floats_are_strict() ? check_header(first, size) : NN_MODEL_FAST_MATH;
    for (uint32_t profile = 0; !fault && (!profile || profile < first->profile_count); profile++)
        fault = tables_are_valid(first, profile) ? check_layers(first + profile) : NN_MODEL_BAD_TABLE;
    return fault;
}

const char *nn_model_validate_error(int fault) {
    static const char *const descriptions[] = {
        [NN_MODEL_VALID] = "the model is valid",
        [NN_MODEL_MISALIGNED] = "the model's address is not a multiple of 8",
        [NN_MODEL_TRUNCATED] = "the model is cut short",
        [NN_MODEL_FOREIGN] = "this is not a .nnm model",
        [NN_MODEL_UNKNOWN_VERSION] = "the model's format is newer than this runtime",
        [NN_MODEL_BAD_CHECKSUM] = "the model's checksum is wrong",
        [NN_MODEL_BAD_TABLE] = "the model's header points outside the file",
        [NN_MODEL_BAD_LAYER] = "a layer lies outside the file or the arena",
        [NN_MODEL_BAD_STEP] = "a kernel's parameters do not fit its buffers",
        [NN_MODEL_KERNEL_MISSING] = "the model needs a kernel that is not linked",
        [NN_MODEL_FAST_MATH] = "build the runtime with -fno-fast-math -ffp-contract=off",
        [NN_MODEL_OUTDATED] = "the model is from an earlier nnrig: run `nnrig compile OLD.nnm -o NEW.nnm`",
    };
    return (size_t)fault < sizeof descriptions / sizeof *descriptions ? descriptions[fault] : NULL;
}
