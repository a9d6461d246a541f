/* nn_panel_put_words(tile, from, runs).
 *
 *   r0  panel                 r3-r8  bytes, then pairs     r11  rows left
 *   r1  first pixel's input   r9     words left            r12  tiles left
 *   r2  the second's          r10    Runs                  lr   from the end of a run to the next, in the input
 *
 * The input may be unaligned, so it is read with LDR alone. */
#include "assembly.h"

#if NN_DSP
    .equ WORDS, 12              /* struct Runs */
    .equ ROWS, 16

    .equ PANEL_SKIP, 0          /* on the stack: what is left of each step once the words are passed */
    .equ TILE_SKIP, 4
    .equ PIXEL_SKIP, 8

/* A word of each pixel. */
.macro put first, second, at, advance=0
    sxtb16  r7, \first, ror #8
    str     r7, [r0, #\at + 8]
    sxtb16  r8, \second, ror #8
    str     r8, [r0, #\at + 12]
    sxtb16  \second, \second
    str     \second, [r0, #\at + 4]
    sxtb16  \first, \first
  .if \advance
    str     \first, [r0], #\advance
  .else
    str     \first, [r0, #\at]
  .endif
.endm

function nn_panel_put_words
    push    {r1-r11, lr}
    mov     r10, r2
    ldm     r2, {r3-r9}
    mov     r12, r3
    adds    r2, r1, r5
    sub     lr, r8, r6, lsl #2
    mls     r4, r7, r9, r4
    sub     r3, r9, r6, lsl #4
    lsls    r5, r5, #1
    mls     r5, r7, r8, r5
    stm     sp, {r3-r5}
    mov     r11, r7
    mov     r9, r6

.Lrun:
    lsrs    r9, r9, #1
    bcc     1f
    ldr     r3, [r1]
    ldr     r4, [r2], #4
    add     r1, r1, #4
    put     r3, r4, 0, 16
    beq     2f
1:  ldr     r5, [r1, #4]
    ldr     r6, [r2, #4]
    ldr     r3, [r1]
    ldr     r4, [r2], #8
    adds    r1, #8
    put     r5, r6, 16
    put     r3, r4, 0, 32
    subs    r9, #1
    bne     1b
2:  ldr     r3, [sp, #PANEL_SKIP]
    ldr     r9, [r10, #WORDS]
    add     r1, lr
    add     r2, lr
    add     r0, r3
    subs    r11, #1
    bne     .Lrun

    ldr     r4, [sp, #TILE_SKIP]
    ldr     r5, [sp, #PIXEL_SKIP]
    ldr     r11, [r10, #ROWS]
    add     r0, r4
    add     r1, r5
    add     r2, r5
    subs    r12, #1
    bne     .Lrun
    pop     {r1-r11, pc}
end_function nn_panel_put_words
#endif
