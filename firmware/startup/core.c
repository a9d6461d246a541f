/* Time, received bytes and the painted stack on a Cortex-M. */
#include <string.h>

#include "board.h"
#include "startup.h"

/* The ring holds a repeat and the request behind it, or each repeat would cause another. */
enum { HANG_SECONDS = 6, RING_SIZE = 2 * (WIRE_WINDOW + 32) };

bool core_is_simulated, core_lacks_watchdog;
static uint32_t clock_hz, hang_ticks, layer_began, stack_used;
static volatile uint32_t ticks, fed_at_tick;
static volatile struct {
    uint32_t head, tail;
    uint8_t bytes[RING_SIZE];
} ring;

void core_keep_counting(void) {
    DEMCR |= BIT(24); /* TRCENA */
#ifdef CPU_HAS_DWT_LOCK
    DWT_LAR = 0xC5ACCE55;
#endif
    DWT_CTRL |= BIT(0);
}

static void listen(bool on) {
    uint32_t irq = board()->uart_irq;
    *(on ? &NVIC_ISER(irq) : &NVIC_ICER(irq)) = BIT(irq % 32);
    core_barrier();
}

void core_start(uint32_t hz, bool owns_tick) {
    uint32_t period = hz / CORE_TICKS_PER_SECOND;
    if (period > BIT(24)) period = BIT(24);
    clock_hz = hz;
    core_keep_counting();
    /* NUMCOMP: a real DWT has comparators, and Renode's has none. A chip with no DWT reads all of this as 0. */
    core_is_simulated = !(DWT_CTRL >> 28) && DWT_CTRL & BIT(0);
    board_feed_watchdog(); /* which tells whether there is one */
    hang_ticks = HANG_SECONDS * CORE_TICKS_PER_SECOND;
    if (hang_ticks >= UINT32_MAX / period) hang_ticks = UINT32_MAX / period - 1; /* before CYCCNT comes round */
    SYST_RVR = period - 1;
    SYST_CVR = 0;
    if (owns_tick) SYST_CSR = BIT(2) | BIT(1) | BIT(0); /* the core's clock, interrupt, enable */

    /* The tick then also catches a UART interrupt that never ends. */
    core_enable_interrupt(board()->uart_irq);
}

uint32_t core_clock_hz(void) { return clock_hz; }

void core_describe(WireGreeting *greeting) {
    memcpy(greeting->build_id, build_id, sizeof greeting->build_id);
    greeting->cpu = CPU_NUMBER;
    greeting->time_unit = core_is_simulated ? WIRE_INSTRUCTIONS : WIRE_CYCLES;
    greeting->clock_hz = clock_hz;
    greeting->lacks_watchdog = core_lacks_watchdog;
}

bool core_wait(const volatile uint32_t *reg, uint32_t mask, uint32_t value, uint32_t cycles) {
    if ((*reg & mask) == value) return true;
    /* Counting the rounds too ends the wait on a chip whose counter does not run. */
    for (uint32_t began = DWT_CYCCNT, rounds = 0; DWT_CYCCNT - began < cycles && rounds < cycles; rounds++)
        if ((*reg & mask) == value) return true;
    return (*reg & mask) == value;
}

void core_received(uint8_t byte) {
    uint32_t head = ring.head, next = (head + 1) % RING_SIZE;
    if (next == ring.tail) return;
    ring.bytes[head] = byte;
    ring.head = next;
}

bool core_receive(uint8_t *byte) {
    uint32_t tail = ring.tail;
    if (tail == ring.head) return false;
    *byte = ring.bytes[tail];
    ring.tail = (tail + 1) % RING_SIZE;
    return true;
}

void core_sleep(void) {
    /* Masked, or a byte could arrive between the look and the sleep. A masked interrupt still wakes. */
    __asm__ volatile("cpsid i" ::: "memory");
    if (ring.tail == ring.head) CORE_IDLE();
    __asm__ volatile("cpsie i" ::: "memory");
}

void core_tick(const ExceptionFrame *frame) {
    if (++ticks - fed_at_tick >= hang_ticks) fault_from_hang(frame);
}

uint32_t core_ticks(void) { return ticks; }

uint64_t core_microseconds(void) {
    uint32_t whole, left, period = SYST_RVR + 1;
    do {
        whole = ticks;
        left = SYST_CVR;
    } while (SCB_ICSR & BIT(26) || whole != ticks); /* PENDSTSET: a tick that has not been counted yet */
    uint64_t cycles = (uint64_t)whole * period + (left ? period - left : 0); /* the tick comes as it reaches 0 */
    return cycles / clock_hz * 1000000 + cycles % clock_hz * 1000000 / clock_hz;
}

void core_feed_watchdog(void) {
    fed_at_tick = ticks;
    board_feed_watchdog();
    core_keep_counting(); /* a probe stops it as it disconnects, which is just after each flashing */
}

/* Paints all below the caller's frame, and notes how deep the stack has been. */
static void repaint_stack(void) {
    uint32_t *word = stack_deepest();
    uint32_t used = (uint32_t)stack_top - (uint32_t)word;
    if (used > stack_used) stack_used = used;
    stack_paint_from(word);
}

void core_paint_stack(void) {
    repaint_stack();
    stack_used = 0;
}

void core_measure_stack(WireMemory *memory) {
    repaint_stack();
    memory->stack_size = (uint32_t)stack_top - (uint32_t)stack_bottom;
    memory->stack_used = stack_used;
}

void core_begin_layer(uint32_t layer) {
    listen(false);
    repaint_stack(); /* or an overflow could be blamed on a return address that an earlier layer left */
    fault_note_layer(layer);
    SYST_CVR = 0; /* so that the same layer always meets the same number of ticks */
    core_feed_watchdog();
    layer_began = DWT_CYCCNT;
}

uint32_t core_end_layer(void) {
    uint32_t time = DWT_CYCCNT - layer_began;
    core_feed_watchdog();
    fault_note_layer(WIRE_NONE);
    listen(true);
    return time;
}

void core_reset(void) {
    core_barrier();
    SCB_AIRCR = 0x05FA0000 | BIT(2); /* SYSRESETREQ */
    for (;;) core_barrier();
}
