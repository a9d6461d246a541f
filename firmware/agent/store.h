/* The runtime's store, as the host writes it: block by block, so that a push can resume. See runtime/store/slots.h.
 *
 * Whatever the host asks, only the block that was erased last is written, and a record only after its model has
 * validated. A third model may lie on trial in the blocks that the slots leave free. It has no record, so a reset
 * forgets it. */
#ifndef STORE_H
#define STORE_H

#include "outcome.h"

void store_start(void);
uint32_t store_size(void);

/* As nn_slots_current(), with WIRE_NONE for none. */
uint32_t store_boot_slot(void);

/* The model in a whole slot or WIRE_ON_TRIAL, or NULL. */
const void *store_model(uint32_t slot, uint32_t *size);

/* Makes these bytes, if they validate, the model WIRE_ON_TRIAL until one of their blocks is erased. */
Outcome store_try(WireRange range);

/* Checks both slots afresh. */
void store_list(WireStore *list);

Outcome store_erase(const WireErase *request);
Outcome store_write(uint32_t offset, const void *data, uint32_t size);
Outcome store_read(WireRange range, void *data);
Outcome store_crc(WireRange range, uint32_t *crc);
Outcome store_commit(const WireCommit *request);

#endif
