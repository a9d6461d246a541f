/* What a board's board.c provides. Every wait in these functions has a time-out.
 *
 * The watchdog and the store are optional. With firmware/startup, a board leaves out the functions of either. */
#ifndef BOARD_H
#define BOARD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint8_t *start; /* a multiple of 8, like `end` */
    uint8_t *end;
} BoardRam;

enum { BOARD_RAMS = 2 };

typedef struct {
    const char *name; /* that of the board's folder */
    uint32_t fast_baud;
    uint32_t uart_irq;
    BoardRam ram[BOARD_RAMS]; /* for arenas and for models in RAM, fastest first; the second may be empty */
    const uint8_t *store;     /* memory-mapped flash that holds nothing else; with no store, the rest is 0 */
    const uint8_t *store_end;
    uint32_t block_size; /* what one erase clears; the store is a whole number of these, at least two */
    uint32_t unit_size;  /* what one write programs: a power of two, from 4 to 64 */
} Board;

const Board *board(void);

/* Starts any watchdog, the clocks, the caches and the UART at WIRE_FIRST_BAUD, with its receive interrupt.
 * Returns the core's clock in Hz. */
uint32_t board_start(void);

/* The watchdog must allow 8 seconds between two of these. */
void board_feed_watchdog(void);
bool board_was_reset_by_watchdog(void);

/* Hands every received byte to core_received(), and clears the UART's errors. */
void board_uart_interrupt(void);
void board_send(uint8_t byte);

/* Waits until the last byte has left. */
void board_drain(void);
void board_set_baud(uint32_t baud);

/* Afterwards, reads must see the new contents. False if the controller reported an error or timed out.
 * `data` is aligned to 4 bytes, `address` and `size` to units; each unit is written once per erase. */
bool board_erase(const uint8_t *block);
bool board_program(const uint8_t *address, const void *data, uint32_t size);

/* False if reading this flash would fault, as a torn word does where there is ECC. Other flash can leave it out. */
bool board_can_read(const uint8_t *address, uint32_t size);

#endif
