/* A PDM microphone with its clock on P0.26 and its data on P0.27; LED 1 and button 1. */
#include "../hardware.h"
#include "cortex_m.h"

#define PDM_TASKS_START REGISTER(0x4001D000)
#define PDM_EVENTS_STARTED REGISTER(0x4001D100)
#define PDM_EVENTS_END REGISTER(0x4001D108)
#define PDM_INTENSET REGISTER(0x4001D304)
#define PDM_ENABLE REGISTER(0x4001D500)
#define PDM_PDMCLKCTRL REGISTER(0x4001D504)
#define PDM_MODE REGISTER(0x4001D508)
#define PDM_RATIO REGISTER(0x4001D520)
#define PDM_PSEL_CLK REGISTER(0x4001D540)
#define PDM_PSEL_DIN REGISTER(0x4001D544)
#define PDM_SAMPLE_PTR REGISTER(0x4001D560)
#define PDM_SAMPLE_MAXCNT REGISTER(0x4001D564)
#define P0_OUTSET REGISTER(0x50000508)
#define P0_OUTCLR REGISTER(0x5000050C)
#define P0_IN REGISTER(0x50000510)
#define P0_PIN_CNF(pin) REGISTER(0x50000700 + 4 * (pin))

enum { BUTTON_PIN = 11, LED_PIN = 13, CLOCK_PIN = 26, DATA_PIN = 27, PDM_IRQ = 29 };
enum { PIN_INPUT = 0, PIN_OUTPUT = 3, PIN_PULLED_UP = 3 << 2 };

static _Alignas(4) int16_t blocks[2][BLOCK];
static int filling;

void hardware_start(void) {
    light(false);
    P0_PIN_CNF(LED_PIN) = P0_PIN_CNF(CLOCK_PIN) = PIN_OUTPUT;
    P0_PIN_CNF(DATA_PIN) = PIN_INPUT;
    P0_PIN_CNF(BUTTON_PIN) = PIN_PULLED_UP;
    PDM_PSEL_CLK = CLOCK_PIN;
    PDM_PSEL_DIN = DATA_PIN;
    PDM_PDMCLKCTRL = 0x0A000000; /* 1.28 MHz */
    PDM_RATIO = 1;               /* 80 clocks for each sample */
    PDM_MODE = 1;                /* mono */
    PDM_SAMPLE_PTR = (uint32_t)blocks[0];
    PDM_SAMPLE_MAXCNT = BLOCK;
    PDM_INTENSET = BIT(0); /* STARTED */
    core_enable_interrupt(PDM_IRQ);
    PDM_ENABLE = 1;
    PDM_TASKS_START = 1;
}

/* As one block starts to fill, the other is whole, and the next pointer may be written. */
bool application_interrupt(uint32_t irq) {
    if (irq != PDM_IRQ) return false;
    PDM_EVENTS_STARTED = 0;
    if (PDM_EVENTS_END) {
        PDM_EVENTS_END = 0;
        on_sound(blocks[filling], 1);
        filling = !filling;
    }
    PDM_SAMPLE_PTR = (uint32_t)blocks[!filling];
    return true;
}

void light(bool is_on) { *(is_on ? &P0_OUTCLR : &P0_OUTSET) = BIT(LED_PIN); }

bool button_is_pressed(void) { return !(P0_IN & BIT(BUTTON_PIN)); }
