/* The rules are those of the Cortex-M4 Technical Reference Manual: its instruction tables, "Load/store timings" and
 * the notes on the FPU's table. What each instruction takes alone is in host/nnrig/emulator/single_issue.py. */
#include <stdbool.h>
#include <stdlib.h>

#include "flash.h"
#include "pipeline.h"

enum { FLOAT_DIVIDE_CYCLES = 14, SLOWEST_DIVIDE = 12 };

typedef struct {
    Pipeline pipeline;
    Flash flash;
    const Instruction *previous;
    uint64_t fpu_free_at;
    uint32_t fetched_line;
} Core;

static const Instruction nothing = {.size = 4}, skipped_narrow = {.size = 2};

static void wait_for_flash(Pipeline *pipeline, uint64_t ready) {
    if (ready <= pipeline->now) return;
    pipeline->waits.flash += ready - pipeline->now;
    pipeline->now = ready;
}

/* Only lines that execute are fetched: how far the core reads past a branch is not documented. */
static void fetch(Pipeline *pipeline, uint32_t address, uint32_t size) {
    Core *core = (Core *)pipeline;
    while (core->fetched_line < (address + size - 1) >> core->flash.line_shift)
        wait_for_flash(pipeline, flash_fetch(&core->flash, ++core->fetched_line, pipeline->now));
}

static void start(Pipeline *pipeline, uint32_t target) {
    Core *core = (Core *)pipeline;
    core->previous = &nothing;
    core->fetched_line = (target >> core->flash.line_shift) - 1;
}

static void branch(Pipeline *pipeline, uint32_t target, uint32_t target_size) {
    Core *core = (Core *)pipeline;
    bool straddles_words = target_size == 4 && target % 4;
    pipeline->now += core->previous->alone.refill + straddles_words;
    start(pipeline, target);
}

static void skip(Pipeline *pipeline, uint32_t address, uint32_t size) {
    Core *core = (Core *)pipeline;
    fetch(pipeline, address, size);
    pipeline->now++;
    core->previous = size == 2 ? &skipped_narrow : &nothing;
}

/* The manual gives 2 to 12 cycles, ending early on leading zeros: taken here as even over the quotient's bits. */
static uint32_t more_to_divide(const Instruction *instruction, uint32_t dividend, uint32_t divisor) {
    int quotient_bits = __builtin_clrsb((int32_t)divisor) - __builtin_clrsb((int32_t)dividend) + 1;
    return quotient_bits > 0 ? ((uint32_t)quotient_bits * (SLOWEST_DIVIDE - instruction->alone.cycles) + 31) / 32 : 0;
}

/* The bus splits an unaligned access into aligned ones. */
static uint32_t more_if_unaligned(uint32_t address, uint32_t width) {
    if (!(address & (width - 1))) return 0;
    return width == 4 && address % 2 ? 2 : 1;
}

static void access_memory(Pipeline *pipeline, const Instruction *instruction, uint32_t address) {
    Core *core = (Core *)pipeline;
    const Instruction *previous = core->previous;
    bool address_is_fresh = previous->alone.results & (1u << instruction->base | 1u << instruction->index);
    bool is_single = instruction->kind == KIND_LOAD || instruction->kind == KIND_STORE;
    if (previous->kind == KIND_LOAD && is_single && !address_is_fresh && instruction->alone.cycles > 1) pipeline->now--;
    if (previous->kind == KIND_PLAIN && address_is_fresh) pipeline->now++; /* nothing forwards it to the adder */
    pipeline->now += more_if_unaligned(address, instruction->width);

    if (address >= EMULATOR_RAM) return;
    for (uint32_t i = 0; i < instruction->count; i++, address += instruction->width) {
        wait_for_flash(pipeline, flash_load(&core->flash, address, pipeline->now + i) - i);
        uint32_t last = address + instruction->width - 1;
        if ((last ^ address) >> core->flash.line_shift)
            wait_for_flash(pipeline, flash_load(&core->flash, last, pipeline->now + i) - i);
    }
}

static void execute(Pipeline *pipeline, const Instruction *instruction, uint32_t address, uint32_t base,
                    uint32_t index) {
    Core *core = (Core *)pipeline;
    fetch(pipeline, address, instruction->size);
    if (instruction->alone.uses_fpu) {
        if (pipeline->now < core->fpu_free_at) pipeline->now = core->fpu_free_at;
        if (core->previous->alone.late_results & instruction->alone.float_operands) pipeline->now++;
    }
    switch (instruction->kind) {
    case KIND_PLAIN:
    case KIND_PRELOAD: break;
    case KIND_IF_THEN: pipeline->now -= core->previous->size == 2; break; /* folded into a narrow neighbour */
    case KIND_DIVIDE: pipeline->now += more_to_divide(instruction, base, index); break;
    case KIND_FLOAT_DIVIDE: core->fpu_free_at = pipeline->now + FLOAT_DIVIDE_CYCLES; break; /* integers go on */
    default: access_memory(pipeline, instruction, first_access(instruction, base, index));
    }
    pipeline->now += instruction->alone.cycles;
    core->previous = instruction;
}

Pipeline *single_issue_open(const Chip *chip) {
    Core *core = calloc(1, sizeof *core);
    if (!core) return NULL;
    core->pipeline = (Pipeline){.start = start, .execute = execute, .skip = skip, .branch = branch};
    flash_init(&core->flash, &chip->flash);
    return &core->pipeline;
}
