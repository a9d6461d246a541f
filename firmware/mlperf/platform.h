/* What the MLPerf Tiny protocol needs of the machine. main.c provides it for every board. */
#ifndef MLPERF_PLATFORM_H
#define MLPERF_PLATFORM_H

#include <stdint.h>

void platform_send(char character);

/* Since the start; never wraps. */
uint64_t platform_microseconds(void);
void platform_feed_watchdog(void);

/* Sends one line that says which firmware this is. */
void platform_describe(void);

#endif
