/* A keyword spotter on bare metal, with no agent. docs/simulating.md builds it and tests it. */
#include "core.h"
#include "hardware.h"
#include "listener.h"

void on_sound(const int16_t *samples, int stride) { listener_add(samples, stride); }

int main(void) {
    if (listener_start()) hardware_start();
    for (;;) {
        listener_listen();
        core_feed_watchdog();
        core_sleep();
    }
}
