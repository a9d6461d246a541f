/* nn_matmul_s8_tiles(r0 Tiles, r1 columns, r2 output). The rows are doubled, so the sums are too. */
#include "tile_loop.h"

#if NN_DSP
    .equ COLUMNS, TILE_FRAME    /* on the stack */
    .equ OUTPUT, COLUMNS + 4
    .equ ROWS_END, OUTPUT + 4
    .equ PITCH, ROWS_END + 4
    .equ MULTIPLIER, PITCH + 4
    .equ ROUNDING, MULTIPLIER + 4
    .equ SHIFT, ROUNDING + 4
    .equ FRAME, SHIFT + 4

    .set PACKED, 0
    .set BIASED, 0
    .set INPUT_STRIDE, 8
    .set WEIGHT_STRIDE, 16

/* A product is not there at once, so the two before are finished in between. */
.macro finish_two a, b, earlier:vararg
    multiply_two 1, \a, \b, r2, r1
    saturate \earlier
    asr     \a, \a, r5
    asr     \b, \b, r5
.endm

.macro store row, a, b, c, d
    strb    \a, [\row]
    strb    \b, [\row, #1]
    strb    \c, [\row, #2]
    strb    \d, [\row, #3]
.endm

function nn_matmul_s8_tiles
    push    {r4-r11, lr}
    sub     sp, #FRAME
    strd    r1, r2, [sp, #COLUMNS]
    ldm     r0, {r0, r2-r8}
    strd    r2, r3, [sp, #ROWS_END]
    strd    r6, r7, [sp, #MULTIPLIER]
    str     r8, [sp, #SHIFT]
    prepare_sums nn_matmul_s8_tiles
    b       1f
    other_steps nn_matmul_s8_tiles
    ldr     r3, [sp, #MULTIPLIER]
    ldr     r4, [sp, #ROUNDING]
    ldr     r5, [sp, #SHIFT]
    finish_two r6, r10
    finish_two r7, r11, r6, r10
    finish_two r8, r12, r7, r11
    finish_two r9, lr, r8, r12
    ldr     r2, [sp, #OUTPUT]
    ldr     r3, [sp, #PITCH]
    ldr     r4, [sp, #ROWS_END]
    ldr     r1, [sp, #COLUMNS]
    adds    r5, r2, r3
    saturate r9, lr
    add     r3, r5
  .if STEPS_BEHIND
    adds    r0, #INPUT_STRIDE * STEPS_BEHIND
  .endif
    cmp     r0, r4
    store   r5, r10, r11, r12, lr
    store   r2, r6, r7, r8, r9
    str     r3, [sp, #OUTPUT]
    beq     2f
1:  first_step
2:  add     sp, #FRAME
    pop     {r4-r11, pc}
end_function nn_matmul_s8_tiles
#endif
