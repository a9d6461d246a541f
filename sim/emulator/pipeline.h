/* The time that a core takes for a stream of instructions. */
#ifndef EMULATOR_PIPELINE_H
#define EMULATOR_PIPELINE_H

#include "emulator.h"

typedef struct Pipeline Pipeline;
struct Pipeline {
    uint64_t now; /* the first cycle that no instruction has taken */
    Waits waits;

    /* Starts fetching at `target`, with nothing before it. */
    void (*start)(Pipeline *pipeline, uint32_t target);
    /* `base` and `index` are the values of the instruction's registers of those names. */
    void (*execute)(Pipeline *pipeline, const Instruction *instruction, uint32_t address, uint32_t base,
                    uint32_t index);
    /* For an instruction in an IT block whose condition failed. */
    void (*skip)(Pipeline *pipeline, uint32_t address, uint32_t size);
    /* The instruction just executed has branched. */
    void (*branch)(Pipeline *pipeline, uint32_t target, uint32_t target_size);
};

/* Each returns one with empty caches, to be given to free(); or NULL. */
Pipeline *single_issue_open(const Chip *chip);
Pipeline *dual_issue_open(const Chip *chip);

static inline uint64_t later(uint64_t a, uint64_t b) { return a > b ? a : b; }

static inline uint32_t first_access(const Instruction *instruction, uint32_t base, uint32_t index) {
    return base + (index << instruction->shift) + (uint32_t)instruction->offset;
}

#endif
