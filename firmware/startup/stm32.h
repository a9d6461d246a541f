/* The peripherals that are alike in all STM32 families, for a board.c. Each is given by its base address. */
#ifndef STM32_H
#define STM32_H

#include "cortex_m.h"

#define STM32_IWDG_KR(iwdg) REGISTER((iwdg) + 0x00)
#define STM32_IWDG_PR(iwdg) REGISTER((iwdg) + 0x04)
#define STM32_IWDG_RLR(iwdg) REGISTER((iwdg) + 0x08)
#define STM32_IWDG_SR(iwdg) REGISTER((iwdg) + 0x0C)
#define STM32_GPIO_MODER(gpio) REGISTER((gpio) + 0x00)
#define STM32_GPIO_PUPDR(gpio) REGISTER((gpio) + 0x0C)
#define STM32_GPIO_IDR(gpio) REGISTER((gpio) + 0x10)
#define STM32_GPIO_BSRR(gpio) REGISTER((gpio) + 0x18)
#define STM32_GPIO_AFR(gpio, pin) REGISTER((gpio) + 0x20 + (pin) / 8 * 4)

/* The read gives the clock the two cycles that it needs to reach the peripheral. */
static inline void stm32_enable_clock(volatile uint32_t *reg, uint32_t bit) {
    *reg |= bit;
    (void)*reg;
}

static inline void stm32_feed_watchdog(uint32_t iwdg) { STM32_IWDG_KR(iwdg) = 0xAAAA; }

/* Up to 32 seconds, at the LSI's nominal 32 kHz. */
static inline void stm32_start_watchdog(uint32_t iwdg, uint32_t seconds, uint32_t core_hz) {
    STM32_IWDG_KR(iwdg) = 0xCCCC;
    STM32_IWDG_KR(iwdg) = 0x5555;
    STM32_IWDG_PR(iwdg) = 6; /* divides by 256 */
    STM32_IWDG_RLR(iwdg) = seconds * 32000 / 256;
    core_wait(&STM32_IWDG_SR(iwdg), 3, 0, core_hz / 5); /* until both have reached the LSI's domain */
    stm32_feed_watchdog(iwdg);
}

/* Gives a pin to an alternate function, with a pull-up. */
static inline void stm32_connect_pin(uint32_t gpio, uint32_t pin, uint32_t function) {
    core_modify(&STM32_GPIO_AFR(gpio, pin), 15u << pin % 8 * 4, function << pin % 8 * 4);
    core_modify(&STM32_GPIO_PUPDR(gpio), 3u << 2 * pin, 1u << 2 * pin);
    core_modify(&STM32_GPIO_MODER(gpio), 3u << 2 * pin, 2u << 2 * pin);
}

#endif
