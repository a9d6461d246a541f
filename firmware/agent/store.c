#include "store.h"

#include <string.h>

#include "../runtime/crc32.h"
#include "../runtime/store/slots.h"
#include "board.h"
#include "core.h"
#include "provocation.h"

_Static_assert(WIRE_RECORD_SIZE == NN_STORE_RECORD_SIZE && WIRE_SLOTS == NN_SLOTS, "the host lays models out by these");

static NNStoreConfig flash;
static NNStore slots;
static struct {
    uint32_t open_block; /* erased since the start, or WIRE_NONE */
    NNExtent written;    /* spans every write to it */
    NNExtent trial;      /* empty if there is none */
} store;

static int read_flash(void *user, uint32_t offset, void *data, uint32_t size) {
    (void)user;
    if (!board_can_read(board()->store + offset, size)) return -1;
    memcpy(data, board()->store + offset, size);
    return 0;
}

static int program_flash(void *user, uint32_t offset, const void *data, uint32_t size) {
    (void)user;
    uint32_t allowed = provocation_allow_flash(size / flash.unit_size) * flash.unit_size;
    bool written = board_program(board()->store + offset, data, allowed);
    if (allowed < size) core_reset();
    return !written;
}

static int erase_flash(void *user, uint32_t offset) {
    (void)user;
    if (!provocation_allow_flash(1)) core_reset();
    return !board_erase(board()->store + offset);
}

static Outcome outcome_of(NNStoreError error) {
    if (error == NN_STORE_UNREADABLE) return REFUSED(WIRE_UNREADABLE);
    return error ? FAILED(error == NN_STORE_BAD_MODEL ? WIRE_BAD_MODEL : WIRE_FLASH_FAILED, slots.detail) : DONE;
}

static NNExtent extent_of(WireRange range) { return (NNExtent){range.offset, range.size}; }

static NNExtent block_extent(uint32_t block) { return (NNExtent){block * flash.block_size, flash.block_size}; }

static bool is_inside(WireRange range) { return flash.size && range_fits(range.offset, range.size, flash.size); }

static Outcome check_model(WireRange range) {
    return is_inside(range) ? outcome_of(nn_slots_check_model(&slots, extent_of(range))) : REFUSED(WIRE_BAD_REQUEST);
}

static void set_open_block(uint32_t block) {
    store.open_block = block;
    store.written = (NNExtent){0, 0};
}

void store_start(void) {
    flash = (NNStoreConfig){.read = read_flash,
                            .program = program_flash,
                            .erase = erase_flash,
                            .verify = nn_store_accept_unsigned, /* the link trusts whoever holds the port */
                            .size = (uint32_t)((uintptr_t)board()->store_end - (uintptr_t)board()->store),
                            .block_size = board()->block_size,
                            .unit_size = board()->unit_size,
                            .address = board()->store};
    slots.config = &flash;
    store.trial.size = 0;
    set_open_block(WIRE_NONE);
    nn_slots_scan(&slots);
}

uint32_t store_size(void) { return flash.size; }

uint32_t store_boot_slot(void) {
    uint32_t slot = nn_slots_current(&slots);
    return slot == NN_NO_SLOT ? WIRE_NONE : slot;
}

const void *store_model(uint32_t slot, uint32_t *size) {
    bool is_whole = slot < WIRE_SLOTS && slots.slots[slot].state == NN_SLOT_WHOLE;
    if (!is_whole && !(slot == WIRE_ON_TRIAL && store.trial.size)) return NULL;
    NNExtent extent = is_whole ? nn_slot_model(&slots, slot) : store.trial;
    *size = extent.size;
    return nn_slots_checked_model(&slots, extent);
}

Outcome store_try(WireRange range) {
    Outcome outcome = check_model(range);
    if (outcome.status == WIRE_OK) store.trial = extent_of(range);
    return outcome;
}

static void describe_slot(uint32_t index, WireSlot *wire) {
    static const uint8_t states[] = {[NN_SLOT_EMPTY] = WIRE_SLOT_EMPTY,
                                     [NN_SLOT_DAMAGED] = WIRE_SLOT_DAMAGED,
                                     [NN_SLOT_WHOLE] = WIRE_SLOT_WHOLE,
                                     [NN_SLOT_LATER] = WIRE_SLOT_LATER,
                                     [NN_SLOT_OUTDATED] = WIRE_SLOT_OUTDATED};
    const NNStoreSlot *slot = &slots.slots[index];
    *wire = (WireSlot){states[slot->state], slot->generation, .range = {slot->offset, slot->size}};
    memcpy(wire->digest, slot->digest, sizeof wire->digest);
    if (slot->state == NN_SLOT_WHOLE || slot->state == NN_SLOT_OUTDATED)
        strncpy(wire->name, nn_model_name(board()->store + slot->offset), sizeof wire->name - 1);
}

void store_list(WireStore *list) {
    nn_slots_scan(&slots);
    for (uint32_t slot = 0; slot < WIRE_SLOTS; slot++) describe_slot(slot, &list->slots[slot]);
    list->boot_slot = store_boot_slot();
    list->written = (WireRange){store.written.offset, store.written.size};
}

static bool is_protected(NNExtent block) {
    for (uint32_t slot = 0; slot < WIRE_SLOTS; slot++)
        if (slots.slots[slot].state == NN_SLOT_LATER) return true; /* its model may lie anywhere */
    uint32_t boot_slot = store_boot_slot();
    return boot_slot != WIRE_NONE && nn_slot_uses(&slots, boot_slot, block);
}

Outcome store_erase(const WireErase *request) {
    if (!flash.size || request->block >= flash.size / flash.block_size) return REFUSED(WIRE_BAD_REQUEST);
    NNExtent block = block_extent(request->block);
    if (!request->force && is_protected(block)) return REFUSED(WIRE_PROTECTED);

    if (nn_extents_overlap(block, store.trial)) store.trial.size = 0;
    NNStoreError error = nn_slots_erase(&slots, block.offset);
    set_open_block(error ? WIRE_NONE : request->block);
    return outcome_of(error);
}

static bool is_fresh(NNExtent extent) {
    if (store.open_block == WIRE_NONE || nn_extents_overlap(extent, store.written) ||
        nn_extents_overlap(extent, store.trial))
        return false;
    NNExtent block = block_extent(store.open_block);
    return extent.offset >= block.offset && range_fits(extent.offset - block.offset, extent.size, block.size);
}

Outcome store_write(uint32_t offset, const void *data, uint32_t size) {
    if (!size || !is_inside((WireRange){offset, size}) || (offset | size) % flash.unit_size)
        return REFUSED(WIRE_BAD_REQUEST);
    NNExtent extent = {offset, size};
    if (!is_fresh(extent) || offset < store.written.offset) return FAILED(WIRE_NOT_ERASED, offset);
    if (!store.written.size) store.written.offset = offset;
    store.written.size = offset + size - store.written.offset;
    NNStoreError error = nn_slots_program(&slots, extent, data);
    if (error) set_open_block(WIRE_NONE);
    return outcome_of(error);
}

Outcome store_read(WireRange range, void *data) {
    if (!is_inside(range)) return REFUSED(WIRE_BAD_REQUEST);
    return read_flash(NULL, range.offset, data, range.size) ? REFUSED(WIRE_UNREADABLE) : DONE;
}

Outcome store_crc(WireRange range, uint32_t *crc) {
    if (!is_inside(range)) return REFUSED(WIRE_BAD_REQUEST);
    if (!board_can_read(board()->store + range.offset, range.size)) return REFUSED(WIRE_UNREADABLE);
    *crc = nn_crc32(0, board()->store + range.offset, range.size);
    return DONE;
}

static uint32_t generation_for(const WireCommit *request) {
    if (request->boots == WIRE_BOOTS) return nn_slots_next_generation(&slots, request->slot);
    uint32_t other = slots.slots[!request->slot].generation;
    return request->boots == WIRE_BOOTS_IF_OTHER_GOES && other ? other - 1 : 0;
}

Outcome store_commit(const WireCommit *request) {
    if (request->slot >= WIRE_SLOTS) return REFUSED(WIRE_BAD_REQUEST);
    NNExtent place = nn_slot_record(&slots, request->slot);
    if (!is_fresh(place)) return FAILED(WIRE_NOT_ERASED, place.offset);
    Outcome outcome = check_model(request->range);
    if (outcome.status != WIRE_OK) return outcome;
    if (nn_extents_overlap(place, extent_of(request->range))) return REFUSED(WIRE_BAD_REQUEST);

    NNStoreSlot contents = {0, generation_for(request), request->range.offset, request->range.size, {0}};
    memcpy(contents.digest, request->digest, sizeof contents.digest);
    set_open_block(WIRE_NONE);
    outcome = outcome_of(nn_slots_commit(&slots, request->slot, &contents));
    if (outcome.status != WIRE_OK) nn_slots_scan(&slots); /* the record may be whole all the same */
    return outcome;
}
