/* Queries on a compiled model: the bytes of a .nnm file, read in place, also from flash.
 *
 * Validate a model before any other query. Layers and tensors share one index space: layer i makes tensor i.
 * For a NULL model or an index out of range, pointers are NULL and counts 0. A count pointer may be NULL. */
#ifndef NN_MODEL_H
#define NN_MODEL_H

#include "nn_tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A model, and the memory of a context, must lie at a multiple of this. */
#define NN_ALIGNMENT 8

typedef void NNModel;

/* What nn_model_validate() returns. */
typedef enum {
    NN_MODEL_VALID = 0,
    NN_MODEL_MISALIGNED,
    NN_MODEL_TRUNCATED,
    NN_MODEL_FOREIGN,
    NN_MODEL_UNKNOWN_VERSION,
    NN_MODEL_BAD_CHECKSUM,
    NN_MODEL_BAD_TABLE,
    NN_MODEL_BAD_LAYER,
    NN_MODEL_BAD_STEP,
    NN_MODEL_KERNEL_MISSING,
    NN_MODEL_FAST_MATH, /* the runtime was built with options that would change this model's answers */
    NN_MODEL_OUTDATED,  /* it calls a retired kernel: `nnrig compile OLD.nnm -o NEW.nnm` migrates it */
    NN_MODEL_FORCE_32_BITS = 0x7FFFFFFF
} NNModelFault;

/* Returns 0 if the first bytes of `size` are a whole model that this build can run, else an NNModelFault.
 * A model that passes cannot make the runtime touch memory outside itself and its context's memory. */
int nn_model_validate(const NNModel *memory, size_t size);

/* Describes a result of nn_model_validate(); NULL for any other number. */
const char *nn_model_validate_error(int fault);

/* Bytes that hold any explanation whole. */
#define NN_EXPLANATION_SIZE 96

/* Validates a model and describes the result, with the name of a kernel that is missing. Writes up to `capacity` bytes,
 * and returns `text`. Calling this links the names of all kernels. */
const char *nn_model_explain(const NNModel *memory, size_t size, char *text, size_t capacity);

/* The source model's file name. */
const char *nn_model_name(const NNModel *model);

/* Bytes of memory that a context needs for this model: the arena, then handles for the inputs, the outputs and the
 * tensors of custom operators. */
size_t nn_model_memory_size(const NNModel *model);

/* Every model runs without a cache, so the minimum is 0. The optimum holds the weights of any one step that reads
 * them more than once, and the arena's fast part: see nn_context_init_ex(). */
size_t nn_model_cache_minimum_size(const NNModel *model);
size_t nn_model_cache_optimum_size(const NNModel *model);

/* The layer indices of the inputs and of the outputs, in the source model's order. */
NN_SINCE_2_4 const uint32_t *nn_model_inputs(const NNModel *model, size_t *n_inputs);
NN_SINCE_2_4 const uint32_t *nn_model_outputs(const NNModel *model, size_t *n_outputs);

/* The number of shape profiles: the sets of input shapes from `nnrig compile --dynamic-dims`. 0 if shapes are fixed. */
size_t nn_model_profile_count(const NNModel *model);

/* The model at one profile, for the other queries; a file by itself answers for profile 0. Sizes of memory, labels and
 * resources are the same in all. Shapes differ, and so may the layers' indices. It is no file to validate or load. */
const NNModel *nn_model_profile(const NNModel *model, size_t index);

/* Returns how many dimensions a profile's inputs have together, and writes up to `capacity` of them, input by input. */
size_t nn_model_profile_dims(const NNModel *model, size_t index, size_t capacity, int32_t *dims);

/* The index of the profile with just these dimensions, listed as by nn_model_profile_dims(); or -1. */
int nn_model_profile_lookup(const NNModel *model, size_t n_dims, const int32_t *dims);

/* The number of layers, which run in the order of their indices. */
size_t nn_model_layer_count(const NNModel *model);

/* The index of the layer with this name, or -1. The whole name also finds a layer that has a short form of it. */
int nn_model_layer_lookup(const NNModel *model, const char *name);

/* A layer is named after the tensor that it makes in the source model. If a model's names are long, its inner layers
 * get short forms such as "dense/MatMul~1a2b3c4d". Inputs, outputs and kept tensors never do. */
const char *nn_model_layer_name(const NNModel *model, size_t index);

/* The operator, such as "CONV_2D"; "INPUT", "STATE" and "CONSTANT" are layers that compute nothing. */
const char *nn_model_layer_type(const NNModel *model, size_t index);

/* A number for the operator that is the same in every model: the low 15 bits of the CRC-32 of its name. -1 for a miss.
 */
NN_SINCE_2_4 int16_t nn_model_layer_type_id(const NNModel *model, size_t index);

/* The element type as a name, such as "int8", and as a number. */
const char *nn_model_layer_datatype(const NNModel *model, size_t index);
NNTensorType nn_model_layer_datatype_id(const NNModel *model, size_t index);

/* The shape of the tensor that the layer makes. */
const int32_t *nn_model_layer_shape(const NNModel *model, size_t index, size_t *n_dims);

/* Quantisation, as for a tensor. The axis is -1 unless there is a scale per channel. */
NN_SINCE_2_4 const float *nn_model_layer_scales(const NNModel *model, size_t index, size_t *n_scales);
NN_SINCE_2_4 const int32_t *nn_model_layer_zeros(const NNModel *model, size_t index, size_t *n_zeros);
NN_SINCE_2_4 int nn_model_layer_axis(const NNModel *model, size_t index);

/* Returns how many layers this one reads, and points `inputs` at their indices. Packed weights are no layer.
 */
size_t nn_model_layer_inputs(const NNModel *model, size_t index, const uint32_t **inputs);

#ifdef __cplusplus
}
#endif
#endif
