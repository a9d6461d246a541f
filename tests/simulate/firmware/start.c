/* The least startup code. */
#include <stdint.h>

extern uint32_t data_image[], data_start[], data_end[], bss_end[], stack_top[];
int main(void);

void reset(void) {
    *(volatile uint32_t *)0xE000ED88 |= 0xF00000;
    for (volatile uint32_t *to = data_start, *from = data_image; to < bss_end; to++) *to = to < data_end ? *from++ : 0;
    main();
    for (;;) __asm__ volatile("wfi");
}

static void unexpected(void) {
    for (;;) continue;
}

void tick(void) __attribute__((weak, alias("unexpected")));

__attribute__((used, section(".vectors"))) static const struct {
    uint32_t *stack;
    void (*handlers[15])(void);
} vectors = {stack_top, {reset, [1 ... 13] = unexpected, tick}};
