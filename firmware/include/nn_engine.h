/* An engine keeps tensors on another device and computes there. It comes as a plug-in: see nn_plugin.h.
 *
 * One with no plug-in loaded stands for the CPU. An engine, with all its tensors and contexts, serves one thread at
 * a time. */
#ifndef NN_ENGINE_H
#define NN_ENGINE_H

#include "nn_base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Bytes that hold an engine object at any alignment. */
#define NN_ENGINE_SIZEOF (8 * sizeof(void *))

/* NN_ENGINE_SIZEOF, for callers that do not see the macro. */
size_t nn_engine_sizeof(void);

/* Makes an engine in `memory`, of nn_engine_sizeof() bytes. If that is NULL, the object comes from the heap; without
 * a heap the result is NULL. */
NNEngine *nn_engine_init(void *memory);

/* Unloads the plug-in, and frees the object if it came from the heap. Release its tensors and contexts first. */
void nn_engine_release(NNEngine *engine);

/* Loads a plug-in in place of the current one, from a path or by the system's search for shared libraries.
 * Returns MISSING_RESOURCE if there is no such library, as on every microcontroller; INVALID_ENGINE if it is no
 * plug-in for this runtime or `engine` is NULL; or the error with which the plug-in failed to start. The current
 * one then stays. */
NNError nn_engine_load(NNEngine *engine, const char *plugin);

/* Tensors and contexts that hold buffers on the device keep working: the plug-in stops after the last of them. */
void nn_engine_unload(NNEngine *engine);

/* What the plug-in calls itself; NULL if none is loaded. */
const char *nn_engine_name(NNEngine *engine);
const char *nn_engine_version(NNEngine *engine);

/* How many kernels the plug-in has run on its device, and not left to the CPU. */
size_t nn_engine_kernel_count(NNEngine *engine);

/* The plug-in's handle in its own API, such as OpenCL's cl_command_queue; NULL if none is loaded. */
void *nn_engine_native_handle(NNEngine *engine);

#ifdef __cplusplus
}
#endif
#endif
