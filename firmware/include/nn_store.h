/* Two models in flash, such that a power cut at any moment of an update leaves the old one or the new one.
 *
 * The store keeps one context loaded with the newest stored model that is whole and signed. While there is none, the
 * context has the model that it had when the store was mounted. An update is a .nnm file followed by its signature.
 * You supply all memory, and the flash as three functions. `nnrig export --store` adds these functions to an export.
 *
 * A load resets the model's state and ends its tensor handles, so ask the context for them again after
 * nn_store_mount(), nn_store_commit(), nn_store_revert() and nn_store_clear(). Never call those four during a run. */
#ifndef NN_STORE_H
#define NN_STORE_H

#include "nn_context.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Bytes that each of the two slots takes beside its model, and the most that one call of `program` writes. */
#define NN_STORE_RECORD_SIZE 64

/* What the store's functions return. nn_store_explain() gives the details. */
typedef enum {
    NN_STORE_OK = 0,
    NN_STORE_BAD_CONFIG,    /* a field of the NNStoreConfig is missing or out of range, or the store is not mounted */
    NN_STORE_NOT_BEGUN,     /* no update is in progress */
    NN_STORE_WRONG_SIZE,    /* more or fewer bytes were written than nn_store_begin() was told */
    NN_STORE_NO_ROOM,       /* the update does not fit beside the current model, or in `ram` */
    NN_STORE_FLASH_FAILED,  /* `erase` or `program` failed, or the flash read back wrong */
    NN_STORE_UNREADABLE,    /* `read` failed */
    NN_STORE_BAD_SIGNATURE, /* `verify` refused the model */
    NN_STORE_BAD_MODEL,     /* nn_model_validate() refused it, as it does when a kernel is not linked */
    NN_STORE_NO_MEMORY,     /* the context could not load it */
    NN_STORE_EMPTY,         /* no model is stored */
    NN_STORE_FORCE_32_BITS = 0x7FFFFFFF
} NNStoreError;

/* Your flash and your trust. Each function returns 0 for success, and any other number for failure. Offsets count from
 * the store's start. Erased flash must read as 0xFF. */
typedef struct {
    /* Passed to each function, for your own use. */
    void *user;

    /* Copies `size` bytes, at any alignment. Where reading a word that a power cut has torn would fault, as it does on
     * flash with ECC, this must return failure instead. The store touches `address` only where this has succeeded. */
    int (*read)(void *user, uint32_t offset, void *data, uint32_t size);

    /* Writes whole units, from `data` that is aligned to 4 bytes. Each unit is written once after its block's erase. */
    int (*program)(void *user, uint32_t offset, const void *data, uint32_t size);

    /* Erases the block that starts at `offset`. After this and `program`, reads must see the new contents, so
     * invalidate any cache. */
    int (*erase)(void *user, uint32_t offset);

    /* Returns 0 only if `signature` proves that you made these `size` bytes. It is called before the model is parsed:
     * for an update, and for each stored model when mounting. The signature is all that followed the .nnm file, so
     * check `signature_size`, which may be 0. There is no default: see nn_store_accept_unsigned(). */
    int (*verify)(void *user, const void *model, size_t size, const void *signature, size_t signature_size);

    /* The store is two or more whole blocks, and holds nothing else. */
    uint32_t size;

    /* What one erase clears: a multiple of NN_STORE_RECORD_SIZE. */
    uint32_t block_size;

    /* The least that can be programmed: a power of two, up to NN_STORE_RECORD_SIZE. */
    uint32_t unit_size;

    /* Where the store is mapped into memory, at a multiple of NN_ALIGNMENT. Models then run in place. */
    const void *address;

    /* Instead of `address`, for flash that is not mapped: RAM for the largest update, aligned to NN_ALIGNMENT. Models
     * are checked and run there. */
    void *ram;
    uint32_t ram_size;
} NNStoreConfig;

/* The store's state. You allocate it, and its fields are private. */
typedef struct {
    uint32_t state, generation, offset, size;
    uint8_t digest[16];
} NNStoreSlot;

typedef struct {
    const NNStoreConfig *config;
    NNContext *context;
    const NNModel *built_in;
    NNStoreSlot slots[2];
    uint32_t error, detail, kernel;
    uint32_t slot, offset, size, received;
    uint32_t pending[16];
} NNStore;

/* Checks both slots, and loads the newest sound model into `context`. Blank or foreign flash is an empty store, and
 * needs no formatting. Nothing is written. `config` and `context` must outlive the store. Before mounting again, give
 * the context its built-in model again, or the store has none to go back to.
 *
 * After BAD_CONFIG the store cannot be used. Any other error says why the newest model did not load, as when new
 * firmware has another key or a smaller arena: the context then has the spare or its built-in model, and the store
 * takes updates. */
NNStoreError nn_store_mount(NNStore *store, const NNStoreConfig *config, NNContext *context);

/* The size of the largest update that fits beside the current model. */
size_t nn_store_room(const NNStore *store);

/* Starts an update of `size` bytes, signature included, and abandons any earlier one. This erases the spare model.
 * The current one stays, and can run until the commit. NO_ROOM changes nothing. */
NNStoreError nn_store_begin(NNStore *store, size_t size);

/* Adds the next bytes of the update, in pieces of any size and alignment. Blocks are erased as they are reached.
 * An error ends the update, as does a reset: begin it again. */
NNStoreError nn_store_write(NNStore *store, const void *data, size_t size);

/* Ends the update. Checks its signature, validates the model and loads it; only then writes the record that makes it
 * the current one. The model before it becomes the spare. After an error, the context has the model that it had. */
NNStoreError nn_store_commit(NNStore *store);

/* Erases the current model, and goes back to the spare, or else to the built-in model. EMPTY if there is none. */
NNStoreError nn_store_revert(NNStore *store);

/* Erases both models, and goes back to the built-in one. This is no wipe: it erases only the blocks of the records. */
NNStoreError nn_store_clear(NNStore *store);

/* Says why the last call failed, with the field, the kernel or the size concerned. Writes up to `capacity` bytes, of
 * which NN_EXPLANATION_SIZE are enough, and returns `text`. Calling this links the names of all kernels. */
const char *nn_store_explain(const NNStore *store, char *text, size_t capacity);

/* A `verify` that accepts every model. Use it only where all that can reach nn_store_write() is trusted already. */
int nn_store_accept_unsigned(void *user, const void *model, size_t size, const void *signature, size_t signature_size);

#ifdef __cplusplus
}
#endif
#endif
