/* The caches are those of the Cortex-M7 Technical Reference Manual: two ways for code and four for data, with a victim
 * picked at random. A miss fetches its line one read of the memory after another, from the wanted bytes on and round to
 * the start. Loads and stores both allocate, and a changed line is written back after its successor has come. */
#include "caches.h"

#include "pipeline.h"

enum { CODE_WAYS = 2, DATA_WAYS = 4, SRAM_BYTES = 8 };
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

/* The core's cycles in one read of the memory that holds the address. */
static uint32_t read_time(const Chip *chip, uint32_t address) {
    uint32_t wait_states = address < EMULATOR_RAM ? chip->flash.wait_states : chip->memory.sram_wait_states;
    return (1 + wait_states) * chip->memory.bus_divider;
}

static uint32_t read_width(const Chip *chip, uint32_t address) {
    uint32_t width = address < EMULATOR_RAM ? chip->flash.line_bytes : SRAM_BYTES;
    return width < LINE_BYTES ? width : LINE_BYTES;
}

static uint64_t arrival(const Chip *chip, const Line *line, uint32_t address) {
    uint32_t more_reads = (address - line->asked) % LINE_BYTES / read_width(chip, line->asked);
    return line->arrives_at + more_reads * read_time(chip, line->asked);
}

static Line *victim(LineCache *cache, Line *set) {
    for (uint32_t way = 0; way < cache->ways; way++)
        if (!set[way].asked) return &set[way];
    cache->random = cache->random * 1664525 + 1013904223;
    return &set[(cache->random >> 24) % cache->ways];
}

static Line *fill(Caches *caches, Line *line, uint32_t address, uint64_t now) {
    const Chip *chip = &caches->chip;
    uint32_t write_back = line->is_changed ? LINE_BYTES / SRAM_BYTES * read_time(chip, line->asked) : 0;
    uint64_t start = later(now, caches->bus_free_at) + BUS_LATENCY * chip->memory.bus_divider;
    *line = (Line){address - address % read_width(chip, address), false, start + read_time(chip, address)};
    caches->bus_free_at = arrival(chip, line, line->asked - 1) + write_back;
    return line;
}

static uint64_t look_up(Caches *caches, LineCache *cache, uint32_t address, uint64_t now, bool changes) {
    if (!caches->chip.memory.bus_divider || (address >= EMULATOR_RAM && address < EMULATOR_SRAM)) return now;
    Line *set = &cache->lines[(address / LINE_BYTES & (cache->sets - 1)) * cache->ways], *line = set;
    while (line < set + cache->ways && (line->asked ^ address) >= LINE_BYTES) line++;
    if (line == set + cache->ways) line = fill(caches, victim(cache, set), address, now);
    line->is_changed |= changes;
    return caches->bus_free_at <= now ? now : later(now, arrival(&caches->chip, line, address));
}

uint64_t caches_fetch(Caches *caches, uint32_t address, uint64_t now) {
    return look_up(caches, &caches->code, address, now, false);
}

uint64_t caches_load(Caches *caches, uint32_t address, uint64_t now) {
    return look_up(caches, &caches->data, address, now, false);
}

void caches_store(Caches *caches, uint32_t address, uint64_t now) {
    look_up(caches, &caches->data, address, now, true);
}
