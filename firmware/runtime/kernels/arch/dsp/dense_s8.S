/* nn_dense_s8_row(input, weights, words, output, channels): 16 MACs in 20 cycles of a Cortex-M4 and in 10 of a
 * Cortex-M7, before flash waits.
 *
 *   r0 input     r2     words left       r3, r12  the input's even and odd bytes
 *   r1 weights   r4-r7  four weights     r8-r11   two low sums, each followed by its shared one */
#include "assembly.h"

#if NN_DSP
    .equ UNROLL, 8
    .equ CHUNK_WORDS, 120           /* the most that dense_s8.c allows, in whole turns */

    .equ OUTPUT, 8                  /* on the stack, after the input and its words */
    .equ CHANNELS, 48

/* The four things that are done with a word of weights, in their order. */
.macro load n, weights, inputs, low, shared
    ldr     \weights, [r1, #16 * .Lindex + 4 * \n]
.endm

.macro add_both n, weights, inputs, low, shared
    smlad   \shared, \inputs, \weights, \shared
.endm

.macro narrow n, weights, inputs, low, shared
    sxtb16  \weights, \weights
.endm

.macro add_low n, weights, inputs, low, shared
    smlad   \low, \inputs, \weights, \low
.endm

#define W0 0, r4, r3, r8, r9
#define W1 1, r5, r12, r8, r9
#define W2 2, r6, r3, r10, r11
#define W3 3, r7, r12, r10, r11

#if NN_DUAL_ISSUE
/* Each line takes a cycle. A word's last two channels are done while the next word loads. */
.macro word
    ldr     lr, [r0, #4 * .Lindex];     add_both W2
    narrow  W2;                         add_both W3
    load    W0;                         add_low W2
    narrow  W3;                         load    W1
    sxtb16  r3, lr;                     add_low W3
    sxtb16  r12, lr, ror #8;            add_both W0
    narrow  W0;                         add_both W1
    narrow  W1;                         load    W2
    load    W3;                         add_low W0
    add_low W1
.endm
#else
/* Loads are quicker in a row. */
.macro word
    ldr     r3, [r0, #4 * .Lindex]
    load W0; load W1; load W2; load W3
    sxtb16  r12, r3, ror #8
    sxtb16  r3, r3
    add_both W0; narrow W0; add_low W0
    add_both W1; narrow W1; add_low W1
    add_both W2; narrow W2; add_low W2
    add_both W3; narrow W3; add_low W3
.endm
#endif

.macro words count
    .set .Lindex, 0
  .rept \count
    word
    .set .Lindex, .Lindex + 1
  .endr
    adds    r0, #4 * \count
    adds    r1, #16 * \count
    subs    r2, #\count
.endm

function nn_dense_s8_row
    push    {r0, r2-r11, lr}
.Lgroup:
    ldr     r0, [sp]
    ldr     r2, [sp, #4]
  .irp sum, r8, r9, r10, r11
    mov     \sum, #0
  .endr

    /* Between chunks, r9 and r11 hold the high channels' sums. */
.Lchunk:
    subs    r3, r2, #CHUNK_WORDS
    it      gt
    movgt   r2, #CHUNK_WORDS
    push    {r3, r9, r11}
    mov     r9, r8
    mov     r11, r10
#if NN_DUAL_ISSUE
    movs    r6, #0                  /* The word before the first adds nothing. */
    movs    r7, #0
#endif
    subs    r2, #UNROLL
    blo     2f
1:  words   UNROLL
    bhs     1b
2:  adds    r2, #UNROLL
    beq     4f
3:  words   1
    bne     3b
4:
#if NN_DUAL_ISSUE
    add_both W2; narrow W2; add_both W3; narrow W3; add_low W2; add_low W3
#endif
    pop     {r2, r4, r5}
    sub     r9, r8
    sub     r11, r10
    cmp     r2, #0
    add     r9, r4, r9, asr #8
    add     r11, r5, r11, asr #8
    bgt     .Lchunk

    ldr     r6, [sp, #OUTPUT]
    ldr     r7, [sp, #CHANNELS]
  .irp sum, r8, r9, r10, r11
    ldmia   r1!, {r2-r5}
    rescale \sum, r0
    strb    \sum, [r6], #1
    subs    r7, #1
    beq     5f
  .endr
    str     r6, [sp, #OUTPUT]
    str     r7, [sp, #CHANNELS]
    b       .Lgroup
5:  add     sp, #12
    pop     {r4-r11, pc}
end_function nn_dense_s8_row
#endif
