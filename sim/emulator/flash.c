/* Follows ST's description of the STM32F4's accelerator: two fully associative caches that drop the least recently
 * used line, and a buffer that reads the next line of code ahead. Other chips leave parts out. */
#include "flash.h"

#include <stdbool.h>
#include <string.h>

#include "pipeline.h"

void flash_init(Flash *flash, const FlashFigures *figures) {
    *flash = (Flash){.wait_states = figures->wait_states,
                     .line_shift = (uint32_t)__builtin_ctz(figures->line_bytes),
                     .prefetch = figures->prefetch,
                     .code.size = figures->code_cache_lines,
                     .data.size = figures->data_cache_lines};
}

static uint32_t find(const Cache *cache, uint32_t line) {
    uint32_t at = 0;
    while (at < cache->size && cache->lines[at] != line) at++;
    return at;
}

/* Returns whether the line was there. */
static bool use(Cache *cache, uint32_t line) {
    if (!cache->size) return false;
    uint32_t at = find(cache, line);
    bool hit = at < cache->size;
    if (at) memmove(cache->lines + 1, cache->lines, (hit ? at : at - 1) * sizeof line);
    cache->lines[0] = line;
    return hit;
}

static uint64_t read_line(Flash *flash, uint64_t now) {
    uint64_t ready = later(now, flash->free_at) + flash->wait_states;
    flash->free_at = ready + 1;
    return ready;
}

uint64_t flash_fetch(Flash *flash, uint32_t line, uint64_t now) {
    if (!flash->wait_states || use(&flash->code, line)) return now;
    uint64_t ready = line == flash->prefetched_line ? later(now, flash->prefetched_at) : read_line(flash, now);
    if (flash->prefetch && find(&flash->code, line + 1) == flash->code.size) {
        flash->prefetched_line = line + 1;
        flash->prefetched_at = read_line(flash, ready);
    }
    return ready;
}

uint64_t flash_load(Flash *flash, uint32_t address, uint64_t now) {
    return !flash->wait_states || use(&flash->data, address >> flash->line_shift) ? now : read_line(flash, now);
}
