/* nn_conv_f32_tiles(job): 16 MACs in 41 cycles of a Cortex-M4, and in 21 of a Cortex-M7.
 *
 *   r0 sources     r4-r7  four pixels              r10 output    s0-s15   the sums, [pixel][channel]
 *   r1 runs left   r8     bytes from the first     r11 pitch     s16-s19  four channels' weights
 *   r2 length             tile's inputs to these   r12 the job   s20-s23  four pixels' inputs
 *   r3 weights     r9     tiles left               lr  inputs left */
#include "products_f32.h"

#if NN_FPU
    .equ UNROLL, 4

    .equ TILES, 16                  /* in the job */
    .equ START, 28
    .equ ADVANCE, 36

.macro pixel input, a, b, c, d
    add_products \a, \b, \c, \d, \input, \input, \input, \input, s16, s17, s18, s19
.endm

/* A Cortex-M7 takes the first three loads after a product one by one, and then neighbours in pairs. */
.macro step index
    vldr    s20, [r4, #4 * \index]
    vldr    s21, [r5, #4 * \index]
    vldr    s22, [r6, #4 * \index]
    load_floats r3, 16 * \index, s16, s17, s18, s19
    vldr    s23, [r7, #4 * \index]
    pixel   s20, s0, s1, s2, s3
    pixel   s21, s4, s5, s6, s7
    pixel   s22, s8, s9, s10, s11
    pixel   s23, s12, s13, s14, s15
.endm

.macro advance steps
    adds    r3, #16 * \steps
  .irp source, r4, r5, r6, r7
    adds    \source, #4 * \steps
  .endr
    subs    lr, #\steps
.endm

function nn_conv_f32_tiles
    push    {r4-r11, lr}
    vpush   {s16-s31}
    mov     r12, r0
    adds    r0, #TILES
    ldm     r0, {r9-r11}
    lsl     r11, #2
    mov     r8, #0
.Ltile:
    ldrd    r0, r1, [r12, #START]
  .irp sums, s0-s3, s4-s7, s8-s11, s12-s15
    vldm    r0, {\sums}
    add     r0, r0, r1, lsl #2
  .endr
    str     r0, [r12, #START]
    ldm     r12, {r0-r3}
    b       .Lnext
.Lrun:
    ldmia   r0!, {r4-r7}
  .irp source, r4, r5, r6, r7
    add     \source, r8
  .endr
    subs    lr, r2, #UNROLL
    blo     2f
1:
  .irp index, 0, 1, 2, 3
    step    \index
  .endr
    advance UNROLL
    bhs     1b
2:  adds    lr, #UNROLL
    bne     .Lremainder
.Lnext:
    subs    r1, #1
    bhs     .Lrun
  .irp sums, s0-s3, s4-s7, s8-s11, s12-s15
    vstm    r10, {\sums}
    add     r10, r11
  .endr
    ldr     r0, [r12, #ADVANCE]
    add     r8, r8, r0, lsl #2
    subs    r9, #1
    bne     .Ltile
    vpop    {s16-s31}
    pop     {r4-r11, pc}

.Lremainder:
    step    0
    advance 1
    bne     .Lremainder
    b       .Lnext
end_function nn_conv_f32_tiles
#endif
