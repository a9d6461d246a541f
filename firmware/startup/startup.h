/* What the files of firmware/startup share. */
#ifndef STARTUP_H
#define STARTUP_H

#include "core.h"
#include "cortex_m.h"
#include "exception_frame.h"
#include "stack_paint.h"

/* From sections.ld. */
extern uint32_t data_start[], data_end[], bss_start[], bss_end[];
extern const uint32_t data_image[];
extern const uint8_t code_start[], code_end[], build_id[];

/* Starts the UART's interrupt, and the tick unless an RTOS has that. */
void core_start(uint32_t clock_hz, bool owns_tick);
void core_tick(const ExceptionFrame *frame);

/* Starts the cycle counter, unless it runs. */
void core_keep_counting(void);

extern bool core_is_simulated, core_lacks_watchdog;

/* Only a simulator sleeps, to spare its host. Some chips, such as the nRF52, stop the tick while they sleep: the
 * watchdog would go unfed, and a wrong baud rate would stay. */
#define CORE_IDLE()                                                                                                    \
    do {                                                                                                               \
        if (core_is_simulated) __asm__ volatile("dsb\n wfi");                                                          \
    } while (0)

/* Keeps what the previous run left behind, and guards the stack. */
void fault_start(void);
void fault_note_layer(uint32_t layer);

/* Record the fault where it survives a reset, then reset. */
_Noreturn void fault_from_exception(const ExceptionFrame *frame);
_Noreturn void fault_from_hang(const ExceptionFrame *frame);

#endif
