/* The arithmetic of the float kernels' assembly, as each core does it fastest. Both forms round the product and then
 * the sum, so they give the same bits. */
/* clang-format off */
#include "assembly.h"

#if NN_FPU
/* Adds x[i] * w[i] to each of four sums. It may change s28-s31. */
.macro add_products s0, s1, s2, s3, x0, x1, x2, x3, w0, w1, w2, w3
#if NN_DUAL_ISSUE
    vmla.f32 \s0, \x0, \w0
    vmla.f32 \s1, \x1, \w1
    vmla.f32 \s2, \x2, \w2
    vmla.f32 \s3, \x3, \w3
#else
    /* On a Cortex-M4 VMLA takes three cycles, but its halves take one each if they stand apart. */
    vmul.f32 s28, \x0, \w0
    vmul.f32 s29, \x1, \w1
    vmul.f32 s30, \x2, \w2
    vmul.f32 s31, \x3, \w3
    vadd.f32 \s0, \s0, s28
    vadd.f32 \s1, \s1, s29
    vadd.f32 \s2, \s2, s30
    vadd.f32 \s3, \s3, s31
#endif
.endm

/* Single loads in a row take a cycle each, which VLDM does not better. */
.macro load_floats base, offset, registers:vararg
    .set .Lat, \offset
  .irp register, \registers
    vldr    \register, [\base, #.Lat]
    .set .Lat, .Lat + 4
  .endr
.endm
#endif
