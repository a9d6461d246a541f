/* What the agent needs of the processor. firmware/startup provides it for every Cortex-M board. */
#ifndef CORE_H
#define CORE_H

#include <stdbool.h>

#include "wire.h"

enum { CORE_TICKS_PER_SECOND = 25 };

/* Fills in the build id, the CPU, the time unit, the clock, and whether a watchdog is lacking. */
void core_describe(WireGreeting *greeting);

/* Takes the oldest received byte, if there is one. */
bool core_receive(uint8_t *byte);

/* Returns at the next byte or tick, or sooner. */
void core_sleep(void);
uint32_t core_ticks(void);
uint32_t core_clock_hz(void);

/* Six seconds without this call are a hang. */
void core_feed_watchdog(void);

/* Bracket one layer: name it in a fault, keep the UART's interrupt out of it, and return its time.
 * A layer counts as hung before its time could wrap. */
void core_begin_layer(uint32_t layer);
uint32_t core_end_layer(void);

void core_paint_stack(void);
void core_measure_stack(WireMemory *memory);

_Noreturn void core_reset(void);

/* What ended the previous run of the firmware; WIRE_FAULT_NONE the second time. */
void core_take_fault(WireFault *fault);

/* Really commits the fault, for tests of the report. */
void core_provoke(WireProvocationKind kind);

#endif
