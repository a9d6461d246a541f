/* nn_depthwise_small_s8_sums(input, weights, sums, reach).
 *
 *   r0  input      r2, r3  inputs      r6  taps left    r8-r11  the sums    lr  the offsets
 *   r1  weights    r4, r5  weights     r7  tap step     r12     rows left */
#include "assembly.h"

#if NN_DSP
    .equ TAPS, 4                /* struct Reach */
    .equ ROW_STEP, 12
    .equ WEIGHTS_ROW_STEP, 16
    .equ OFFSETS, 20

    .equ REACH, 4               /* on the stack */

function nn_depthwise_small_s8_sums
    push    {r2-r11, lr}
    ldr     lr, [r3, #OFFSETS]
    ldm     r3, {r2, r6, r7}
  .irp sum, r8, r9, r10, r11
    mov     \sum, #0
  .endr
    movs    r12, r2
    beq     2f
1:  ldr     r2, [r0]
    ldr     r4, [r1], #4
    add     r0, r7
    sxtab16 r3, lr, r2, ror #8
    sxtab16 r2, lr, r2
    sxtb16  r5, r4, ror #8
    sxtb16  r4, r4
    smlabb  r9, r3, r5, r9
    smlatt  r11, r3, r5, r11
    smlabb  r8, r2, r4, r8
    smlatt  r10, r2, r4, r10
    subs    r6, #1
    bne     1b
    ldr     r3, [sp, #REACH]
    ldr     r6, [r3, #TAPS]
    ldr     r4, [r3, #ROW_STEP]
    ldr     r5, [r3, #WEIGHTS_ROW_STEP]
    mls     r0, r6, r7, r0
    sub     r1, r1, r6, lsl #2
    add     r0, r4
    add     r1, r5
    subs    r12, #1
    bne     1b
2:  pop     {r2, r3}
    stm     r2, {r8-r11}
    pop     {r4-r11, pc}
end_function nn_depthwise_small_s8_sums
#endif
