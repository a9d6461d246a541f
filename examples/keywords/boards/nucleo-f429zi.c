/* An I2S microphone on SPI2, with WS on PB12, CK on PB10 and SD on PC3; the green LED and the user's button. */
#include "../hardware.h"
#include "stm32.h"

#define SPI2_CR2 REGISTER(0x40003804)
#define SPI2_DR REGISTER(0x4000380C)
#define SPI2_I2SCFGR REGISTER(0x4000381C)
#define SPI2_I2SPR REGISTER(0x40003820)
#define GPIOB 0x40020400
#define GPIOC 0x40020800
#define RCC_CR REGISTER(0x40023800)
#define RCC_AHB1ENR REGISTER(0x40023830)
#define RCC_APB1ENR REGISTER(0x40023840)
#define RCC_PLLI2SCFGR REGISTER(0x40023884)
#define DMA1_LISR REGISTER(0x40026000)
#define DMA1_LIFCR REGISTER(0x40026008)
#define DMA1_S3CR REGISTER(0x40026058)
#define DMA1_S3NDTR REGISTER(0x4002605C)
#define DMA1_S3PAR REGISTER(0x40026060)
#define DMA1_S3M0AR REGISTER(0x40026064)

enum { LED_PIN = 0, BUTTON_PIN = 13, DMA_IRQ = 14, HALF_FULL = BIT(26), FULL = BIT(27) };

/* By block, sample and slot. */
__attribute__((section(".dma"))) static int16_t blocks[2][BLOCK][2];

void hardware_start(void) {
    stm32_enable_clock(&RCC_AHB1ENR, BIT(1) | BIT(2) | BIT(21)); /* ports B and C, DMA1 */
    stm32_enable_clock(&RCC_APB1ENR, BIT(14));                   /* SPI2 */
    core_modify(&STM32_GPIO_MODER(GPIOB), 3u << 2 * LED_PIN, 1u << 2 * LED_PIN);
    stm32_connect_pin(GPIOB, 12, 5);
    stm32_connect_pin(GPIOB, 10, 5);
    stm32_connect_pin(GPIOC, 3, 5);

    core_modify(&RCC_PLLI2SCFGR, 0x70007FC0, 256 << 6 | 5 << 28); /* 1 MHz * 256 / 5 */
    RCC_CR |= BIT(26);
    core_wait(&RCC_CR, BIT(27), BIT(27), 1000000);

    DMA1_S3PAR = (uint32_t)&SPI2_DR;
    DMA1_S3M0AR = (uint32_t)blocks;
    DMA1_S3NDTR = sizeof blocks / sizeof(int16_t);
    /* Channel 0, half-words, round and round, with an interrupt at each half. */
    DMA1_S3CR = BIT(13) | BIT(11) | BIT(10) | BIT(8) | BIT(4) | BIT(3) | BIT(0);
    core_enable_interrupt(DMA_IRQ);

    SPI2_I2SPR = 25; /* 51.2 MHz / 50 / 64 clocks for each frame */
    SPI2_CR2 = BIT(0);
    SPI2_I2SCFGR = BIT(11) | 3 << 8 | BIT(0); /* I2S, a master that receives, 16 of 32 bits */
    SPI2_I2SCFGR |= BIT(10);
}

bool application_interrupt(uint32_t irq) {
    if (irq != DMA_IRQ) return false;
    uint32_t flags = DMA1_LISR & (HALF_FULL | FULL);
    DMA1_LIFCR = flags;
    if (flags) on_sound(blocks[flags == FULL][0], 2);
    return true;
}

void light(bool is_on) { STM32_GPIO_BSRR(GPIOB) = BIT(LED_PIN + (is_on ? 0 : 16)); }

bool button_is_pressed(void) { return STM32_GPIO_IDR(GPIOC) & BIT(BUTTON_PIN); }
