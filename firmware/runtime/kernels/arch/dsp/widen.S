/* nn_widen_words(r0 pairs, r1 words, r2 count, r3 offsets), four words a turn. */
#include "assembly.h"

#if NN_DSP
.macro widen even, odd
    sxtab16 \even, r3, \odd
    sxtab16 \odd, r3, \odd, ror #8
.endm

function nn_widen_words
    push    {r4-r9, lr}
1:  ldmia   r1!, {r5, r7, r9, lr}
    widen   r4, r5
    widen   r6, r7
    widen   r8, r9
    widen   r12, lr
    stmia   r0!, {r4-r9, r12, lr}
    subs    r2, #4
    bne     1b
    pop     {r4-r9, pc}
end_function nn_widen_words

/* nn_copy_quads(r0 to, r1 from, r2 count) */
function nn_copy_quads
    push    {r4-r8, lr}
    lsrs    r2, r2, #1
    bcc     1f
    ldmia   r1!, {r3-r6}
    stmia   r0!, {r3-r6}
    cbz     r2, 2f
1:  ldmia   r1!, {r3-r8, r12, lr}
    stmia   r0!, {r3-r8, r12, lr}
    subs    r2, #1
    bne     1b
2:  pop     {r4-r8, pc}
end_function nn_copy_quads
#endif
