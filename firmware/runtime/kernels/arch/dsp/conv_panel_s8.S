/* The Multiply functions of conv_panel_s8.c: (r0 Tiles, r1 weights, r2 output). */
#include "tile_loop.h"

#if NN_DSP
    .equ WEIGHTS, TILE_FRAME    /* on the stack */
    .equ OUTPUT, WEIGHTS + 4
    .equ PANEL_END, OUTPUT + 4
    .equ PITCH, PANEL_END + 4
    .equ FRAME, PITCH + 4

/* Loads the next of the numbers that follow the weights. */
.macro next registers:vararg
  .irp register, \registers
    ldr     \register, [r1, #at]
    .set at, at + 4
  .endr
.endm

/* Both pixels of the next channel. A product is not there at once, so the channel before is saturated in between. */
.macro finish_channel shared, a, b, earlier:vararg
  .if BIASED
    next    r3, r4, r5
    smmla   \a, \a, r3, r4
    smmla   \b, \b, r3, r4
  .else
    next    r2, r3, r4, r5
    .irp sum, \a, \b
      .if \shared
    add     \sum, r2, \sum, asr #7
      .else
    add     \sum, r2, \sum, lsl #1
      .endif
    .endr
    multiply_two 1, \a, \b, r2, r4
  .endif
    saturate \earlier
    asr     \a, \a, r5
    asr     \b, \b, r5
.endm

.macro store pixel, a, b, c, d
    strb    \a, [\pixel]
    strb    \b, [\pixel, #1]
    strb    \c, [\pixel, #2]
    strb    \d, [\pixel, #3]
.endm

.macro multiply_tiles name, packed, biased, pairs=0
    .set PACKED, \packed
    .set BIASED, \biased
    .set INPUT_STRIDE, 8
    .set WEIGHT_STRIDE, 16 - 8 * PACKED
function \name
    push    {r4-r11, lr}
    sub     sp, #FRAME
    adds    r1, #16 * BIASED
    str     r1, [sp, #WEIGHTS]
    str     r2, [sp, #OUTPUT]
    ldm     r0, {r0, r2-r4}
    str     r2, [sp, #PANEL_END]
    str     r3, [sp, #PITCH]
  .if \pairs
    .set behind, STEPS_BEHIND * \pairs
1:  all_steps \pairs
  .else
    .set behind, STEPS_BEHIND
    prepare_sums \name
    b       1f
    other_steps \name
  .endif
    .set at, WEIGHT_STRIDE * behind
  .if PACKED
    sub     r6, r6, r8
    sub     r10, r10, r12
    sub     r7, r7, r9
    sub     r11, r11, lr
  .endif
    finish_channel PACKED, r6, r10
    finish_channel PACKED, r7, r11, r6, r10
    finish_channel 0, r8, r12, r7, r11
    finish_channel 0, r9, lr, r8, r12
    ldr     r2, [sp, #OUTPUT]
    ldr     r3, [sp, #PITCH]
    ldr     r4, [sp, #PANEL_END]
  .if !\pairs || !behind
    ldr     r1, [sp, #WEIGHTS]
  .endif
    adds    r5, r2, r3
    saturate r9, lr
    add     r3, r5
  .if behind
    adds    r0, #INPUT_STRIDE * behind
  .endif
    cmp     r0, r4
    store   r5, r10, r11, r12, lr
    store   r2, r6, r7, r8, r9
    str     r3, [sp, #OUTPUT]
  .if \pairs
    bne     1b
  .else
    beq     2f
1:  first_step
  .endif
2:  add     sp, #FRAME
    pop     {r4-r11, pc}
end_function \name
.endm

    multiply_tiles nn_conv_panel_s8_rectified, packed=1, biased=1
    multiply_tiles nn_conv_panel_s8_packed, packed=1, biased=0
    multiply_tiles nn_conv_panel_s8_rectified_4, packed=1, biased=1, pairs=4
    multiply_tiles nn_conv_panel_s8_rectified_8, packed=1, biased=1, pairs=8
    multiply_tiles nn_conv_panel_s8_packed_4, packed=1, biased=0, pairs=4
    multiply_tiles nn_conv_panel_s8_packed_8, packed=1, biased=0, pairs=8
    multiply_tiles nn_conv_panel_s8_widened, packed=0, biased=0
#endif
