/* nRF52840 DK: an nRF52840 at 64 MHz, with UART0 on the J-Link's virtual COM port. */
#include "board.h"
#include "cortex_m.h"
#include "wire.h"

#define FICR_PART_REVISION REGISTER(0x10000134)
#define UICR_APPROTECT REGISTER(0x10001208)
#define CLOCK_TASKS_HFCLKSTART REGISTER(0x40000000)
#define CLOCK_EVENTS_HFCLKSTARTED REGISTER(0x40000100)
#define POWER_RESETREAS REGISTER(0x40000400)
#define APPROTECT_DISABLE REGISTER(0x40000558)
#define UART0_TASKS_STARTRX REGISTER(0x40002000)
#define UART0_TASKS_STARTTX REGISTER(0x40002008)
#define UART0_EVENTS_RXDRDY REGISTER(0x40002108)
#define UART0_EVENTS_TXDRDY REGISTER(0x4000211C)
#define UART0_INTENSET REGISTER(0x40002304)
#define UART0_ENABLE REGISTER(0x40002500)
#define UART0_PSEL_TXD REGISTER(0x4000250C)
#define UART0_PSEL_RXD REGISTER(0x40002514)
#define UART0_RXD REGISTER(0x40002518)
#define UART0_TXD REGISTER(0x4000251C)
#define UART0_BAUDRATE REGISTER(0x40002524)
#define WDT_TASKS_START REGISTER(0x40010000)
#define WDT_CRV REGISTER(0x40010504)
#define WDT_RREN REGISTER(0x40010508)
#define WDT_CONFIG REGISTER(0x4001050C)
#define WDT_RR0 REGISTER(0x40010600)
#define NVMC_READY REGISTER(0x4001E400)
#define NVMC_CONFIG REGISTER(0x4001E504)
#define NVMC_ERASEPAGE REGISTER(0x4001E508)
#define NVMC_ICACHECNF REGISTER(0x4001E540)
#define P0_OUTSET REGISTER(0x50000508)
#define P0_OUTCLR REGISTER(0x5000050C)
#define P0_PIN_CNF(pin) REGISTER(0x50000700 + 4 * (pin))

#define POWER_RESETREAS_RESETPIN_Msk BIT(0)
#define POWER_RESETREAS_DOG_Msk BIT(1)
#define UART_INTENSET_RXDRDY_Msk BIT(2)
#define UART_ENABLE_ENABLE_Enabled 4u
#define WDT_CONFIG_SLEEP_Msk BIT(0)
#define WDT_RR_RR_Reload 0x6E524635u
#define NVMC_CONFIG_WEN_Ren 0u
#define NVMC_CONFIG_WEN_Wen 1u
#define NVMC_CONFIG_WEN_Een 2u

enum { CORE_HZ = 64000000, RTS_PIN = 5, TX_PIN = 6, RX_PIN = 8 };
enum { PIN_OUTPUT = 3, PIN_INPUT_PULLED_UP = 3 << 2, FIRST_LOCKED_REVISION = 5 };

const Board *board(void) {
    static const Board dk = {
        .name = "nrf52840-dk",
        .fast_baud = 1000000,
        .uart_irq = 2,
        .ram = {{spare_ram_start, spare_ram_end}},
        .store = store_start_address,
        .store_end = store_end_address,
        .block_size = 4096,
        .unit_size = 4,
    };
    return &dk;
}

static bool wait_for(volatile uint32_t *flag, uint32_t milliseconds) {
    return core_wait(flag, 1, 1, CORE_HZ / 1000 * milliseconds);
}

/* 9 s, also while asleep. If it has run on through a reset, these writes are ignored. */
static void start_watchdog(void) {
    WDT_CONFIG = WDT_CONFIG_SLEEP_Msk;
    WDT_CRV = 9 * 32768;
    WDT_RREN = 1;
    WDT_TASKS_START = 1;
    board_feed_watchdog();
}

void board_feed_watchdog(void) { WDT_RR0 = WDT_RR_RR_Reload; }

/* Erratum 136: after a reset by the pin, the other causes may be set too. */
bool board_was_reset_by_watchdog(void) {
    uint32_t reasons = POWER_RESETREAS;
    POWER_RESETREAS = reasons;
    return reasons & POWER_RESETREAS_DOG_Msk && !(reasons & POWER_RESETREAS_RESETPIN_Msk);
}

/* No flow control: RTS is held active, for a J-Link that looks at it. */
static void start_uart(void) {
    P0_OUTSET = BIT(TX_PIN);
    P0_OUTCLR = BIT(RTS_PIN);
    P0_PIN_CNF(TX_PIN) = PIN_OUTPUT;
    P0_PIN_CNF(RTS_PIN) = PIN_OUTPUT;
    P0_PIN_CNF(RX_PIN) = PIN_INPUT_PULLED_UP;
    UART0_PSEL_TXD = TX_PIN;
    UART0_PSEL_RXD = RX_PIN;
    board_set_baud(WIRE_FIRST_BAUD);
    UART0_ENABLE = UART_ENABLE_ENABLE_Enabled;
    UART0_INTENSET = UART_INTENSET_RXDRDY_Msk;
    UART0_TASKS_STARTTX = 1;
    UART0_TASKS_STARTRX = 1;
}

uint32_t board_start(void) {
    /* Newer chips shut the debug port at every reset, unless both the UICR and the firmware keep it open. */
    if (FICR_PART_REVISION >= FIRST_LOCKED_REVISION) APPROTECT_DISABLE = UICR_APPROTECT;
    start_watchdog();
    /* The crystal makes the baud rate accurate. Without it the core runs at the same 64 MHz from the RC. */
    CLOCK_TASKS_HFCLKSTART = 1;
    wait_for(&CLOCK_EVENTS_HFCLKSTARTED, 10);
    NVMC_ICACHECNF = 1;
    start_uart();
    return CORE_HZ;
}

/* The register's upper 20 bits are the rate as a fraction of 16 MHz. */
void board_set_baud(uint32_t baud) { UART0_BAUDRATE = (baud * 1024 + 15625 / 2) / 15625 << 12; }

/* The event is cleared first: reading RXD raises it again if the FIFO holds more. */
void board_uart_interrupt(void) {
    while (UART0_EVENTS_RXDRDY) {
        UART0_EVENTS_RXDRDY = 0;
        core_received((uint8_t)UART0_RXD);
    }
}

void board_send(uint8_t byte) {
    UART0_EVENTS_TXDRDY = 0;
    UART0_TXD = byte;
    wait_for(&UART0_EVENTS_TXDRDY, 2);
}

/* No event marks the end of the stop bit, so this waits for longer than a byte takes. */
void board_drain(void) {
    uint32_t never = 0;
    wait_for(&never, 1);
}

static void set_flash_mode(uint32_t mode) {
    NVMC_CONFIG = mode;
    core_barrier();
}

bool board_erase(const uint8_t *block) {
    set_flash_mode(NVMC_CONFIG_WEN_Een);
    NVMC_ERASEPAGE = (uint32_t)block;
    core_barrier();
    bool erased = wait_for(&NVMC_READY, 500);
    set_flash_mode(NVMC_CONFIG_WEN_Ren);
    return erased;
}

bool board_program(const uint8_t *address, const void *data, uint32_t size) {
    const uint32_t *words = data;
    bool written = true;
    set_flash_mode(NVMC_CONFIG_WEN_Wen);
    for (uint32_t i = 0; written && i < size / 4; i++) {
        REGISTER(address + 4 * i) = words[i];
        core_barrier();
        written = wait_for(&NVMC_READY, 100);
    }
    set_flash_mode(NVMC_CONFIG_WEN_Ren);
    return written;
}

bool board_can_read(const uint8_t *address, uint32_t size) {
    (void)address, (void)size;
    return true;
}
