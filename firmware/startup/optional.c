/* What a board.c leaves out if it has no watchdog, or no store. */
#include "board.h"
#include "startup.h"

__attribute__((weak)) void board_feed_watchdog(void) { core_lacks_watchdog = true; }
__attribute__((weak)) bool board_was_reset_by_watchdog(void) { return false; }

__attribute__((weak)) bool board_erase(const uint8_t *block) { return (void)block, false; }

__attribute__((weak)) bool board_program(const uint8_t *address, const void *data, uint32_t size) {
    return (void)address, (void)data, (void)size, false;
}

__attribute__((weak)) bool board_can_read(const uint8_t *address, uint32_t size) {
    return (void)address, (void)size, true;
}
