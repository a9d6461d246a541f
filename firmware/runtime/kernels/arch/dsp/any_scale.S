/* nn_any_scale_finish(pixel, first, end, scale).
 *
 *   r0  output    r2, r3  lowest and highest output    r6  shifts      r8  zero point    r10  multiplier
 *   r1  a value   r4      the end of the shifts        r7  channels    r9  sums          r11  shift
 *                 r5      spare                                        r12 bias          lr   to the second pixel, or 0 */
#include "assembly.h"

#if NN_DSP
    .equ SUMS, 16               /* struct NNAnyScale */

/* As nn_requantize(), with the zero point and the bounds. The carry of the shift to the right is the second rounding.
 * Few channels shift to the left instead, and theirs is done out of the way. */
.macro product
    smull   r5, r1, r1, r10
    lsls    r5, r5, #1
    adcs    r1, r1
    add     r1, r1, r5, lsr #31
.endm

.macro shift_left label
\label\()0:
    lsl     r1, r1, r11
    product
    add     r1, r8
    b       \label\()1b
.endm

.macro requantize label
    add     r1, r12
    cmp     r11, #0
    bge     \label\()0f
    product
    rsb     r5, r11, #0
    add     r1, r1, r1, asr #31
    asrs    r1, r5
    adc     r1, r1, r8
\label\()1:
    cmp     r1, r2
    it      lt
    movlt   r1, r2
    cmp     r1, r3
    it      gt
    movgt   r1, r3
.endm

function nn_any_scale_finish
    push    {r4-r11, lr}
    add     r9, r3, #SUMS
    ldm     r3, {r7, r10, r11, lr}
    add     r6, r7, r11, lsl #3
    adds    r4, r6, r2
    add     r6, r1
    add     r7, r7, r1, lsl #3
    add     r0, r1
    sub     lr, lr, #1
    mul     lr, lr, r11
    ldrsb   r8, [r10]
    ldrsb   r2, [r10, #1]
    ldrsb   r3, [r10, #2]
1:  ldr     r12, [r7]
    ldr     r10, [r7, #4]
    ldrsb   r11, [r6]
    ldr     r1, [r9], #8
    adds    r7, #8
    adds    r6, #1
    requantize 3
    cmp     lr, #0
    strb    r1, [r0]
    beq     2f
    ldr     r1, [r9, #-4]
    requantize 4
    strb    r1, [r0, lr]
2:  adds    r0, #1
    cmp     r6, r4
    bne     1b
    pop     {r4-r11, pc}
    shift_left 3
    shift_left 4
end_function nn_any_scale_finish
#endif
