/* The caches are those of the Cortex-M7 Technical Reference Manual: two ways for code and four for data, with a victim
 * picked at random. A miss reads its line over the 64-bit bus, from the wanted bytes on and round to the start. Reads
 * and writes both allocate. Changed lines leave on the bus's write channel, and are taken to delay nothing. */
#include "caches.h"

#include <stdbool.h>

#include "pipeline.h"

enum { CODE_WAYS = 2, DATA_WAYS = 4, BUS_BYTES = 8 };
enum { BUS_LATENCY = 4 }; /* in the bus's cycles, there and back. No manual gives it: see docs/estimate.md */

static void shape(LineCache *cache, uint32_t kilobytes, uint32_t ways) {
    cache->sets = kilobytes * 1024 / LINE_BYTES / ways;
    cache->ways = ways;
}

void caches_init(Caches *caches, const Chip *chip) {
    *caches = (Caches){.chip = *chip};
    shape(&caches->code, chip->memory.code_cache_kilobytes, CODE_WAYS);
    shape(&caches->data, chip->memory.data_cache_kilobytes, DATA_WAYS);
}

/* The bus cycles of one read of the memory that holds the address. */
static uint32_t read_time(const Chip *chip, uint32_t address) {
    return 1 + (address < EMULATOR_RAM ? chip->flash.wait_states : chip->memory.sram_wait_states);
}

/* When the bytes are there that come `distance` after those that were asked for. */
static uint64_t arrival(const Chip *chip, const Line *line, uint32_t distance) {
    uint32_t width = line->asked < EMULATOR_RAM ? chip->flash.line_bytes : BUS_BYTES;
    uint32_t more_reads = width < LINE_BYTES ? distance / width : 0;
    uint64_t bus_cycles = later(distance / BUS_BYTES, more_reads * read_time(chip, line->asked));
    return line->arrives_at + bus_cycles * chip->memory.bus_divider;
}

static Line *victim(LineCache *cache, Line *set) {
    for (uint32_t way = 0; way < cache->ways; way++)
        if (!set[way].asked) return &set[way];
    cache->random = cache->random * 1664525 + 1013904223;
    return &set[(cache->random >> 24) % cache->ways];
}

static uint64_t look_up(Caches *caches, LineCache *cache, uint32_t address, uint64_t now) {
    const Chip *chip = &caches->chip;
    Line *set = &cache->lines[(address / LINE_BYTES & (cache->sets - 1)) * cache->ways];
    for (const Line *line = set; line < set + cache->ways; line++) {
        if ((line->asked ^ address) >= LINE_BYTES) continue;
        if (caches->bus_free_at <= now) return now;
        return later(now, arrival(chip, line, (address - line->asked) % LINE_BYTES));
    }
    Line *line = victim(cache, set);
    line->asked = address - address % BUS_BYTES;
    line->arrives_at =
        later(now, caches->bus_free_at) + (BUS_LATENCY + read_time(chip, address)) * chip->memory.bus_divider;
    caches->bus_free_at = arrival(chip, line, LINE_BYTES - 1);
    return line->arrives_at;
}

uint64_t caches_fetch(Caches *caches, uint32_t address, uint64_t now) {
    return caches->chip.memory.bus_divider ? look_up(caches, &caches->code, address, now) : now;
}

uint64_t caches_access(Caches *caches, uint32_t address, uint64_t now) {
    bool is_in_dtcm = address >= EMULATOR_RAM && address < EMULATOR_SRAM;
    return caches->chip.memory.bus_divider && !is_in_dtcm ? look_up(caches, &caches->data, address, now) : now;
}
