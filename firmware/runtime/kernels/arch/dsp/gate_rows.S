/* nn_gate_rows_one and _four(inputs, weights, words, sums, rows): 16 MACs in 23 and in 17 cycles of a Cortex-M4, before
 * flash waits. The second waits a quarter as often.
 *
 *   one:   r0 inputs   r1 weights   r2, r3 two pairs of inputs     r4-r7 four rows' weights   r8-r11 the sums
 *   four:  r0 inputs   r1 weights   r2, r3 a pair of two steps     r4, r5 two rows' weights   r6-r12, lr the sums */
#include "assembly.h"

#if NN_DSP
    .equ INPUTS, 0
    .equ TURNS_END, 4           /* of the inputs that the unrolled loop takes */
    .equ INPUTS_END, 8
    .equ SUMS, 12
    .equ SUMS_END, 16
    .equ FRAME, 20
    .equ ROWS, FRAME + 36

/* A word's inputs take 1 << `size` bytes, and `unroll` is a power of two. */
.macro enter size, unroll
    push    {r4-r11, lr}
    ldr     r6, [sp, #ROWS - FRAME]
    add     r6, r3, r6, lsl #1
    mov     r5, r3
    add     r4, r0, r2, lsl #\size
    bic     r2, #\unroll - 1
    add     r2, r0, r2, lsl #\size
    push    {r0, r2, r4-r6}
.endm

.macro words word, count, input_bytes, weight_bytes, end
1:  .set .Lindex, 0
  .rept \count
    \word
    .set .Lindex, .Lindex + 1
  .endr
    ldr     r2, [sp, #\end]
    adds    r1, #\weight_bytes * \count
    adds    r0, #\input_bytes * \count
    cmp     r0, r2
    bne     1b
.endm

.macro all_words word, unroll, input_bytes, weight_bytes
    ldr     r0, [sp, #INPUTS]
    ldr     r2, [sp, #TURNS_END]
    ldr     r3, [sp, #INPUTS_END]
    cmp     r0, r2
    beq     2f
    words   \word, \unroll, \input_bytes, \weight_bytes, TURNS_END
    ldr     r3, [sp, #INPUTS_END]
    cmp     r0, r3
    beq     3f
2:  words   \word, 1, \input_bytes, \weight_bytes, INPUTS_END
3:
.endm

/* Leaves the two results as a pair in `a`. */
.macro rescale_two a, b, a_factor, b_factor
    smulwt  \a, \a, \a_factor
    smulwt  \b, \b, \b_factor
    asr     \a, \a_factor
    asr     \b, \b_factor
    add     \a, #1
    add     \b, #1
    ssat    \a, #16, \a, asr #1
    ssat    \b, #16, \b, asr #1
    pkhbt   \a, \a, \b, lsl #16
.endm

/* Its odd bytes are in lr, and so will be the next row's. A Cortex-M7 does each SXTB16 beside the SMLAD after it. */
.macro row sum, weights, next
    sxtb16  \weights, \weights
    smlad   \sum, r3, lr, \sum
  .ifnb \next
    sxtb16  lr, \next, ror #8
  .endif
    smlad   \sum, r2, \weights, \sum
.endm

.macro word_of_one
    ldr     r4, [r1, #16 * .Lindex]
    ldr     r5, [r1, #16 * .Lindex + 4]
    ldr     r6, [r1, #16 * .Lindex + 8]
    ldr     r7, [r1, #16 * .Lindex + 12]
    ldr     r2, [r0, #8 * .Lindex]
    ldr     r3, [r0, #8 * .Lindex + 4]
    sxtb16  lr, r4, ror #8
    row     r8, r4, r5
    row     r9, r5, r6
    row     r10, r6, r7
    row     r11, r7
.endm

function nn_gate_rows_one
    enter   3, 8
    mov     r12, r3
.Lfour_rows:
    ldmia   r1!, {r8-r11}
    all_words word_of_one, 8, 8, 16
    ldmia   r1!, {r4-r7}
    ldr     r2, [sp, #SUMS_END]
    rescale_two r8, r9, r4, r5
    rescale_two r10, r11, r6, r7
    stmia   r12!, {r8, r10}
    cmp     r12, r2
    bne     .Lfour_rows
    add     sp, #FRAME
    pop     {r4-r11, pc}
end_function nn_gate_rows_one

.macro pair_of_four index
    ldr     r5, [r1, #4 * (\index)]
    ldr     r2, [r0, #16 * (\index)]
    ldr     r3, [r0, #16 * (\index) + 4]
    sxtb16  r4, r5
    sxtb16  r5, r5, ror #8
    smlad   r6, r2, r4, r6
    smlad   r7, r2, r5, r7
    smlad   r8, r3, r4, r8
    smlad   r9, r3, r5, r9
    ldr     r2, [r0, #16 * (\index) + 8]
    ldr     r3, [r0, #16 * (\index) + 12]
    smlad   r10, r2, r4, r10
    smlad   r11, r2, r5, r11
    smlad   r12, r3, r4, r12
    smlad   lr, r3, r5, lr
.endm

.macro word_of_four
    pair_of_four (2 * .Lindex)
    pair_of_four (2 * .Lindex + 1)
.endm

function nn_gate_rows_four
    enter   5, 4
.Ltwo_rows:
    ldmia   r1!, {r6, r7}
  .irp sum, r8, r10, r12
    mov     \sum, r6
  .endr
  .irp sum, r9, r11, lr
    mov     \sum, r7
  .endr
    all_words word_of_four, 4, 32, 8
    ldmia   r1!, {r4, r5}
    ldr     r0, [sp, #SUMS]
    ldr     r2, [sp, #ROWS]
    ldr     r3, [sp, #SUMS_END]
    rescale_two r6, r7, r4, r5
    rescale_two r8, r9, r4, r5
    rescale_two r10, r11, r4, r5
    rescale_two r12, lr, r4, r5
    add     r4, r0, r2, lsl #1
    str     r10, [r0, r2, lsl #2]
    str     r6, [r0], #4
    str     r8, [r4]
    str     r12, [r4, r2, lsl #2]
    str     r0, [sp, #SUMS]
    cmp     r0, r3
    bne     .Ltwo_rows
    add     sp, #FRAME
    pop     {r4-r11, pc}
end_function nn_gate_rows_four
#endif
