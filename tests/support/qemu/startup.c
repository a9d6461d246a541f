/* Starts tests/support/sanitized/driver.c on a board of QEMU. Its stdin and stdout are QEMU's, through semihosting. */
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#define CPACR (*(volatile uint32_t *)0xE000ED88)
#define CFSR (*(volatile uint32_t *)0xE000ED28)

enum { STACKED_PC = 6 };

void end_of_ram(void); /* an address that the linker is given */
int main(void);
void initialise_monitor_handles(void);

/* Newlib's exit() calls this. */
void _fini(void) {}

static void reset(void) {
    CPACR |= 15 << 20;
    __asm__ volatile("dsb; isb");
    initialise_monitor_handles();
    main();
}

__attribute__((used)) static void report(const uint32_t *frame) {
    fprintf(stderr, "fault at 0x%lx, CFSR 0x%08lx\n", frame[STACKED_PC], CFSR);
    _exit(1);
}

__attribute__((naked)) static void fault(void) { __asm__("mov r0, sp; bl report"); }

__attribute__((used, section(".vectors"))) static void (*const vectors[])(void) = {end_of_ram, reset, fault, fault};
