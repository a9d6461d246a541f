/* Time, caches and the painted stack, on any core from Armv6-M to Armv8.1-M and in any state that firmware left. */
#include "processor.h"

#define NVIC_ICPR(irq) REGISTER(0xE000E280 + (irq) / 32 * 4)
#define SCB_SHPR3 REGISTER(0xE000ED20)
#define SCB_SHCSR REGISTER(0xE000ED24)
#define SCB_CLIDR REGISTER(0xE000ED78)
#define FPU_FPDSCR REGISTER(0xE000EF3C)
#define SCB_DCCIMVAC REGISTER(0xE000EF70)
#define SCB_DCCSW REGISTER(0xE000EF6C)
#define SCB_DCCISW REGISTER(0xE000EF74)

#define CCR_TRAPS (BIT(3) | BIT(4)) /* of unaligned accesses and of division by zero */
#define CCR_DC BIT(16)
#define CCR_IC BIT(17)
#define CCR_LOB BIT(19)
#define ICSR_PENDSTCLR BIT(25)
#define ICSR_PENDSTSET BIT(26)
#define ICSR_PENDSVCLR BIT(27)

enum { HAS_MAIN_EXTENSION = __ARM_ARCH_ISA_THUMB == 2, MOST_IRQS = HAS_MAIN_EXTENSION ? 480 : 32, CACHE_LINE = 32 };

extern const uint32_t runner_vectors[];

static volatile struct {
    uint64_t counted; /* up to the last tick */
    uint32_t cycles_then, carry;
} timer;

static bool has_data_cache_on(void) { return HAS_MAIN_EXTENSION && SCB_CCR & CCR_DC && SCB_CLIDR & BIT(1); }

static void for_each_line(volatile uint32_t *operation) {
    SCB_CSSELR = 0;
    core_barrier();
    uint32_t sets = (SCB_CCSIDR >> 13 & 0x7FFF) + 1, ways = (SCB_CCSIDR >> 3 & 0x3FF) + 1;
    for (uint32_t set = 0; set < sets; set++)
        for (uint32_t way = 0; way < ways; way++) *operation = set * CACHE_LINE | way << 30;
    core_barrier();
}

void processor_clean_cache(void) {
    if (has_data_cache_on()) for_each_line(&SCB_DCCSW);
}

void processor_empty_cache(void) {
    if (has_data_cache_on()) for_each_line(&SCB_DCCISW);
}

void processor_empty_cache_of(const volatile void *start, uint32_t size) {
    if (!has_data_cache_on()) return;
    core_barrier();
    for (uint32_t at = (uint32_t)start & -CACHE_LINE; at < (uint32_t)start + size; at += CACHE_LINE) SCB_DCCIMVAC = at;
    core_barrier();
}

static void start_caches(void) {
    if (SCB_CLIDR & BIT(0)) {
        SCB_ICIALLU = 0;
        core_barrier();
        SCB_CCR |= CCR_IC;
    }
    if (SCB_CLIDR & BIT(1) && !(SCB_CCR & CCR_DC)) {
        for_each_line(&SCB_DCISW);
        SCB_CCR |= CCR_DC;
    }
}

void processor_take_over(void) {
    for (uint32_t irq = 0; irq < MOST_IRQS; irq += 32) NVIC_ICER(irq) = NVIC_ICPR(irq) = UINT32_MAX;
    SCB_ICSR = ICSR_PENDSTCLR | ICSR_PENDSVCLR;
    SCB_SHPR3 = 0;
    MPU_CTRL = 0;
    SCB_VTOR = (uint32_t)runner_vectors;
#if __ARM_ARCH_ISA_THUMB == 2
    SCB_SHCSR = 0; /* every fault becomes a hard fault */
    SCB_CCR = (SCB_CCR & ~CCR_TRAPS) | (__ARM_ARCH >= 8 ? CCR_LOB : 0);
    __asm__ volatile("msr basepri, %0\n cpsie f" ::"r"(0));
    DEMCR |= BIT(24); /* TRCENA */
    if (mailbox.request.counter == MAILBOX_DWT) {
        DWT_LAR = 0xC5ACCE55;
        DWT_CTRL |= BIT(0);
    }
#endif
#ifdef __ARM_FP
    SCB_CPACR |= 0xF00000;
    core_barrier();
    FPU_FPCCR = BIT(31); /* ASPEN, and no lazy push that a broken stack could meet later */
    FPU_FPDSCR = 0;
    __builtin_arm_set_fpscr(FPU_FPDSCR);
#endif
    if (HAS_MAIN_EXTENSION) start_caches();
    core_barrier();
}

/* Without a watchdog, as few ticks as can be. With one, a tick every 66 ms at 4 MHz. */
static uint32_t tick_period(void) { return mailbox.request.feed_address ? BIT(18) : BIT(24); }

static void feed_watchdog(void) {
    if (mailbox.request.feed_address) REGISTER(mailbox.request.feed_address) = mailbox.request.feed_value;
}

void processor_start_tick(void) {
    feed_watchdog();
    SYST_RVR = tick_period() - 1;
    SYST_CSR = BIT(2) | BIT(1) | BIT(0); /* the core's clock, interrupt, enable */
    __asm__ volatile("cpsie i" ::: "memory");
}

void processor_stop_tick(void) {
    __asm__ volatile("cpsid i" ::: "memory");
    SYST_CSR = 0;
    SCB_ICSR = ICSR_PENDSTCLR;
    feed_watchdog();
}

static void count_cycles(void) {
    uint32_t now = DWT_CYCCNT;
    timer.counted += now - timer.cycles_then;
    timer.cycles_then = now;
}

void processor_tick(void) {
    feed_watchdog();
    if (mailbox.request.counter == MAILBOX_DWT)
        count_cycles();
    else
        timer.counted += tick_period();
}

static void note_layer(uint32_t layer) {
    mailbox.reply.layer = layer;
    processor_empty_cache_of(&mailbox.reply.layer, sizeof layer);
}

void core_begin_layer(uint32_t layer) {
    note_layer(layer);
    feed_watchdog();
    SYST_CVR = 0; /* so that the same layer always meets the same number of ticks */
    timer.counted = 0;
    if (mailbox.request.counter == MAILBOX_DWT) timer.cycles_then = DWT_CYCCNT;
}

uint32_t core_end_layer(void) {
    __asm__ volatile("cpsid i" ::: "memory");
    if (mailbox.request.counter == MAILBOX_DWT) {
        count_cycles();
    } else {
        uint32_t left = SYST_CVR;
        if (SCB_ICSR & ICSR_PENDSTSET) { /* a tick that has not been counted yet */
            left = SYST_CVR;
            timer.counted += tick_period();
        }
        timer.counted += left ? tick_period() - left : 0;
    }
    uint64_t time = timer.counted;
    __asm__ volatile("cpsie i" ::: "memory");
    timer.carry += (uint32_t)(time >> 32);
    if (processor_stack_has_overflown()) __builtin_trap();
    note_layer(WIRE_NONE);
    return (uint32_t)time;
}

uint32_t processor_take_carry(void) {
    uint32_t carry = timer.carry;
    timer.carry = 0;
    return carry;
}

void core_paint_stack(void) { stack_paint_from(stack_bottom); }

bool processor_stack_has_overflown(void) {
    for (const volatile uint32_t *word = stack_bottom; word < stack_bottom + 4; word++)
        if (*word != STACK_PAINT) return true;
    return false;
}

void core_measure_stack(WireMemory *memory) {
    memory->stack_size = (uint32_t)stack_top - (uint32_t)stack_bottom;
    memory->stack_used = (uint32_t)stack_top - (uint32_t)stack_deepest();
}
