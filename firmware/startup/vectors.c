/* From reset to main(), and the way into every other exception. */
#include "board.h"
#include "startup.h"

enum { SYSTICK = 15, FIRST_IRQ = 16, IRQ_COUNT = 240 };

int main(void);
extern uint32_t stack_in_vectors[];
static bool has_own_tick(void);

__attribute__((used, noreturn)) static void start(void) {
    /* Volatile, so that these stay stores of whole words: RAM with ECC needs that at first. */
    const uint32_t *from = data_image;
    for (volatile uint32_t *to = data_start; to < data_end;) *to++ = *from++;
    for (volatile uint32_t *to = bss_start; to < bss_end;) *to++ = 0;
    SCB_VTOR = (uint32_t)code_start;
    core_keep_counting();
    core_paint_stack();
    fault_start();
    core_start(board_start(), has_own_tick());
    main();
    core_reset();
}

__attribute__((weak, naked)) void board_prepare_ram(void) { __asm__("bx lr"); }

/* The FPU goes on before any C, which may use its registers anywhere. */
__attribute__((naked)) void on_reset(void) {
    __asm__("ldr r0, =stack_top\n"
            "mov sp, r0\n"
            "bl board_prepare_ram\n"
            "ldr r0, =0xE000ED88\n"
            "ldr r1, [r0]\n"
            "orr r1, #0xF00000\n"
            "str r1, [r0]\n"
            "dsb\n"
            "isb\n"
            "b start\n"
            ".ltorg");
}

#define FRAME_TO_R0 "tst lr, #4\n ite eq\n mrseq r0, msp\n mrsne r0, psp\n"

/* On a stack of its own, since the fault may be that the other is full. */
__attribute__((naked)) static void on_fault(void) {
    __asm__(FRAME_TO_R0 "ldr r1, =fault_stack_top\n"
                        "mov sp, r1\n"
                        "b fault_from_exception\n"
                        ".ltorg");
}

__attribute__((naked)) static void on_tick(void) { __asm__(FRAME_TO_R0 "b core_tick"); }

void SVC_Handler(void) __attribute__((weak, alias("on_fault")));
void PendSV_Handler(void) __attribute__((weak, alias("on_fault")));
void SysTick_Handler(void) __attribute__((weak, alias("on_tick")));

static bool has_own_tick(void) { return REGISTER(SCB_VTOR + 4 * SYSTICK) == (uint32_t)on_tick; }

__attribute__((weak)) bool application_interrupt(uint32_t irq) {
    (void)irq;
    return false;
}

__attribute__((used)) static void dispatch_interrupt(const ExceptionFrame *frame, uint32_t exception) {
    if (exception - FIRST_IRQ == board()->uart_irq)
        board_uart_interrupt();
    else if (!application_interrupt(exception - FIRST_IRQ))
        fault_from_exception(frame);
}

__attribute__((naked)) static void on_interrupt(void) { __asm__(FRAME_TO_R0 "mrs r1, ipsr\n b dispatch_interrupt"); }

__attribute__((used, section(".vectors"))) static const struct {
    uint32_t *stack;
    void (*handlers[FIRST_IRQ + IRQ_COUNT - 1])(void); /* of exception 1 and on */
} vectors = {stack_in_vectors,
             {on_reset, [1 ... 9] = on_fault, SVC_Handler, on_fault, on_fault, PendSV_Handler, SysTick_Handler,
              [15 ... 14 + IRQ_COUNT] = on_interrupt}};
