/* An I2S microphone on SAI1, with FS on PE4, SCK on PE5 and SD on PE6; the green LED and the user's button. */
#include "../hardware.h"
#include "stm32.h"

#define SAI1_ACR1 REGISTER(0x40015804)
#define SAI1_AFRCR REGISTER(0x4001580C)
#define SAI1_ASLOTR REGISTER(0x40015810)
#define SAI1_ADR REGISTER(0x40015820)
#define DMA1_LISR REGISTER(0x40020000)
#define DMA1_LIFCR REGISTER(0x40020008)
#define DMA1_S0CR REGISTER(0x40020010)
#define DMA1_S0NDTR REGISTER(0x40020014)
#define DMA1_S0PAR REGISTER(0x40020018)
#define DMA1_S0M0AR REGISTER(0x4002001C)
#define DMAMUX1_C0CR REGISTER(0x40020800)
#define GPIOB 0x58020400
#define GPIOC 0x58020800
#define GPIOE 0x58021000
#define RCC_CR REGISTER(0x58024400)
#define RCC_PLLCKSELR REGISTER(0x58024428)
#define RCC_PLLCFGR REGISTER(0x5802442C)
#define RCC_PLL2DIVR REGISTER(0x58024438)
#define RCC_D2CCIP1R REGISTER(0x58024450)
#define RCC_AHB1ENR REGISTER(0x580244D8)
#define RCC_AHB4ENR REGISTER(0x580244E0)
#define RCC_APB2ENR REGISTER(0x580244F0)

enum { LED_PIN = 0, BUTTON_PIN = 13, DMA_IRQ = 11, SAI1_A_REQUEST = 87, HALF_FULL = BIT(4), FULL = BIT(5) };
enum { CACHE_LINE = 32 };

/* It has its cache lines to itself, and the core never writes them. */
__attribute__((section(".dma"))) static struct {
    _Alignas(CACHE_LINE) int16_t blocks[2][BLOCK];
} dma;

/* PLL2 takes the 4 MHz that PLL1 does, and makes 4 MHz * 128 / 25. */
static void start_audio_clock(void) {
    RCC_PLLCKSELR |= (RCC_PLLCKSELR >> 4 & 63) << 12;
    RCC_PLLCFGR |= 2 << 6 | BIT(19);
    core_modify(&RCC_PLL2DIVR, 0xFFFF, (128 - 1) | (25 - 1) << 9);
    RCC_CR |= BIT(26);
    core_wait(&RCC_CR, BIT(27), BIT(27), 1000000);
    core_modify(&RCC_D2CCIP1R, 7, 1);
}

void hardware_start(void) {
    start_audio_clock();
    stm32_enable_clock(&RCC_AHB4ENR, BIT(1) | BIT(2) | BIT(4)); /* ports B, C and E */
    stm32_enable_clock(&RCC_AHB1ENR, BIT(0));                   /* DMA1 */
    stm32_enable_clock(&RCC_APB2ENR, BIT(22));                  /* SAI1 */
    core_modify(&STM32_GPIO_MODER(GPIOB), 3u << 2 * LED_PIN, 1u << 2 * LED_PIN);
    core_modify(&STM32_GPIO_MODER(GPIOC), 3u << 2 * BUTTON_PIN, 0);
    for (uint32_t pin = 4; pin <= 6; pin++) stm32_connect_pin(GPIOE, pin, 6);

    DMAMUX1_C0CR = SAI1_A_REQUEST;
    DMA1_S0PAR = (uint32_t)&SAI1_ADR;
    DMA1_S0M0AR = (uint32_t)dma.blocks;
    DMA1_S0NDTR = 2 * BLOCK;
    /* Half-words, round and round, with an interrupt at each half. */
    DMA1_S0CR = BIT(13) | BIT(11) | BIT(10) | BIT(8) | BIT(4) | BIT(3) | BIT(0);
    core_enable_interrupt(DMA_IRQ);

    SAI1_AFRCR = BIT(18) | BIT(16) | (32 - 1) << 8 | (64 - 1);      /* I2S, with 64 clocks for each frame */
    SAI1_ASLOTR = BIT(16) | (2 - 1) << 8 | 2 << 6;                  /* the first of two slots of 32 bits */
    SAI1_ACR1 = 20 << 20 | BIT(19) | BIT(17) | BIT(9) | 4 << 5 | 1; /* 20.48 MHz / 20, DMA, 16 bits, master receiver */
    SAI1_ACR1 |= BIT(16);
}

bool application_interrupt(uint32_t irq) {
    if (irq != DMA_IRQ) return false;
    uint32_t flags = DMA1_LISR & (HALF_FULL | FULL);
    DMA1_LIFCR = flags;
    for (uint32_t at = 0; at < sizeof dma; at += CACHE_LINE) SCB_DCIMVAC = (uint32_t)&dma + at;
    core_barrier();
    if (flags) on_sound(dma.blocks[flags == FULL], 1);
    return true;
}

void light(bool is_on) { STM32_GPIO_BSRR(GPIOB) = BIT(LED_PIN + (is_on ? 0 : 16)); }

bool button_is_pressed(void) { return STM32_GPIO_IDR(GPIOC) & BIT(BUTTON_PIN); }
