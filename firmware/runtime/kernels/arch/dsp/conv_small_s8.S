/* nn_conv_small_s8_sums(tile, weights, end, scale, pairs) and nn_conv_small_s4_sums, two pairs a turn.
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

/* The second channel's sums are 16 times too large. */
.macro two_nibbles a0, a1, b0, b1
    and     r5, r4, #0x000F000F
    smlad   \a0, r2, r5, \a0
    smlad   \a1, r3, r5, \a1
    and     r5, r4, #0x00F000F0
    smlad   \b0, r2, r5, \b0
    smlad   \b1, r3, r5, \b1
.endm

.macro blocks pixels, nibbles=0
1:  ldr     r0, [sp, #TILE]
  .if \nibbles
    adds    r1, #4
  .endif
    movs    r6, #0
  .irp sum, r7, r8, r9, r10, r11, r12, lr
    mov     \sum, r6
  .endr
2:
  .irp at, 0, 8
    ldr     r4, [r1, #\at >> \nibbles]
    ldr     r2, [r0, #\at]
    .if \pixels == 2
    ldr     r3, [r0, #\at + 4]
    .endif
    .if \nibbles
    two_nibbles r6, r7, r8, r9
    lsrs    r4, r4, #8
    two_nibbles r10, r11, r12, lr
    .else
    two_channels \pixels, r6, r7, r8, r9
    ldr     r4, [r1, #\at + 4]
    two_channels \pixels, r10, r11, r12, lr
    .endif
  .endr
    ldr     r2, [sp, #TILE_END]
    adds    r0, #16
    adds    r1, #16 >> \nibbles
    cmp     r0, r2
    bne     2b
    ldr     r2, [sp, #SUMS]
    ldr     r3, [sp, #WEIGHTS_END]
  .if \nibbles
    .irp sum, r8, r9, r12, lr
    asr     \sum, \sum, #4
    .endr
  .endif
    stmia   r2!, {r6-r12, lr}
    str     r2, [sp, #SUMS]
    cmp     r1, r3
    bne     1b
    pop     {r0-r11, pc}
.endm

.macro enter
    push    {r0-r11, lr}
    ldr     r4, [sp, #PAIRS]
    ldr     r5, [r3, #PIXELS]
    adds    r3, #FIRST_SUM
    add     r4, r0, r4, lsl #3
    str     r3, [sp, #SUMS]
    str     r4, [sp, #TILE_END]
.endm

function nn_conv_small_s8_sums
    enter
    cmp     r5, #1
    beq     3f
    blocks  2
3:  blocks  1
end_function nn_conv_small_s8_sums

function nn_conv_small_s4_sums
    enter
    blocks  2, nibbles=1
end_function nn_conv_small_s4_sums
#endif
