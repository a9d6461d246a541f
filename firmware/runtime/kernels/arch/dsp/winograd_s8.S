/* The four stages of winograd_s8.c. The products, the outputs and the loop that calls them fit a 1 KB code cache. */
#include "tile_loop.h"

#if NN_DSP
    .equ PANEL_PAIR, 48         /* in bytes */
    .equ WEIGHTS_PAIR, 96
    .equ POINT_SUMS, 32

/* nn_winograd_s8_inputs(to, from, words).
 *
 *   r0  panel    r1  the offset in each pixel    r2-r7  six pixels' words    r8-r12, lr  their pairs, and the points */

/* Makes the points from the even or the odd bytes. With d0 to d5 for the pixels, near = d4 - d2 and side = d3 - d1. */
.macro input_points at, rotation:vararg
    sxtb16  r8, r2 \rotation
    sxtb16  r9, r4 \rotation
    sxtb16  r10, r6 \rotation
    ssub16  r8, r8, r9
    ssub16  r11, r10, r9                /* near */
    sadd16  r8, r8, r8
    sadd16  r9, r9, r9
    sadd16  r8, r8, r8
    sadd16  r9, r9, r9
    sadd16  r8, r8, r11
    str     r8, [r0, #\at]
    ssub16  r10, r10, r9                /* d4 - 4 d2 */
    sxtb16  r8, r3 \rotation
    sxtb16  r9, r5 \rotation
    ssub16  r12, r9, r8                 /* side */
    sadd16  r8, r8, r8
    sadd16  r12, r12, r12
    sadd16  r8, r8, r8
    sadd16  lr, r11, r12
    str     lr, [r0, #\at + 24]
    ssub16  r11, r11, r12
    str     r11, [r0, #\at + 32]
    ssub16  r8, r9, r8                  /* d3 - 4 d1 */
    sadd16  r11, r10, r8
    str     r11, [r0, #\at + 8]
    ssub16  r10, r10, r8
    str     r10, [r0, #\at + 16]
    sadd16  r12, r12, r12
    sadd16  r12, r12, r9
    sxtb16  r8, r7 \rotation
    ssub16  r8, r8, r12
    str     r8, [r0, #\at + 40]
.endm

function nn_winograd_s8_inputs
    lsls    r2, r2, #2
    push    {r1, r2, r4-r11, lr}
    mov     r8, r1
    movs    r1, #0
1:  ldm     r8, {r2-r7}
  .irp word, r2, r3, r4, r5, r6, r7
    ldr     \word, [\word, r1]
  .endr
    adds    r1, #4
    input_points 0
    input_points PANEL_PAIR, , ror #8
    ldr     r2, [sp, #4]
    ldr     r8, [sp]
    adds    r0, #2 * PANEL_PAIR
    cmp     r1, r2
    bne     1b
    pop     {r1, r2, r4-r11, pc}
end_function nn_winograd_s8_inputs

/* nn_winograd_s8_weights(r0 to, r1 from, r2 pairs, r3 offsets), with a word of each tap in r4-r6. */
.macro weight_points at, rotation:vararg
    sxtab16 r7, r3, r4 \rotation
    str     r7, [r0, #\at]
    sxtab16 r9, r3, r6 \rotation
    str     r9, [r0, #\at + 80]
    sxtab16 r8, r3, r5 \rotation
    sadd16  r12, r7, r9
    sadd16  lr, r12, r8
    str     lr, [r0, #\at + 16]
    ssub16  r12, r12, r8
    str     r12, [r0, #\at + 32]
    sadd16  lr, lr, r9
    sadd16  r12, r12, r9
    sadd16  lr, lr, lr
    sadd16  r12, r12, r12
    ssub16  lr, lr, r7
    str     lr, [r0, #\at + 48]
    ssub16  r12, r12, r7
    str     r12, [r0, #\at + 64]
.endm

function nn_winograd_s8_weights
    push    {r4-r9, lr}
1:
  .irp at, 0, 8
    ldmia   r1!, {r4-r6}
    weight_points \at
    weight_points \at + 4, , ror #8
  .endr
    adds    r0, #WEIGHTS_PAIR
    subs    r2, #1
    bne     1b
    pop     {r4-r9, pc}
end_function nn_winograd_s8_weights

/* nn_winograd_s8_products(inputs, weights, sums, pairs) */
    .set PACKED, 0
    .set BIASED, 0
    .set INPUT_STRIDE, PANEL_PAIR
    .set WEIGHT_STRIDE, WEIGHTS_PAIR

    .equ POINT, TILE_FRAME      /* on the stack: the point's inputs, weights and sums, and the end of the sums */

function nn_winograd_s8_products
    push    {r4-r11, lr}
    mov     r4, r3
    add     r3, r2, #6 * POINT_SUMS
    push    {r0-r3}
    sub     sp, #TILE_FRAME
    prepare_sums products
1:  first_step
    other_steps products
    ldr     r2, [sp, #POINT + 8]
    ldr     r0, [sp, #POINT]
    ldr     r1, [sp, #POINT + 4]
    ldr     r3, [sp, #POINT + 12]
    adds    r0, #8
    adds    r1, #16
    stmia   r2!, {r6-r12, lr}
    cmp     r2, r3
    str     r0, [sp, #POINT]
    str     r1, [sp, #POINT + 4]
    str     r2, [sp, #POINT + 8]
    bne     1b
    add     sp, #TILE_FRAME + 16
    pop     {r4-r11, pc}
end_function nn_winograd_s8_products

/* nn_winograd_s8_outputs(sums, rescales, place).
 *
 *   r0  sums        r2-r5   the NNRescale, then the offsets      r12  output
 *   r1  rescales    r6-r11  six sums, then four outputs          lr   the inverse of 3, modulo 2^32 */
    .equ OFFSETS, 0             /* on the stack */
    .equ SUMS_END, 12

function nn_winograd_s8_outputs
    push    {r4-r11, lr}
    ldm     r2, {r2-r5}
    add     r6, r0, #16
    push    {r3-r6}
    mov     r12, r2
    movw    lr, #0xAAAB
    movt    lr, #0xAAAA
1:  ldr     r7, [r0, #POINT_SUMS]
    ldr     r8, [r0, #2 * POINT_SUMS]
    ldr     r9, [r0, #3 * POINT_SUMS]
    ldr     r10, [r0, #4 * POINT_SUMS]
    ldr     r11, [r0, #5 * POINT_SUMS]
    ldr     r2, [r1]
    ldr     r3, [r1, #4]
    ldr     r6, [r0], #4
    add     r4, r7, r8                  /* even */
    sub     r5, r7, r8                  /* odd */
    add     r8, r9, r10                 /* far even */
    sub     r9, r9, r10                 /* far odd */
    sub     r10, r8, r4, lsl #2
    sub     r8, r8, r4
    sub     r7, r9, r5, lsl #1
    rsb     r9, r5, r9, lsl #1
    mul     r10, r10, lr
    add     r11, r2, r11, lsl #1
    mul     r7, r7, lr
    mla     r8, r8, lr, r2
    add     r6, r10, r6, lsl #1
    mla     r9, r9, lr, r11
    ldr     r5, [r1, #12]
    ldr     r4, [r1, #8]
    add     r7, r2, r7, asr #1
    add     r6, r2, r6, asr #2
    adds    r1, #16
    multiply_two 1, r8, r9, r10, r11
    multiply_two 1, r7, r6, r10, r11
  .irp sum, r8, r9, r7, r6
    asr     \sum, \sum, r5
  .endr
    saturate r8, r9, r7, r6
    ldr     r4, [sp, #OFFSETS + 8]
    ldr     r3, [sp, #OFFSETS + 4]
    ldr     r2, [sp, #OFFSETS]
    ldr     r5, [sp, #SUMS_END]
    strb    r9, [r12, r4]
    strb    r8, [r12, r3]
    cmp     r0, r5
    strb    r7, [r12, r2]
    strb    r6, [r12], #1
    bne     1b
    add     sp, #16
    pop     {r4-r11, pc}
end_function nn_winograd_s8_outputs
#endif
