/* Reaching into a model file, for the runtime's own files. */
#ifndef NNM_H
#define NNM_H

#include "nn_model.h"
#include "nnm_format.h"

static inline const void *nnm_at(const NnmHeader *model, uint32_t offset) { return (const uint8_t *)model + offset; }

static inline const NnmLayer *nnm_layers(const NnmHeader *model) { return nnm_at(model, model->layers.offset); }

/* The header that starts the file, from that of any profile. */
static inline const NnmHeader *nnm_first(const NnmHeader *model) { return model ? model - model->profile : NULL; }

static inline uint32_t nnm_fast_size(const NnmHeader *model) { return model->fast_units * (uint32_t)NNM_FAST_UNIT; }

static inline bool nnm_fits(uint32_t offset, uint32_t size, uint32_t limit) {
    return offset % 4 == 0 && offset <= limit && size <= limit - offset;
}

/* Says whether two buffers of a valid model share bytes of the arena. */
static inline bool nnm_overlap(const NnmBuffer *a, const NnmBuffer *b) {
    return a->offset < b->offset + b->size && b->offset < a->offset + a->size && a->space == NNM_IN_ARENA &&
           b->space == NNM_IN_ARENA;
}

bool nnm_array_fits(const NnmHeader *model, NnmArray array, uint32_t entry_size);
bool nnm_string_fits(const NnmHeader *model, uint32_t offset);

/* The entries of `array`, which may be NULL, and their number. */
const void *nnm_entries(const NnmHeader *model, const NnmArray *array, size_t *count);

/* Says whether a layer's weights are worth a copy in the cache: with one row of outputs, each is read once. */
bool nnm_rereads_weights(const NnmHeader *model, const NnmLayer *layer);

static inline uint32_t nnm_cached_size(const NnmBuffer *buffer) {
    return (buffer->size + NN_ALIGNMENT - 1) / NN_ALIGNMENT * NN_ALIGNMENT;
}

/* The layer at `index` of a valid model, or NULL. */
const NnmLayer *nnm_layer(const NnmHeader *model, size_t index);

#endif
