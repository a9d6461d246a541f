/* nn_conv_small_s8_dots(tile, weights, sums, count, words, pixels), two words of a channel a turn.
 *
 *   r0  inputs    r3      channels left    r6, r7    the pixels' sums     r12  the tile
 *   r1  weights   r4, r5  inputs           r8, r9    words of weights     lr   words left
 *   r2  sums      r10     even weights     r11       another input */
#include "assembly.h"

#if NN_DSP
    .equ WORDS, 36              /* the caller's arguments, above nine saved registers */
    .equ PIXELS, 40
    .equ SECOND_SUMS, 32

/* Follows other loads, so that its own take a cycle each. */
.macro word pixels, weights
  .if \pixels == 2
    ldr     r5, [r0, #4]
  .endif
    ldr     r11, [r0, #8]
    ldr     r4, [r0], #16
    sxtb16  r10, \weights
    sxtb16  \weights, \weights, ror #8
    smlad   r6, r4, r10, r6
    smlad   r6, r11, \weights, r6
  .if \pixels == 2
    ldr     r4, [r0, #-4]
    smlad   r7, r5, r10, r7
    smlad   r7, r4, \weights, r7
  .endif
.endm

.macro dots pixels
1:  ldr     lr, [sp, #WORDS]
    movs    r6, #0
    movs    r7, #0
    mov     r0, r12
    lsrs    lr, lr, #1
    bcc     2f
    ldr     r9, [r1], #4
    add     lr, lr, #1
    b       3f
2:  ldr     r8, [r1]
    ldr     r9, [r1, #4]
    word    \pixels, r8
    adds    r1, #8
3:  word    \pixels, r9
    subs    lr, lr, #1
    bne     2b
    str     r7, [r2, #SECOND_SUMS]
    stmia   r2!, {r6}
    subs    r3, #1
    bne     1b
    pop     {r4-r11, pc}
.endm

function nn_conv_small_s8_dots
    push    {r4-r11, lr}
    ldr     r4, [sp, #PIXELS]
    mov     r12, r0
    cmp     r4, #1
    beq     4f
    dots    2
4:  dots    1
end_function nn_conv_small_s8_dots
#endif
