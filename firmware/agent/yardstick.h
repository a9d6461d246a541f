/* A known amount of work, against which the host checks the counter that times the layers. */
#ifndef YARDSTICK_H
#define YARDSTICK_H

#include "core.h"

/* Times `rounds`, at least 1, of WIRE_SPIN_ROUND instructions. Each needs the result of the one before, so a core
 * that runs two at once still takes a cycle for each. */
static inline uint32_t yardstick_time(uint32_t rounds) {
    core_begin_layer(WIRE_NONE);
#ifdef __thumb__
    uint32_t sum = 1;
    __asm__ volatile(".syntax unified\n"
                     "1:\n"
                     ".rept %c2\n"
                     "adds %1, %1, %1\n"
                     ".endr\n"
                     "subs %0, #1\n"
                     "beq 2f\n" /* Armv6-M's conditional branch does not reach back so far */
                     "b 1b\n"
                     "2:"
                     : "+l"(rounds), "+l"(sum)
                     : "i"(WIRE_SPIN_ROUND - 3)
                     : "cc", "memory");
#else
    (void)rounds; /* on a PC the counter is the system's clock, which the host takes on trust */
#endif
    return core_end_layer();
}

#endif
