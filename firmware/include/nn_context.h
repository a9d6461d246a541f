/* A context runs one model in memory that the caller supplies. Contexts share nothing else with each other. */
#ifndef NN_CONTEXT_H
#define NN_CONTEXT_H

#include "nn_model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Bytes that hold a context object at any alignment. */
#define NN_CONTEXT_SIZEOF NN_OBJECT_SIZE(160, 56)

typedef struct NNContext NNContext;

/* NN_CONTEXT_SIZEOF, for callers that do not see the macro. */
size_t nn_context_sizeof(void);

/* Makes a context in `context_memory`, of nn_context_sizeof() bytes. `engine` is NULL for the CPU.
 *
 * A model's arena will lie at the start of `memory`: see nn_model_memory_size(). The cache is for fast RAM beside
 * slow flash: weights that a step reads more than once are copied there first, if they fit. It may be 0, NULL.
 * A model compiled with --fast-ram also keeps that part of its arena there, if the cache can hold it and there is no
 * engine; `memory` may then be that much smaller. Nothing in the cache lasts from one run to the next.
 *
 * With a heap, each NULL pointer is allocated, and a `memory_size` of 0 takes whatever each model needs. Without one,
 * a NULL `context_memory` puts the object in the last NN_CONTEXT_SIZEOF bytes of `memory`. Returns NULL if memory is
 * missing. */
NNContext *nn_context_init_ex(void *context_memory, NNEngine *engine, size_t memory_size, void *memory,
                              size_t cache_size, void *cache);

/* As above, with a NULL `context_memory`. */
NNContext *nn_context_init(NNEngine *engine, size_t memory_size, void *memory, size_t cache_size, void *cache);

/* Keeps the tensor handles in `memory`, which is aligned to NN_ALIGNMENT and takes NN_TENSOR_SIZEOF bytes for each.
 * The context's own memory then holds only the arena, so contexts that run in turn can share it. Unloads the model.
 * If that memory has 8 bytes to spare, its first 8 say which context used it last, and the arena follows them. */
NNError nn_context_keep_handles_in(NNContext *context, size_t memory_size, void *memory);

/* Unloads the model, and frees what the context allocated. */
void nn_context_release(NNContext *context);

/* The engine that the context was made with. */
NNEngine *nn_context_engine(NNContext *context);

/* The context's memory and its cache as RAW tensors. They are handles like those of nn_context_tensor_index(), and
 * end with the next load or unload. NULL if there is no such memory, or no room for the handle. */
NN_SINCE_2_2 NNTensor *nn_context_mempool(NNContext *context);
NN_SINCE_2_2 NNTensor *nn_context_cache(NNContext *context);

/* Computes a custom operator, which is named `opname` and is layer `index`. It finds its operands with
 * nn_model_layer_inputs() and nn_context_tensor_index(), and writes tensor `index`, and the following ones if it has
 * several outputs. An error ends the run. */
typedef NNError nn_user_ops(NNContext *context, const char *opname, size_t index);

/* The name to give your callback, for nnrig's own firmware and its `native` target to find it. */
NNError nn_user_operators(NNContext *context, const char *opname, size_t index);

/* Set and get the context's callback. While it is NULL, a custom operator fails with KERNEL_MISSING. */
NN_SINCE_2_4 NNError nn_context_user_ops_register(NNContext *context, nn_user_ops *callback);
NN_SINCE_2_4 nn_user_ops *nn_context_user_ops(NNContext *context);

/* Validates a model and makes it the current one. It is read in place, so it must outlive its use.
 * Returns MODEL_INVALID, MODEL_OUTDATED or KERNEL_MISSING (nn_model_explain() says more), INVALID_PARAMETER if the
 * model or the context's memory or cache is not aligned to NN_ALIGNMENT, or OUT_OF_MEMORY. After an error no model is
 * loaded.
 */
NNError nn_context_model_load(NNContext *context, size_t memory_size, const void *memory);

/* Forgets the model; tensors taken from the context are no longer valid. */
void nn_context_model_unload(NNContext *context);

/* The current model, at its selected shape profile; or NULL. */
const NNModel *nn_context_model(NNContext *context);

/* Switches to one of the model's shape profiles; a load selects profile 0. Selecting the current one does nothing. Any
 * other resets the state, and leaves the tensors' values undefined. Handles stay valid, with new shapes and addresses;
 * one whose tensor the compiler removed from this profile has no data meanwhile. Ask nn_context_model() anew for layer
 * indices. Returns MODEL_MISSING, INVALID_PARAMETER if there is no such profile, or TENSOR_NO_DATA while a layer's
 * tensor is mapped: these change nothing. After any other error no model is loaded. */
NNError nn_context_profile_select(NNContext *context, size_t index);

/* The index of the selected shape profile; -1 if there is no model, or it has none. */
int nn_context_profile(NNContext *context);

/* The tensor that a layer makes. Inputs and outputs always have one. Any other takes NN_TENSOR_SIZEOF bytes
 * of spare memory when first asked for, unless the context came from the heap, and holds its values only from its own
 * step until its last reader's. Returns NULL if there is no such layer, no spare memory, or the compiler removed the
 * tensor. */
NNTensor *nn_context_tensor_index(NNContext *context, size_t index);
NNTensor *nn_context_tensor(NNContext *context, const char *name);

/* Runs every layer. This uses up the inputs, unless the model was compiled with --keep-inputs.
 * Returns MODEL_MISSING if no model is loaded; INPUT_OVERWRITTEN if an input that was used up has not been written
 * again; STATE_OVERWRITTEN if another context has used the memory, and the state was not reset or written since; or
 * INVALID_INDEX if a layer gets an index outside its table. That ends the run there, so reset the state after it. */
NNError nn_context_run(NNContext *context);

/* Gives a model's state, such as an LSTM's cells, the values that it had after loading. Until then, each run goes
 * on from the one before. Returns MODEL_MISSING if no model is loaded. */
NNError nn_context_reset_state(NNContext *context);

/* Runs one layer; stepping through all in order equals a run, with the same errors. Returns INVALID_LAYER past the
 * last. */
NN_SINCE_2_3 NNError nn_context_step(NNContext *context, size_t index);

#ifdef __cplusplus
}
#endif
#endif
