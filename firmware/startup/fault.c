/* Catches faults and hangs, and keeps a record of them through the reset. */
#include <string.h>

#include "../runtime/crc32.h"
#include "board.h"
#include "startup.h"

enum { GUARD_LOG2 = 12, GUARD_SIZE = 1 << GUARD_LOG2, LAYER_KEY = 0x5EA1ED01 };

/* After power-on this is noise, hence the two checks. Only whole words are written, for RAM with ECC. */
__attribute__((section(".noinit"))) static volatile struct {
    uint32_t layer, layer_check;
    uint32_t fault[sizeof(WireFault) / 4], fault_crc;
} kept;

static WireFault previous;

void fault_note_layer(uint32_t layer) {
    kept.layer = layer;
    kept.layer_check = layer ^ LAYER_KEY;
}

static WireFault blank_fault(WireFaultKind kind) {
    WireFault fault = {.kind = kind, .layer = WIRE_NONE, .address = WIRE_NONE, .pc = WIRE_NONE, .caller = WIRE_NONE};
    if (kept.layer_check == (kept.layer ^ LAYER_KEY)) fault.layer = kept.layer;
    memcpy(fault.build_id, build_id, sizeof fault.build_id);
    return fault;
}

static void recall(void) {
    uint32_t words[sizeof previous / 4];
    for (uint32_t i = 0; i < sizeof previous / 4; i++) words[i] = kept.fault[i];
    uint32_t crc = nn_crc32(0, words, sizeof words);
    bool by_watchdog = board_was_reset_by_watchdog();

    previous = blank_fault(by_watchdog ? WIRE_FAULT_WATCHDOG : WIRE_FAULT_RESET);
    if (crc == kept.fault_crc)
        memcpy(&previous, words, sizeof previous);
    else if (!by_watchdog && previous.layer == WIRE_NONE)
        previous.kind = WIRE_FAULT_NONE;
    kept.fault_crc = ~crc;
    fault_note_layer(WIRE_NONE);
}

void fault_start(void) {
    recall();
    /* The stack lies at the start of its RAM, so the guard below it costs none. */
    MPU_RNR = 0;
    uint32_t guard = (uint32_t)stack_bottom - GUARD_SIZE;
#ifdef CPU_HAS_V8_MPU
    /* This MPU cannot forbid privileged reads, but an overflow writes. The limit also catches a frame of any size. */
    core_modify(&MPU_MAIR0, 0xFF, 0x44);           /* attribute 0: normal memory, not cached */
    MPU_RBAR = guard | BIT(2) | BIT(0);            /* read only, never executed */
    MPU_RLAR = (guard + GUARD_SIZE - 32) | BIT(0); /* attribute 0, enabled */
    __asm__ volatile("msr msplim, %0" ::"r"(stack_bottom));
#else
    MPU_RBAR = guard;
    MPU_RASR = BIT(28) | (GUARD_LOG2 - 1) << 1 | BIT(0); /* never executed, no access, enabled */
#endif
    MPU_CTRL = BIT(2) | BIT(0); /* the default map everywhere else */
    core_barrier();
}

void core_take_fault(WireFault *fault) {
    *fault = previous;
    previous.kind = WIRE_FAULT_NONE;
}

static _Noreturn void keep_and_reset(const WireFault *fault) {
    uint32_t words[sizeof *fault / 4];
    memcpy(words, fault, sizeof words);
    for (uint32_t i = 0; i < sizeof *fault / 4; i++) kept.fault[i] = words[i];
    kept.fault_crc = nn_crc32(0, words, sizeof words);
    core_reset();
}

static bool follows_a_call(uint32_t address) {
    if (!(address & 1) || address < (uint32_t)code_start + 5 || address > (uint32_t)code_end) return false;
    const uint16_t *next = (const uint16_t *)(address - 1);
    bool bl = (next[-2] & 0xF800) == 0xF000 && (next[-1] & 0xD000) == 0xD000;
    return bl || (next[-1] & 0xFF87) == 0x4780; /* BLX register */
}

/* The processor could not push the PC, so the nearest clue is the last call that did fit. */
static uint32_t innermost_return_address(void) {
    for (const uint32_t *word = stack_bottom; word < stack_top; word++)
        if (follows_a_call(*word)) return *word;
    return WIRE_NONE;
}

void fault_from_exception(const ExceptionFrame *frame) {
    FPU_FPCCR = 0; /* or the first use of a float register would finish a lazy push onto the broken stack */
    WireFault fault = blank_fault(WIRE_FAULT_EXCEPTION);
    __asm__ volatile("mrs %0, ipsr" : "=r"(fault.exception));
    fault.status = SCB_CFSR;
    if (fault.status & CFSR_MMARVALID) fault.address = SCB_MMFAR;
    if (fault.status & CFSR_BFARVALID) fault.address = SCB_BFAR;

    /* A large frame can jump over the guard, and then fault in any way. Its stack pointer gives it away. */
    uint32_t guard = (uint32_t)stack_bottom - GUARD_SIZE, thread_stack;
    __asm__ volatile("mrs %0, psp" : "=r"(thread_stack));
    bool ran_out = (uint32_t)frame != thread_stack && (uint32_t)frame <= (uint32_t)stack_bottom;
    if (ran_out || fault.status & CFSR_STKOF || fault.address - guard < GUARD_SIZE)
        fault.kind = WIRE_FAULT_STACK_OVERFLOW;
    if (ran_out || fault.status & (CFSR_MSTKERR | CFSR_STKERR)) {
        /* What a jump has passed over holds only the return addresses of calls that have ended. */
        if (!ran_out || (uint32_t)frame >= guard) fault.caller = innermost_return_address();
    } else {
        fault.pc = frame->pc;
        fault.caller = frame->lr;
    }
    keep_and_reset(&fault);
}

void fault_from_hang(const ExceptionFrame *frame) {
    WireFault fault = blank_fault(WIRE_FAULT_HANG);
    fault.pc = frame->pc;
    fault.caller = frame->lr;
    keep_and_reset(&fault);
}
