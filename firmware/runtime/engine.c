#include "nn_engine.h"
#include "nn_plugin.h"
#include "system.h"

struct NNEngine {
    struct NNDevice *device; /* NULL until a plug-in is loaded */
    bool from_heap;
};

_Static_assert(sizeof(NNEngine) + 8 <= NN_ENGINE_SIZEOF, "NN_ENGINE_SIZEOF is too small");

size_t nn_engine_sizeof(void) { return NN_ENGINE_SIZEOF; }

NNEngine *nn_engine_init(void *memory) {
    NNEngine *engine = memory ? nn_align_object(memory) : nn_allocate(sizeof *engine);
    if (engine) *engine = (NNEngine){.from_heap = !memory};
    return engine;
}

void nn_engine_release(NNEngine *engine) {
    nn_engine_unload(engine);
    if (engine && engine->from_heap) nn_free(engine);
}

#if NN_HOSTED
NNDevice *nn_engine_device(NNEngine *engine) { return engine ? engine->device : NULL; }

NNError nn_engine_load(NNEngine *engine, const char *plugin) {
    if (!engine) return NN_ERROR_INVALID_ENGINE;
    if (!plugin) return NN_ERROR_INVALID_PARAMETER;
    NNDevice *device;
    NNError error = nn_device_open(plugin, &device);
    if (error) return error;
    nn_engine_unload(engine);
    engine->device = device;
    return NN_SUCCESS;
}

void nn_engine_unload(NNEngine *engine) {
    if (!nn_engine_device(engine)) return;
    nn_device_drop(engine->device);
    engine->device = NULL;
}

const char *nn_engine_name(NNEngine *engine) { return nn_engine_device(engine) ? engine->device->plugin->name : NULL; }

const char *nn_engine_version(NNEngine *engine) {
    return nn_engine_device(engine) ? engine->device->plugin->version : NULL;
}

size_t nn_engine_kernel_count(NNEngine *engine) { return nn_engine_device(engine) ? engine->device->kernel_count : 0; }

void *nn_engine_native_handle(NNEngine *engine) {
    return nn_engine_device(engine) ? engine->device->plugin->native_handle(engine->device->state) : NULL;
}
#else
NNError nn_engine_load(NNEngine *engine, const char *plugin) {
    return !engine ? NN_ERROR_INVALID_ENGINE : plugin ? NN_ERROR_MISSING_RESOURCE : NN_ERROR_INVALID_PARAMETER;
}

void nn_engine_unload(NNEngine *engine) { (void)engine; }

const char *nn_engine_name(NNEngine *engine) { return (void)engine, NULL; }

const char *nn_engine_version(NNEngine *engine) { return (void)engine, NULL; }

size_t nn_engine_kernel_count(NNEngine *engine) { return (void)engine, 0; }

void *nn_engine_native_handle(NNEngine *engine) { return (void)engine, NULL; }
#endif
