/* What the product needs of a board. boards/ has one file for each. */
#ifndef HARDWARE_H
#define HARDWARE_H

#include <stdbool.h>
#include <stdint.h>

enum { BLOCK = 250 }; /* samples, at 16 kHz */

/* From then on, an interrupt calls on_sound() with each block. */
void hardware_start(void);
void on_sound(const int16_t *samples, int stride);

void light(bool is_on);
bool button_is_pressed(void);

#endif
