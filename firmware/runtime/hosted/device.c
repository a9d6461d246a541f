#include "../system.h"

#if NN_HOSTED
#include "../nnm_format.h"

#ifdef _WIN32
#include <windows.h>
static void *open_library(const char *path) { return LoadLibraryA(path); }
static void *find_symbol(void *library, const char *name) { return (void *)GetProcAddress(library, name); }
static void close_library(void *library) { FreeLibrary(library); }
#else
#include <dlfcn.h>
/* Drivers start threads that outlive their last call, so their code stays mapped. */
static void *open_library(const char *path) { return dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE); }
static void *find_symbol(void *library, const char *name) { return dlsym(library, name); }
static void close_library(void *library) { dlclose(library); }
#endif

static bool is_whole(const NNPlugin *p) {
    return p && p->abi == NN_PLUGIN_ABI && p->name && p->open && p->close && p->native_handle && p->allocate &&
           p->release && p->upload && p->download && p->run && p->sync;
}

NNError nn_device_open(const char *path, NNDevice **result) {
    void *library = *path ? open_library(path) : NULL;
    if (!library) return NN_ERROR_MISSING_RESOURCE;
    const NNPlugin *plugin = find_symbol(library, "nn_plugin");
    NNDevice *device = nn_allocate(sizeof *device);
    NNError error = !device            ? NN_ERROR_OUT_OF_MEMORY
                    : is_whole(plugin) ? plugin->open(&device->state)
                                       : NN_ERROR_INVALID_ENGINE;
    if (error) {
        nn_free(device);
        close_library(library);
        return error;
    }
    *device = (NNDevice){.plugin = plugin, .library = library, .state = device->state, .users = 1};
    *result = device;
    return NN_SUCCESS;
}

void nn_device_drop(NNDevice *device) {
    if (--device->users) return;
    device->plugin->close(device->state);
    close_library(device->library);
    nn_free(device);
}

NNError nn_device_allocate(NNDevice *device, const void *twin, size_t size, NNDeviceBuffer **result) {
    *result = NULL;
    if (!device) return NN_SUCCESS;
    NNDeviceBuffer *buffer = nn_allocate(sizeof *buffer);
    if (!buffer) return NN_ERROR_OUT_OF_MEMORY;
    *buffer = (NNDeviceBuffer){.device = device, .twin = (uint8_t *)twin};
    NNError error = device->plugin->allocate(device->state, size ? size : 1, &buffer->handle);
    if (error) return nn_free(buffer), error;
    device->users++;
    error = nn_device_upload((NNDeviceSpan){buffer, 0, (uint32_t)size});
    if (error) return nn_device_release(buffer), error;
    *result = buffer;
    return NN_SUCCESS;
}

void nn_device_release(NNDeviceBuffer *buffer) {
    if (!buffer) return;
    buffer->device->plugin->release(buffer->device->state, buffer->handle);
    nn_device_drop(buffer->device);
    nn_free(buffer);
}

static NNDeviceRange range(NNDeviceSpan span) { return (NNDeviceRange){span.buffer->handle, span.offset, span.size}; }

static void *twin(NNDeviceSpan span) { return span.buffer->twin + span.offset; }

NNError nn_device_upload(NNDeviceSpan span) {
    const NNDevice *device = span.buffer->device;
    return span.size ? device->plugin->upload(device->state, range(span), twin(span)) : NN_SUCCESS;
}

NNError nn_device_download(NNDeviceSpan span) {
    const NNDevice *device = span.buffer->device;
    if (!span.size || span.buffer->constant) return NN_SUCCESS;
    return device->plugin->download(device->state, range(span), twin(span));
}

NNError nn_device_sync(NNDeviceBuffer *buffer) { return buffer->device->plugin->sync(buffer->device->state); }

static NNError run_on_twins(const NNKernel *kernel, const void *params, const NNDeviceSpan spans[]) {
    void *addresses[NNM_MAX_BUFFERS];
    NNError error = NN_SUCCESS;
    /* Outputs too: a kernel may write only a part of one. */
    for (uint32_t i = 0; !error && i < kernel->buffer_count; i++) {
        addresses[i] = twin(spans[i]);
        error = nn_device_download(spans[i]);
    }
    if (!error) kernel->run(params, addresses);
    if (!error && nn_kernel_refused_index(addresses)) error = NN_ERROR_INVALID_INDEX;
    for (uint32_t i = kernel->read_count; !error && i < kernel->buffer_count; i++) error = nn_device_upload(spans[i]);
    return error;
}

NNError nn_device_run(const NNKernel *kernel, const void *params, const NNDeviceSpan spans[]) {
    NNDevice *device = spans[0].buffer->device;
    NNDeviceRange ranges[NNM_MAX_BUFFERS];
    for (uint32_t i = 0; i < kernel->buffer_count; i++) ranges[i] = range(spans[i]);
    uint32_t number = 0;
    while (number < nn_kernel_table_size && nn_kernel_table[number] != kernel) number++;
    NNError error = device->plugin->run(device->state, number, params, ranges);
    device->kernel_count += !error;
    return error == NN_ERROR_NOT_IMPLEMENTED ? run_on_twins(kernel, params, spans) : error;
}
#endif
