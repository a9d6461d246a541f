#include "runner.h"

#include <string.h>

#include "../runtime/crc32.h"
#include "../runtime/overwrites.h"
#include "board.h"
#include "core.h"
#include "nn_context.h"
#include "provocation.h"
#include "store.h"

enum { GUARD_SIZE = WIRE_GUARD_SIZE, PAINT = 0xA5, TIME_BETWEEN_NOTICES = 1 << 26 };

static struct {
    uint8_t context_memory[NN_CONTEXT_SIZEOF];
    NNContext *context;
    uint32_t slot; /* WIRE_NONE while no model is loaded */
    uint8_t *arena;
    uint8_t *fast; /* where the arena's first `fast_size` bytes lie instead, between guards of their own */
    uint32_t fast_size;
    uint32_t arena_size;
    uint32_t memory_size;
    uint32_t crc_below, crc_above;
    uint32_t underrun_layer, overrun_layer;
    uint8_t *reserved; /* at the end of one of the board's RAMs, or NULL */
    uint32_t reserved_size;
} runner;

void runner_start(void) {
    memset(&runner, 0, sizeof runner);
    runner.slot = WIRE_NONE;
}

uint32_t runner_loaded_slot(void) { return runner.slot; }

static uint32_t ram_size(const BoardRam *ram) { return (uint32_t)((uintptr_t)ram->end - (uintptr_t)ram->start); }

/* What is left for a context's memory, between its guards and below a reserved model. */
static uint32_t room_in(const BoardRam *ram) {
    uint32_t size = ram_size(ram), offset = (uint32_t)((uintptr_t)runner.reserved - (uintptr_t)ram->start);
    if (runner.reserved && offset < size) size = offset;
    return size > 2 * GUARD_SIZE ? size - 2 * GUARD_SIZE : 0;
}

static const BoardRam *ram_for(uint32_t memory_size) {
    for (const BoardRam *ram = board()->ram; ram < board()->ram + BOARD_RAMS; ram++)
        if (room_in(ram) && memory_size <= room_in(ram)) return ram;
    return NULL;
}

uint32_t runner_capacity(void) {
    uint32_t first = ram_size(&board()->ram[0]), second = ram_size(&board()->ram[1]);
    return (first > second ? first : second) - 2 * GUARD_SIZE;
}

Outcome runner_reserve(const WireRamModel *request) {
    runner_start();
    /* From the slowest RAM on, to leave the fastest to the arena. */
    for (int i = BOARD_RAMS - 1; i >= 0; i--) {
        const BoardRam *ram = &board()->ram[i];
        if (!request->size || request->size > ram_size(ram)) continue;
        runner.reserved = ram->start + (ram_size(ram) - request->size) / NN_ALIGNMENT * NN_ALIGNMENT;
        runner.reserved_size = request->size;
        if (ram_for(request->memory_size)) return DONE;
    }
    runner_start();
    return REFUSED(WIRE_TOO_LARGE);
}

Outcome runner_write_model(uint32_t offset, const void *data, uint32_t size) {
    /* A loaded model was validated as it is, so it must not change. */
    if (!runner.reserved || runner.slot != WIRE_NONE || !range_fits(offset, size, runner.reserved_size))
        return REFUSED(WIRE_BAD_REQUEST);
    memcpy(runner.reserved + offset, data, size);
    return DONE;
}

/* The guards lie below 0 and above the context's memory. */
static uint8_t *byte_at(int32_t offset) {
    return (offset < (int32_t)runner.fast_size ? runner.fast : runner.arena) + offset;
}

static uint32_t crc_below(void) {
    uint32_t crc = nn_crc32(0, runner.fast - GUARD_SIZE, GUARD_SIZE);
    return runner.fast_size ? nn_crc32(crc, runner.arena + runner.fast_size - GUARD_SIZE, GUARD_SIZE) : crc;
}

/* The tensor handles lie between the arena and the guard. They guard it too, but for the byte that a run changes. */
static uint32_t crc_above(void) {
    const uint8_t *at = runner.arena + runner.arena_size, *end = runner.arena + runner.memory_size + GUARD_SIZE;
    uint32_t crc = runner.fast_size ? nn_crc32(0, runner.fast + runner.fast_size, GUARD_SIZE) : 0;
    for (size_t left = runner.context->handle_count; left; left--, at += sizeof(NNTensor))
        crc = nn_crc32(crc, at, offsetof(NNTensor, history));
    return nn_crc32(crc, at, (size_t)(end - at));
}

/* An application that has custom operators defines this. */
__attribute__((weak)) NNError nn_user_operators(NNContext *context, const char *opname, size_t index) {
    return (void)context, (void)opname, (void)index, NN_ERROR_KERNEL_MISSING;
}

/* The callback's maps change the tensor handles, which are part of the guard above the arena. */
static NNError call_user(NNContext *context, const char *opname, size_t index) {
    NNError error = nn_user_operators(context, opname, index);
    runner.crc_above = crc_above();
    return error;
}

static Outcome load(uint32_t slot, const NnmHeader *model, uint32_t size) {
    runner.slot = WIRE_NONE;
    int fault = nn_model_validate(model, size);
    if (fault) return FAILED(WIRE_BAD_MODEL, fault);
    runner.memory_size = (uint32_t)nn_model_memory_size(model);
    const BoardRam *ram = ram_for(runner.memory_size);
    if (!ram) return REFUSED(WIRE_TOO_LARGE);

    runner.arena = ram->start + GUARD_SIZE;
    runner.arena_size = model->arena_size;
    memset(ram->start, PAINT, runner.memory_size + 2 * GUARD_SIZE);
    const BoardRam *fastest = board()->ram;
    uint32_t fast_size = ram != fastest && nnm_fast_size(model) <= room_in(fastest) ? nnm_fast_size(model) : 0;
    runner.fast = fast_size ? fastest->start + GUARD_SIZE : runner.arena;
    runner.fast_size = fast_size;
    if (fast_size) memset(fastest->start, PAINT, fast_size + 2 * GUARD_SIZE);
    runner.context = nn_context_init_ex(runner.context_memory, NULL, runner.memory_size - fast_size,
                                        runner.arena + fast_size, fast_size, runner.fast);
    nn_context_user_ops_register(runner.context, call_user);
    NNError error = nn_context_model_load(runner.context, size, model);
    if (error) return FAILED(WIRE_RUN_FAILED, error);

    runner.crc_below = crc_below();
    runner.crc_above = crc_above();
    runner.underrun_layer = runner.overrun_layer = WIRE_NONE;
    runner.slot = slot;
    core_paint_stack();
    return DONE;
}

Outcome runner_load_reserved(void) {
    if (!runner.reserved) return REFUSED(WIRE_NO_MODEL);
    return load(WIRE_IN_RAM, (const void *)runner.reserved, runner.reserved_size);
}

Outcome runner_load_slot(uint32_t slot) {
    uint32_t size;
    const void *model = store_model(slot, &size);
    runner_start();
    return model ? load(slot, model, size) : REFUSED(WIRE_NO_MODEL);
}

void runner_forget_erased_model(void) {
    uint32_t size;
    if (runner.slot != WIRE_NONE && runner.slot != WIRE_IN_RAM && !store_model(runner.slot, &size)) runner_start();
}

Outcome runner_reset_state(void) {
    if (runner.slot == WIRE_NONE) return REFUSED(WIRE_NO_MODEL);
    NNError error = nn_context_reset_state(runner.context);
    return error ? FAILED(WIRE_RUN_FAILED, error) : DONE;
}

Outcome runner_select(uint32_t profile) {
    if (runner.slot == WIRE_NONE) return REFUSED(WIRE_NO_MODEL);
    if (!nn_model_profile(nn_context_model(runner.context), profile)) return REFUSED(WIRE_BAD_REQUEST);
    NNError error = nn_context_profile_select(runner.context, profile);
    runner.crc_above = crc_above();
    if (!nn_context_model(runner.context)) runner.slot = WIRE_NONE;
    return error ? FAILED(WIRE_RUN_FAILED, error) : DONE;
}

static Outcome check_arena_range(uint32_t offset, uint32_t size) {
    if (runner.slot == WIRE_NONE) return REFUSED(WIRE_NO_MODEL);
    return range_fits(offset, size, runner.arena_size) ? DONE : REFUSED(WIRE_BAD_REQUEST);
}

Outcome runner_write(uint32_t offset, const void *data, uint32_t size) {
    Outcome outcome = check_arena_range(offset, size);
    if (outcome.status != WIRE_OK) return outcome;
    for (uint32_t i = 0; i < size; i++) *byte_at((int32_t)(offset + i)) = ((const uint8_t *)data)[i];
    nn_inputs_note_range(runner.context, offset, size);
    return outcome;
}

Outcome runner_read(WireRange range, void *data) {
    Outcome outcome = check_arena_range(range.offset, range.size);
    for (uint32_t i = 0; outcome.status == WIRE_OK && i < range.size; i++)
        ((uint8_t *)data)[i] = *byte_at((int32_t)(range.offset + i));
    return outcome;
}

static void check_guards(uint32_t layer) {
    if (runner.underrun_layer == WIRE_NONE && crc_below() != runner.crc_below) runner.underrun_layer = layer;
    if (runner.overrun_layer == WIRE_NONE && crc_above() != runner.crc_above) runner.overrun_layer = layer;
}

/* A whole run is stepped too: that names the layer in a fault, and keeps each count within 32 bits. */
Outcome runner_run(uint32_t layer, WireTime *time, void (*busy)(void)) {
    if (runner.slot == WIRE_NONE) return REFUSED(WIRE_NO_MODEL);
    uint32_t first = layer, end = layer + 1;
    if (layer == WIRE_NONE) first = 0, end = (uint32_t)nn_model_layer_count(nn_context_model(runner.context));

    uint64_t total = 0, noticed = 0;
    for (layer = first; layer < end; layer++) {
        provocation_before_layer(layer, byte_at, -GUARD_SIZE, (int32_t)runner.memory_size + GUARD_SIZE);
        core_begin_layer(layer);
        NNError error = nn_context_step(runner.context, layer);
        total += core_end_layer();
        if (error == NN_ERROR_INVALID_INDEX) return FAILED(WIRE_BAD_INDEX, layer);
        if (error) return FAILED(WIRE_RUN_FAILED, error);
        check_guards(layer);
        if (total - noticed < TIME_BETWEEN_NOTICES) continue;
        noticed = total;
        busy();
    }
    *time = (WireTime){(uint32_t)total, (uint32_t)(total >> 32)};
    return DONE;
}

Outcome runner_measure(WireMemory *memory) {
    if (runner.slot == WIRE_NONE) return REFUSED(WIRE_NO_MODEL);
    uint32_t used = runner.arena_size;
    while (used && *byte_at((int32_t)used - 1) == PAINT) used--;
    *memory = (WireMemory){.arena_address = (uint32_t)(uintptr_t)runner.arena,
                           .arena_size = runner.arena_size,
                           .arena_used = used,
                           .underrun_layer = runner.underrun_layer,
                           .overrun_layer = runner.overrun_layer};
    core_measure_stack(memory);
    return DONE;
}
