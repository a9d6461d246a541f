/* NUCLEO-F429ZI: an STM32F429 at 180 MHz, with USART3 on the ST-LINK's virtual COM port. */
#include "board.h"
#include "stm32.h"
#include "wire.h"

#define IWDG 0x40003000
#define USART3_SR REGISTER(0x40004800)
#define USART3_DR REGISTER(0x40004804)
#define USART3_BRR REGISTER(0x40004808)
#define USART3_CR1 REGISTER(0x4000480C)
#define PWR_CR REGISTER(0x40007000)
#define PWR_CSR REGISTER(0x40007004)
#define GPIOD 0x40020C00
#define RCC_CR REGISTER(0x40023800)
#define RCC_PLLCFGR REGISTER(0x40023804)
#define RCC_CFGR REGISTER(0x40023808)
#define RCC_AHB1ENR REGISTER(0x40023830)
#define RCC_APB1ENR REGISTER(0x40023840)
#define RCC_CSR REGISTER(0x40023874)
#define FLASH_ACR REGISTER(0x40023C00)
#define FLASH_KEYR REGISTER(0x40023C04)
#define FLASH_SR REGISTER(0x40023C0C)
#define FLASH_CR REGISTER(0x40023C10)
#define DBGMCU_APB1FZ REGISTER(0xE0042008)

#define USART_SR_ORE BIT(3)
#define USART_SR_RXNE BIT(5)
#define USART_SR_TC BIT(6)
#define USART_SR_TXE BIT(7)
#define USART_CR1_RE BIT(2)
#define USART_CR1_TE BIT(3)
#define USART_CR1_RXNEIE BIT(5)
#define USART_CR1_UE BIT(13)
#define PWR_CR_VOS (3u << 14)
#define PWR_CR_ODEN BIT(16)
#define PWR_CR_ODSWEN BIT(17)
#define PWR_CSR_ODRDY BIT(16)
#define PWR_CSR_ODSWRDY BIT(17)
#define RCC_CR_HSEON BIT(16)
#define RCC_CR_HSERDY BIT(17)
#define RCC_CR_HSEBYP BIT(18)
#define RCC_CR_PLLON BIT(24)
#define RCC_CR_PLLRDY BIT(25)
#define RCC_PLLCFGR_PLLSRC_HSE BIT(22)
#define RCC_CFGR_SW_PLL 2u
#define RCC_CFGR_SWS (3u << 2)
#define RCC_CFGR_SWS_PLL (2u << 2)
#define RCC_CFGR_PPRE1_DIV4 (5u << 10)
#define RCC_CFGR_PPRE2_DIV2 (4u << 13)
#define RCC_AHB1ENR_GPIODEN BIT(3)
#define RCC_APB1ENR_USART3EN BIT(18)
#define RCC_APB1ENR_PWREN BIT(28)
#define RCC_CSR_RMVF BIT(24)
#define RCC_CSR_IWDGRSTF BIT(29)
#define FLASH_ACR_LATENCY 15u
#define FLASH_ACR_PRFTEN BIT(8)
#define FLASH_ACR_ICEN BIT(9)
#define FLASH_ACR_DCEN BIT(10)
#define FLASH_ACR_DCRST BIT(12)
#define FLASH_SR_ERRORS 0x1F2u /* operation, write protection, alignment, parallelism, sequence, read */
#define FLASH_SR_BSY BIT(16)
#define FLASH_CR_PG BIT(0)
#define FLASH_CR_SER BIT(1)
#define FLASH_CR_PSIZE_1 BIT(9) /* 32 bits at a time */
#define FLASH_CR_STRT BIT(16)
#define FLASH_CR_LOCK BIT(31)
#define DBGMCU_APB1_FZ_DBG_IWDG_STOP BIT(12)

enum { HSI_HZ = 16000000, PLL_HZ = 180000000, BLOCK_SIZE = 128 * 1024, FLASH_START = 0x08000000 };

static uint32_t core_hz = HSI_HZ, apb1_hz = HSI_HZ;

const Board *board(void) {
    static const Board nucleo = {
        .name = "nucleo-f429zi",
        .fast_baud = 921600,
        .uart_irq = 39,
        .ram = {{spare_ram_start, spare_ram_end}, {second_ram_start, second_ram_end}},
        .store = store_start_address,
        .store_end = store_end_address,
        .block_size = BLOCK_SIZE,
        .unit_size = 4,
    };
    return &nucleo;
}

static bool wait(volatile uint32_t *reg, uint32_t mask, uint32_t value, uint32_t milliseconds) {
    return core_wait(reg, mask, value, core_hz / 1000 * milliseconds);
}

/* The LSI may run at up to 47 kHz, which leaves 8 s. */
static void start_watchdog(void) {
    DBGMCU_APB1FZ |= DBGMCU_APB1_FZ_DBG_IWDG_STOP;
    stm32_start_watchdog(IWDG, 12, core_hz);
}

void board_feed_watchdog(void) { stm32_feed_watchdog(IWDG); }

bool board_was_reset_by_watchdog(void) {
    bool by_watchdog = RCC_CSR & RCC_CSR_IWDGRSTF;
    RCC_CSR |= RCC_CSR_RMVF;
    return by_watchdog;
}

/* 1 MHz into the PLL, from the ST-LINK's 8 MHz or, if that is cut, from the HSI. */
static uint32_t pll_source(void) {
    RCC_CR |= RCC_CR_HSEBYP;
    RCC_CR |= RCC_CR_HSEON;
    if (wait(&RCC_CR, RCC_CR_HSERDY, RCC_CR_HSERDY, 100)) return RCC_PLLCFGR_PLLSRC_HSE | 8;
    RCC_CR &= ~RCC_CR_HSEON;
    return 16;
}

/* Whatever fails leaves the chip on the HSI, and the greeting shows it. */
static void start_clock(void) {
    stm32_enable_clock(&RCC_APB1ENR, RCC_APB1ENR_PWREN);
    PWR_CR |= PWR_CR_VOS;                                                     /* scale 1 */
    core_modify(&RCC_PLLCFGR, 0x0F437FFF, pll_source() | 360 << 6 | 8 << 24); /* N = 360, P = 2, Q = 8 */
    RCC_CR |= RCC_CR_PLLON;
    if (!wait(&RCC_CR, RCC_CR_PLLRDY, RCC_CR_PLLRDY, 10)) return;
    PWR_CR |= PWR_CR_ODEN;
    if (!wait(&PWR_CSR, PWR_CSR_ODRDY, PWR_CSR_ODRDY, 100)) return;
    PWR_CR |= PWR_CR_ODSWEN;
    if (!wait(&PWR_CSR, PWR_CSR_ODSWRDY, PWR_CSR_ODSWRDY, 100)) return;
    FLASH_ACR = FLASH_ACR_PRFTEN | FLASH_ACR_ICEN | FLASH_ACR_DCEN | 5;
    if (!wait(&FLASH_ACR, FLASH_ACR_LATENCY, 5, 1)) return;

    RCC_CFGR = RCC_CFGR_PPRE1_DIV4 | RCC_CFGR_PPRE2_DIV2;
    RCC_CFGR |= RCC_CFGR_SW_PLL;
    if (wait(&RCC_CFGR, RCC_CFGR_SWS, RCC_CFGR_SWS_PLL, 100))
        core_hz = PLL_HZ, apb1_hz = PLL_HZ / 4;
    else
        RCC_CFGR = 0;
}

static void start_uart(void) {
    stm32_enable_clock(&RCC_AHB1ENR, RCC_AHB1ENR_GPIODEN);
    stm32_enable_clock(&RCC_APB1ENR, RCC_APB1ENR_USART3EN);
    stm32_connect_pin(GPIOD, 8, 7); /* TX */
    stm32_connect_pin(GPIOD, 9, 7); /* RX */
    board_set_baud(WIRE_FIRST_BAUD);
}

uint32_t board_start(void) {
    start_watchdog();
    start_clock();
    start_uart();
    return core_hz;
}

void board_set_baud(uint32_t baud) {
    USART3_CR1 = 0;
    USART3_BRR = (apb1_hz + baud / 2) / baud;
    USART3_CR1 = USART_CR1_UE | USART_CR1_TE | USART_CR1_RE | USART_CR1_RXNEIE;
}

/* Reading SR and then DR also clears an overrun. */
void board_uart_interrupt(void) {
    while (USART3_SR & (USART_SR_RXNE | USART_SR_ORE)) core_received((uint8_t)USART3_DR);
}

void board_send(uint8_t byte) {
    if (wait(&USART3_SR, USART_SR_TXE, USART_SR_TXE, 2)) USART3_DR = byte;
}

void board_drain(void) { wait(&USART3_SR, USART_SR_TC, USART_SR_TC, 2); }

/* The data cache goes off: it would keep the old contents, and an erratum corrupts it when one bank is
 * read while the other is written. */
static void unlock_flash(void) {
    FLASH_ACR &= ~FLASH_ACR_DCEN;
    if (FLASH_CR & FLASH_CR_LOCK) {
        FLASH_KEYR = 0x45670123;
        FLASH_KEYR = 0xCDEF89AB;
    }
    FLASH_SR = FLASH_SR_ERRORS;
}

static void lock_flash(void) {
    FLASH_CR = FLASH_CR_LOCK;
    FLASH_ACR |= FLASH_ACR_DCRST;
    FLASH_ACR &= ~FLASH_ACR_DCRST;
    FLASH_ACR |= FLASH_ACR_DCEN;
}

static bool finish_flash(uint32_t milliseconds) {
    core_barrier();
    return wait(&FLASH_SR, FLASH_SR_BSY, 0, milliseconds) && !(FLASH_SR & FLASH_SR_ERRORS);
}

/* Each bank has eight blocks. Its first is sectors 0 to 4, the others are 5 to 11; bank 2 counts from 16. */
bool board_erase(const uint8_t *block) {
    uint32_t index = ((uint32_t)block - FLASH_START) / BLOCK_SIZE;
    uint32_t last = index / 8 * 16 + index % 8 + 4, first = index % 8 ? last : last - 4;
    bool erased = true;
    unlock_flash();
    for (uint32_t sector = first; erased && sector <= last; sector++) {
        FLASH_CR = FLASH_CR_PSIZE_1 | FLASH_CR_SER | sector << 3;
        FLASH_CR |= FLASH_CR_STRT;
        erased = finish_flash(4000);
    }
    lock_flash();
    return erased;
}

bool board_program(const uint8_t *address, const void *data, uint32_t size) {
    const uint32_t *words = data;
    bool written = true;
    unlock_flash();
    FLASH_CR = FLASH_CR_PSIZE_1 | FLASH_CR_PG;
    core_barrier();
    for (uint32_t i = 0; written && i < size / 4; i++) {
        REGISTER(address + 4 * i) = words[i];
        written = finish_flash(100);
    }
    lock_flash();
    return written;
}

bool board_can_read(const uint8_t *address, uint32_t size) {
    (void)address, (void)size;
    return true;
}
