/* Text and numbers on the serial line, with no heap and no printf. */
#ifndef MLPERF_SAY_H
#define MLPERF_SAY_H

#include <stdint.h>

void say(const char *text);
void say_unsigned(uint64_t number);
void say_hex(uint32_t number, int digits);

/* The digits of printf's "%.3f". */
void say_float(float number);

#endif
