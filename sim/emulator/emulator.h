/* A Cortex-M core that counts cycles: Unicorn executes, and a pipeline keeps the time.
 * The host reads this header too. */
#ifndef EMULATOR_H
#define EMULATOR_H

#include <stdint.h>

/* Flash starts with the code. Each memory is larger than any board's, and costs the host only what is touched. */
#define EMULATOR_FLASH 0x08000000
#define EMULATOR_RAM 0x20000000
#define EMULATOR_SRAM 0x21000000 /* on a Cortex-M7, the RAM before this is DTCM, and the rest lies behind the cache */
#define EMULATOR_MEMORY_SIZE 0x10000000
#define EMULATOR_CODE_SIZE 0x100000
#define EMULATOR_STACK_SIZE 0x10000 /* at the start of RAM, so that an overflow faults */
#define EMULATOR_MAX_CACHE_LINES 1024
#define NO_REGISTER 16
#define FLAGS_REGISTER 15
#define OPERAND_STAGES 5

typedef enum {
    KIND_PLAIN,
    KIND_IF_THEN,
    KIND_DIVIDE,
    KIND_FLOAT_DIVIDE,
    KIND_PRELOAD,
    KIND_LOAD,
    KIND_STORE,
    KIND_LOAD_MANY,
    KIND_STORE_MANY
} InstructionKind;

/* What an instruction takes on a core that starts one at a time. */
typedef struct {
    uint8_t cycles; /* with no neighbour, no wait state and no branch taken */
    uint8_t refill; /* more cycles if it branches */
    uint8_t uses_fpu;
    uint32_t results;                      /* a bit for each core register written, other than by write-back */
    uint32_t float_operands, late_results; /* a bit for each of s0-s31 */
} Alone;

/* What a core that starts two has only one of. */
typedef enum {
    UNIT_FIRST_SLOT = 1,
    UNIT_SECOND_SLOT = 2,
    UNIT_MULTIPLY_OR_STORE = 4,
    UNIT_SHIFTER = 8,
    UNIT_BRANCH = 16,
    UNIT_FPU = 32,
    UNIT_FLOAT_PORT = 64,
    UNIT_EVEN_BANK = 128,
    UNIT_ODD_BANK = 256,
    UNIT_ALL = 511
} Unit;

/* What an instruction needs on such a core. A set of registers has a bit for each of r0-r14 and the flags, and from bit
 * 32 on for s0-s31. Stages count the cycles from the instruction's start: addresses and shifts are worked out in stage
 * 0, and most else in stage 1. */
typedef struct {
    uint64_t operands[OPERAND_STAGES]; /* by the stage that reads them */
    uint64_t results, updates;         /* the latter by write-back, in stage 0 */
    uint16_t units;
    uint16_t units_among_float_macs; /* more, just after one */
    uint8_t latency;                 /* the first stage in which the results are there */
    uint8_t more_cycles;             /* for which it holds up the core */
    uint8_t may_run_early;           /* in stage 0, if its operands are there and it is the first of its pair */
    uint8_t waits_for_loads;         /* it takes a loaded word no sooner than an address would */
    uint8_t waits_for_float_macs;
    uint8_t sets_flags, branches, is_float_mac;
} Needs;

/* What the timing depends on. */
typedef struct {
    uint8_t size; /* in bytes; 0 until decoded */
    uint8_t kind;
    uint8_t count;       /* of memory accesses, or of the instructions that an IT governs */
    uint8_t width;       /* of each access, in bytes */
    uint8_t base, index; /* the registers that form the address, or dividend and divisor */
    uint8_t shift;       /* of the index */
    uint8_t moves_stack; /* whether it may change SP */
    uint8_t is_timed;    /* it starts a function whose return ends a lap, unless another such called it */
    int32_t offset;      /* of the first access */
    Alone alone;
    Needs needs;
} Instruction;

typedef struct {
    uint32_t wait_states;
    uint32_t line_bytes; /* a power of two, at least 4 */
    uint32_t code_cache_lines, data_cache_lines;
    uint32_t prefetch;
} FlashFigures;

/* Around a Cortex-M7. With all of these 0, nothing ever waits. */
typedef struct {
    uint32_t code_cache_kilobytes, data_cache_kilobytes; /* powers of two, up to 64 */
    uint32_t bus_divider, sram_wait_states;
} MemoryFigures;

typedef struct {
    uint32_t dual_issue;
    FlashFigures flash;
    MemoryFigures memory;
} Chip;

/* In cycles. */
typedef struct {
    uint64_t flash, ram;
} Waits;

typedef struct {
    uint64_t instructions, cycles;
    Waits waits;    /* shares of the cycles */
    uint32_t stack; /* the deepest, in bytes */
} Cost;

typedef struct {
    Cost cost;         /* since the last lap */
    uint32_t result;   /* r0 */
    uint32_t address;  /* of the last instruction */
    uint32_t finished; /* 0 if stopped at the limit */
} Call;

typedef struct Emulator Emulator;

/* Describes the instruction at an address. Each is asked for once; leaving `size` 0 ends the call. */
typedef void (*Decoder)(uint32_t address, Instruction *instruction);

/* Takes the cost since the lap before. Returning 0 ends the call. */
typedef int (*LapTaker)(const Cost *lap);

/* Returns NULL if Unicorn cannot start. */
Emulator *emulator_open(int unicorn_model, const Chip *chip, Decoder decode, LapTaker take_lap);
void emulator_close(Emulator *emulator);

/* These return NULL, or what went wrong. */
const char *emulator_empty_caches(Emulator *emulator); /* and forgets all else that makes a second run faster */
const char *emulator_write(Emulator *emulator, uint32_t address, const char *data, uint32_t size);
const char *emulator_read(Emulator *emulator, uint32_t address, char *data, uint32_t size);
const char *emulator_call(Emulator *emulator, uint32_t function, const uint32_t arguments[8], uint64_t limit,
                          Call *call);

#endif
