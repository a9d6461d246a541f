/* Errors and the library's version.
 *
 * Error names below leave out NN_ERROR_. Every function that returns an NNError gives INVALID_PARAMETER for a NULL
 * that it cannot do without. "With a heap" means the host's library, which is built with NN_HOSTED. */
#ifndef NN_BASE_H
#define NN_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "nn_version.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Marks an array parameter with the parameter that holds its length. */
#define NN_ARRAY_PARAM(length)

/* Puts the variable that follows in a named section. Define it yourself for a compiler that spells this otherwise. */
#ifndef NN_SECTION
#define NN_SECTION(name) __attribute__((section(name)))
#endif

/* An object's size where there is an operating system, and on a microcontroller. */
#if defined(__unix__) || defined(__APPLE__) || defined(_WIN32)
#define NN_OBJECT_SIZE(hosted, bare) ((size_t)(hosted))
#else
#define NN_OBJECT_SIZE(hosted, bare) ((size_t)(sizeof(void *) > 4 ? (hosted) : (bare)))
#endif

typedef enum {
    NN_SUCCESS = 0,
    NN_ERROR_INTERNAL,
    NN_ERROR_INVALID_HANDLE,
    NN_ERROR_OUT_OF_MEMORY,
    NN_ERROR_OUT_OF_RESOURCES,
    NN_ERROR_NOT_IMPLEMENTED,
    NN_ERROR_INVALID_PARAMETER,
    NN_ERROR_TYPE_MISMATCH,
    NN_ERROR_SHAPE_MISMATCH,
    NN_ERROR_INVALID_SHAPE,
    NN_ERROR_INVALID_ORDER,
    NN_ERROR_INVALID_AXIS,
    NN_ERROR_MISSING_RESOURCE,
    NN_ERROR_INVALID_ENGINE,
    NN_ERROR_TENSOR_NO_DATA,
    NN_ERROR_KERNEL_MISSING,
    NN_ERROR_TENSOR_TYPE_UNSUPPORTED,
    NN_ERROR_TOO_MANY_INPUTS,
    NN_ERROR_SYSTEM_ERROR,
    NN_ERROR_INVALID_LAYER,
    NN_ERROR_MODEL_INVALID,
    NN_ERROR_MODEL_MISSING,
    NN_ERROR_STRING_TOO_LARGE,
    NN_ERROR_INVALID_QUANT,
    NN_ERROR_INPUT_OVERWRITTEN,
    NN_ERROR_STATE_OVERWRITTEN,
    NN_ERROR_MODEL_OUTDATED,
    NN_ERROR_INVALID_INDEX,
    NN_ERROR_FORCE_32_BITS = 0x7FFFFFFF /* Arm compilers otherwise make an enum one byte */
} NNError;

typedef struct NNOptions NNOptions;
typedef struct NNEngine NNEngine;

/* The runtime's version, as "major.minor.patch". */
const char *nn_version(void);

/* A short description of an error, or NULL for a value that is no NNError. */
const char *nn_strerror(NNError error);

/* Optional and repeatable: the runtime has no global state to prepare. Pass NULL. */
NN_SINCE_2_4 NNError nn_init(const NNOptions *options);

#ifdef __cplusplus
}
#endif
#endif
