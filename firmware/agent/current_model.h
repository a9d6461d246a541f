/* The current model: where it and its arena lie in RAM, the guards around them, and its timed runs. */
#ifndef CURRENT_MODEL_H
#define CURRENT_MODEL_H

#include "outcome.h"

void current_start(void);

/* The most memory that a model in flash may need. */
uint32_t current_capacity(void);

/* A model that runs from RAM is reserved, written, then loaded. */
Outcome current_reserve(const WireRamModel *request);
Outcome current_write_model(uint32_t offset, const void *data, uint32_t size);
Outcome current_load_reserved(void);

Outcome current_load_slot(uint32_t slot);

/* A slot, WIRE_IN_RAM, WIRE_ON_TRIAL or WIRE_NONE. */
uint32_t current_loaded_slot(void);

/* Unloads a model whose flash is no longer whole. */
void current_forget_erased_model(void);

Outcome current_reset_state(void);
Outcome current_select(uint32_t profile);
Outcome current_write(uint32_t offset, const void *data, uint32_t size);
Outcome current_read(WireRange range, void *data);

/* Runs one layer, or all if `layer` is WIRE_NONE. Calls `busy` now and then, between layers. */
Outcome current_run(uint32_t layer, WireTime *time, void (*busy)(void));

Outcome current_measure(WireMemory *memory);

#endif
