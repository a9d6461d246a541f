#include "slots.h"

#include <string.h>

#include "../crc32.h"
#include "../explain.h"
#include "../nnm_format.h"

enum { RECORD_MAGIC = 0x54534E4E /* "NNST" */, RECORD_VERSION = 1, PIECE_SIZE = 256 };

/* Every version keeps the size, the places, and `magic`, `version` and `crc`. That tells a later record from a torn
 * one, whose version may read as anything. */
typedef struct {
    uint32_t magic;
    uint32_t version;
    uint32_t generation;
    NNExtent extent;         /* of the model and any signature after it */
    uint32_t model_checksum; /* so that a record never vouches for another model in the same place */
    uint8_t digest[16];
    uint32_t model_version; /* which no checksum in the model covers */
    uint32_t zero[4];
    uint32_t crc;
} Record;

_Static_assert(sizeof(Record) == NN_STORE_RECORD_SIZE, "the writers leave this much room");

static uint32_t record_crc(const Record *record) { return nn_crc32(0, record, offsetof(Record, crc)); }

typedef enum { ANYTHING, BLANK, AS_GIVEN } Expected;

static bool reads_as(const NNStoreConfig *config, NNExtent extent, Expected expected, const uint8_t *given) {
    uint32_t words[PIECE_SIZE / 4];
    const uint8_t *piece = (const uint8_t *)words;
    for (uint32_t done = 0, size; done < extent.size; done += size) {
        size = extent.size - done < PIECE_SIZE ? extent.size - done : PIECE_SIZE;
        if (config->read(config->user, extent.offset + done, words, size)) return false;
        if (expected == AS_GIVEN && memcmp(piece, given + done, size)) return false;
        if (expected == BLANK && (words[0] != UINT32_MAX || memcmp(words, words + 1, size - 4))) return false;
    }
    return true;
}

const NNModel *nn_slots_checked_model(const NNStore *store, NNExtent extent) {
    return store->config->ram ? store->config->ram : (const uint8_t *)store->config->address + extent.offset;
}

static NNStoreError fetch(NNStore *store, NNExtent extent) {
    const NNStoreConfig *config = store->config;
    if (config->ram && extent.size > config->ram_size)
        return nn_slots_fail(store, NN_STORE_NO_ROOM, extent.size - config->ram_size);
    bool is_readable = config->ram ? !config->read(config->user, extent.offset, config->ram, extent.size)
                                   : reads_as(config, extent, ANYTHING, NULL);
    return is_readable ? NN_STORE_OK : nn_slots_fail(store, NN_STORE_UNREADABLE, extent.offset);
}

NNStoreError nn_slots_check_model(NNStore *store, NNExtent extent) {
    NNStoreError error = fetch(store, extent);
    if (error) return error;
    const uint8_t *model = nn_slots_checked_model(store, extent);
    uint32_t size = UINT32_MAX;
    if (extent.size >= sizeof(NnmHeader)) memcpy(&size, model + offsetof(NnmHeader, size), sizeof size);
    /* Where the size is impossible, validating fails at the header, and parses nothing. */
    if (size <= extent.size &&
        store->config->verify(store->config->user, model, size, model + size, extent.size - size))
        return nn_slots_fail(store, NN_STORE_BAD_SIGNATURE, extent.size - size);
    int fault = nn_model_validate(model, extent.size);
    if (fault == NN_MODEL_KERNEL_MISSING) store->kernel = nn_missing_kernel(model);
    return fault ? nn_slots_fail(store, NN_STORE_BAD_MODEL, (uint32_t)fault) : NN_STORE_OK;
}

int nn_store_accept_unsigned(void *user, const void *model, size_t size, const void *signature, size_t signature_size) {
    return (void)user, (void)model, (void)size, (void)signature, (void)signature_size, 0;
}

static NNSlotState state_of(NNStore *store, const Record *record) {
    NNExtent extent = record->extent;
    if (extent.offset > store->config->size || extent.size > store->config->size - extent.offset)
        return NN_SLOT_DAMAGED;
    NNStoreError error = nn_slots_check_model(store, extent);
    NNSlotState state = error ? NN_SLOT_DAMAGED : NN_SLOT_WHOLE;
    if (error == NN_STORE_BAD_MODEL && store->detail == NN_MODEL_OUTDATED) state = NN_SLOT_OUTDATED;
    if (error == NN_STORE_BAD_MODEL && store->detail == NN_MODEL_KERNEL_MISSING) state = NN_SLOT_LATER;
    if (state == NN_SLOT_DAMAGED) return state;
    const NnmHeader *model = nn_slots_checked_model(store, extent);
    return model->checksum == record->model_checksum ? state : NN_SLOT_DAMAGED;
}

static void scan_slot(NNStore *store, uint32_t index) {
    const NNStoreConfig *config = store->config;
    NNStoreSlot *slot = memset(&store->slots[index], 0, sizeof *slot);
    Record record;
    if (!config->size) return;
    uint32_t offset = nn_slot_record(store, index).offset;
    if (config->read(config->user, offset, &record, sizeof record)) {
        nn_slots_fail(store, NN_STORE_UNREADABLE, offset);
        return;
    }
    if (record.magic != RECORD_MAGIC || record.crc != record_crc(&record)) return;
    if (record.version > RECORD_VERSION || record.model_version > NNM_VERSION) {
        slot->state = NN_SLOT_LATER;
        return;
    }
    *slot = (NNStoreSlot){state_of(store, &record), record.generation, record.extent.offset, record.extent.size, {0}};
    memcpy(slot->digest, record.digest, sizeof slot->digest);
}

void nn_slots_scan(NNStore *store) {
    for (uint32_t slot = 0; slot < NN_SLOTS; slot++) scan_slot(store, slot);
}

uint32_t nn_slots_current(const NNStore *store) {
    uint32_t best = NN_NO_SLOT, generation = 0;
    for (uint32_t i = 0; i < NN_SLOTS; i++) {
        bool is_sound = store->slots[i].state == NN_SLOT_WHOLE || store->slots[i].state == NN_SLOT_OUTDATED;
        if (!is_sound || store->slots[i].generation <= generation) continue;
        best = i;
        generation = store->slots[i].generation;
    }
    return best;
}

bool nn_slot_is_blank(const NNStore *store, uint32_t slot) {
    return reads_as(store->config, nn_slot_record(store, slot), BLANK, NULL);
}

bool nn_slot_uses(const NNStore *store, uint32_t slot, NNExtent extent) {
    return nn_extents_overlap(extent, nn_slot_record(store, slot)) ||
           nn_extents_overlap(extent, nn_slot_model(store, slot));
}

NNStoreError nn_slots_erase(NNStore *store, uint32_t offset) {
    const NNStoreConfig *config = store->config;
    NNExtent block = {offset - offset % config->block_size, config->block_size};
    for (uint32_t slot = 0; slot < NN_SLOTS; slot++)
        if (nn_slot_uses(store, slot, block)) store->slots[slot].state = NN_SLOT_EMPTY;
    if (!config->erase(config->user, block.offset) && reads_as(config, block, BLANK, NULL)) return NN_STORE_OK;
    return nn_slots_fail(store, NN_STORE_FLASH_FAILED, block.offset);
}

NNStoreError nn_slots_program(NNStore *store, NNExtent extent, const void *data) {
    const NNStoreConfig *config = store->config;
    if (!config->program(config->user, extent.offset, data, extent.size) && reads_as(config, extent, AS_GIVEN, data))
        return NN_STORE_OK;
    return nn_slots_fail(store, NN_STORE_FLASH_FAILED, extent.offset);
}

uint32_t nn_slots_next_generation(const NNStore *store, uint32_t slot) {
    uint32_t other = store->slots[!slot].generation;
    return (other ? other : 1) + 1;
}

NNStoreError nn_slots_commit(NNStore *store, uint32_t slot, const NNStoreSlot *contents) {
    NNExtent extent = {contents->offset, contents->size};
    const NnmHeader *model = nn_slots_checked_model(store, extent);
    Record record = {.magic = RECORD_MAGIC,
                     .version = RECORD_VERSION,
                     .generation = contents->generation,
                     .extent = extent,
                     .model_checksum = model->checksum,
                     .model_version = model->version};
    memcpy(record.digest, contents->digest, sizeof record.digest);
    record.crc = record_crc(&record);
    NNStoreError error = nn_slots_program(store, nn_slot_record(store, slot), &record);
    store->slots[slot] = *contents;
    store->slots[slot].state = error ? NN_SLOT_EMPTY : NN_SLOT_WHOLE;
    return error;
}
