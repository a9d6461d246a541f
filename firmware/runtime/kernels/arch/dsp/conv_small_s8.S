/* nn_conv_small_s8_sums(tile, weights, end, scale, pairs), two pairs a turn.
 *
 *   r0 inputs     r2, r3  a pair of each pixel    r6-r12, lr  the sums, as [channel][pixel]
 *   r1 weights    r4, r5  a pair of two channels */
#include "assembly.h"

#if NN_DSP
    .equ PIXELS, 12             /* struct NNAnyScale */
    .equ FIRST_SUM, 16

    .equ TILE, 0                /* on the stack */
    .equ TILE_END, 4
    .equ WEIGHTS_END, 8
    .equ SUMS, 12
    .equ PAIRS, 52              /* the caller's argument */

.macro two_channels pixels, a0, a1, b0, b1
    sxtb16  r5, r4, ror #8
    sxtb16  r4, r4
    smlad   \b0, r2, r5, \b0
    smlad   \a0, r2, r4, \a0
  .if \pixels == 2
    smlad   \b1, r3, r5, \b1
    smlad   \a1, r3, r4, \a1
  .endif
.endm

.macro blocks pixels
1:  ldr     r0, [sp, #TILE]
    movs    r6, #0
  .irp sum, r7, r8, r9, r10, r11, r12, lr
    mov     \sum, r6
  .endr
2:
  .irp at, 0, 8
    ldr     r4, [r1, #\at]
    ldr     r2, [r0, #\at]
    .if \pixels == 2
    ldr     r3, [r0, #\at + 4]
    .endif
    two_channels \pixels, r6, r7, r8, r9
    ldr     r4, [r1, #\at + 4]
    two_channels \pixels, r10, r11, r12, lr
  .endr
    ldr     r2, [sp, #TILE_END]
    adds    r0, #16
    adds    r1, #16
    cmp     r0, r2
    bne     2b
    ldr     r2, [sp, #SUMS]
    ldr     r3, [sp, #WEIGHTS_END]
    stmia   r2!, {r6-r12, lr}
    str     r2, [sp, #SUMS]
    cmp     r1, r3
    bne     1b
    pop     {r0-r11, pc}
.endm

function nn_conv_small_s8_sums
    push    {r0-r11, lr}
    ldr     r4, [sp, #PAIRS]
    ldr     r5, [r3, #PIXELS]
    adds    r3, #FIRST_SUM
    add     r4, r0, r4, lsl #3
    str     r3, [sp, #SUMS]
    str     r4, [sp, #TILE_END]
    cmp     r5, #1
    beq     3f
    blocks  2
3:  blocks  1
end_function nn_conv_small_s8_sums
#endif
