/* nn_depthwise_small_s8_sums(input, weights, sums, reach).
 *
 *   r0  input      r2, r3  inputs      r6  taps left    r8-r11  the sums    lr  the offsets
 *   r1  weights    r4, r5  weights     r7  tap step     r12     rows left */
#include "assembly.h"

#if NN_DSP
/* The stack holds the block's input, weights and sums, and the blocks left. A skip is what is left of a row's step
 * after its taps. */
    .equ ROWS, 16
    .equ TAPS, 20
    .equ ROW_SKIP, 24
    .equ WEIGHTS_SKIP, 28
    .equ BLOCK_STEP, 32

function nn_depthwise_small_s8_sums
    push    {r4-r11, lr}
    ldr     lr, [r3], #4
    ldm     r3, {r3-r9}
    mov     r10, r4
    mls     r7, r6, r4, r7
    sub     r8, r8, r6, lsl #2
    push    {r0-r3, r5-r9}
    mov     r7, r10
1:  ldr     r2, [sp, #ROWS]
    ldr     r6, [sp, #TAPS]
  .irp sum, r8, r9, r10, r11
    mov     \sum, #0
  .endr
    movs    r12, r2
    beq     3f
2:  ldr     r2, [r0]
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
    bne     2b
    ldr     r4, [sp, #ROW_SKIP]
    ldr     r5, [sp, #WEIGHTS_SKIP]
    ldr     r6, [sp, #TAPS]
    add     r0, r4
    add     r1, r5
    subs    r12, #1
    bne     2b
3:  ldr     r4, [sp, #BLOCK_STEP]
    pop     {r0-r3}
    str     r9, [r2, #8]
    str     r10, [r2, #16]
    str     r11, [r2, #24]
    str     r8, [r2], #32
    adds    r0, #4
    add     r1, r4
    subs    r3, #1
    push    {r0-r3}
    bne     1b
    add     sp, #36
    pop     {r4-r11, pc}
end_function nn_depthwise_small_s8_sums
#endif
