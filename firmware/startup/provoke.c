/* Real faults on request, each in a function whose name the report must then show. */
#include "startup.h"

__attribute__((noinline)) static void provoked_hard_fault(void) { __builtin_trap(); }

__attribute__((noipa)) static uint32_t provoked_stack_overflow(uint32_t depth) {
    volatile uint32_t frame[16];
    frame[0] = depth;
    return depth ? provoked_stack_overflow(depth - 1) + frame[0] : 0;
}

/* In a simulator it sleeps, which costs nothing and is a hang all the same. */
__attribute__((noinline)) static void provoked_hang(void) {
    for (;;) CORE_IDLE();
}

void core_provoke(WireProvocationKind kind) {
    switch (kind) {
    case WIRE_PROVOKE_HARD_FAULT: provoked_hard_fault(); break;
    case WIRE_PROVOKE_STACK_OVERFLOW: provoked_stack_overflow(UINT32_MAX); break;
    case WIRE_PROVOKE_DEAF_HANG: SYST_CSR = 0; /* fall through */
    case WIRE_PROVOKE_HANG: provoked_hang(); break;
    default: core_reset();
    }
}
