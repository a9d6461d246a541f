/* A product's firmware, which leaves the core as the runner does not want it: with its tick on, an MPU that forbids
 * writing the second 64K of RAM, and a trap of unaligned accesses. */
#include <stdint.h>

#define WORD(address) (*(volatile uint32_t *)(address))
#define BOOTS WORD(0x20300000)
#define SET_UPS WORD(0x20300004)
#define BEATS WORD(0x20300008)

__attribute__((noinline)) void set_up(void) {
    WORD(0xE000ED9C) = 0x20010000 | 1 << 4;
    WORD(0xE000EDA0) = 6 << 24 | 15 << 1 | 1;
    WORD(0xE000ED94) = 5;
    WORD(0xE000ED14) |= 1 << 3;
    WORD(0xE000E014) = 2500000;
    WORD(0xE000E010) = 7;
    SET_UPS++;
}

void never_called(void) { BOOTS = 0; }

void on_reset(void) {
    BOOTS++;
    set_up();
    for (;;) __asm__ volatile("wfi");
}

static void on_tick(void) { BEATS++; }

static void on_fault(void) {
    for (;;) __asm__ volatile("wfi");
}

__attribute__((used, section(".vectors"))) static void (*const vectors[16])(void) = {
    (void (*)(void))0x20200000, on_reset, [2 ... 14] = on_fault, on_tick};
