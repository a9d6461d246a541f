/* NUCLEO-H743ZI: an STM32H743 at 400 MHz, with USART3 on the ST-LINK's virtual COM port. */
#include "board.h"
#include "stm32.h"
#include "wire.h"

#define USART3_CR1 REGISTER(0x40004800)
#define USART3_CR3 REGISTER(0x40004808)
#define USART3_BRR REGISTER(0x4000480C)
#define USART3_ISR REGISTER(0x4000481C)
#define USART3_RDR REGISTER(0x40004824)
#define USART3_TDR REGISTER(0x40004828)
#define AXI_TARG7_FN_MOD REGISTER(0x51008108)
#define FLASH_ACR REGISTER(0x52002000)
#define FLASH_KEYR(bank) REGISTER(0x52002004 + 0x100 * (bank))
#define FLASH_CR(bank) REGISTER(0x5200200C + 0x100 * (bank))
#define FLASH_SR(bank) REGISTER(0x52002010 + 0x100 * (bank))
#define FLASH_CCR(bank) REGISTER(0x52002014 + 0x100 * (bank))
#define IWDG1 0x58004800
#define GPIOD 0x58020C00
#define RCC_CR REGISTER(0x58024400)
#define RCC_CFGR REGISTER(0x58024410)
#define RCC_D1CFGR REGISTER(0x58024418)
#define RCC_D2CFGR REGISTER(0x5802441C)
#define RCC_D3CFGR REGISTER(0x58024420)
#define RCC_PLLCKSELR REGISTER(0x58024428)
#define RCC_PLLCFGR REGISTER(0x5802442C)
#define RCC_PLL1DIVR REGISTER(0x58024430)
#define RCC_RSR REGISTER(0x580244D0)
#define RCC_AHB4ENR REGISTER(0x580244E0)
#define RCC_APB1LENR REGISTER(0x580244E8)
#define PWR_CSR1 REGISTER(0x58024804)
#define PWR_D3CR REGISTER(0x58024818)
#define DBGMCU_IDCODE REGISTER(0x5C001000)
#define DBGMCU_APB4FZ1 REGISTER(0x5C001054)

#define USART_CR1_UE BIT(0)
#define USART_CR1_RE BIT(2)
#define USART_CR1_TE BIT(3)
#define USART_CR1_RXNEIE BIT(5)
#define USART_CR3_OVRDIS BIT(12)
#define USART_ISR_RXNE_RXFNE BIT(5)
#define USART_ISR_TC BIT(6)
#define USART_ISR_TXE_TXFNF BIT(7)
#define FLASH_ACR_WRHIGHFREQ_1 BIT(5)
#define FLASH_CR_LOCK BIT(0)
#define FLASH_CR_PG BIT(1)
#define FLASH_CR_SER BIT(2)
#define FLASH_CR_PSIZE_1 BIT(5) /* 32 bits at a time */
#define FLASH_CR_START BIT(7)
#define FLASH_SR_BSY BIT(0)
#define FLASH_SR_QW BIT(2)
#define FLASH_SR_WRITE_ERRORS 0x6E0000u /* protection, sequence, strobe, inconsistency, operation */
#define FLASH_SR_DBECCERR BIT(26)
#define FLASH_CCR_ALL 0x0FEF0000u
#define RCC_CR_HSEON BIT(16)
#define RCC_CR_HSERDY BIT(17)
#define RCC_CR_HSEBYP BIT(18)
#define RCC_CR_PLL1ON BIT(24)
#define RCC_CR_PLL1RDY BIT(25)
#define RCC_CFGR_SW_PLL1 3u
#define RCC_CFGR_SWS (7u << 3)
#define RCC_CFGR_SWS_PLL1 (3u << 3)
#define RCC_D1CFGR_HPRE_DIV2 8u
#define RCC_D1CFGR_D1PPRE_DIV2 (4u << 4)
#define RCC_D2CFGR_D2PPRE1_DIV2 (4u << 4)
#define RCC_D2CFGR_D2PPRE2_DIV2 (4u << 8)
#define RCC_D3CFGR_D3PPRE_DIV2 (4u << 4)
#define RCC_PLLCKSELR_PLLSRC_HSE 2u
#define RCC_PLLCFGR_PLL1RGE_2 (2u << 2) /* 4 to 8 MHz in */
#define RCC_PLLCFGR_DIVP1EN BIT(16)
#define RCC_RSR_RMVF BIT(16)
#define RCC_RSR_IWDG1RSTF BIT(26)
#define RCC_AHB4ENR_GPIODEN BIT(3)
#define RCC_APB1LENR_USART3EN BIT(18)
#define PWR_CSR1_ACTVOSRDY BIT(13)
#define PWR_D3CR_VOSRDY BIT(13)
#define PWR_D3CR_VOS (3u << 14)
#define DBGMCU_APB4FZ1_DBG_IWDG1 BIT(18)
#define CCR_BFHFNMIGN BIT(8)
#define CCR_DC BIT(16)
#define CCR_IC BIT(17)

enum { HSI_HZ = 64000000, PLL_HZ = 400000000, FLASH_START = 0x08000000, BANK_SIZE = 1024 * 1024 };
enum { BLOCK_SIZE = 128 * 1024, FLASH_WORD = 32, CACHE_LINE = 32 };

static uint32_t core_hz = HSI_HZ, apb1_hz = HSI_HZ;

const Board *board(void) {
    static const Board nucleo = {
        .name = "nucleo-h743zi",
        .fast_baud = 921600,
        .uart_irq = 39,
        .ram = {{spare_ram_start, spare_ram_end}, {second_ram_start, second_ram_end}},
        .store = store_start_address,
        .store_end = store_end_address,
        .block_size = BLOCK_SIZE,
        .unit_size = FLASH_WORD,
    };
    return &nucleo;
}

static bool wait(volatile uint32_t *reg, uint32_t mask, uint32_t value, uint32_t milliseconds) {
    return core_wait(reg, mask, value, core_hz / 1000 * milliseconds);
}

static void start_watchdog(void) {
    DBGMCU_APB4FZ1 |= DBGMCU_APB4FZ1_DBG_IWDG1;
    stm32_start_watchdog(IWDG1, 9, core_hz);
}

void board_feed_watchdog(void) { stm32_feed_watchdog(IWDG1); }

bool board_was_reset_by_watchdog(void) {
    bool by_watchdog = RCC_RSR & RCC_RSR_IWDG1RSTF;
    RCC_RSR |= RCC_RSR_RMVF;
    RCC_RSR &= ~RCC_RSR_RMVF; /* while it is set, no cause is recorded */
    return by_watchdog;
}

/* RAM must not be written until the supply has been chosen and is ready (RM0433 6.4.1). That can be done once per
 * power-on, which SCUEN shows; after a reset the write is ignored.
 *
 * RAM has ECC, whose bits are noise until each word has been written whole (AN5342). So this clears the stacks, and
 * after a power-on also .noinit, which must outlast other resets. The startup code and start_ram() do the rest. */
__attribute__((naked)) void board_prepare_ram(void) {
    __asm__("ldr r0, =0x58024800\n"
            "ldr r3, [r0, #0x0C]\n" /* PWR_CR3 */
            "bic r1, r3, #5\n"      /* SCUEN, BYPASS */
            "orr r1, #2\n"          /* LDOEN */
            "str r1, [r0, #0x0C]\n"
            "mov r2, #0x200000\n" /* turns: at least 100 ms on the HSI */
            "1: ldr r1, [r0, #0x04]\n"
            "tst r1, #0x2000\n" /* PWR_CSR1.ACTVOSRDY */
            "bne 2f\n"
            "subs r2, #1\n"
            "bne 1b\n"
            "2: ldr r0, =stack_bottom\n"
            "tst r3, #4\n"
            "ite eq\n"
            "ldreq r1, =fault_stack_top\n"
            "ldrne r1, =data_start\n"
            "movs r2, #0\n"
            "3: str r2, [r0], #4\n"
            "cmp r0, r1\n"
            "blo 3b\n"
            "bx lr\n"
            ".ltorg");
}

static bool raise_voltage(void) {
    if (!(PWR_CSR1 & PWR_CSR1_ACTVOSRDY)) return false;
    PWR_D3CR |= PWR_D3CR_VOS; /* scale 1 */
    (void)PWR_D3CR;
    return wait(&PWR_D3CR, PWR_D3CR_VOSRDY, PWR_D3CR_VOSRDY, 100);
}

/* 4 MHz into the PLL, from the ST-LINK's 8 MHz or, if that is cut, from the HSI. */
static uint32_t pll_source(void) {
    RCC_CR |= RCC_CR_HSEBYP;
    RCC_CR |= RCC_CR_HSEON;
    if (wait(&RCC_CR, RCC_CR_HSERDY, RCC_CR_HSERDY, 100)) return RCC_PLLCKSELR_PLLSRC_HSE | 2 << 4;
    RCC_CR &= ~RCC_CR_HSEON;
    return 16 << 4;
}

/* Whatever fails leaves the chip on the HSI, and the greeting shows it. */
static void start_clock(void) {
    if (!raise_voltage()) return;
    RCC_PLLCKSELR = pll_source();
    RCC_PLLCFGR = RCC_PLLCFGR_PLL1RGE_2 | RCC_PLLCFGR_DIVP1EN;
    core_modify(&RCC_PLL1DIVR, 0xFFFF, (200 - 1) | (2 - 1) << 9); /* N = 200, P = 2 */
    RCC_CR |= RCC_CR_PLL1ON;
    if (!wait(&RCC_CR, RCC_CR_PLL1RDY, RCC_CR_PLL1RDY, 10)) return;

    /* The flash starts with 7 wait states, which is enough for the 200 MHz that its bus is about to get. */
    RCC_D1CFGR = RCC_D1CFGR_HPRE_DIV2 | RCC_D1CFGR_D1PPRE_DIV2;
    RCC_D2CFGR = RCC_D2CFGR_D2PPRE1_DIV2 | RCC_D2CFGR_D2PPRE2_DIV2;
    RCC_D3CFGR = RCC_D3CFGR_D3PPRE_DIV2;
    RCC_CFGR = RCC_CFGR_SW_PLL1;
    if (!wait(&RCC_CFGR, RCC_CFGR_SWS, RCC_CFGR_SWS_PLL1, 100)) {
        RCC_CFGR = 0;
        RCC_D1CFGR = RCC_D2CFGR = RCC_D3CFGR = 0;
        return;
    }
    core_hz = PLL_HZ, apb1_hz = PLL_HZ / 4;
    FLASH_ACR = FLASH_ACR_WRHIGHFREQ_1 | 2;
    (void)FLASH_ACR;
}

/* The core may read ahead wherever the default map has normal memory, and a read from an external memory controller
 * that is not set up can hang the bus (see also Arm's erratum 1013783). So 0x60000000 to 0xDFFFFFFF is made strongly
 * ordered, never executed and without access. An application opens its external memory with a region above 1. */
static void forbid_external_memory(void) {
    MPU_RNR = 1;
    MPU_RBAR = 0;
    MPU_RASR = BIT(28) | 0x87 << 8 | (32 - 1) << 1 | BIT(0); /* 4 GB, less the eighths 0, 1, 2 and 7 */
    core_barrier();
}

static void start_caches(void) {
    SCB_CSSELR = 0;
    core_barrier();
    uint32_t geometry = SCB_CCSIDR;
    for (uint32_t set = 0; set <= (geometry >> 13 & 0x7FFF); set++)
        for (uint32_t way = 0; way <= (geometry >> 3 & 0x3FF); way++) SCB_DCISW = way << 30 | set << 5;
    SCB_ICIALLU = 0;
    core_barrier();
    SCB_CCR |= CCR_DC | CCR_IC;
    core_barrier();
}

/* In whole words, for the ECC. Those of the AXI SRAM have 64 bits. */
static void start_ram(void) {
    if (DBGMCU_IDCODE < 0x20000000) AXI_TARG7_FN_MOD = 1; /* revision Y corrupts overlapping AXI SRAM reads */
    for (const BoardRam *ram = board()->ram; ram < board()->ram + BOARD_RAMS; ram++)
        for (volatile uint64_t *word = (void *)ram->start; (void *)word < (void *)ram->end; word++) *word = 0;
    for (volatile uint64_t *word = (void *)dma_start; (void *)word < (void *)dma_end; word++) *word = 0;
}

static void start_uart(void) {
    stm32_enable_clock(&RCC_AHB4ENR, RCC_AHB4ENR_GPIODEN);
    stm32_enable_clock(&RCC_APB1LENR, RCC_APB1LENR_USART3EN);
    stm32_connect_pin(GPIOD, 8, 7); /* TX */
    stm32_connect_pin(GPIOD, 9, 7); /* RX */
    USART3_CR3 = USART_CR3_OVRDIS;  /* a lost byte is the CRC's business */
    board_set_baud(WIRE_FIRST_BAUD);
}

uint32_t board_start(void) {
    forbid_external_memory();
    start_watchdog();
    start_clock();
    start_ram();
    start_caches();
    start_uart();
    return core_hz;
}

void board_set_baud(uint32_t baud) {
    USART3_CR1 = 0;
    USART3_BRR = (apb1_hz + baud / 2) / baud;
    USART3_CR1 = USART_CR1_UE | USART_CR1_TE | USART_CR1_RE | USART_CR1_RXNEIE;
}

void board_uart_interrupt(void) {
    while (USART3_ISR & USART_ISR_RXNE_RXFNE) core_received((uint8_t)USART3_RDR);
}

void board_send(uint8_t byte) {
    if (wait(&USART3_ISR, USART_ISR_TXE_TXFNF, USART_ISR_TXE_TXFNF, 2)) USART3_TDR = byte;
}

void board_drain(void) { wait(&USART3_ISR, USART_ISR_TC, USART_ISR_TC, 2); }

static uint32_t bank_of(const uint8_t *address) { return ((uint32_t)address - FLASH_START) / BANK_SIZE; }

static void invalidate_cache(const uint8_t *address, uint32_t size) {
    core_barrier();
    for (uint32_t line = (uint32_t)address & -CACHE_LINE; line < (uint32_t)address + size; line += CACHE_LINE)
        SCB_DCIMVAC = line;
    core_barrier();
}

static void unlock_flash(uint32_t bank) {
    if (FLASH_CR(bank) & FLASH_CR_LOCK) {
        FLASH_KEYR(bank) = 0x45670123;
        FLASH_KEYR(bank) = 0xCDEF89AB;
    }
    FLASH_CCR(bank) = FLASH_CCR_ALL;
}

static bool finish_flash(uint32_t bank, uint32_t milliseconds) {
    core_barrier();
    return wait(&FLASH_SR(bank), FLASH_SR_QW | FLASH_SR_BSY, 0, milliseconds) &&
           !(FLASH_SR(bank) & FLASH_SR_WRITE_ERRORS);
}

bool board_erase(const uint8_t *block) {
    uint32_t bank = bank_of(block), sector = ((uint32_t)block - FLASH_START) % BANK_SIZE / BLOCK_SIZE;
    unlock_flash(bank);
    FLASH_CR(bank) = FLASH_CR_PSIZE_1 | FLASH_CR_SER | sector << 8;
    FLASH_CR(bank) |= FLASH_CR_START;
    bool erased = finish_flash(bank, 4000);
    FLASH_CR(bank) = FLASH_CR_PSIZE_1 | FLASH_CR_LOCK;
    invalidate_cache(block, BLOCK_SIZE);
    return erased;
}

bool board_program(const uint8_t *address, const void *data, uint32_t size) {
    const uint32_t *words = data;
    uint32_t bank = bank_of(address);
    bool written = true;
    unlock_flash(bank);
    FLASH_CR(bank) = FLASH_CR_PSIZE_1 | FLASH_CR_PG;
    core_barrier();
    for (uint32_t at = 0; written && at < size; at += FLASH_WORD) {
        for (uint32_t i = at; i < at + FLASH_WORD; i += 4) REGISTER(address + i) = words[i / 4];
        written = finish_flash(bank, 100);
    }
    FLASH_CR(bank) = FLASH_CR_PSIZE_1 | FLASH_CR_LOCK;
    invalidate_cache(address, size);
    return written;
}

/* A torn flash word answers a read with a bus fault. Under FAULTMASK, BFHFNMIGN makes the core ignore it,
 * and the controller's flag tells of it. */
bool board_can_read(const uint8_t *address, uint32_t size) {
    FLASH_CCR(0) = FLASH_SR_DBECCERR;
    FLASH_CCR(1) = FLASH_SR_DBECCERR;
    __asm__ volatile("cpsid f" ::: "memory");
    SCB_CCR |= CCR_BFHFNMIGN;
    core_barrier();
    for (uint32_t word = (uint32_t)address & -FLASH_WORD; word < (uint32_t)address + size; word += FLASH_WORD)
        (void)REGISTER(word);
    core_barrier();
    SCB_CCR &= ~CCR_BFHFNMIGN;
    SCB_CFSR = 0xFF00; /* or the ignored fault would show in the next real one's report */
    core_barrier();
    __asm__ volatile("cpsie f" ::: "memory");
    return !((FLASH_SR(0) | FLASH_SR(1)) & FLASH_SR_DBECCERR);
}
