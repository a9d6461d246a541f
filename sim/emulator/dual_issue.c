/* A Cortex-M7 starts up to two instructions in a cycle, in order. Each waits for its operands, and joins the one before
 * it if they need no unit in common. What each needs is in host/nnrig/emulator/dual_issue.py, with the sources. */
#include <stdbool.h>
#include <stdlib.h>

#include "caches.h"
#include "pipeline.h"

enum { FETCH_BYTES = 8, FETCHES_QUEUED = 4 };
enum { STORES_BUFFERED = 5, MERGE_CYCLES = 4, STORE_TO_LOAD = 4, UNALIGNED_LOAD = 3 };
enum { MISPREDICTED = 6, MISPREDICTED_LATE = 8, FRESH_CYCLES = 3, BRANCHES_KNOWN = 256 };
enum { FLOAT_MAC_SHADOW = 3 };

typedef struct {
    uint32_t address, target;
    uint32_t confidence; /* 0 to 3; from 2 on, the branch is expected to be taken */
} Branch;

typedef struct {
    uint32_t first_word, last_word;
    uint64_t issued_at, done_at;
} Store;

typedef struct {
    Pipeline pipeline;
    Caches caches;
    uint32_t units;        /* those taken in the cycle before `now` */
    uint64_t ready_at[64]; /* by register: an operand of stage s lets its instruction start s cycles before this */
    uint64_t loaded;       /* the registers that a load of words wrote last */
    uint64_t float_macs_until;
    uint32_t fetched_block;
    uint64_t fetched_at;
    Store stores[STORES_BUFFERED];
    uint32_t oldest_store;
    uint64_t bank_free_at[2], stored_at;
    uint32_t open_branch, its_penalty; /* the address of a branch just issued, or 0 */
    Branch branches[BRANCHES_KNOWN];
} Core;

static void wait_for_memory(Core *core, uint32_t address, uint64_t cycles) {
    *(address < EMULATOR_RAM ? &core->pipeline.waits.flash : &core->pipeline.waits.ram) += cycles;
}

/* Returns when the instruction is there. Fetching runs ahead of execution, except into a line that must be read. */
static uint64_t fetch(Core *core, uint32_t address, uint32_t size) {
    uint64_t now = core->pipeline.now;
    while (core->fetched_block < (address + size - 1) / FETCH_BYTES) {
        uint64_t ready = caches_fetch(&core->caches, ++core->fetched_block * FETCH_BYTES, now);
        core->fetched_at = later(core->fetched_at + 1, ready > now ? ready : now - FETCHES_QUEUED);
        wait_for_memory(core, address, ready - now);
        now = ready;
    }
    return core->fetched_at;
}

/* `target` is 0 if the branch was not taken. Arm does not describe the predictor, so this is the textbook's. */
static void close_branch(Core *core, uint32_t target) {
    Branch *branch = &core->branches[core->open_branch / 2 % BRANCHES_KNOWN];
    bool is_known = branch->address == core->open_branch;
    if (target != (is_known && branch->confidence >= 2 ? branch->target : 0)) {
        core->pipeline.now += core->its_penalty;
        core->fetched_at = core->pipeline.now - 1;
        core->units = UNIT_ALL;
    }
    if (target)
        *branch = (Branch){core->open_branch, target, is_known ? branch->confidence + (branch->confidence < 3) : 2};
    else if (is_known && branch->confidence)
        branch->confidence--;
    core->open_branch = 0;
}

static uint64_t ready_for(const Core *core, uint64_t registers, uint32_t stage) {
    uint64_t at = stage;
    for (; registers; registers &= registers - 1) at = later(at, core->ready_at[__builtin_ctzll(registers)]);
    return at - stage;
}

static uint64_t operands_ready(const Core *core, const Needs *needs) {
    uint64_t at = needs->waits_for_loads ? ready_for(core, needs->operands[1] & core->loaded, 0) : 0;
    for (uint32_t stage = 0; stage < OPERAND_STAGES; stage++)
        if (needs->operands[stage]) at = later(at, ready_for(core, needs->operands[stage], stage));
    return at;
}

static void set_ready(Core *core, uint64_t registers, uint64_t at) {
    core->loaded &= ~registers;
    for (; registers; registers &= registers - 1) core->ready_at[__builtin_ctzll(registers)] = at;
}

/* Takes a slot in cycle `at` or later, and returns the cycle. */
static uint64_t issue(Core *core, uint64_t at, uint32_t units) {
    if (at < core->pipeline.now && !(core->units & (units | UNIT_SECOND_SLOT))) {
        core->units = UNIT_ALL;
        return core->pipeline.now - 1;
    }
    core->units = units | UNIT_FIRST_SLOT;
    core->pipeline.now = later(at, core->pipeline.now) + 1;
    return core->pipeline.now - 1;
}

static uint32_t last_byte(const Instruction *instruction, uint32_t address) {
    return address + instruction->count * instruction->width - 1;
}

/* Nothing is forwarded from the store buffer. */
static uint64_t after_stores(const Core *core, uint32_t first, uint32_t last) {
    uint64_t at = 0;
    if (core->stored_at + STORE_TO_LOAD < core->pipeline.now) return at;
    for (const Store *store = core->stores; store < core->stores + STORES_BUFFERED; store++)
        if (store->first_word <= last / 4 && first / 4 <= store->last_word)
            at = later(at, store->issued_at + STORE_TO_LOAD);
    return at;
}

/* Returns the cycle in which the load ends. The whole core waits with it. */
static uint64_t load(Core *core, const Instruction *instruction, uint32_t address, uint64_t at) {
    uint32_t last = last_byte(instruction, address);
    uint64_t start = at;
    for (uint32_t pair = address / 8; pair <= last / 8; pair++) {
        uint64_t ready = caches_load(&core->caches, pair * 8, at);
        wait_for_memory(core, address, ready - at);
        at = ready + (pair < last / 8);
    }
    at -= last / 8 - address / 8;
    if (address % instruction->width) at += UNALIGNED_LOAD;
    core->pipeline.now += at - start;
    return at;
}

/* Returns as `load` does. What is not a whole word must be merged with the word that is there, which keeps its bank
 * busy. */
static uint64_t store(Core *core, const Instruction *instruction, uint32_t address, uint64_t at) {
    uint32_t last = last_byte(instruction, address);
    uint64_t *bank = &core->bank_free_at[address / 4 % 2], start = later(at, *bank);
    for (uint32_t line = address / LINE_BYTES; line <= last / LINE_BYTES; line++)
        caches_store(&core->caches, (uint32_t)later(address, line * LINE_BYTES), at);
    *bank = start + (instruction->width < 4 || address % 4 ? MERGE_CYCLES : 1);
    core->stores[core->oldest_store] = (Store){address / 4, last / 4, at, *bank};
    core->oldest_store = (core->oldest_store + 1) % STORES_BUFFERED;
    core->stored_at = at;
    return at + (instruction->count % 2 == 0 && address % 8); /* pairs of words go out aligned */
}

static void execute(Pipeline *pipeline, const Instruction *instruction, uint32_t address, uint32_t base,
                    uint32_t index) {
    Core *core = (Core *)pipeline;
    const Needs *needs = &instruction->needs;
    const uint32_t data = first_access(instruction, base, index);
    const bool loads = instruction->kind == KIND_LOAD || instruction->kind == KIND_LOAD_MANY;
    const bool stores = instruction->kind == KIND_STORE || instruction->kind == KIND_STORE_MANY;
    if (core->open_branch) close_branch(core, 0);

    uint64_t at = later(fetch(core, address, instruction->size), operands_ready(core, needs));
    uint32_t units = needs->units;
    if (loads) {
        at = later(at, after_stores(core, data, last_byte(instruction, data)));
        units |= data & 4 ? UNIT_ODD_BANK : UNIT_EVEN_BANK;
    }
    if (stores) at = later(at, core->stores[core->oldest_store].done_at);
    if (needs->waits_for_float_macs) at = later(at, core->float_macs_until);
    if (pipeline->now < core->float_macs_until) units |= needs->units_among_float_macs;
    at = issue(core, at, units);

    bool is_first = core->units != UNIT_ALL;
    bool is_early = needs->may_run_early && is_first && ready_for(core, needs->operands[1], 0) <= at;
    if (loads) at = load(core, instruction, data, at);
    if (stores) at = store(core, instruction, data, at);
    if (instruction->kind == KIND_PRELOAD) caches_load(&core->caches, data, at);
    if (needs->is_float_mac) core->float_macs_until = pipeline->now + FLOAT_MAC_SHADOW;
    if (needs->branches) {
        bool on_fresh_flags = needs->operands[2] && core->ready_at[FLAGS_REGISTER] + FRESH_CYCLES > at + 2;
        core->open_branch = address;
        core->its_penalty = on_fresh_flags || needs->operands[1] || loads ? MISPREDICTED_LATE : MISPREDICTED;
    }
    at += needs->more_cycles;
    pipeline->now = later(pipeline->now, at + 1);

    set_ready(core, needs->updates, at + 1);
    set_ready(core, needs->results, at + needs->latency - is_early);
    if (loads && instruction->width == 4) core->loaded |= needs->results;
    if (needs->sets_flags) core->ready_at[FLAGS_REGISTER] = at + 2;
}

static void skip(Pipeline *pipeline, uint32_t address, uint32_t size) {
    execute(pipeline, &(Instruction){.size = (uint8_t)size}, address, 0, 0);
}

static void start(Pipeline *pipeline, uint32_t target) {
    Core *core = (Core *)pipeline;
    core->units = UNIT_ALL;
    core->fetched_block = target / FETCH_BYTES - 1;
    core->fetched_at = pipeline->now - 1;
}

static void branch(Pipeline *pipeline, uint32_t target, uint32_t target_size) {
    Core *core = (Core *)pipeline;
    (void)target_size;
    close_branch(core, target);
    core->fetched_block = target / FETCH_BYTES - 1;
}

Pipeline *dual_issue_open(const Chip *chip) {
    Core *core = calloc(1, sizeof *core);
    if (!core) return NULL;
    core->pipeline =
        (Pipeline){.now = FETCHES_QUEUED, .start = start, .execute = execute, .skip = skip, .branch = branch};
    caches_init(&core->caches, chip);
    return &core->pipeline;
}
