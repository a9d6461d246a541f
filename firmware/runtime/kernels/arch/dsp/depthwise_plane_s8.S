/* The Filters of depthwise_plane_s8.c, (plane, weights, output, job), and its gathering.
 *
 *   r0  plane      r2-r6  weights and inputs       r8-r11  the sums of a tile    lr  tiles left
 *   r1  weights    r7     bytes between columns    r12     output
 *
 * Three lines of three taps are unrolled. The other filters keep r12 and lr on the stack while they loop.
 * Each macro for a line leaves r0 at the next line. */
#include "assembly.h"

#if NN_DSP
    .equ STEPS, 0               /* on the stack: the Job's first seven fields */
    .equ TILES, 20
    .equ CHANNELS, 24
    .equ PLANE, 28              /* at the channel's start */
    .equ OUTPUT, 32
    .equ TILE_OUTPUT, 36
    .equ TILES_LEFT, 40
    .equ WEIGHTS, 44
    .equ FILTER_LINES, 48
    .equ FILTER_WORDS, 52
    .equ FRAME, 60

.macro line_weights line
  .if !\line
    ldr     r8, [r1]
  .endif
    ldr     r2, [r1, #8 * \line + 4]
    ldr     r3, [r1, #8 * \line + 8]
.endm

/* The first line starts each sum from the bias, which is in r8. */
.macro start line, sum, inputs, weights
  .if \line
    smlad   \sum, \inputs, \weights, \sum
  .else
    smlad   \sum, \inputs, \weights, r8
  .endif
.endm

/* At a stride of 1, an even output takes whole pairs of taps and then a last tap; an odd one, a first tap and pairs. */
.macro three_taps line, width
    line_weights \line
    ldr     r5, [r0, r7]
  .if \width == 4
    ldr     r6, [r0, r7, lsl #1]
  .endif
    ldr     r4, [r0], #16
    start   \line, r9, r5, r3
  .if \width == 4
    start   \line, r10, r5, r2
    start   \line, r11, r6, r3
    smlabt  r10, r6, r3, r10
    smlatb  r11, r5, r2, r11
  .endif
    start   \line, r8, r4, r2
    smlatb  r9, r4, r2, r9
    smlabt  r8, r5, r3, r8
.endm

.macro three_taps_by_2 line, unused
    adds    r5, r0, r7
    line_weights \line
    ldr     r4, [r0, r7, lsl #1]
    ldr     r6, [r0, r7, lsl #2]
    ldr     r5, [r5, r7, lsl #1]
    start   \line, r10, r4, r2
    start   \line, r9, r4, r3
    start   \line, r11, r6, r3
    smlad   r10, r5, r3, r10
    ldr     r6, [r0, r7]
    ldr     r4, [r0], #16
    smlad   r11, r5, r2, r11
    smlad   r9, r6, r2, r9
    start   \line, r8, r6, r3
    smlad   r8, r4, r2, r8
.endm

/* Two taps of all four outputs, from the inputs of three columns and the weights in r2 and r3. */
.macro two_taps a, b, c
    smlad   r9, \b, r3, r9
    smlad   r10, \b, r2, r10
    smlad   r11, \c, r3, r11
    smlad   r8, \a, r2, r8
.endm

.macro five_taps
    add     r12, r0, r7
    ldr     r2, [r1]
    ldr     r3, [r1, #4]
    ldr     r5, [r0, r7]
    ldr     r6, [r0, r7, lsl #1]
    ldr     r12, [r12, r7, lsl #1]
    ldr     r4, [r0], #16
    two_taps r4, r5, r6
    smlatb  r9, r4, r2, r9
    smlatb  r11, r5, r2, r11
    ldr     r2, [r1, #8]
    ldr     r3, [r1, #12]
    adds    r1, #16
    two_taps r5, r6, r12
    smlabt  r8, r6, r3, r8
    smlabt  r10, r12, r3, r10
.endm

.macro five_taps_by_2
    add     r12, r0, r7
    ldr     r3, [r1, #4]
    ldr     r4, [r1, #8]
    ldr     r2, [r1]
    ldr     r5, [r0, r7, lsl #2]
    ldr     r6, [r12, r7, lsl #2]
    adds    r1, #12
    smlad   r10, r5, r4, r10
    smlad   r11, r5, r3, r11
    smlad   r11, r6, r4, r11
    ldr     r5, [r0, r7, lsl #1]
    ldr     r6, [r12, r7, lsl #1]
    smlad   r8, r5, r4, r8
    smlad   r9, r5, r3, r9
    smlad   r10, r5, r2, r10
    smlad   r9, r6, r4, r9
    smlad   r10, r6, r3, r10
    smlad   r11, r6, r2, r11
    ldr     r6, [r12]
    ldr     r5, [r0], #16
    smlad   r8, r6, r3, r8
    smlad   r9, r6, r2, r9
    smlad   r8, r5, r2, r8
.endm

/* Moves r0 back over the line's columns, which are its words >> `shift`, and on to the next line. */
.macro next_line shift
    ldr     r2, [sp, #FILTER_WORDS]
    adds    r0, #16
  .if \shift
    lsrs    r2, r2, #\shift
  .endif
    mls     r0, r2, r7, r0
.endm

.macro any_taps
    ldr     r2, [r1]
    ldr     r4, [r0]
    ldr     r5, [r0, r7]
    ldr     r12, [sp, #FILTER_WORDS]
    smlatb  r9, r4, r2, r9
    smlatb  r11, r5, r2, r11
4:  ldr     r3, [r1, #4]
    ldr     r6, [r0, r7, lsl #1]
    ldr     r2, [r1], #8
    add     r0, r7
    two_taps r4, r5, r6
    mov     r4, r5
    mov     r5, r6
    subs    r12, #2
    bne     4b
    smlabt  r8, r4, r3, r8
    smlabt  r10, r5, r3, r10
    next_line 1
.endm

.macro any_taps_by_2
    ldr     r3, [r0]
    ldr     r12, [sp, #FILTER_WORDS]
4:  add     r0, r7
    subs    r12, #1
    ldr     r4, [r0]
    ldr     r5, [r0, r7]
    ldr     r6, [r0, r7, lsl #1]
    ldr     r2, [r1], #4
    smlad   r8, r3, r2, r8
    smlad   r9, r4, r2, r9
    smlad   r10, r5, r2, r10
    smlad   r11, r6, r2, r11
    mov     r3, r4
    bne     4b
    next_line 0
.endm

/* Each of these two sums a tile, and loads the rest of the NNRescale. */
.macro unrolled line, width
    \line   0, \width
    \line   1, \width
    \line   2, \width
    ldr     r3, [r1, #28]
    ldr     r4, [r1, #32]
    ldr     r5, [r1, #36]
.endm

.macro looped line, width
    str     r12, [sp, #TILE_OUTPUT]
    str     lr, [sp, #TILES_LEFT]
    ldr     r1, [sp, #WEIGHTS]
    ldr     lr, [sp, #FILTER_LINES]
    ldr     r8, [r1], #4
  .irp sum, r9, r10, r11
    mov     \sum, r8
  .endr
3:  \line
    subs    lr, lr, #1
    bne     3b
    ldr     r3, [r1]
    ldr     r4, [r1, #4]
    ldr     r5, [r1, #8]
    ldr     r12, [sp, #TILE_OUTPUT]
    ldr     lr, [sp, #TILES_LEFT]
.endm

.macro finish signed, width, sums:vararg
    multiply_two \signed, r8, r9, r2, r6
  .if \width == 4
    multiply_two \signed, r10, r11, r2, r6
  .endif
  .irp sum, \sums
    asr     \sum, \sum, r5
  .endr
    saturate \sums
.endm

.macro filter name, tile, line, signed=1, width=4
function \name
    push    {r4-r11, lr}
    sub     sp, #FRAME
    mov     r12, r2
    ldm     r3, {r2-r11}
    stm     sp, {r2-r8}
    str     r10, [sp, #FILTER_LINES]
    str     r11, [sp, #FILTER_WORDS]
    mov     lr, r7
    mov     r7, r9
1:  str     r0, [sp, #PLANE]
    str     r12, [sp, #OUTPUT]
  .ifc \tile, looped
    str     r1, [sp, #WEIGHTS]
  .endif

2:  \tile   \line, \width
  .if \width == 4
    finish  \signed, 4, r8, r9, r10, r11
    ldr     r4, [sp, #STEPS + 8]
    ldr     r3, [sp, #STEPS + 4]
  .else
    finish  \signed, 2, r8, r9
  .endif
    ldr     r2, [sp, #STEPS]
    ldr     r5, [sp, #STEPS + 12]
    ldr     r6, [sp, #STEPS + 16]
  .if \width == 4
    strb    r11, [r12, r4]
    strb    r10, [r12, r3]
  .endif
    strb    r9, [r12, r2]
    strb    r8, [r12]
    add     r0, r6
    subs    lr, lr, #1
    add     r12, r5
    bne     2b

    ldr     r0, [sp, #PLANE]
    ldr     r12, [sp, #OUTPUT]
    ldr     r2, [sp, #CHANNELS]
    ldr     lr, [sp, #TILES]
  .ifc \tile, looped
    adds    r1, #12
  .else
    adds    r1, #40
  .endif
    adds    r0, #4
    add     r12, r12, #1
    subs    r2, #1
    str     r2, [sp, #CHANNELS]
    bne     1b
    add     sp, #FRAME
    pop     {r4-r11, pc}
end_function \name
.endm

    filter nn_depthwise_3x3, unrolled, three_taps
    filter nn_depthwise_3x3_rectified, unrolled, three_taps, signed=0
    filter nn_depthwise_3x3_half, unrolled, three_taps, width=2
    filter nn_depthwise_3x3_half_rectified, unrolled, three_taps, signed=0, width=2
    filter nn_depthwise_3x3_by_2, unrolled, three_taps_by_2
    filter nn_depthwise_3x3_by_2_rectified, unrolled, three_taps_by_2, signed=0
    filter nn_depthwise_5, looped, five_taps
    filter nn_depthwise_5_by_2, looped, five_taps_by_2
    filter nn_depthwise_any, looped, any_taps
    filter nn_depthwise_any_by_2, looped, any_taps_by_2

/* nn_depthwise_plane_s8_gather(plane, input, columns). The input may be unaligned, so it is read with LDR alone.
 *
 *   r0      plane           r3, r4  their steps    r8  cell       r10  input           r12  lines left
 *   r1, r2  the two inputs  r5-r7   spare          r9  Columns    r11  columns left    lr   cells inside the image */
    .equ CELL_STEP, 12          /* struct Columns */
    .equ LINE_STEP, 16
    .equ LINES, 20
    .equ SKIP, 24
    .equ PADDING, 28

/* With the two steps in r5 and r6. */
.macro next_cell from, step
    cmp     r8, lr
    ittee   lo
    mlalo   \from, r8, r5, r10
    movlo   \step, r6
    addhs   \from, r9, #PADDING
    movhs   \step, #0
    add     r8, r8, #1
.endm

.macro gather_cell
    ldr     r5, [r1]
    ldr     r6, [r2]
    add     r1, r3
    add     r2, r4
    pkhtb   r7, r6, r5, asr #16
    pkhbt   r5, r5, r6, lsl #16
    sxtb16  r6, r7, ror #8
    str     r6, [r0, #12]
    sxtb16  r7, r7
    str     r7, [r0, #8]
    sxtb16  r6, r5, ror #8
    str     r6, [r0, #4]
    sxtb16  r5, r5
    str     r5, [r0], #16
.endm

function nn_depthwise_plane_s8_gather
    push    {r4-r11, lr}
    mov     r9, r2
    mov     r10, r1
    ldm     r2, {r8, r11, lr}
1:  ldr     r5, [r9, #CELL_STEP]
    ldr     r6, [r9, #LINE_STEP]
    ldr     r12, [r9, #LINES]
    next_cell r1, r3
    next_cell r2, r4
    adds    r12, r12, #1
    lsrs    r12, r12, #1
    bcc     3f
2:  gather_cell
3:  gather_cell
    subs    r12, r12, #1
    bne     2b
    ldr     r5, [r9, #SKIP]
    subs    r11, #1
    add     r0, r5
    bne     1b
    pop     {r4-r11, pc}
end_function nn_depthwise_plane_s8_gather
#endif
