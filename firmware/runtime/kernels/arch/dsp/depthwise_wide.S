/* nn_depthwise_wide_sums(input, weights, taps, sums): four channels of int16, at 11 cycles of a Cortex-M4 a tap.
 *
 *   r0 input      r2, r3  from one tap to the next    r4-r7   two pairs of each    r12  taps left in the row
 *   r1 weights                                        r8-r11  the sums             lr   rows left */
#include "assembly.h"

#if NN_DSP
.macro tap
    ldr     r4, [r0]
    ldr     r5, [r1]
    ldr     r6, [r0, #4]
    ldr     r7, [r1, #4]
    add     r0, r2
    smlabb  r8, r4, r5, r8
    add     r1, r3
    smlatt  r9, r4, r5, r9
    smlabb  r10, r6, r7, r10
    smlatt  r11, r6, r7, r11
.endm

function nn_depthwise_wide_sums
    push    {r3-r11, lr}
    ldm     r2, {r2-r5, r12, lr}
    mls     r4, r12, r2, r4             /* from a row's end to the next's start */
    mls     r5, r12, r3, r5
    push    {r4, r5, r12}
  .irp sum, r8, r9, r10, r11
    mov     \sum, #0
  .endr
1:  lsrs    r12, r12, #1
    bcc     2f
    tap
    beq     3f
2:  tap
    tap
    subs    r12, #1
    bne     2b
3:  ldr     r4, [sp]
    ldr     r5, [sp, #4]
    ldr     r12, [sp, #8]
    subs    lr, #1
    add     r0, r4
    add     r1, r5
    bne     1b
    ldr     r3, [sp, #12]
    add     sp, #16
    stm     r3, {r8-r11}
    pop     {r4-r11, pc}
end_function nn_depthwise_wide_sums
#endif
