/* Macros for the sums of a tile, two pixels by four channels, as tile.h describes them. A step is 16 MACs. It takes a
 * Cortex-M4 16 cycles, or 15 with packed weights, and a core with dual issue 8.
 *
 *   r0 inputs     r2, r3  a pair of each pixel        r6-r9        sums of pixel 0
 *   r1 weights    r4, r5  a pair of two channels      r10-r12, lr  sums of pixel 1
 *
 * That is every register, so all counts live on the stack. The first step starts the sums, and the rest enter an
 * unrolled loop part of the way in. With dual issue, the last step reads the inputs and the first weights of one more.
 *
 * Set INPUT_STRIDE and WEIGHT_STRIDE, in bytes, PACKED and BIASED before each use. Biased sums start from the four
 * words before the weights. Packed weights hold channels 0 and 2 in one word, as 256 * first + second, and channels 1
 * and 3 in the next. The sums of 0 and 1 are then of those numbers. */
/* clang-format off */
#include "assembly.h"

#if NN_DSP
    .equ UNROLL, 8
    .equ STEPS_BEHIND, !NN_DUAL_ISSUE   /* how far both pointers stay short of the end */

    .equ WEIGHTS_END, 0         /* on the stack */
    .equ REWIND, 4              /* in the inputs */
    .equ ENTRY, 8
    .equ TILE_FRAME, 12

/* Every step but the last must be as long as the others, so the short encoding is used only if it reaches them all. */
.macro load register, base, offset, stride
  .if \stride * UNROLL <= 128 && \offset < 128
    ldr.n   \register, [\base, #\offset]
  .else
    ldr.w   \register, [\base, #\offset]
  .endif
.endm

/* Turns the weights of channel 0 or 1 into those of channel 2 or 3. */
.macro unpack weights
  .if PACKED
    sxtb16  \weights, \weights
  .endif
.endm

.macro reload weights, offset
  .if !PACKED
    load    \weights, r1, \offset, WEIGHT_STRIDE
  .endif
.endm

/* A channel's product for pixel 1, and then for pixel 0. A first step starts both from 0, or from pixel 0's sum. */
.macro second_pixel first, sum, weights, start
  .if \first && BIASED
    smlad   \sum, r3, \weights, \start
  .else
    multiply \first, \sum, r3, \weights
  .endif
.endm

.macro first_pixel first, sum, weights
    multiply (\first&&!BIASED), \sum, r2, \weights
.endm

#if NN_DUAL_ISSUE
/* Each product has a load or an unpacking beside it, two cycles ahead of its use. r2-r4 come from the step before. */
.macro step index, first=0
    second_pixel \first, r10, r4, r6
    ldr     r5, [r1, #4]
    first_pixel \first, r6, r4
    reload  r4, 8
    unpack  r4
    second_pixel \first, r11, r5, r7
    first_pixel \first, r7, r5
    reload  r5, 12
    unpack  r5
    second_pixel \first, r12, r4, r8
    first_pixel \first, r8, r4
    ldr     r4, [r1, #WEIGHT_STRIDE]!
    second_pixel \first, lr, r5, r9
    ldr     r3, [r0, #INPUT_STRIDE + 4]
    first_pixel \first, r9, r5
    ldr     r2, [r0, #INPUT_STRIDE]!
.endm
#else
/* Loads stand together, since only the first of a row takes two cycles. The pointers rest a step behind, so that
 * a turn's last load of inputs can move r0 on. */
.macro step index, first=0
    .set ahead, \index + 1 - \first
    load    r4, r1, WEIGHT_STRIDE*ahead, WEIGHT_STRIDE
    load    r5, r1, WEIGHT_STRIDE*ahead+4, WEIGHT_STRIDE
    load    r3, r0, INPUT_STRIDE*ahead+4, INPUT_STRIDE
  .if \index == UNROLL - 1 && INPUT_STRIDE * UNROLL < 256
    ldr     r2, [r0, #INPUT_STRIDE * UNROLL]!
  .else
    load    r2, r0, INPUT_STRIDE*ahead, INPUT_STRIDE
  .endif
    second_pixel \first, r10, r4, r6
    first_pixel \first, r6, r4
    second_pixel \first, r11, r5, r7
    first_pixel \first, r7, r5
    reload  r4, WEIGHT_STRIDE*ahead+8
    reload  r5, WEIGHT_STRIDE*ahead+12
    unpack  r4
    unpack  r5
    second_pixel \first, r12, r4, r8
    first_pixel \first, r8, r4
    second_pixel \first, lr, r5, r9
    first_pixel \first, r9, r5
.endm
#endif

/* Fills the stack's slots, for an even count of steps in r4 and the weights at r1. Uses r4-r6. */
.macro prepare_sums name
    movs    r6, #WEIGHT_STRIDE
    subs    r5, r4, #STEPS_BEHIND
    mla     r5, r5, r6, r1
    str     r5, [sp, #WEIGHTS_END]
    rsbs    r4, r4, #1
    and     r4, r4, #UNROLL - 1         /* the steps of the first turn that are skipped */
    adr     r5, .Lturn_\name
    movw    r6, #:lower16:(.Lsecond_\name - .Lturn_\name)
    mla     r5, r4, r6, r5
    adds    r5, #1
    str     r5, [sp, #ENTRY]
#if !NN_DUAL_ISSUE
    movs    r6, #INPUT_STRIDE
    muls    r4, r6
    str     r4, [sp, #REWIND]
#endif
.endm

.macro start_sums
  .if BIASED
    ldr     r6, [r1, #-16]
    ldr     r7, [r1, #-12]
    ldr     r8, [r1, #-8]
    ldr     r9, [r1, #-4]
  .endif
#if NN_DUAL_ISSUE
    ldr     r4, [r1]
    ldr     r3, [r0, #4]
    ldr     r2, [r0]
#endif
    step    0, first=1
.endm

/* Starts the sums, and jumps into the rest. */
.macro first_step
    start_sums
#if NN_DUAL_ISSUE
    ldr     r5, [sp, #ENTRY]
#else
    ldr     r2, [sp, #REWIND]
    ldr     r5, [sp, #ENTRY]
    subs    r0, r0, r2
    sub     r1, r1, r2, lsl #WEIGHT_STRIDE / INPUT_STRIDE - 1
#endif
    bx      r5
.endm

/* For a count of steps below a turn's that is known here. It needs nothing on the stack. Without dual issue, the
 * pointers stay where they are. */
.macro all_steps count
    start_sums
  .irp index, 0, 1, 2, 3, 4, 5, 6
    .if \index < \count - 1
    step    \index
    .endif
  .endr
.endm

.macro other_steps name
    .balign 4
.Lturn_\name:
    step    0
.Lsecond_\name:
  .irp index, 1, 2, 3, 4, 5, 6, 7
    step    \index
  .endr
    ldr     r5, [sp, #WEIGHTS_END]
#if !NN_DUAL_ISSUE
    add     r1, r1, #WEIGHT_STRIDE * UNROLL
  .if INPUT_STRIDE * UNROLL >= 256
    add     r0, r0, #INPUT_STRIDE * UNROLL
  .endif
#endif
    cmp     r1, r5
    blo     .Lturn_\name
.endm
#endif
