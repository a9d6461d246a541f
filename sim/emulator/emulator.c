/* Feeds the pipeline from Unicorn's hook on each instruction. Addresses are worked out from the registers, since
 * Unicorn 2.1 loses the state of an IT block around a memory hook. */
#include "emulator.h"

#include <stdbool.h>
#include <stdlib.h>
#include <unicorn/unicorn.h>

#include "pipeline.h"

enum {
    STACK_TOP = EMULATOR_RAM + EMULATOR_STACK_SIZE - 16, /* below the last four arguments */
    RETURN_ADDRESS = EMULATOR_FLASH + EMULATOR_CODE_SIZE - 4,
    TRANSLATION_BUFFER_SIZE = 64 << 20,
};

struct Emulator {
    uc_engine *engine;
    Decoder decode;
    LapTaker take_lap;
    Chip chip;
    Pipeline *pipeline;
    Call call;
    uint64_t limit; /* of the instructions in this lap */
    uint64_t lap_began;
    uint32_t lap_ends; /* the address that the timed function returns to, or 0 */
    uint32_t next;     /* where execution goes on if nothing branches */
    bool stack_has_moved;
    uint32_t governed; /* instructions left in the IT block */
    Instruction instructions[EMULATOR_CODE_SIZE / 2];
};

static uint32_t read_register(const Emulator *emulator, uint32_t number) {
    static const int high[] = {UC_ARM_REG_SP, UC_ARM_REG_LR};
    uint32_t value = 0;
    if (number < 15)
        uc_reg_read(emulator->engine, number < 13 ? UC_ARM_REG_R0 + (int)number : high[number - 13], &value);
    return value;
}

static uint32_t size_at(const Emulator *emulator, uint32_t address) {
    uint8_t size = emulator->instructions[(address - EMULATOR_FLASH) / 2].size, bytes[2] = {0};
    if (size) return size;
    uc_mem_read(emulator->engine, address, bytes, sizeof bytes);
    return bytes[1] >= 0xE8 ? 4 : 2;
}

/* Unicorn calls no hook for an instruction whose condition fails: those show as a gap inside the IT block. */
static void catch_up(Emulator *emulator, uint32_t address, uint32_t size) {
    for (; emulator->governed && emulator->next != address; emulator->governed--) {
        uint32_t skipped = size_at(emulator, emulator->next);
        emulator->pipeline->skip(emulator->pipeline, emulator->next, skipped);
        emulator->next += skipped;
        emulator->call.cost.instructions++;
    }
    if (emulator->next != address) emulator->pipeline->branch(emulator->pipeline, address, size);
}

static Cost end_lap(Emulator *emulator) {
    Pipeline *pipeline = emulator->pipeline;
    Cost cost = emulator->call.cost;
    cost.cycles = pipeline->now - emulator->lap_began;
    cost.waits = pipeline->waits;
    emulator->limit -= cost.instructions < emulator->limit ? cost.instructions : emulator->limit;
    emulator->call.cost = (Cost){0};
    emulator->lap_began = pipeline->now;
    emulator->lap_ends = 0;
    pipeline->waits = (Waits){0};
    return cost;
}

static void before_instruction(uc_engine *engine, uint64_t wide_address, uint32_t size, void *context) {
    Emulator *emulator = context;
    Cost *cost = &emulator->call.cost;
    uint32_t address = (uint32_t)wide_address;
    Instruction *instruction = &emulator->instructions[(address - EMULATOR_FLASH) / 2];
    if (!instruction->size) emulator->decode(address, instruction);
    if (!instruction->size || cost->instructions >= emulator->limit) {
        uc_emu_stop(engine);
        return;
    }
    if (emulator->stack_has_moved) {
        uint32_t depth = STACK_TOP - read_register(emulator, 13);
        if (depth > cost->stack) cost->stack = depth;
    }
    if (emulator->next != address) catch_up(emulator, address, size);
    if (address == emulator->lap_ends) {
        Cost lap = end_lap(emulator);
        if (!emulator->take_lap(&lap)) emulator->limit = 0;
    }
    if (instruction->is_timed && !emulator->lap_ends) emulator->lap_ends = read_register(emulator, 14) & ~1u;
    emulator->pipeline->execute(emulator->pipeline, instruction, address, read_register(emulator, instruction->base),
                                read_register(emulator, instruction->index));
    if (emulator->governed) emulator->governed--;
    if (instruction->kind == KIND_IF_THEN) emulator->governed = instruction->count;
    emulator->next = address + instruction->size;
    emulator->stack_has_moved = instruction->moves_stack;
    emulator->call.address = address;
    cost->instructions++;
}

const char *emulator_empty_caches(Emulator *emulator) {
    Pipeline *fresh = (emulator->chip.dual_issue ? dual_issue_open : single_issue_open)(&emulator->chip);
    if (!fresh) return "Out of memory";
    free(emulator->pipeline);
    emulator->pipeline = fresh;
    return NULL;
}

Emulator *emulator_open(int unicorn_model, const Chip *chip, Decoder decode, LapTaker take_lap) {
    Emulator *emulator = calloc(1, sizeof *emulator);
    if (!emulator) return NULL;
    emulator->decode = decode;
    emulator->take_lap = take_lap;
    emulator->chip = *chip;
    uc_hook hook;
    if (emulator_empty_caches(emulator) || uc_open(UC_ARCH_ARM, UC_MODE_THUMB, &emulator->engine) ||
        uc_ctl_set_cpu_model(emulator->engine, unicorn_model) ||
        uc_ctl_set_tcg_buffer_size(emulator->engine, (uint32_t)TRANSLATION_BUFFER_SIZE) ||
        uc_mem_map(emulator->engine, EMULATOR_FLASH, EMULATOR_CODE_SIZE, UC_PROT_ALL) || /* libm writes errno there */
        uc_mem_map(emulator->engine, EMULATOR_FLASH + EMULATOR_CODE_SIZE, EMULATOR_MEMORY_SIZE, UC_PROT_READ) ||
        uc_mem_map(emulator->engine, EMULATOR_RAM, EMULATOR_MEMORY_SIZE, UC_PROT_READ | UC_PROT_WRITE) ||
        uc_hook_add(emulator->engine, &hook, UC_HOOK_CODE, (void *)before_instruction, emulator, 1, 0)) {
        emulator_close(emulator);
        return NULL;
    }
    return emulator;
}

void emulator_close(Emulator *emulator) {
    if (emulator->engine) uc_close(emulator->engine);
    free(emulator->pipeline);
    free(emulator);
}

static const char *explain(uc_err error) { return error ? uc_strerror(error) : NULL; }

const char *emulator_write(Emulator *emulator, uint32_t address, const char *data, uint32_t size) {
    return explain(uc_mem_write(emulator->engine, address, data, size));
}

const char *emulator_read(Emulator *emulator, uint32_t address, char *data, uint32_t size) {
    return explain(uc_mem_read(emulator->engine, address, data, size));
}

const char *emulator_call(Emulator *emulator, uint32_t function, const uint32_t arguments[8], uint64_t limit,
                          Call *call) {
    const uint32_t stack = STACK_TOP, link = RETURN_ADDRESS | 1;
    for (int i = 0; i < 4; i++) uc_reg_write(emulator->engine, UC_ARM_REG_R0 + i, &arguments[i]);
    uc_mem_write(emulator->engine, stack, arguments + 4, 4 * sizeof *arguments);
    uc_reg_write(emulator->engine, UC_ARM_REG_SP, &stack);
    uc_reg_write(emulator->engine, UC_ARM_REG_LR, &link);

    end_lap(emulator);
    emulator->limit = limit;
    emulator->next = function & ~1u;
    emulator->governed = 0;
    emulator->stack_has_moved = false;
    emulator->pipeline->start(emulator->pipeline, emulator->next);
    uc_err error = uc_emu_start(emulator->engine, function | 1, RETURN_ADDRESS, 0, 0);

    uint32_t end = 0;
    uc_reg_read(emulator->engine, UC_ARM_REG_PC, &end);
    if (end == RETURN_ADDRESS) catch_up(emulator, end, 2);
    *call = emulator->call;
    call->finished = end == RETURN_ADDRESS;
    call->result = read_register(emulator, 0);
    call->cost = end_lap(emulator);
    return explain(error);
}
