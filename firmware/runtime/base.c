#include "kernel.h"
#include "nn_base.h"

const char *nn_version(void) { return "0.1.0"; }

NNError nn_init(const NNOptions *options) {
    (void)options;
    return NN_SUCCESS;
}

const char *nn_strerror(NNError error) {
    static const char *const descriptions[] = {
        [NN_SUCCESS] = "success",
        [NN_ERROR_INTERNAL] = "internal error",
        [NN_ERROR_INVALID_HANDLE] = "the handle is not valid",
        [NN_ERROR_OUT_OF_MEMORY] = "not enough memory",
        [NN_ERROR_OUT_OF_RESOURCES] = "a resource is used up",
        [NN_ERROR_NOT_IMPLEMENTED] = "not implemented",
        [NN_ERROR_INVALID_PARAMETER] = "a parameter is missing, misaligned or out of range",
        [NN_ERROR_TYPE_MISMATCH] = "the tensors' types differ",
        [NN_ERROR_SHAPE_MISMATCH] = "the shapes do not agree",
        [NN_ERROR_INVALID_SHAPE] = "the shape is not valid",
        [NN_ERROR_INVALID_ORDER] = "the order of axes is not valid",
        [NN_ERROR_INVALID_AXIS] = "the axis is not valid",
        [NN_ERROR_MISSING_RESOURCE] = "the resource was not found",
        [NN_ERROR_INVALID_ENGINE] = "the engine is not valid",
        [NN_ERROR_TENSOR_NO_DATA] = "the tensor has no elements that allow this access",
        [NN_ERROR_KERNEL_MISSING] = "the model needs a kernel that is not linked",
        [NN_ERROR_TENSOR_TYPE_UNSUPPORTED] = "the tensor's type is not supported",
        [NN_ERROR_TOO_MANY_INPUTS] = "too many inputs",
        [NN_ERROR_SYSTEM_ERROR] = "a system call failed",
        [NN_ERROR_INVALID_LAYER] = "there is no such layer",
        [NN_ERROR_MODEL_INVALID] = "the model is damaged or of another format",
        [NN_ERROR_MODEL_MISSING] = "no model is loaded",
        [NN_ERROR_STRING_TOO_LARGE] = "the string is too long",
        [NN_ERROR_INVALID_QUANT] = "the quantisation is not valid",
        [NN_ERROR_INPUT_OVERWRITTEN] = "an input has been overwritten; write every input before each run",
        [NN_ERROR_STATE_OVERWRITTEN] = "another context has overwritten the state; reset it, or write it back",
        [NN_ERROR_MODEL_OUTDATED] = "the model is from an earlier nnrig: run `nnrig compile OLD.nnm -o NEW.nnm`",
        [NN_ERROR_INVALID_INDEX] = "a layer got an index outside its table; check the inputs and the state",
    };
    return (size_t)error < sizeof descriptions / sizeof *descriptions ? descriptions[error] : NULL;
}

uint32_t nn_product(uint32_t a, uint32_t b) {
    uint64_t product = (uint64_t)a * b;
    return product > UINT32_MAX ? UINT32_MAX : (uint32_t)product;
}
