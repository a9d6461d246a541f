#include "current_model.h"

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
} current;

void current_start(void) {
    memset(&current, 0, sizeof current);
    current.slot = WIRE_NONE;
}

uint32_t current_loaded_slot(void) { return current.slot; }

static uint32_t ram_size(const BoardRam *ram) { return (uint32_t)((uintptr_t)ram->end - (uintptr_t)ram->start); }

/* What is left for a context's memory, between its guards and below a reserved model. */
static uint32_t room_in(const BoardRam *ram) {
    uint32_t size = ram_size(ram), offset = (uint32_t)((uintptr_t)current.reserved - (uintptr_t)ram->start);
    if (current.reserved && offset < size) size = offset;
    return size > 2 * GUARD_SIZE ? size - 2 * GUARD_SIZE : 0;
}

static const BoardRam *ram_for(uint32_t memory_size) {
    for (const BoardRam *ram = board()->ram; ram < board()->ram + BOARD_RAMS; ram++)
        if (room_in(ram) && memory_size <= room_in(ram)) return ram;
    return NULL;
}

uint32_t current_capacity(void) {
    uint32_t first = ram_size(&board()->ram[0]), second = ram_size(&board()->ram[1]);
    return (first > second ? first : second) - 2 * GUARD_SIZE;
}

Outcome current_reserve(const WireRamModel *request) {
    current_start();
    /* From the slowest RAM on, to leave the fastest to the arena. */
    for (int i = BOARD_RAMS - 1; i >= 0; i--) {
        const BoardRam *ram = &board()->ram[i];
        if (!request->size || request->size > ram_size(ram)) continue;
        current.reserved = ram->start + (ram_size(ram) - request->size) / NN_ALIGNMENT * NN_ALIGNMENT;
        current.reserved_size = request->size;
        if (ram_for(request->memory_size)) return DONE;
    }
    current_start();
    return REFUSED(WIRE_TOO_LARGE);
}

Outcome current_write_model(uint32_t offset, const void *data, uint32_t size) {
    /* A loaded model was validated as it is, so it must not change. */
    if (!current.reserved || current.slot != WIRE_NONE || !range_fits(offset, size, current.reserved_size))
        return REFUSED(WIRE_BAD_REQUEST);
    memcpy(current.reserved + offset, data, size);
    return DONE;
}

/* The guards lie below 0 and above the context's memory. */
static uint8_t *byte_at(int32_t offset) {
    return (offset < (int32_t)current.fast_size ? current.fast : current.arena) + offset;
}

static uint32_t crc_below(void) {
    uint32_t crc = nn_crc32(0, current.fast - GUARD_SIZE, GUARD_SIZE);
    return current.fast_size ? nn_crc32(crc, current.arena + current.fast_size - GUARD_SIZE, GUARD_SIZE) : crc;
}

/* The tensor handles lie between the arena and the guard. They guard it too, but for the byte that a run changes. */
static uint32_t crc_above(void) {
    const uint8_t *at = current.arena + current.arena_size, *end = current.arena + current.memory_size + GUARD_SIZE;
    uint32_t crc = current.fast_size ? nn_crc32(0, current.fast + current.fast_size, GUARD_SIZE) : 0;
    for (size_t left = current.context->handle_count; left; left--, at += sizeof(NNTensor))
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
    current.crc_above = crc_above();
    return error;
}

static Outcome load(uint32_t slot, const NnmHeader *model, uint32_t size) {
    current.slot = WIRE_NONE;
    int fault = nn_model_validate(model, size);
    if (fault) return FAILED(WIRE_BAD_MODEL, fault);
    current.memory_size = (uint32_t)nn_model_memory_size(model);
    const BoardRam *ram = ram_for(current.memory_size);
    if (!ram) return REFUSED(WIRE_TOO_LARGE);

    current.arena = ram->start + GUARD_SIZE;
    current.arena_size = model->arena_size;
    memset(ram->start, PAINT, current.memory_size + 2 * GUARD_SIZE);
    const BoardRam *fastest = board()->ram;
    uint32_t fast_size = ram != fastest && nnm_fast_size(model) <= room_in(fastest) ? nnm_fast_size(model) : 0;
    current.fast = fast_size ? fastest->start + GUARD_SIZE : current.arena;
    current.fast_size = fast_size;
    if (fast_size) memset(fastest->start, PAINT, fast_size + 2 * GUARD_SIZE);
    current.context = nn_context_init_ex(current.context_memory, NULL, current.memory_size - fast_size,
                                         current.arena + fast_size, fast_size, current.fast);
    nn_context_user_ops_register(current.context, call_user);
    NNError error = nn_context_model_load(current.context, size, model);
    if (error) return FAILED(WIRE_RUN_FAILED, error);

    current.crc_below = crc_below();
    current.crc_above = crc_above();
    current.underrun_layer = current.overrun_layer = WIRE_NONE;
    current.slot = slot;
    core_paint_stack();
    return DONE;
}

Outcome current_load_reserved(void) {
    if (!current.reserved) return REFUSED(WIRE_NO_MODEL);
    return load(WIRE_IN_RAM, (const void *)current.reserved, current.reserved_size);
}

Outcome current_load_slot(uint32_t slot) {
    uint32_t size;
    const void *model = store_model(slot, &size);
    current_start();
    return model ? load(slot, model, size) : REFUSED(WIRE_NO_MODEL);
}

void current_forget_erased_model(void) {
    uint32_t size;
    if (current.slot != WIRE_NONE && current.slot != WIRE_IN_RAM && !store_model(current.slot, &size)) current_start();
}

Outcome current_reset_state(void) {
    if (current.slot == WIRE_NONE) return REFUSED(WIRE_NO_MODEL);
    NNError error = nn_context_reset_state(current.context);
    return error ? FAILED(WIRE_RUN_FAILED, error) : DONE;
}

Outcome current_select(uint32_t profile) {
    if (current.slot == WIRE_NONE) return REFUSED(WIRE_NO_MODEL);
    if (!nn_model_profile(nn_context_model(current.context), profile)) return REFUSED(WIRE_BAD_REQUEST);
    NNError error = nn_context_profile_select(current.context, profile);
    current.crc_above = crc_above();
    if (!nn_context_model(current.context)) current.slot = WIRE_NONE;
    return error ? FAILED(WIRE_RUN_FAILED, error) : DONE;
}

static Outcome check_arena_range(uint32_t offset, uint32_t size) {
    if (current.slot == WIRE_NONE) return REFUSED(WIRE_NO_MODEL);
    return range_fits(offset, size, current.arena_size) ? DONE : REFUSED(WIRE_BAD_REQUEST);
}

Outcome current_write(uint32_t offset, const void *data, uint32_t size) {
    Outcome outcome = check_arena_range(offset, size);
    if (outcome.status != WIRE_OK) return outcome;
    for (uint32_t i = 0; i < size; i++) *byte_at((int32_t)(offset + i)) = ((const uint8_t *)data)[i];
    nn_inputs_note_range(current.context, offset, size);
    return outcome;
}

Outcome current_read(WireRange range, void *data) {
    Outcome outcome = check_arena_range(range.offset, range.size);
    for (uint32_t i = 0; outcome.status == WIRE_OK && i < range.size; i++)
        ((uint8_t *)data)[i] = *byte_at((int32_t)(range.offset + i));
    return outcome;
}

static void check_guards(uint32_t layer) {
    if (current.underrun_layer == WIRE_NONE && crc_below() != current.crc_below) current.underrun_layer = layer;
    if (current.overrun_layer == WIRE_NONE && crc_above() != current.crc_above) current.overrun_layer = layer;
}

/* A whole run is stepped too: that names the layer in a fault, and keeps each count within 32 bits. */
Outcome current_run(uint32_t layer, WireTime *time, void (*busy)(void)) {
    if (current.slot == WIRE_NONE) return REFUSED(WIRE_NO_MODEL);
    uint32_t first = layer, end = layer + 1;
    if (layer == WIRE_NONE) first = 0, end = (uint32_t)nn_model_layer_count(nn_context_model(current.context));

    uint64_t total = 0, noticed = 0;
    for (layer = first; layer < end; layer++) {
        provocation_before_layer(layer, byte_at, -GUARD_SIZE, (int32_t)current.memory_size + GUARD_SIZE);
        core_begin_layer(layer);
        NNError error = nn_context_step(current.context, layer);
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

Outcome current_measure(WireMemory *memory) {
    if (current.slot == WIRE_NONE) return REFUSED(WIRE_NO_MODEL);
    uint32_t used = current.arena_size;
    while (used && *byte_at((int32_t)used - 1) == PAINT) used--;
    *memory = (WireMemory){.arena_address = (uint32_t)(uintptr_t)current.arena,
                           .arena_size = current.arena_size,
                           .arena_used = used,
                           .underrun_layer = current.underrun_layer,
                           .overrun_layer = current.overrun_layer};
    core_measure_stack(memory);
    return DONE;
}
