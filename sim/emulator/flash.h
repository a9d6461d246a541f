/* When a Cortex-M4's flash delivers. It reads one line at a time, for code and data alike. */
#ifndef EMULATOR_FLASH_H
#define EMULATOR_FLASH_H

#include "emulator.h"

typedef struct {
    uint32_t size;
    uint32_t lines[EMULATOR_MAX_CACHE_LINES]; /* the most recently used first */
} Cache;

typedef struct {
    uint32_t wait_states, line_shift, prefetch;
    Cache code, data;
    uint64_t free_at;
    uint32_t prefetched_line;
    uint64_t prefetched_at;
} Flash;

void flash_init(Flash *flash, const FlashFigures *figures);

/* Each returns the cycle in which what was asked for in cycle `now` is there: `now` itself if it is cached. */
uint64_t flash_fetch(Flash *flash, uint32_t line, uint64_t now);
uint64_t flash_load(Flash *flash, uint32_t address, uint64_t now);

#endif
