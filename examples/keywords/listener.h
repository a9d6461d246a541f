/* Keeps the last second of sound, and lights the LED when the model hears "yes" in it. "No" or the button puts it out.
 */
#ifndef LISTENER_H
#define LISTENER_H

#include <stdbool.h>
#include <stdint.h>

/* Returns false if the model does not load. */
bool listener_start(void);

/* For the microphone's interrupt. Returns true when another quarter of a second has come. */
bool listener_add(const int16_t *samples, int stride);

/* Runs the model, if there is new sound. */
void listener_listen(void);

#endif
