/* The system registers of Armv7-M and Armv8-M, and what firmware/startup offers to a board.c. */
#ifndef CORTEX_M_H
#define CORTEX_M_H

#include <stdbool.h>
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define BIT(n) (1u << (n))

#define SYST_CSR REGISTER(0xE000E010)
#define SYST_RVR REGISTER(0xE000E014)
#define SYST_CVR REGISTER(0xE000E018)
#define NVIC_ISER(irq) REGISTER(0xE000E100 + (irq) / 32 * 4)
#define NVIC_ICER(irq) REGISTER(0xE000E180 + (irq) / 32 * 4)
#define NVIC_IPR(irq) REGISTER(0xE000E400 + (irq) / 4 * 4)
#define SCB_ICSR REGISTER(0xE000ED04)
#define SCB_VTOR REGISTER(0xE000ED08)
#define SCB_AIRCR REGISTER(0xE000ED0C)
#define SCB_CCR REGISTER(0xE000ED14)
#define SCB_CFSR REGISTER(0xE000ED28)
#define SCB_MMFAR REGISTER(0xE000ED34)
#define SCB_BFAR REGISTER(0xE000ED38)
#define SCB_CCSIDR REGISTER(0xE000ED80)
#define SCB_CSSELR REGISTER(0xE000ED84)
#define SCB_CPACR REGISTER(0xE000ED88)
#define MPU_CTRL REGISTER(0xE000ED94)
#define MPU_RNR REGISTER(0xE000ED98)
#define MPU_RBAR REGISTER(0xE000ED9C)
#define MPU_RASR REGISTER(0xE000EDA0)
#define MPU_RLAR REGISTER(0xE000EDA0) /* in its place, on Armv8-M */
#define MPU_MAIR0 REGISTER(0xE000EDC0)
#define DEMCR REGISTER(0xE000EDFC)
#define FPU_FPCCR REGISTER(0xE000EF34)
#define SCB_ICIALLU REGISTER(0xE000EF50)
#define SCB_DCIMVAC REGISTER(0xE000EF5C)
#define SCB_DCISW REGISTER(0xE000EF60)
#define DWT_CTRL REGISTER(0xE0001000)
#define DWT_CYCCNT REGISTER(0xE0001004)
#define DWT_LAR REGISTER(0xE0001FB0)

/* What memory.ld's regions leave to the agent: the rest of RAM, and the whole of STORE and of SECOND_RAM. */
extern uint8_t spare_ram_start[], spare_ram_end[], second_ram_start[], second_ram_end[];
extern uint8_t dma_start[], dma_end[]; /* of the section .dma */
extern const uint8_t store_start_address[], store_end_address[];

static inline void core_barrier(void) { __asm__ volatile("dsb\n isb" ::: "memory"); }

static inline void core_modify(volatile uint32_t *reg, uint32_t mask, uint32_t value) { *reg = (*reg & ~mask) | value; }

/* At the middle priority, which is below the tick's, and low enough to call an RTOS. */
static inline void core_enable_interrupt(uint32_t irq) {
    NVIC_IPR(irq) |= 0x80u << irq % 4 * 8;
    NVIC_ISER(irq) = BIT(irq % 32);
}

/* Waits until the bits of `mask` equal `value`; false after `cycles` of the core's clock. */
bool core_wait(const volatile uint32_t *reg, uint32_t mask, uint32_t value, uint32_t cycles);

/* Since the start. Not for firmware that calls core_begin_layer(), which restarts the tick. */
uint64_t core_microseconds(void);

/* For the UART's interrupt. A byte for which there is no room is dropped, and the host sends it again. */
void core_received(uint8_t byte);

/* A board may define this for what its chip needs before RAM is first touched. It runs straight after reset, so it is
 * assembly that uses no stack. */
void board_prepare_ram(void);

/* An application may define this to serve interrupts of its own. Returning false reports a fault. */
bool application_interrupt(uint32_t irq);

/* An RTOS may define these. With a tick of its own, it also starts that; core_ticks() then stands still, and only the
 * board's watchdog catches a hang. */
void SVC_Handler(void);
void PendSV_Handler(void);
void SysTick_Handler(void);

#endif
