/* Uses the runtime in every way that there is, on an nRF52840, and goes wrong on request. */
#include <stdint.h>
#include <string.h>

#include "shapes.h"
#include "small.h"
#include "total.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))

enum { NOTHING = 0x5CE0A210, MISTAKES, WILD_JUMP };
const volatile uint32_t scenario = NOTHING; /* the test changes it in the file */

volatile struct {
    int16_t level;
    float shares[2];
} status;
static volatile uint32_t ticks;
static _Alignas(NN_ALIGNMENT) uint8_t shared[SHAPES_ARENA_SIZE + SMALL_ARENA_SIZE];

void tick(void) { ticks++; }

/* Through the UARTE, which reads only RAM. */
static void print(const char *text) {
    static char line[32];
    REGISTER(0x40002500) = 8;
    REGISTER(0x40002544) = (uint32_t)strcpy(line, text);
    REGISTER(0x40002548) = strlen(text);
    __asm__ volatile("" ::: "memory");
    REGISTER(0x40002008) = 1;
}

static void fill(NNContext *context, uint32_t seed) {
    NNTensor *input = nn_context_tensor_index(context, nn_model_inputs(nn_context_model(context), NULL)[0]);
    uint8_t *bytes = nn_tensor_mapwo(input);
    for (int32_t i = 0; i < nn_tensor_size(input); i++)
        bytes[i] = seed ? (uint8_t)((seed = seed * 69069 + 1) >> 24) : 127;
    nn_tensor_unmap(input);
}

static void run(NNContext *context, uint32_t seed) {
    fill(context, seed);
    if (nn_context_run(context)) print("refused\n");
}

static void step_through(NNContext *context, uint32_t seed, size_t skipped) {
    fill(context, seed);
    for (size_t i = 0; i < nn_model_layer_count(nn_context_model(context)); i++) {
        if (i != skipped) nn_context_step(context, i);
        for (uint32_t until = ticks + 1; ticks != until;) __asm__ volatile("wfi");
    }
}

__attribute__((noinline)) static void scribble(volatile int8_t *where) { where[2] ^= 0x55; }

static inline void wait_for_nothing(void) {
    while (!REGISTER(0x40025104)) continue;
}

__attribute__((noinline)) void finished(void) { print("finished\n"); }

int main(void) {
    REGISTER(0xE000E014) = 64000 - 1;
    REGISTER(0xE000E018) = 0;
    REGISTER(0xE000E010) = 7;
    NNContext *shapes = shapes_init_in(shared, sizeof shared), *small = small_init_in(shared, sizeof shared);
    NNContext *total = total_init();
    print(shapes_self_test(shapes) ? "self-test failed\n" : "self-test passed\n");
    for (uint32_t seed = 1; seed <= 2; seed++) run(shapes, seed), run(small, 0);
    step_through(shapes, 3, scenario == MISTAKES ? 2 : SIZE_MAX);

    NNTensor *state = nn_context_tensor(total, "before");
    int8_t saved[8], *place = nn_tensor_maprw(state);
    nn_tensor_unmap(state);
    run(total, 4);
    memcpy(saved, place, sizeof saved);
    run(total, 5);
    nn_context_reset_state(total);
    run(total, 6);
    nn_tensor_copy_buffer(state, saved, sizeof saved);
    run(total, 7);
    if (scenario == MISTAKES) scribble(place);
    run(total, 8);

    status.level = -300, status.shares[0] = 0.25f, status.shares[1] = 0.75f;
    REGISTER(0x50000518) = REGISTER(0x50000508) = 1 << 4;
    if (scenario == MISTAKES) wait_for_nothing();
    if (scenario == WILD_JUMP) ((void (*)(void))(0x30000001 + ticks * 0))();
    finished();
}
