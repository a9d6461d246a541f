/* Tells whether the inputs that a run overwrote have been written again.
 *
 * The runtime sees each write that goes through a call, but none through a pointer that the program has kept. So a run
 * stamps eight bytes of the input that hold nothing any more, and the next one looks for that stamp. Where results fill
 * the input's place, a digest of that place stands in for the stamp. */
#include <string.h>

#include "kernel.h"
#include "overwrites.h"

/* As floats, two signalling NaNs. */
static const uint64_t stamp = 0x7FA5C36BFF9E3779;

static uint32_t word_at(const uint8_t *bytes) {
    uint32_t word;
    memcpy(&word, bytes, 4);
    return word;
}

static uint32_t mixed(uint32_t sum, const uint8_t *bytes) { return (sum ^ sum >> 15) * 0x9E3779B1u + word_at(bytes); }

uint32_t nn_digest(uint32_t sum, const uint8_t *bytes, uint32_t size) {
    for (const uint8_t *end = bytes + size / 8 * 8; bytes != end; bytes += 8) sum = mixed(mixed(sum, bytes), bytes + 4);
    return size & 4 ? mixed(sum, bytes) : sum;
}

static const NnmLayer *end_of_layers(const NnmHeader *model) { return nnm_layers(model) + model->layers.count; }

/* Says whether a layer from `layer` up to `end` writes a byte of `span`. */
static bool any_writes(const NnmHeader *model, const NnmLayer *layer, const NnmLayer *end, const NnmBuffer *span) {
    /* A custom operator's step lists no buffers. Its outputs are its layer, and those of its type that follow. */
    const NnmLayer *custom = NULL;
    for (; layer < end_of_layers(model) && (layer < end || !layer->steps.count); layer++) {
        const NnmStep *step = nnm_at(model, layer->steps.offset);
        for (uint32_t left = layer->steps.count; left; left--, step++) {
            const NNKernel *kernel = nn_kernel_table[step->kernel];
            const NnmBuffer *buffers = nnm_at(model, step->buffers.offset);
            if (!kernel->run) custom = layer;
            for (uint32_t i = kernel->read_count; i < step->buffers.count; i++)
                if (nnm_overlap(&buffers[i], span)) return true;
        }
        if (custom && layer->operator_name == custom->operator_name && nnm_overlap(&layer->data, span)) return true;
    }
    return false;
}

static bool outlasts_run(const NnmHeader *model, const NnmLayer *layer) {
    return !any_writes(model, layer + 1, end_of_layers(model), &layer->data);
}

/* The file does not say which inner tensors were kept, so the stamp spares every tensor that a run leaves whole. */
static bool find_gap(const NnmHeader *model, const NnmBuffer *input, uint32_t *offset) {
    NnmBuffer gap = {NNM_IN_ARENA, input->offset, sizeof stamp};
    for (const NnmLayer *layer = end_of_layers(model); layer != nnm_layers(model);) {
        if ((*offset = gap.offset - input->offset) + gap.size > input->size) return false;
        if (!nnm_overlap(&(--layer)->data, &gap) || !outlasts_run(model, layer)) continue;
        gap.offset = layer->data.offset + layer->data.size;
        layer = end_of_layers(model);
    }
    return true;
}

/* The handle of one of the model's inputs. It is NULL if an overrun of the arena has hit it. */
static NNTensor *input_handle(const NNContext *context, uint32_t position) {
    const uint32_t *inputs = nnm_at(context->model, context->model->inputs.offset);
    NNTensor *handle = nn_context_handle(context, inputs[position]);
    return handle && handle->context == context ? handle : NULL;
}

static const NnmLayer *layer_of(const NNTensor *input) { return nnm_layers(input->context->model) + input->layer; }

void nn_inputs_plan(NNContext *context) {
    const NnmHeader *model = context->model;
    context->is_watched = context->sharing || model->profile_count;
    for (uint32_t i = 0; i < model->inputs.count; i++) {
        NNTensor *input = input_handle(context, i);
        if (!input || outlasts_run(model, layer_of(input))) continue;
        input->history |= NN_CONSUMED | (find_gap(model, &layer_of(input)->data, &input->witness) ? NN_HAS_GAP : 0);
        context->is_watched = true;
    }
}

void nn_inputs_note_write(NNTensor *tensor, bool is_lent) {
    if (!tensor->context || tensor->context->is_in_callback) return;
    tensor->history = (uint8_t)((tensor->history | NN_WRITTEN | NN_BY_API | (is_lent ? NN_LENT : 0)) & ~NN_LOST);
}

/* Where the input's stamp goes, or NULL if it gets none. */
static uint8_t *stamp_in(const NNTensor *input) {
    if (!nn_history_has(input, NN_HAS_GAP | NN_BY_API) || nn_tensor_is_on_engine(input)) return NULL;
    return (uint8_t *)input->data + input->witness;
}

/* Takes the input's digest anew, if it gets one. Returns the change: 1 if there is one, 0 if not, -1 with no digest.
 * A few bytes may well be written just as a run left them, so they get none; only 0.1.0's compiler overwrote those. */
static int renew_digest(NNTensor *input) {
    uint32_t size = layer_of(input)->data.size, earlier = input->witness;
    if ((input->history & (NN_CONSUMED | NN_LENT | NN_HAS_GAP)) != (NN_CONSUMED | NN_LENT)) return -1;
    if (size <= NNM_KEPT_INPUT_SIZE || nn_tensor_is_on_engine(input)) return -1;
    input->witness = nn_digest(0, input->data, size);
    return input->witness != earlier;
}

bool nn_inputs_are_fresh(NNContext *context) {
    for (uint32_t i = 0; i < context->model->inputs.count; i++) {
        NNTensor *input = input_handle(context, i);
        if (!input) continue;
        if ((input->history & (NN_WRITTEN | NN_LOST | NN_LENT)) == (NN_WRITTEN | NN_LOST)) return false;
        uint64_t found = 0;
        if (stamp_in(input)) memcpy(&found, stamp_in(input), sizeof found);
        if (found == stamp) return false;
        if (!renew_digest(input) && nn_history_has(input, NN_LOST | NN_DIGESTED)) return false;
        input->history &= (uint8_t)~NN_DIGESTED;
    }
    return true;
}

/* Such as all zeros. The next input may be just that by chance, as silence is. */
static bool is_uniform(const NNTensor *input) {
    const uint8_t *bytes = input->data;
    const uint8_t *end = bytes + layer_of(input)->data.size / 4 * 4;
    for (const uint8_t *word = bytes + 4; word != end; word += 4)
        if (word_at(word) != word_at(bytes)) return false;
    return true;
}

static void leave_witness(NNTensor *input) {
    if (stamp_in(input)) memcpy(stamp_in(input), &stamp, sizeof stamp);
    if (renew_digest(input) > 0 && !is_uniform(input)) input->history |= NN_DIGESTED;
}

void nn_inputs_note_run(NNContext *context) {
    for (uint32_t i = 0; i < context->model->inputs.count; i++) {
        NNTensor *input = input_handle(context, i);
        if (!input || !nn_history_has(input, NN_CONSUMED)) continue;
        input->history |= NN_LOST;
        leave_witness(input);
    }
}

void nn_inputs_note_layer(NNContext *context, const NnmLayer *layer, bool is_last) {
    for (uint32_t i = 0; i < context->model->inputs.count; i++) {
        NNTensor *input = input_handle(context, i);
        if (!input || !nn_history_has(input, NN_CONSUMED)) continue;
        if (!nn_history_has(input, NN_LOST) && any_writes(context->model, layer, layer + 1, &layer_of(input)->data))
            input->history |= NN_LOST;
        if (is_last && nn_history_has(input, NN_LOST)) leave_witness(input);
    }
}
