/* nn_matrix_f32_block(weights, pitch, inputs, rows, sums): 16 MACs in 55 cycles of a Cortex-M4, before flash waits.
 *
 *   r0 weights   r2 inputs      s0-s15  the sums     s24 an input
 *   r1 pitch     r3 their end   s16-s23 eight weights */
#include "products_f32.h"

#if NN_FPU
.macro eight offset, a, b, c, d, e, f, g, h
    load_floats r0, \offset, s16, s17, s18, s19, s20, s21, s22, s23
    add_products \a, \b, \c, \d, s24, s24, s24, s24, s16, s17, s18, s19
    add_products \e, \f, \g, \h, s24, s24, s24, s24, s20, s21, s22, s23
.endm

function nn_matrix_f32_block
    ldr     r12, [sp]
    vpush   {s16-s31}
    vldm    r12, {s0-s15}
    add     r3, r2, r3, lsl #2
1:  vldr    s24, [r2]
    eight   0, s0, s1, s2, s3, s4, s5, s6, s7
    eight   32, s8, s9, s10, s11, s12, s13, s14, s15
    adds    r2, #4
    add     r0, r0, r1, lsl #2
    cmp     r2, r3
    bne     1b
    vstm    r12, {s0-s15}
    vpop    {s16-s31}
    bx      lr
end_function nn_matrix_f32_block
#endif
