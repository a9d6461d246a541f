/* When a Cortex-M7's memories deliver: DTCM at once, and flash and SRAM through two caches that share one bus. */
#ifndef EMULATOR_CACHES_H
#define EMULATOR_CACHES_H

#include <stdbool.h>

#include "emulator.h"

enum { LINE_BYTES = 32, MOST_LINES = 64 * 1024 / LINE_BYTES };

typedef struct {
    uint32_t asked; /* the address whose miss fetched the line; 0 for none */
    bool is_changed;
    uint64_t arrives_at; /* the bytes at that address; the others follow */
} Line;

typedef struct {
    uint32_t sets, ways, random;
    Line lines[MOST_LINES];
} LineCache;

typedef struct {
    Chip chip;
    LineCache code, data;
    uint64_t bus_free_at;
} Caches;

void caches_init(Caches *caches, const Chip *chip);

/* Each returns the cycle in which what was asked for in cycle `now` is there: `now` itself if it needs no wait. */
uint64_t caches_fetch(Caches *caches, uint32_t address, uint64_t now);
uint64_t caches_load(Caches *caches, uint32_t address, uint64_t now);

/* A store waits for nothing, but its miss keeps the bus busy. */
void caches_store(Caches *caches, uint32_t address, uint64_t now);

#endif
