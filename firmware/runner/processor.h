/* What the runner needs of a Cortex-M, besides the parts of agent/core.h that time a layer and measure the stack. */
#ifndef PROCESSOR_H
#define PROCESSOR_H

#include "core.h"
#include "cortex_m.h"
#include "mailbox.h"
#include "stack_paint.h"

extern volatile Mailbox mailbox;

/* Undoes what firmware may have set up: interrupts, the MPU and traps. Turns on the FPU, the counter and the caches. */
void processor_take_over(void);

/* The debugger sees memory and not the data cache. These do nothing where there is none. */
void processor_clean_cache(void);
void processor_empty_cache(void);
void processor_empty_cache_of(const volatile void *start, uint32_t size);

/* The tick feeds the watchdog, and extends the counter. */
void processor_start_tick(void);
void processor_stop_tick(void);
void processor_tick(void);

/* The times 2^32 that core_end_layer() could not return, since the last call. */
uint32_t processor_take_carry(void);

bool processor_stack_has_overflown(void);

/* Serves the request in the mailbox. */
void runner_serve(void);

#endif
