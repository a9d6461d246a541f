/* Refusals in words, with their values, for firmware that has no printf. */
#ifndef NN_EXPLAIN_H
#define NN_EXPLAIN_H

#include "nn_model.h"

/* The number of the kernel for which nn_model_validate() has just returned KERNEL_MISSING. */
uint32_t nn_missing_kernel(const NNModel *model);

/* Copies `words` as far as they fit, with `number` for each # and `name` for each $. Returns `text`. */
const char *nn_explain(char *text, size_t capacity, const char *words, uint32_t number, const char *name);

/* Likewise, for an NNModelFault. `kernel` counts only if that is KERNEL_MISSING. */
const char *nn_explain_fault(char *text, size_t capacity, int fault, uint32_t kernel);

#endif
