/* Macros that the assembly kernels share. */
/* clang-format off */
#include "select.h"

#if NN_DSP
#ifdef NN_CORE_UNKNOWN
    .arch armv7e-m
    /* These keep the linker from using anything that the real core may lack. */
    .object_arch armv6s-m
    .eabi_attribute Tag_THUMB_ISA_use, 1
#if NN_FPU
    .fpu fpv4-sp-d16
#endif
#endif
    .syntax unified
    .thumb
    .weak NN_ASSEMBLY_MARK
    .set NN_ASSEMBLY_MARK, 0

/* Each function has a section of its own, so that the linker can drop it. */
.macro function name
    .section .text.\name, "ax", %progbits
    .balign 4
#ifdef NN_CORE_UNKNOWN
    .weak \name
#else
    .global \name
#endif
    .type \name, %function
\name:
.endm

.macro end_function name
    .size \name, . - \name
.endm

/* Adds the dot product of two pairs to a sum, or starts the sum with it. */
.macro multiply first, sum, input, weights
  .if \first
    smuad   \sum, \input, \weights
  .else
    smlad   \sum, \input, \weights, \sum
  .endif
.endm

/* As nn_rescale() and nn_saturate_s8(), with the NNRescale in r2-r5. */
.macro rescale sum, spare
    add     \sum, r2, \sum, lsl #1
    add     \spare, r4, \sum, asr #31
    smmlar  \sum, \sum, r3, \spare
    asr     \sum, \sum, r5
    ssat    \sum, #8, \sum
.endm

/* The middle of nn_rescale() for two doubled sums, with the multiplier in r3 and the rounding in r4. Unless `signed`,
 * ties round up, and no spare register is used. The second spare may be r4. */
.macro multiply_two signed, a, b, spare, second_spare
  .if \signed
    add     \spare, r4, \a, asr #31
    smmlar  \a, \a, r3, \spare
    add     \second_spare, r4, \b, asr #31
    smmlar  \b, \b, r3, \second_spare
  .else
    smmlar  \a, \a, r3, r4
    smmlar  \b, \b, r3, r4
  .endif
.endm

.macro saturate values:vararg
  .ifnb \values
    .irp value, \values
    ssat    \value, #8, \value
    .endr
  .endif
.endm
#elif defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
