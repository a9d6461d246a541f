/* The store's format and its rules, under both of its writers: an update in the field, and the agent.
 *
 * Slot 0's record lies at the store's start and slot 1's at its end, and each model next to its record. A record is
 * written last, and only into a block that was erased since the board started: an older erase or write may be torn,
 * however clean it reads. The writers see to that. */
#ifndef NN_SLOTS_H
#define NN_SLOTS_H

#include "nn_store.h"

enum { NN_SLOTS = 2, NN_NO_SLOT = NN_SLOTS };

typedef enum {
    NN_SLOT_EMPTY,
    NN_SLOT_DAMAGED, /* or not signed */
    NN_SLOT_WHOLE,
    NN_SLOT_LATER,   /* its record, its model's format or a kernel is unknown to this firmware */
    NN_SLOT_OUTDATED /* whole, but it calls a retired kernel */
} NNSlotState;

typedef struct {
    uint32_t offset, size;
} NNExtent;

static inline bool nn_extents_overlap(NNExtent a, NNExtent b) {
    return a.size && b.size && a.offset < b.offset + b.size && b.offset < a.offset + a.size;
}

static inline NNExtent nn_slot_record(const NNStore *store, uint32_t slot) {
    return (NNExtent){slot ? store->config->size - NN_STORE_RECORD_SIZE : 0, NN_STORE_RECORD_SIZE};
}

static inline NNExtent nn_slot_model(const NNStore *store, uint32_t slot) {
    return (NNExtent){store->slots[slot].offset, store->slots[slot].size};
}

/* Notes an error for nn_store_explain(), and returns it. */
static inline NNStoreError nn_slots_fail(NNStore *store, NNStoreError error, uint32_t detail) {
    store->detail = detail;
    store->error = error;
    return error;
}

/* Checks both slots afresh, and notes the last error that it met. */
void nn_slots_scan(NNStore *store);

/* The whole or outdated slot with the highest generation, or NN_NO_SLOT. An outdated one cannot be loaded, and the
 * other does not take its place: an upgrade must not quietly bring back the model before. */
uint32_t nn_slots_current(const NNStore *store);

/* Its record reads as erased now. An empty slot may instead have one that could not be read or erased. */
bool nn_slot_is_blank(const NNStore *store, uint32_t slot);

bool nn_slot_uses(const NNStore *store, uint32_t slot, NNExtent extent);

/* Checks the signature and the model, which it fetches if the flash is not mapped. BAD_MODEL has an NNModelFault.
 * Here and below, an extent lies inside the store. */
NNStoreError nn_slots_check_model(NNStore *store, NNExtent extent);

/* Where that model lies, once it is checked. */
const NNModel *nn_slots_checked_model(const NNStore *store, NNExtent extent);

/* Each reads the flash back. An erase empties the slots that use the block. */
NNStoreError nn_slots_erase(NNStore *store, uint32_t offset);
NNStoreError nn_slots_program(NNStore *store, NNExtent extent, const void *data);

/* A generation above the other slot's. It is at least 2, which leaves 1 for a spare that is written after it. */
uint32_t nn_slots_next_generation(const NNStore *store, uint32_t slot);

/* Writes the record of the model that was checked last. All of `contents` counts but its state. */
NNStoreError nn_slots_commit(NNStore *store, uint32_t slot, const NNStoreSlot *contents);

#endif
