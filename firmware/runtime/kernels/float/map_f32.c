/* Functions of one float. There are five kernels so that a model links only a part of libm. */
#include "map_f32.h"

#include "../../strict_floats.h" /* before math.h, which offers rougher functions under fast math */

#include <math.h>

#include "../../kernel.h"
#include "clamp_f32.h"

enum { INPUT, OUTPUT, BUFFER_COUNT };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNMapF32 *p = params;
    return p->count <= sizes[INPUT] / sizeof(float) && p->count <= sizes[OUTPUT] / sizeof(float);
}

/* A loop of its own for each function, with the element in `x`. */
#define MAP(function, expression)                                                                                      \
    case NN_MAP_##function:                                                                                            \
        for (uint32_t i = 0; i < p.count; i++) {                                                                       \
            const float x = ((const float *)buffers[INPUT])[i];                                                        \
            ((float *)buffers[OUTPUT])[i] = (expression);                                                              \
        }                                                                                                              \
        break

static void run_simple(const void *params, void *const buffers[]) {
    const NNMapF32 p = *(const NNMapF32 *)params;
    switch (p.function) {
    case NN_MAP_CLIP:
        nn_clamp_floats(buffers[INPUT], buffers[OUTPUT], p.count, (NNBounds){p.a, p.b});
        break;
        MAP(LEAKY_RELU, x < 0 ? p.a * x : x);
        MAP(HARD_SIGMOID, nn_clamp_f32(p.a * x + p.b, (NNBounds){0, 1}));
        MAP(HARD_SWISH, nn_clamp_f32(x + 3, (NNBounds){0, 6}) * x * (1.0f / 6));
        MAP(ABS, fabsf(x));
        MAP(NEG, -x);
        MAP(SIGN, x > 0 ? 1 : x < 0 ? -1 : x);
        MAP(SQUARE, (x) * (x));
        MAP(RECIPROCAL, 1 / x);
        MAP(SQRT, sqrtf(x));
        MAP(RSQRT, 1 / sqrtf(x));
    }
}

static void run_exponential(const void *params, void *const buffers[]) {
    const NNMapF32 p = *(const NNMapF32 *)params;
    const float root_of_2_over_pi = 0.7978845608f;
    switch (p.function) {
        MAP(EXP, expf(x));
        MAP(LOGISTIC, 1 / (1 + expf(-x)));
        MAP(TANH, tanhf(x));
        MAP(ELU, p.b * (x < 0 ? p.a * expm1f(x) : x));
        MAP(GELU_BY_TANH, 0.5f * x * (1 + tanhf(root_of_2_over_pi * (x + 0.044715f * x * x * x))));
    }
}

static void run_libm(const void *params, void *const buffers[]) {
    const NNMapF32 p = *(const NNMapF32 *)params;
    const float root_of_half = 0.7071067812f;
    switch (p.function) {
        MAP(LOG, logf(x));
        MAP(SOFTPLUS, (x > 0 ? x : 0) + log1pf(expf(-fabsf(x))));
        MAP(ERF, erff(x));
        MAP(GELU, 0.5f * x * erfcf(-x * root_of_half));
        MAP(SIN, sinf(x));
        MAP(COS, cosf(x));
        MAP(FLOOR, floorf(x));
        MAP(CEIL, ceilf(x));
        MAP(ROUND, rintf(x));
    }
}

static void run_hyperbolic(const void *params, void *const buffers[]) {
    const NNMapF32 p = *(const NNMapF32 *)params;
    switch (p.function) {
        MAP(LOG1P, log1pf(x));
        MAP(EXPM1, expm1f(x));
        MAP(SINH, sinhf(x));
        MAP(COSH, coshf(x));
        MAP(ASINH, asinhf(x));
        MAP(ACOSH, acoshf(x));
        MAP(ATANH, atanhf(x));
    }
}

static void run_angle(const void *params, void *const buffers[]) {
    const NNMapF32 p = *(const NNMapF32 *)params;
    switch (p.function) {
        MAP(TAN, tanf(x));
        MAP(ASIN, asinf(x));
        MAP(ACOS, acosf(x));
        MAP(ATAN, atanf(x));
    }
}

const NNKernel nn_kernel_map_f32 = {check, run_simple, sizeof(NNMapF32), BUFFER_COUNT, OUTPUT};
const NNKernel nn_kernel_map_exponential_f32 = {check, run_exponential, sizeof(NNMapF32), BUFFER_COUNT, OUTPUT};
const NNKernel nn_kernel_map_libm_f32 = {check, run_libm, sizeof(NNMapF32), BUFFER_COUNT, OUTPUT};
const NNKernel nn_kernel_map_hyperbolic_f32 = {check, run_hyperbolic, sizeof(NNMapF32), BUFFER_COUNT, OUTPUT};
const NNKernel nn_kernel_map_angle_f32 = {check, run_angle, sizeof(NNMapF32), BUFFER_COUNT, OUTPUT};
