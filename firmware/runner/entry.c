/* The ways into and out of the runner: from the debugger, back to it, and through a fault. The assembly is Armv6-M's.
 */
#include "exception_frame.h"
#include "processor.h"

/* A chip stops at the BKPT. A simulator would fault there, so the host gives it a breakpoint, at an address that is
 * the same for every model. */
__attribute__((naked, section(".parked"))) void runner_parked(void) { __asm__("1: bkpt 0\n b 1b"); }

__attribute__((used)) static void leave(void) {
    processor_stop_tick();
    processor_clean_cache();
    runner_parked();
}

__attribute__((naked)) void runner_enter(void) {
    __asm__(".syntax unified\n"
            "cpsid i\n"
            "movs r0, #0\n"
#if __ARM_ARCH >= 8
            "msr msplim, r0\n"
#endif
            "msr control, r0\n"
            "isb\n"
            "ldr r0, =stack_top\n"
            "mov sp, r0\n"
            "push {r0}\n" /* in memory that only the debugger can write, any call would lose its way back */
            "pop {r1}\n"
            "cmp r0, r1\n"
            "beq 1f\n"
            "bl runner_parked\n"
            "1:\n"
            "bl runner_serve\n"
            "bl leave\n"
            ".ltorg");
}

/* Then makes `resume` a frame whose return leads to leave(), so that the runner can go on without a reset. */
__attribute__((used)) static void record_fault(const ExceptionFrame *frame, ExceptionFrame *resume) {
    WireFault fault = {WIRE_FAULT_EXCEPTION, mailbox.reply.layer, 0, 0, WIRE_NONE, WIRE_NONE, WIRE_NONE, {0}};
    __asm__ volatile("mrs %0, ipsr" : "=r"(fault.exception));
#if __ARM_ARCH_ISA_THUMB == 2
    fault.status = SCB_CFSR;
    if (fault.status & CFSR_MMARVALID) fault.address = SCB_MMFAR;
    if (fault.status & CFSR_BFARVALID) fault.address = SCB_BFAR;
    SCB_CFSR = fault.status;
#endif
    uint32_t depth = (uint32_t)stack_top - (uint32_t)frame;
    if (depth > (uint32_t)stack_top - (uint32_t)stack_bottom || processor_stack_has_overflown()) {
        fault.kind = WIRE_FAULT_STACK_OVERFLOW;
    } else if (!(fault.status & (CFSR_MSTKERR | CFSR_STKERR))) {
        fault.pc = frame->pc;
        fault.caller = frame->lr;
    }
    mailbox.reply.fault = fault;
    mailbox.request.feed_address = 0; /* it may be what faulted, and a second fault would lock the core up */
    processor_stop_tick();
    *resume = (ExceptionFrame){.pc = (uint32_t)leave & ~1u, .xpsr = BIT(24)};
}

/* On a stack of its own, since the fault may be that the other is full. */
__attribute__((naked)) static void on_fault(void) {
    __asm__(".syntax unified\n"
            "mov r0, sp\n"
            "ldr r1, =fault_stack_top - 32\n"
            "mov sp, r1\n"
            "mov r4, lr\n"
            "bl record_fault\n"
            "movs r0, #0x18\n" /* to thread mode, from a frame without float registers */
            "orrs r4, r0\n"
            "bx r4\n"
            ".ltorg");
}

/* Every interrupt is off, so the table ends with the tick. */
__attribute__((section(".vectors"))) void (*const runner_vectors[16])(void) = {[2 ... 14] = on_fault, processor_tick};
