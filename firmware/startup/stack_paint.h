/* Measures the stack by a pattern in its unused part. */
#ifndef STACK_PAINT_H
#define STACK_PAINT_H

#include <stdint.h>

#define STACK_PAINT 0xC0DEC0DEu

/* From sections.ld. */
extern uint32_t stack_bottom[], stack_top[];

/* From `word` up to the stack pointer. In assembly, since for a loop in C the compiler may push registers after the
 * stack pointer has been read, and they would be painted over. */
static inline void stack_paint_from(uint32_t *word) {
    uint32_t in_use;
    __asm__ volatile(".syntax unified\n"
                     "mov %1, sp\n"
                     "b 2f\n"
                     "1: stmia %0!, {%2}\n"
                     "2: cmp %0, %1\n"
                     "blo 1b"
                     : "+&l"(word), "=&l"(in_use)
                     : "l"(STACK_PAINT)
                     : "cc", "memory");
}

/* The lowest word that has lost its paint. */
static inline uint32_t *stack_deepest(void) {
    uint32_t *word = stack_bottom;
    while (word < stack_top && *(volatile uint32_t *)word == STACK_PAINT) word++;
    return word;
}

#endif
