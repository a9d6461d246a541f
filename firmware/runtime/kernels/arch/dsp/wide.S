/* nn_wide_dot(inputs, weights, words, sums, groups): 16 MACs in 23 cycles of a Cortex-M4, before flash waits.
 *
 *   r0 inputs    r2      words left       r3, r12  two pairs of inputs    lr spare
 *   r1 weights   r4-r7   four weights     r8-r11   the sums
 *
 * Each group enters the unrolled loop part of the way in, with both pointers moved back to match. */
#include "assembly.h"

#if NN_DSP
    .equ UNROLL, 4
    .equ WORD_BYTES, 78

    .equ INPUTS, 0
    .equ WORDS, 4
    .equ SUMS, 8
    .equ REWIND, 12
    .equ ENTRY, 16
    .equ SUMS_END, 20
    .equ FRAME, 24

/* Its odd bytes are in lr, and so will be the next channel's. A Cortex-M7 does each SXTB16 beside the SMLAD after it. */
.macro channel sum, weights, next
    sxtb16  \weights, \weights
    smlad   \sum, r12, lr, \sum
  .ifnb \next
    sxtb16  lr, \next, ror #8
  .endif
    smlad   \sum, r3, \weights, \sum
.endm

.macro word index
    ldr.n   r3, [r0, #8 * \index]
    ldr     r12, [r0, #8 * \index + 4]
    ldr.n   r4, [r1, #16 * \index]
    ldr.n   r5, [r1, #16 * \index + 4]
    ldr.n   r6, [r1, #16 * \index + 8]
    ldr.n   r7, [r1, #16 * \index + 12]
    sxtb16  lr, r4, ror #8
    channel r8, r4, r5
    channel r9, r5, r6
    channel r10, r6, r7
    channel r11, r7
.endm

function nn_wide_dot
    push    {r4-r11, lr}
    ldr     r12, [sp, #36]
    negs    r4, r2
    and     r4, r4, #UNROLL - 1     /* words to skip */
    add     r2, r4
    sub     r0, r0, r4, lsl #3
    adr     r5, .Lturn
    movs    r6, #WORD_BYTES
    mla     r5, r4, r6, r5
    adds    r5, #1
    lsls    r4, #4
    add     r12, r3, r12, lsl #4
    push    {r0, r2-r5, r12}
.Lgroup:
    ldr     r4, [sp, #REWIND]
    ldr     r5, [sp, #ENTRY]
    ldr     r0, [sp, #INPUTS]
    ldr     r2, [sp, #WORDS]
    subs    r1, r1, r4
  .irp sum, r8, r9, r10, r11
    mov     \sum, #0
  .endr
    bx      r5

    .balign 4
.Lturn:
  .irp index, 0, 1, 2, 3
    word    \index
  .endr
    adds    r0, #8 * UNROLL
    adds    r1, #16 * UNROLL
    subs    r2, #UNROLL
    bne     .Lturn

    ldr     r3, [sp, #SUMS]
    ldr     r4, [sp, #SUMS_END]
    str     r8, [r3]
    str     r9, [r3, #4]
    str     r10, [r3, #8]
    str     r11, [r3, #12]
    adds    r3, #16
    str     r3, [sp, #SUMS]
    cmp     r3, r4
    bne     .Lgroup
    add     sp, #FRAME
    pop     {r4-r11, pc}
end_function nn_wide_dot
#endif
