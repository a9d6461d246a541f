#include "listener.h"

#include <string.h>

#include "board.h"
#include "hardware.h"
#include "model.h"

/* The window, the hop and the labels are those of keywords.toml. */
enum { WINDOW = 16000, HOP = 4000, RING = WINDOW + HOP };
enum { QUIET, OTHER, YES, NO };

__attribute__((section(".dma"))) static int16_t ring[RING];
static volatile uint32_t written; /* from RING on, it goes round as the ring does */
static uint32_t listened;
static NNContext *context;
static int32_t last_word;
uint32_t times_heard;

static void print(const char *text) {
    while (*text) board_send((uint8_t)*text++);
}

bool listener_start(void) {
    context = model_init();
    print(context ? "listening\n" : "the model does not load\n");
    return context;
}

bool listener_add(const int16_t *samples, int stride) {
    for (int i = 0; i < BLOCK; i++) ring[written % RING + i] = samples[i * stride];
    written = written + BLOCK < 2 * RING ? written + BLOCK : RING;
    return written >= WINDOW && written % HOP == 0;
}

static void give_window(uint32_t end) {
    NNTensor *input = nn_context_tensor(context, "app/pcm");
    int16_t *pcm = nn_tensor_mapwo(input);
    uint32_t start = (end - WINDOW) % RING, first = RING - start < WINDOW ? RING - start : WINDOW;
    memcpy(pcm, ring + start, first * sizeof *pcm);
    memcpy(pcm + first, ring, (WINDOW - first) * sizeof *pcm);
    nn_tensor_unmap(input);
}

static int32_t best_word(void) {
    NNTensor *classes = nn_context_tensor(context, "app/classes");
    int32_t word = *(const int32_t *)nn_tensor_mapro(classes);
    nn_tensor_unmap(classes);
    return word;
}

void listener_listen(void) {
    uint32_t end = written / HOP * HOP;
    if (button_is_pressed()) light(false);
    if (end < WINDOW || end == listened) return;
    give_window(listened = end);
    if (nn_context_run(context)) return;
    int32_t word = best_word();
    if (word != last_word && word >= YES) {
        times_heard++;
        light(word == YES);
        print(word == YES ? "heard yes\n" : "heard no\n");
    }
    last_word = word;
}
