/* The least that a port needs: a UART and its RAM. USART1 is on PA9 and PA10, and the clock stays as reset left it. */
#include "board.h"

#include "stm32.h"
#include "wire.h"

#define RCC_AHB2ENR REGISTER(0x4002104C)
#define RCC_APB2ENR REGISTER(0x40021060)
#define GPIOA 0x42020000
#define USART_CR1 REGISTER(0x40013800)
#define USART_BRR REGISTER(0x4001380C)
#define USART_ISR REGISTER(0x4001381C)
#define USART_ICR REGISTER(0x40013820)
#define USART_RDR REGISTER(0x40013824)
#define USART_TDR REGISTER(0x40013828)

enum { CORE_HZ = 4000000, TIME_OUT = CORE_HZ / 100 };
enum { CR1_UE = BIT(0), CR1_RE = BIT(2), CR1_TE = BIT(3), CR1_RXNEIE = BIT(5) };
enum { ISR_ERRORS = 0xF, ISR_RXNE = BIT(5), ISR_TC = BIT(6), ISR_TXE = BIT(7) };

const Board *board(void) {
    static const Board chip = {
        .name = "stm32l552",
        .fast_baud = WIRE_FIRST_BAUD,
        .uart_irq = 61,
        .ram = {{spare_ram_start, spare_ram_end}},
    };
    return &chip;
}

uint32_t board_start(void) {
    stm32_enable_clock(&RCC_AHB2ENR, BIT(0));  /* GPIOA */
    stm32_enable_clock(&RCC_APB2ENR, BIT(14)); /* USART1 */
    stm32_connect_pin(GPIOA, 9, 7);
    stm32_connect_pin(GPIOA, 10, 7);
    board_set_baud(WIRE_FIRST_BAUD);
    return CORE_HZ;
}

void board_set_baud(uint32_t baud) {
    USART_CR1 = 0;
    USART_BRR = (CORE_HZ + baud / 2) / baud;
    USART_CR1 = CR1_UE | CR1_RE | CR1_TE | CR1_RXNEIE;
}

void board_uart_interrupt(void) {
    USART_ICR = ISR_ERRORS;
    while (USART_ISR & ISR_RXNE) core_received((uint8_t)USART_RDR);
}

void board_send(uint8_t byte) {
    core_wait(&USART_ISR, ISR_TXE, ISR_TXE, TIME_OUT);
    USART_TDR = byte;
}

void board_drain(void) { core_wait(&USART_ISR, ISR_TC, ISR_TC, TIME_OUT); }
