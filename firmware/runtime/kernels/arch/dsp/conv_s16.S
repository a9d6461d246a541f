/* nn_conv_s16_sums(panel, weights, sums, pairs) */
#include "tile_loop.h"

#if NN_DSP
    .set PACKED, 0
    .set BIASED, 0
    .set INPUT_STRIDE, 8
    .set WEIGHT_STRIDE, 16

    .equ WEIGHTS, TILE_FRAME    /* on the stack */
    .equ SUMS, WEIGHTS + 4

function nn_conv_s16_sums
    push    {r1, r2, r4-r11, lr}
    sub     sp, #TILE_FRAME
    mov     r4, r3
    prepare_sums tiles
1:  first_step
    other_steps tiles
    ldr     r2, [sp, #SUMS]
    ldr     r1, [sp, #WEIGHTS]
    adds    r0, #INPUT_STRIDE * STEPS_BEHIND
    stmia   r2!, {r6-r12, lr}
    cmp     r0, r1
    str     r2, [sp, #SUMS]
    bne     1b
    add     sp, #TILE_FRAME + 8
    pop     {r4-r11, pc}
end_function nn_conv_s16_sums
#endif
