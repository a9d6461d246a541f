/* The whole API of the nnrig runtime. It is C11, keeps no global state, and needs no heap. */
#ifndef NNRIG_H
#define NNRIG_H

#include "nn_context.h"
#include "nn_engine.h"
#include "nn_image.h"
#include "nn_ops.h"
#include "nn_resource.h"
#include "nn_store.h"
#include "nn_tensor_data.h"

#endif
