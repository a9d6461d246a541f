/* What a kernel is, and the table through which a model's steps find theirs. */
#ifndef NN_KERNEL_H
#define NN_KERNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "strict_floats.h"

typedef struct {
    /* Says whether `run` would stay inside buffers of these sizes in bytes, whatever they hold. */
    bool (*check)(const void *params, const uint32_t sizes[]);
    /* The parameter block and every buffer are aligned to 4 bytes. NULL stands for the user's callback. */
    void (*run)(const void *params, void *const buffers[]);
    uint16_t params_size;
    uint8_t buffer_count;
    uint8_t read_count; /* The first buffers are only read. The rest are written, so they lie in the arena. */
} NNKernel;

/* Ends the run after this step, with NN_ERROR_INVALID_INDEX. The verdict takes the place of the first buffer's address,
 * in the caller's own array, so that the kernels which cannot fail pay no stack for it. */
static inline void nn_kernel_refuse_index(void *const buffers[]) { *(void **)(uintptr_t)buffers = NULL; }
static inline bool nn_kernel_refused_index(void *const buffers[]) { return !buffers[0]; }

/* Indexed by kernel number, NULL where a kernel is not linked. An export brings a table of its own. */
extern const NNKernel *const nn_kernel_table[];
extern const uint32_t nn_kernel_table_size;

/* For checks: a product that sticks at UINT32_MAX, which is larger than any buffer. */
uint32_t nn_product(uint32_t a, uint32_t b);

#endif
