/* Serves the mailbox with the agent's runner, and stands in for the board and the store that this expects. */
#include "board.h"
#include "current_model.h"
#include "processor.h"
#include "provocation.h"
#include "store.h"
#include "yardstick.h"

#define PATTERN 0x5AC3A53Cu

/* In cache lines of its own. */
__attribute__((section(".mailbox"))) volatile Mailbox mailbox;

static Board memories;

const Board *board(void) { return &memories; }

const void *store_model(uint32_t slot, uint32_t *size) {
    (void)slot;
    *size = mailbox.request.model.size;
    return (const void *)mailbox.request.model.address;
}

void provocation_before_layer(uint32_t layer, uint8_t *(*byte_at)(int32_t), int32_t low, int32_t high) {
    (void)layer, (void)byte_at, (void)low, (void)high;
}

static void stay_silent(void) {}

/* Apart, because the compiler cannot tell how long its assembly is, and would branch short across it. */
__attribute__((noinline)) static uint32_t spin(uint32_t rounds) { return yardstick_time(rounds); }

static Outcome load(void) {
    for (int i = 0; i < BOARD_RAMS; i++) {
        uint8_t *start = (uint8_t *)mailbox.request.ram[i].address;
        memories.ram[i] = (BoardRam){start, start + mailbox.request.ram[i].size};
    }
    return current_load_slot(0);
}

/* The bytes are in place already. Writing them again tells the runtime that its inputs are fresh. */
static void note_writes(void) {
    for (int i = 0; i < MAILBOX_WRITES; i++) {
        MailboxWrite write = mailbox.request.written[i];
        if (!write.span.size) continue;
        processor_empty_cache_of((const void *)write.span.address, write.span.size);
        current_write(write.offset, (const void *)write.span.address, write.span.size);
    }
}

/* Paints, or else returns the first address that has lost its paint. */
static uint32_t sweep(bool paints) {
    MailboxSpan span = mailbox.request.ram[0];
    for (uint32_t at = span.address; at < span.address + span.size; at += 4) {
        if (paints) REGISTER(at) = PATTERN;
        if (!paints && REGISTER(at) != PATTERN) return at;
    }
    return WIRE_NONE;
}

static Outcome serve(uint32_t command, uint32_t argument, WireTime *time, WireMemory *memory) {
    switch (command) {
    case MAILBOX_START:
    case MAILBOX_NOTE: return DONE;
    case MAILBOX_LOAD: return load();
    case MAILBOX_SELECT: return current_select(argument);
    case MAILBOX_RESET_STATE: return current_reset_state();
    case MAILBOX_RUN: return current_run(argument, time, stay_silent);
    case MAILBOX_MEASURE: return current_measure(memory);
    case MAILBOX_SPIN: time->low = spin(argument); return DONE;
    case MAILBOX_ELAPSED: time->low = core_end_layer(); return DONE;
    case MAILBOX_PAINT:
    case MAILBOX_FIND_CHANGE: return (Outcome){WIRE_OK, sweep(command == MAILBOX_PAINT)};
    default: return REFUSED(WIRE_UNKNOWN_COMMAND);
    }
}

/* Apart from runner_serve(), which must touch no float register before the FPU is on. */
__attribute__((noinline)) static void answer(uint32_t command) {
    WireTime time = {0};
    WireMemory memory = {0};
    if (command != MAILBOX_RUN) processor_empty_cache();
    processor_start_tick();
    note_writes();
    Outcome outcome = serve(command, mailbox.request.argument, &time, &memory);
    time.high += processor_take_carry();
    mailbox.reply.time = time;
    mailbox.reply.memory = memory;
    mailbox.reply.detail = outcome.detail;
    mailbox.reply.status = outcome.status;
}

void runner_serve(void) {
    processor_empty_cache_of(&mailbox, sizeof mailbox);
    uint32_t command = mailbox.request.command;
    mailbox.request.command = 0;
    if (command == MAILBOX_START) {
        core_paint_stack();
        processor_take_over();
    }
    processor_empty_cache_of(&mailbox, sizeof mailbox);
    answer(command);
}
