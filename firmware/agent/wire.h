/* What host and agent say to each other; docs/protocol.md explains it. The host reads this header too.
 *
 * A frame is COBS(WireHeader, body, CRC-32 of both) and a zero byte. Little-endian throughout.
 * The framing, WireHeader and WIRE_WRONG_VERSION stay as they are in every version. */
#ifndef WIRE_H
#define WIRE_H

#include <stdint.h>

#define WIRE_VERSION 1
#define WIRE_FIRST_BAUD 115200 /* after a reset, and when a faster rate fails */
#define WIRE_WINDOW 1024       /* bytes of data in one frame; the greeting grants it */
#define WIRE_NONE 0xFFFFFFFF   /* no layer, no slot, no address */
#define WIRE_GUARD_SIZE 64     /* on each side of the arena */
#define WIRE_SLOTS 2
#define WIRE_IN_RAM 2       /* in place of a slot */
#define WIRE_ON_TRIAL 3     /* likewise: in the store's free blocks, with no record */
#define WIRE_RECORD_SIZE 64 /* kept free at each end of the store: slot 0's record, and slot 1's */
#define WIRE_SPIN_ROUND 256 /* instructions */
#define WIRE_MOST_ROUNDS 4000000

/* Each with its request's body, then its reply's. */
typedef enum {
    WIRE_HELLO = 1,    /* -> WireGreeting. Opens a session, from any sequence number, with no provocation. */
    WIRE_ECHO,         /* bytes -> the same bytes */
    WIRE_SET_BAUD,     /* WireNumber. The reply leaves at the old rate. */
    WIRE_RESET,        /* The reply leaves first. */
    WIRE_TAKE_FAULT,   /* -> WireFault, which is then forgotten */
    WIRE_RAM_BEGIN,    /* WireRamModel. Unloads, and makes room for a model in RAM. */
    WIRE_RAM_WRITE,    /* WireNumber offset, bytes */
    WIRE_LOAD,         /* WireNumber: a slot or WIRE_IN_RAM */
    WIRE_RESET_STATE,  /* nn_context_reset_state() */
    WIRE_WRITE,        /* WireNumber arena offset, bytes */
    WIRE_READ,         /* WireRange of the arena -> bytes */
    WIRE_RUN,          /* WireNumber: one layer, or WIRE_NONE for all -> WireTime */
    WIRE_MEMORY,       /* -> WireMemory */
    WIRE_STORE_LIST,   /* -> WireStore */
    WIRE_STORE_ERASE,  /* WireErase. The block becomes the open one. */
    WIRE_STORE_WRITE,  /* WireNumber store offset, whole units; ascending within the open block */
    WIRE_STORE_READ,   /* WireRange of the store -> bytes */
    WIRE_STORE_CRC,    /* WireRange of the store -> WireNumber */
    WIRE_STORE_COMMIT, /* WireCommit. The slot's record must lie in the open block. */
    WIRE_SELECT,       /* WireNumber: a shape profile of the current model */
    WIRE_PROVOKE,      /* WireProvocation */
    WIRE_TRY,          /* WireRange of the store. Loads the model there, and writes no record. */
    WIRE_SPIN          /* WireNumber rounds of known work, timed as a layer is -> WireNumber */
} WireCommand;

/* From WIRE_UNKNOWN_COMMAND on, the body is a WireNumber with a detail. */
typedef enum {
    WIRE_OK = 0x80,
    WIRE_WRONG_VERSION,
    WIRE_BUSY,    /* the request arrived, and its reply will follow */
    WIRE_BOOTED,  /* sent unasked */
    WIRE_DAMAGED, /* bytes arrived that were no frame */
    WIRE_NO_SESSION,
    WIRE_UNKNOWN_COMMAND,
    WIRE_BAD_REQUEST,
    WIRE_NO_MODEL,
    WIRE_TOO_LARGE,
    WIRE_BAD_MODEL,  /* detail: NNModelFault */
    WIRE_RUN_FAILED, /* detail: NNError */
    WIRE_FLASH_FAILED,
    WIRE_UNREADABLE,
    WIRE_PROTECTED, /* the block holds the model that the board boots with, or a slot is WIRE_SLOT_LATER */
    WIRE_NOT_ERASED,
    WIRE_BAD_INDEX /* detail: the layer that got an index outside its table */
} WireStatus;

typedef struct {
    uint8_t version;
    uint8_t code; /* WireCommand or WireStatus */
    uint16_t sequence;
} WireHeader;

typedef struct {
    uint32_t value;
} WireNumber;

typedef struct {
    uint32_t offset;
    uint32_t size;
} WireRange;

typedef enum { WIRE_CYCLES, WIRE_INSTRUCTIONS, WIRE_NANOSECONDS } WireTimeUnit;

typedef struct {
    char board[32];
    uint8_t build_id[20];
    uint32_t cpu;       /* as in NnmHeader */
    uint32_t time_unit; /* WireTimeUnit */
    uint32_t clock_hz;
    uint32_t fast_baud;
    uint32_t window;
    uint32_t model_version;
    uint32_t memory_size; /* the most that nn_model_memory_size() may be */
    uint32_t store_size;  /* 0 if there is no store */
    uint32_t block_size;
    uint32_t unit_size;
    uint8_t kernels[64];     /* bit n % 8 of byte n / 8 is set if kernel n is linked */
    uint32_t lacks_watchdog; /* Earlier firmware ends its greeting before this, and has a watchdog. */
} WireGreeting;

typedef struct {
    uint32_t size;
    uint32_t memory_size;
} WireRamModel;

typedef struct {
    uint32_t low;
    uint32_t high;
} WireTime;

typedef struct {
    uint32_t arena_address;
    uint32_t arena_size;
    uint32_t arena_used;     /* the end of the highest byte that changed since the load */
    uint32_t underrun_layer; /* the first layer after which the guard below the arena had changed */
    uint32_t overrun_layer;  /* likewise, above it */
    uint32_t stack_size;
    uint32_t stack_used; /* since the load, by the runtime and the agent together */
} WireMemory;

typedef enum {
    WIRE_SLOT_EMPTY,
    WIRE_SLOT_DAMAGED,
    WIRE_SLOT_WHOLE,
    WIRE_SLOT_LATER,   /* a later release's: its record, its model's format or a kernel is unknown to this firmware */
    WIRE_SLOT_OUTDATED /* whole, but it calls a retired kernel: the host must migrate it before it can be loaded */
} WireSlotState;

typedef struct {
    uint32_t state;      /* WireSlotState */
    uint32_t generation; /* the highest whole or outdated one boots; 0 never does */
    WireRange range;
    uint8_t digest[16];
    char name[48];
} WireSlot;

typedef struct {
    WireSlot slots[WIRE_SLOTS];
    uint32_t boot_slot;
    uint32_t loaded_slot; /* or WIRE_IN_RAM, WIRE_ON_TRIAL or WIRE_NONE */
    WireRange written;    /* of the open block since its erase; empty if none is open */
} WireStore;

typedef struct {
    uint32_t block;
    uint32_t force; /* even if it is protected */
} WireErase;

typedef enum { WIRE_NEVER_BOOTS, WIRE_BOOTS, WIRE_BOOTS_IF_OTHER_GOES } WireBooting;

typedef struct {
    uint32_t slot;
    uint32_t boots; /* WireBooting */
    WireRange range;
    uint8_t digest[16]; /* the host's name for these bytes */
} WireCommit;

typedef enum {
    WIRE_FAULT_NONE,
    WIRE_FAULT_EXCEPTION,
    WIRE_FAULT_STACK_OVERFLOW,
    WIRE_FAULT_HANG,
    WIRE_FAULT_WATCHDOG, /* the chip's own, which leaves no address */
    WIRE_FAULT_RESET     /* while a layer ran, for no known cause */
} WireFaultKind;

typedef struct {
    uint32_t kind; /* WireFaultKind */
    uint32_t layer;
    uint32_t exception; /* its number, as in IPSR */
    uint32_t status;    /* CFSR */
    uint32_t address;   /* of the data access, or WIRE_NONE */
    uint32_t pc;        /* WIRE_NONE if it was lost with the stack */
    uint32_t caller;    /* a return address: LR, or the innermost one on an overflown stack */
    uint8_t build_id[20];
} WireFault;

typedef enum {
    WIRE_PROVOKE_NOTHING,
    WIRE_PROVOKE_HARD_FAULT,
    WIRE_PROVOKE_STACK_OVERFLOW,
    WIRE_PROVOKE_HANG,
    WIRE_PROVOKE_DEAF_HANG, /* with interrupts off, so that only the chip's watchdog ends it */
    WIRE_PROVOKE_RESET,
    WIRE_PROVOKE_BIT_FLIP,
    WIRE_PROVOKE_FLASH_RESET /* `when` counts erases and programmed units from 0 */
} WireProvocationKind;

/* Happens once, just before layer `when` next runs. */
typedef struct {
    uint32_t kind; /* WireProvocationKind */
    uint32_t when;
    int32_t offset; /* of the byte to flip, from the arena's start; the guards are in reach */
    uint32_t mask;
} WireProvocation;

#endif
