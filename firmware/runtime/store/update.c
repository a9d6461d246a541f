/* An update that arrives in order, and the context that follows the store. `store->size` is 0 between updates. */
#include <string.h>

#include "../explain.h"
#include "../nnm.h"
#include "slots.h"

enum { PIECE = NN_STORE_RECORD_SIZE };
_Static_assert(sizeof((NNStore *)0)->pending == PIECE, "an update is programmed in pieces of a record's size");

typedef enum { SOUND, NOT_MOUNTED, NO_CONTEXT, NO_FLASH, NO_VERIFY, BAD_UNIT, BAD_BLOCKS, BAD_PLACE } Flaw;

static Flaw flaw_in(const NNStoreConfig *config) {
    if (!config || !config->read || !config->program || !config->erase) return NO_FLASH;
    if (!config->verify) return NO_VERIFY;
    if (!config->unit_size || PIECE % config->unit_size) return BAD_UNIT;
    if (!config->block_size || config->block_size % PIECE || config->size % config->block_size ||
        config->size / config->block_size < 2)
        return BAD_BLOCKS;
    bool is_aligned = ((uintptr_t)config->address | (uintptr_t)config->ram) % NN_ALIGNMENT == 0;
    return is_aligned && !config->address != !config->ram && !config->ram == !config->ram_size ? SOUND : BAD_PLACE;
}

static NNStoreError start_call(NNStore *store) {
    if (!store) return NN_STORE_BAD_CONFIG;
    if (store->config) return nn_slots_fail(store, NN_STORE_OK, 0);
    return nn_slots_fail(store, NN_STORE_BAD_CONFIG, store->detail ? store->detail : NOT_MOUNTED);
}

static NNStoreError load(NNStore *store, NNExtent extent) {
    const NNModel *model = nn_slots_checked_model(store, extent);
    if (!nn_context_model_load(store->context, extent.size, model)) return NN_STORE_OK;
    return nn_slots_fail(store, NN_STORE_NO_MEMORY, (uint32_t)nn_model_memory_size(model));
}

/* Gives the context the current model, or else the built-in one. */
static NNStoreError follow(NNStore *store) {
    uint32_t slot = nn_slots_current(store);
    NNStoreError error = NN_STORE_OK;
    nn_context_model_unload(store->context);
    if (slot != NN_NO_SLOT) {
        bool is_checked = !store->config->ram && store->slots[slot].state == NN_SLOT_WHOLE;
        if (!is_checked) error = nn_slots_check_model(store, nn_slot_model(store, slot));
        if (!error) error = load(store, nn_slot_model(store, slot));
    }
    const NnmHeader *built_in = store->built_in;
    if (built_in && !nn_context_model(store->context)) nn_context_model_load(store->context, built_in->size, built_in);
    return error;
}

/* As follow(), but an error that has happened already remains the one to report. */
static NNStoreError follow_after(NNStore *store, NNStoreError error) {
    uint32_t detail = store->detail, kernel = store->kernel;
    NNStoreError later = follow(store);
    if (!error) return later;
    store->kernel = kernel;
    return nn_slots_fail(store, error, detail);
}

NNStoreError nn_store_mount(NNStore *store, const NNStoreConfig *config, NNContext *context) {
    if (!store) return NN_STORE_BAD_CONFIG;
    const NNModel *model = nnm_first(nn_context_model(context));
    Flaw flaw = context ? flaw_in(config) : NO_CONTEXT;
    memset(store, 0, sizeof *store);
    if (flaw) return nn_slots_fail(store, NN_STORE_BAD_CONFIG, flaw);

    store->config = config;
    store->context = context;
    bool is_stored = config->ram ? model == config->ram : (uintptr_t)model - (uintptr_t)config->address < config->size;
    if (is_stored) nn_context_model_unload(context);
    store->built_in = is_stored ? NULL : model;
    nn_slots_scan(store);
    uint32_t current = nn_slots_current(store);
    if (current == NN_NO_SLOT) return (NNStoreError)store->error;
    /* What is wrong with an older model is no error. */
    if (store->slots[!current].generation <= store->slots[current].generation) nn_slots_fail(store, NN_STORE_OK, 0);
    return follow_after(store, (NNStoreError)store->error);
}

static uint32_t round_down(uint32_t size, uint32_t unit) { return size - size % unit; }
static uint32_t round_up(uint32_t size, uint32_t unit) { return round_down(size + unit - 1, unit); }

size_t nn_store_room(const NNStore *store) {
    if (!store || !store->config) return 0;
    const NNStoreConfig *config = store->config;
    uint32_t start = PIECE, end = config->size - PIECE, slot = nn_slots_current(store);
    if (slot == 0) start = round_up(store->slots[0].offset + store->slots[0].size, config->block_size);
    if (slot == 1) end = round_down(store->slots[1].offset, config->block_size);
    uint32_t room = start < end ? end - start : 0;
    return config->ram && config->ram_size < room ? config->ram_size : room;
}

static NNStoreError erase_record(NNStore *store, uint32_t slot) {
    return nn_slots_erase(store, nn_slot_record(store, slot).offset);
}

NNStoreError nn_store_begin(NNStore *store, size_t size) {
    NNStoreError error = start_call(store);
    if (error) return error;
    size_t room = nn_store_room(store);
    if (size > room) return nn_slots_fail(store, NN_STORE_NO_ROOM, (uint32_t)(size - room));
    store->size = store->received = 0;
    if (size < sizeof(NnmHeader)) return nn_slots_fail(store, NN_STORE_BAD_MODEL, NN_MODEL_TRUNCATED);

    uint32_t current = nn_slots_current(store);
    store->slot = current == 0;
    /* A record that could not be used or read must not outrank the update at a later mount. */
    if (current == NN_NO_SLOT && !nn_slot_is_blank(store, 1)) error = erase_record(store, 1);
    if (!error) error = erase_record(store, store->slot);
    if (error) return error;
    store->size = (uint32_t)size;
    store->offset = store->slot ? nn_slot_record(store, 1).offset - round_up(store->size, PIECE) : PIECE;
    return NN_STORE_OK;
}

/* Programs the piece that holds the last byte received. */
static NNStoreError flush(NNStore *store) {
    uint32_t block_size = store->config->block_size, at = store->offset + round_down(store->received - 1, PIECE);
    bool enters_block = at == store->offset || at % block_size == 0;
    bool is_erased = at / block_size == nn_slot_record(store, store->slot).offset / block_size;
    NNStoreError error = enters_block && !is_erased ? nn_slots_erase(store, at) : NN_STORE_OK;
    return error ? error : nn_slots_program(store, (NNExtent){at, PIECE}, store->pending);
}

NNStoreError nn_store_write(NNStore *store, const void *data, size_t size) {
    NNStoreError error = start_call(store);
    if (error) return error;
    if (!store->size) return nn_slots_fail(store, NN_STORE_NOT_BEGUN, 0);
    if (size > store->size - store->received) error = nn_slots_fail(store, NN_STORE_WRONG_SIZE, store->size);
    for (size_t done = 0, part; !error && done < size; done += part) {
        uint32_t held = store->received % PIECE;
        part = size - done < PIECE - held ? size - done : PIECE - held;
        if (!held) memset(store->pending, 0xFF, PIECE);
        memcpy((uint8_t *)store->pending + held, (const uint8_t *)data + done, part);
        store->received += (uint32_t)part;
        if (store->received % PIECE == 0 || store->received == store->size) error = flush(store);
    }
    if (error) store->size = 0;
    return error;
}

NNStoreError nn_store_commit(NNStore *store) {
    NNStoreError error = start_call(store);
    if (error) return error;
    NNExtent extent = {store->offset, store->size};
    store->size = 0;
    if (!extent.size) return nn_slots_fail(store, NN_STORE_NOT_BEGUN, 0);
    if (store->received < extent.size) return nn_slots_fail(store, NN_STORE_WRONG_SIZE, extent.size);

    if (store->config->ram) nn_context_model_unload(store->context);
    error = nn_slots_check_model(store, extent);
    if (error && !store->config->ram) return error; /* and the model that runs keeps its state */
    if (!error) error = load(store, extent);
    NNStoreSlot contents = {0, nn_slots_next_generation(store, store->slot), extent.offset, extent.size, {0}};
    if (!error) error = nn_slots_commit(store, store->slot, &contents);
    return error ? follow_after(store, error) : NN_STORE_OK;
}

NNStoreError nn_store_revert(NNStore *store) {
    NNStoreError error = start_call(store);
    if (error) return error;
    uint32_t current = nn_slots_current(store);
    if (current == NN_NO_SLOT) return nn_slots_fail(store, NN_STORE_EMPTY, 0);
    store->size = 0;
    nn_context_model_unload(store->context);
    return follow_after(store, erase_record(store, current));
}

NNStoreError nn_store_clear(NNStore *store) {
    NNStoreError error = start_call(store);
    if (error) return error;
    store->size = 0;
    nn_context_model_unload(store->context);
    /* The current one last, so that a power cut in between does not bring the older one back. */
    uint32_t first = nn_slots_current(store) == 0;
    error = erase_record(store, first);
    return follow_after(store, error ? error : erase_record(store, !first));
}

const char *nn_store_explain(const NNStore *store, char *text, size_t capacity) {
    static const char *const flaws[] = {
        [NOT_MOUNTED] = "the store is not mounted",
        [NO_CONTEXT] = "the store needs a context",
        [NO_FLASH] = "the store needs `read`, `program` and `erase`",
        [NO_VERIFY] = "the store needs `verify`: a check of signatures, or nn_store_accept_unsigned",
        [BAD_UNIT] = "`unit_size` must be a power of two, up to 64",
        [BAD_BLOCKS] = "`block_size` must be a multiple of 64, and `size` two or more whole blocks",
        [BAD_PLACE] = "the store needs either `address`, or `ram` with `ram_size`, at a multiple of 8",
    };
    static const char *const errors[] = {
        [NN_STORE_OK] = "success",
        [NN_STORE_NOT_BEGUN] = "no update is in progress: call nn_store_begin()",
        [NN_STORE_WRONG_SIZE] = "the update does not have the # bytes that nn_store_begin() was told",
        [NN_STORE_NO_ROOM] = "the update is # bytes too large: see nn_store_room()",
        [NN_STORE_FLASH_FAILED] = "the flash could not be erased or programmed at offset #",
        [NN_STORE_UNREADABLE] = "the flash could not be read from offset # on",
        [NN_STORE_BAD_SIGNATURE] = "the model's signature, of # bytes, was refused",
        [NN_STORE_NO_MEMORY] = "the model needs # bytes of memory, more than the context has",
        [NN_STORE_EMPTY] = "no model is stored",
    };
    if (!store) return nn_explain(text, capacity, flaws[NOT_MOUNTED], 0, NULL);
    if (!store->config) return nn_explain(text, capacity, flaws[store->detail ? store->detail : NOT_MOUNTED], 0, NULL);
    if (store->error == NN_STORE_BAD_MODEL) return nn_explain_fault(text, capacity, (int)store->detail, store->kernel);
    return nn_explain(text, capacity, errors[store->error], store->detail, NULL);
}
