/* The keyword spotter under FreeRTOS. One task listens, and a more urgent one looks after the watchdog. */
#include "FreeRTOS.h"
#include "board.h"
#include "hardware.h"
#include "listener.h"
#include "task.h"

enum { LISTENER_WORDS = 512, WATCHDOG_WORDS = 128 };

static TaskHandle_t listener;

void on_sound(const int16_t *samples, int stride) {
    BaseType_t has_woken = pdFALSE;
    if (listener_add(samples, stride)) vTaskNotifyGiveFromISR(listener, &has_woken);
    portYIELD_FROM_ISR(has_woken);
}

static void listen(void *unused) {
    (void)unused;
    if (listener_start()) hardware_start();
    for (;;) {
        ulTaskNotifyTake(pdTRUE, pdMS_TO_TICKS(20));
        listener_listen();
    }
}

static void feed_watchdog(void *unused) {
    (void)unused;
    for (;;) {
        board_feed_watchdog();
        vTaskDelay(pdMS_TO_TICKS(10));
    }
}

void vApplicationIdleHook(void) { __asm__ volatile("wfi"); }

int main(void) {
    static StackType_t listener_stack[LISTENER_WORDS], watchdog_stack[WATCHDOG_WORDS];
    static StaticTask_t tasks[2];
    listener = xTaskCreateStatic(listen, "listen", LISTENER_WORDS, NULL, 1, listener_stack, &tasks[0]);
    xTaskCreateStatic(feed_watchdog, "watchdog", WATCHDOG_WORDS, NULL, 2, watchdog_stack, &tasks[1]);
    vTaskStartScheduler();
}
