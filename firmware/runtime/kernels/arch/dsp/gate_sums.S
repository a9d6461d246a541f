/* nn_gate_sums_one, _unbiased and _two(shape, inputs, weights, sums): 16 MACs in 20 and in 15 cycles of a Cortex-M4,
 * before flash waits.
 *
 *   r0 inputs    r2, r3  a pair of inputs of each step    r6-r9        the first step's sums
 *   r1 weights   r4, r5  their weights                    r10-r12, lr  the second step's
 *
 * With two steps that is every register, so all else lives on the stack. Each unit enters the unrolled loop part of
 * the way in, with both pointers moved back to match. */
#include "assembly.h"

#if NN_DSP
    .equ INPUTS, 0              /* With one step, the first four are in r10-r12 and lr. */
    .equ INPUTS_END, 4
    .equ REWIND, 8
    .equ ENTRY, 12
    .equ SUMS, 16
    .equ SUMS_END, 20
    .equ FACTORS, 24
    .equ FRAME, FACTORS + 64

.macro each_step steps, weights, sum, second_sum
    smlad   \sum, r2, \weights, \sum
  .if \steps == 2
    smlad   \second_sum, r3, \weights, \second_sum
  .endif
.endm

/* A Cortex-M7 does each SXTB16 beside the SMLAD after it, which must not need its result. */
.macro pair steps, index
    ldr.n   r2, [r0, #4 * \steps * \index]
  .if \steps == 2
    ldr.n   r3, [r0, #8 * \index + 4]
  .endif
    ldr.n   r4, [r1, #8 * \index]
    ldr.n   r5, [r1, #8 * \index + 4]
    each_step \steps, r4, r7, r11
    sxtb16  r4, r4
    each_step \steps, r5, r9, lr
    sxtb16  r5, r5
    each_step \steps, r4, r6, r10
    each_step \steps, r5, r8, r12
.endm

.macro clear sums:vararg
  .irp sum, \sums
    mov     \sum, #0
  .endr
.endm

/* Takes the high gates' sums from the shared ones, and adds the biases in r2-r5. */
.macro separate biased, a, b, c, d
    sub     \b, \a
    sub     \d, \c
  .if \biased
    add     \a, r2
    add     \b, r3, \b, asr #8
    add     \c, r4
    add     \d, r5, \d, asr #8
  .else
    asr     \b, #8
    asr     \d, #8
  .endif
.endm

/* With the NNGateFactor in r2-r5. Where there is no second rounding, USAT keeps the sign out of the addend. */
.macro rescale_sum sum
    lsl     \sum, r2
    add     r0, r4, \sum, asr #31
    usat    r0, #31, r0
    smmlar  \sum, \sum, r3, r0
    asr     \sum, r5
    ssat    \sum, #16, \sum
.endm

.macro rescale_gate steps, gate, sum, second_sum
    ldr     r2, [sp, #FACTORS + 16 * \gate]
    ldr     r3, [sp, #FACTORS + 16 * \gate + 4]
    ldr     r4, [sp, #FACTORS + 16 * \gate + 8]
    ldr     r5, [sp, #FACTORS + 16 * \gate + 12]
    rescale_sum \sum
  .if \steps == 2
    rescale_sum \second_sum
  .endif
.endm

.macro store_four a, b, c, d, offset
    strh    \a, [r2, #\offset]
    strh    \b, [r2, #\offset + 2]
    strh    \c, [r2, #\offset + 4]
    strh    \d, [r2, #\offset + 6]
.endm

.macro gate_sums name, steps, biased, pair_bytes
    .set UNROLL, 16 / \steps
function \name
    push    {r4-r11, lr}
    add     r12, r0, #40            /* the factors go on the stack, the last two first */
    ldmia   r12, {r4-r11}
    push    {r4-r11}
    ldmdb   r12, {r4-r11}
    push    {r4-r11}
    ldmia   r0, {r4, r5}            /* units, pairs */
    negs    r7, r5
    and     r7, r7, #UNROLL - 1     /* pairs to skip */
    adr     r0, 2f
    movs    r6, #\pair_bytes
    mla     lr, r7, r6, r0
    add     lr, #1
    lsl     r12, r7, #3
    sub     r10, r1, r7, lsl #1 + \steps
    add     r11, r1, r5, lsl #1 + \steps
    add     r4, r3, r4, lsl #2 + \steps
    push    {r3, r4}
    push    {r10-r12, lr}
    mov     r1, r2

1:  clear   r6, r7, r8, r9
  .if \steps == 2
    ldr     r2, [sp, #REWIND]
    ldr     r3, [sp, #ENTRY]
    ldr     r0, [sp, #INPUTS]
    subs    r1, r1, r2
    clear   r10, r11, r12, lr
    bx      r3
  .else
    mov     r0, r10
    sub     r1, r12
    bx      lr
  .endif

    .balign 4
2:  .set INDEX, 0
  .rept UNROLL
    pair    \steps, INDEX
    .set INDEX, INDEX + 1
  .endr
    adds    r0, #4 * \steps * UNROLL
    adds    r1, #8 * UNROLL
  .if \steps == 2
    ldr     r2, [sp, #INPUTS_END]
    cmp     r0, r2
  .else
    cmp     r0, r11
  .endif
    bne     2b

  .if \biased
    ldmia   r1!, {r2-r5}
  .endif
    separate \biased, r6, r7, r8, r9
  .if \steps == 2
    separate \biased, r10, r11, r12, lr
  .endif
    rescale_gate \steps, 0, r6, r10
    rescale_gate \steps, 1, r7, r11
    rescale_gate \steps, 2, r8, r12
    rescale_gate \steps, 3, r9, lr
    ldr     r2, [sp, #SUMS]
    ldr     r3, [sp, #SUMS_END]
    store_four r6, r7, r8, r9, 0
  .if \steps == 2
    store_four r10, r11, r12, lr, 8
  .endif
    adds    r2, #8 * \steps
    str     r2, [sp, #SUMS]
    cmp     r2, r3
    bne     1b
    add     sp, #FRAME
    pop     {r4-r11, pc}
end_function \name
.endm

    gate_sums nn_gate_sums_one, steps=1, biased=1, pair_bytes=30
    gate_sums nn_gate_sums_unbiased, steps=1, biased=0, pair_bytes=30
    gate_sums nn_gate_sums_two, steps=2, biased=1, pair_bytes=48
#endif
