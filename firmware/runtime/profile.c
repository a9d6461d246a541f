/* Queries on a model's shape profiles. */
#include "nnm.h"

size_t nn_model_profile_count(const NNModel *model) {
    const NnmHeader *header = model;
    return header ? header->profile_count : 0;
}

const NNModel *nn_model_profile(const NNModel *model, size_t index) {
    return index < nn_model_profile_count(model) ? nnm_first(model) + index : NULL;
}

/* Finds dimension `at`, counting through all inputs. Returns NULL past the last. */
static const int32_t *input_dim(const NNModel *profile, size_t at) {
    size_t n_inputs, n_dims;
    const uint32_t *inputs = nn_model_inputs(profile, &n_inputs);
    for (size_t i = 0; i < n_inputs; i++, at -= n_dims) {
        const int32_t *shape = nn_model_layer_shape(profile, inputs[i], &n_dims);
        if (at < n_dims) return shape + at;
    }
    return NULL;
}

size_t nn_model_profile_dims(const NNModel *model, size_t index, size_t capacity, int32_t *dims) {
    size_t count = 0;
    for (const int32_t *dim; (dim = input_dim(nn_model_profile(model, index), count)); count++)
        if (dims && count < capacity) dims[count] = *dim;
    return count;
}

int nn_model_profile_lookup(const NNModel *model, size_t n_dims, const int32_t *dims) {
    for (size_t index = 0; dims && index < nn_model_profile_count(model); index++) {
        const int32_t *dim;
        size_t same = 0;
        while ((dim = input_dim(nn_model_profile(model, index), same)) && same < n_dims && *dim == dims[same]) same++;
        if (!dim && same == n_dims) return (int)index;
    }
    return -1;
}
