/* What a Cortex-M leaves behind when it takes a fault. */
#ifndef EXCEPTION_FRAME_H
#define EXCEPTION_FRAME_H

#include "cortex_m.h"

#define CFSR_MSTKERR BIT(4)
#define CFSR_MMARVALID BIT(7)
#define CFSR_STKERR BIT(12)
#define CFSR_BFARVALID BIT(15)
#define CFSR_STKOF BIT(20)

/* On the stack, for any exception. */
typedef struct {
    uint32_t r0, r1, r2, r3, r12, lr, pc, xpsr;
} ExceptionFrame;

#endif
