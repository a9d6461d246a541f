/* What an engine's plug-in provides: a shared library that exports `const NNPlugin nn_plugin`. */
#ifndef NN_PLUGIN_H
#define NN_PLUGIN_H

#include "nn_base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Rises whenever this header changes, or a kernel is retired for one with other parameters. */
#define NN_PLUGIN_ABI 3

/* Bytes in one of the plug-in's buffers. */
typedef struct {
    void *buffer;
    uint32_t offset, size;
} NNDeviceRange;

typedef struct {
    uint32_t abi; /* NN_PLUGIN_ABI */
    const char *name, *version;

    /* `device` is the plug-in's own state. */
    NNError (*open)(void **device);
    void (*close)(void *device);
    void *(*native_handle)(void *device);

    NNError (*allocate)(void *device, size_t size, void **buffer);
    void (*release)(void *device, void *buffer);

    /* Both follow all earlier work, and have finished with `host` when they return. */
    NNError (*upload)(void *device, NNDeviceRange to, const void *host);
    NNError (*download)(void *device, NNDeviceRange from, void *host);

    /* Queues a kernel, by its number, with its checked parameters and its buffers. These hold for one
     * NN_PLUGIN_ABI, and are in nnrig's sources, not among the installed headers: firmware/runtime/kernel_list.h and
     * the headers under kernels/. The output may overlap an input. NOT_IMPLEMENTED leaves the kernel to the CPU. */
    NNError (*run)(void *device, uint32_t kernel, const void *params, const NNDeviceRange buffers[]);

    /* Waits for all queued work. */
    NNError (*sync)(void *device);
} NNPlugin;

#ifdef __cplusplus
}
#endif
#endif
