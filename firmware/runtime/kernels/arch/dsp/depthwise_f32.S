/* nn_depthwise_f32_fours and _ones(job): a tile is four channels of four pixels, or of one. The first takes 63 cycles
 * of a Cortex-M4 for 16 MACs.
 *
 *   r0 the job     r4-r7  the pixels' inputs   r10 row_skip       s0-s15   the sums, [pixel][channel]
 *   r1 weights     r8     tap_step             r11 weights_skip   s16-s19  four channels' weights
 *   r2 taps left   r9     pitch                r12 output         s20-s27  two pixels' inputs
 *   r3 rows left                               lr  tiles left */
#include "products_f32.h"

#if NN_FPU
    .equ INPUT, 0                   /* in the job */
    .equ WEIGHTS, 4
    .equ BIAS, 8
    .equ OUTPUT, 12
    .equ BLOCKS, 16
    .equ TILES, 20
    .equ ROWS, 24
    .equ TAPS, 28
    .equ PIXEL_STEP, 32
    .equ TILE_SKIP, 36
    .equ TAP_STEP, 40

.macro two_pixels first, second, a, b, c, d, e, f, g, h
    load_floats \first, 0, s20, s21, s22, s23
  .ifnb \second
    load_floats \second, 0, s24, s25, s26, s27
  .endif
    add_products \a, \b, \c, \d, s20, s21, s22, s23, s16, s17, s18, s19
  .ifnb \second
    add_products \e, \f, \g, \h, s24, s25, s26, s27, s16, s17, s18, s19
  .endif
.endm

.macro move_inputs pixels, step
    add     r4, \step
  .if \pixels == 4
    add     r5, \step
    add     r6, \step
    add     r7, \step
  .endif
.endm

.macro tiles name, pixels, sums:vararg
function \name
    push    {r4-r11, lr}
    vpush   {s16-s31}
    add     r1, r0, #TAP_STEP
    ldm     r1, {r8-r11}
1:  ldr     r4, [r0, #INPUT]
    ldr     r12, [r0, #OUTPUT]
    ldr     lr, [r0, #TILES]
  .if \pixels == 4
    ldr     r1, [r0, #PIXEL_STEP]
    adds    r5, r4, r1
    adds    r6, r5, r1
    adds    r7, r6, r1
  .endif

2:  ldr     r2, [r0, #BIAS]
    ldr     r1, [r0, #WEIGHTS]
    ldr     r3, [r0, #ROWS]
  .irp four, \sums
    vldm    r2, {\four}
  .endr
3:  ldr     r2, [r0, #TAPS]
4:  load_floats r1, 0, s16, s17, s18, s19
  .if \pixels == 4
    two_pixels r4, r5, s0, s1, s2, s3, s4, s5, s6, s7
    two_pixels r6, r7, s8, s9, s10, s11, s12, s13, s14, s15
  .else
    two_pixels r4, , s0, s1, s2, s3
  .endif
    add     r1, r9
    move_inputs \pixels, r8
    subs    r2, #1
    bne     4b
    add     r1, r11
    move_inputs \pixels, r10
    subs    r3, #1
    bne     3b
    ldr     r1, [r0, #TILE_SKIP]
  .irp four, \sums
    vstm    r12, {\four}
    add     r12, r9
  .endr
    move_inputs \pixels, r1
    subs    lr, #1
    bne     2b

    ldm     r0, {r1-r5}
  .irp pointer, r1, r2, r3, r4
    adds    \pointer, #16
  .endr
    subs    r5, #1
    stm     r0, {r1-r5}
    bne     1b
    vpop    {s16-s31}
    pop     {r4-r11, pc}
end_function \name
.endm

    tiles   nn_depthwise_f32_fours, 4, s0-s3, s4-s7, s8-s11, s12-s15
    tiles   nn_depthwise_f32_ones, 1, s0-s3
#endif
