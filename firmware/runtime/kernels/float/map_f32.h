#ifndef NN_MAP_F32_H
#define NN_MAP_F32_H

#include <stdint.h>

/* In the order of the kernels that compute them: map_f32, map_exponential_f32, map_libm_f32, map_hyperbolic_f32 and
 * map_angle_f32. */
typedef enum {
    NN_MAP_CLIP,         /* from a to b */
    NN_MAP_LEAKY_RELU,   /* with the slope a */
    NN_MAP_HARD_SIGMOID, /* a * x + b, from 0 to 1 */
    NN_MAP_HARD_SWISH,
    NN_MAP_ABS,
    NN_MAP_NEG,
    NN_MAP_SIGN,
    NN_MAP_SQUARE,
    NN_MAP_RECIPROCAL,
    NN_MAP_SQRT,
    NN_MAP_RSQRT,

    NN_MAP_EXP,
    NN_MAP_LOGISTIC,
    NN_MAP_TANH,
    NN_MAP_ELU, /* a is alpha, and b scales the result */
    NN_MAP_GELU_BY_TANH,

    NN_MAP_LOG,
    NN_MAP_SOFTPLUS,
    NN_MAP_ERF,
    NN_MAP_GELU,
    NN_MAP_SIN,
    NN_MAP_COS,
    NN_MAP_FLOOR,
    NN_MAP_CEIL,
    NN_MAP_ROUND,

    NN_MAP_LOG1P,
    NN_MAP_EXPM1,
    NN_MAP_SINH,
    NN_MAP_COSH,
    NN_MAP_ASINH,
    NN_MAP_ACOSH,
    NN_MAP_ATANH,

    NN_MAP_TAN,
    NN_MAP_ASIN,
    NN_MAP_ACOS,
    NN_MAP_ATAN
} NNMapFunction;

typedef struct {
    uint32_t count;
    uint32_t function; /* NNMapFunction */
    float a, b;
} NNMapF32;

#endif
