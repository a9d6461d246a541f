/* Times a model, and a loop after it, with the core's cycle counter. SysTick interrupts both. */
#include <stdint.h>

#include "model.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define CYCLES REGISTER(0xE0001004)

volatile uint32_t model_cycles = UINT32_MAX, loop_cycles = UINT32_MAX;

void tick(void) {}

int main(void) {
    REGISTER(0xE0001000) = 1;
    REGISTER(0xE000E014) = 100000;
    REGISTER(0xE000E010) = 7;
    NNContext *context = model_init();

    uint32_t start = CYCLES, turns = 100000;
    nn_context_run(context);
    __asm__ volatile("1: subs %0, #1; bne 1b" : "+r"(turns));
    uint32_t middle = CYCLES;
    turns = 100000;
    __asm__ volatile("1: subs %0, #1; bne 1b" : "+r"(turns));
    loop_cycles = CYCLES - middle;
    model_cycles = middle - start - loop_cycles;
}
