/* The one place that checks a request's size. Offsets are checked by whoever owns the memory. */
#include "commands.h"

#include <string.h>

#include "../runtime/kernel.h"
#include "../runtime/nnm_format.h"
#include "board.h"
#include "core.h"
#include "current_model.h"
#include "provocation.h"
#include "store.h"
#include "yardstick.h"

typedef struct {
    uint8_t request_size; /* of the fixed part */
    bool takes_data;
    bool slow; /* is acknowledged first. A run is not: the host expects it to be slow, and tensors are small. */
    uint16_t reply_size; /* of a reply whose size is fixed */
} Shape;

static const Shape shapes[] = {
    [WIRE_HELLO] = {.reply_size = sizeof(WireGreeting)},
    [WIRE_ECHO] = {.takes_data = true},
    [WIRE_SET_BAUD] = {.request_size = sizeof(WireNumber)},
    [WIRE_RESET] = {0},
    [WIRE_TAKE_FAULT] = {.reply_size = sizeof(WireFault)},
    [WIRE_RAM_BEGIN] = {.request_size = sizeof(WireRamModel)},
    [WIRE_RAM_WRITE] = {.request_size = sizeof(WireNumber), .takes_data = true},
    [WIRE_LOAD] = {.request_size = sizeof(WireNumber), .slow = true},
    [WIRE_RESET_STATE] = {0},
    [WIRE_WRITE] = {.request_size = sizeof(WireNumber), .takes_data = true},
    [WIRE_READ] = {.request_size = sizeof(WireRange)},
    [WIRE_RUN] = {.request_size = sizeof(WireNumber), .reply_size = sizeof(WireTime)},
    [WIRE_MEMORY] = {.reply_size = sizeof(WireMemory)},
    [WIRE_STORE_LIST] = {.slow = true, .reply_size = sizeof(WireStore)},
    [WIRE_STORE_ERASE] = {.request_size = sizeof(WireErase), .slow = true},
    [WIRE_STORE_WRITE] = {.request_size = sizeof(WireNumber), .takes_data = true},
    [WIRE_STORE_READ] = {.request_size = sizeof(WireRange)},
    [WIRE_STORE_CRC] = {.request_size = sizeof(WireRange), .slow = true, .reply_size = sizeof(WireNumber)},
    [WIRE_STORE_COMMIT] = {.request_size = sizeof(WireCommit), .slow = true},
    [WIRE_SELECT] = {.request_size = sizeof(WireNumber)},
    [WIRE_PROVOKE] = {.request_size = sizeof(WireProvocation)},
    [WIRE_TRY] = {.request_size = sizeof(WireRange), .slow = true},
    [WIRE_SPIN] = {.request_size = sizeof(WireNumber), .reply_size = sizeof(WireNumber)},
};

typedef union {
    uint32_t number;
    WireRange range;
    WireRamModel ram_model;
    WireErase erase;
    WireCommit commit;
    WireProvocation provocation;
} Arguments;

typedef union {
    uint32_t number;
    WireGreeting greeting;
    WireFault fault;
    WireTime time;
    WireMemory memory;
    WireStore store;
} Results;

static void greet(WireGreeting *greeting) {
    core_describe(greeting);
    strncpy(greeting->board, board()->name, sizeof greeting->board - 1);
    greeting->fast_baud = board()->fast_baud;
    greeting->window = WIRE_WINDOW;
    greeting->model_version = NNM_VERSION;
    greeting->memory_size = current_capacity();
    greeting->store_size = store_size();
    greeting->block_size = board()->block_size;
    greeting->unit_size = board()->unit_size;
    for (uint32_t i = 0; i < nn_kernel_table_size && i / 8 < sizeof greeting->kernels; i++)
        if (nn_kernel_table[i]) greeting->kernels[i / 8] |= (uint8_t)(1 << i % 8);
}

static Outcome erase(const WireErase *request) {
    Outcome outcome = store_erase(request);
    current_forget_erased_model();
    return outcome;
}

static Outcome try_model(WireRange range) {
    Outcome outcome = store_try(range);
    return outcome.status == WIRE_OK ? current_load_slot(WIRE_ON_TRIAL) : outcome;
}

/* The board must never boot with a model that it cannot load. */
static Outcome commit(const WireCommit *request) {
    Outcome outcome = try_model(request->range);
    return outcome.status == WIRE_OK ? store_commit(request) : outcome;
}

static Outcome spin(uint32_t rounds, uint32_t *time) {
    if (!rounds || rounds > WIRE_MOST_ROUNDS) return REFUSED(WIRE_BAD_REQUEST);
    *time = yardstick_time(rounds);
    return DONE;
}

static Outcome dispatch(const Frame *request, Frame *reply, Results *results, void (*busy)(void)) {
    const Shape *shape = &shapes[request->header.code];
    const uint8_t *data = (const uint8_t *)request->body + shape->request_size;
    uint32_t data_size = request->body_size - shape->request_size;
    Arguments in = {0};
    memcpy(&in, request->body, shape->request_size);

    switch ((WireCommand)request->header.code) {
    case WIRE_HELLO:
        provocation_forget(); /* or a flipped bit that one host ordered would spoil the next one's answer */
        greet(&results->greeting);
        return DONE;
    case WIRE_ECHO: memcpy(reply->body, data, reply->body_size = data_size); return DONE;
    case WIRE_SET_BAUD:
        return in.number == WIRE_FIRST_BAUD || in.number == board()->fast_baud ? DONE : REFUSED(WIRE_BAD_REQUEST);
    case WIRE_RESET: return DONE;
    case WIRE_TAKE_FAULT: core_take_fault(&results->fault); return DONE;
    case WIRE_RAM_BEGIN: return current_reserve(&in.ram_model);
    case WIRE_RAM_WRITE: return current_write_model(in.number, data, data_size);
    case WIRE_LOAD: return in.number == WIRE_IN_RAM ? current_load_reserved() : current_load_slot(in.number);
    case WIRE_RESET_STATE: return current_reset_state();
    case WIRE_SELECT: return current_select(in.number);
    case WIRE_WRITE: return current_write(in.number, data, data_size);
    case WIRE_READ:
    case WIRE_STORE_READ:
        if (in.range.size > WIRE_WINDOW) return REFUSED(WIRE_BAD_REQUEST);
        reply->body_size = in.range.size;
        return (request->header.code == WIRE_READ ? current_read : store_read)(in.range, reply->body);
    case WIRE_RUN: return current_run(in.number, &results->time, busy);
    case WIRE_MEMORY: return current_measure(&results->memory);
    case WIRE_STORE_LIST:
        store_list(&results->store);
        results->store.loaded_slot = current_loaded_slot();
        return DONE;
    case WIRE_STORE_ERASE: return erase(&in.erase);
    case WIRE_STORE_WRITE: return store_write(in.number, data, data_size);
    case WIRE_STORE_CRC: return store_crc(in.range, &results->number);
    case WIRE_STORE_COMMIT: return commit(&in.commit);
    case WIRE_PROVOKE: return provocation_arm(&in.provocation);
    case WIRE_TRY: return try_model(in.range);
    case WIRE_SPIN: return spin(in.number, &results->number);
    }
    return REFUSED(WIRE_UNKNOWN_COMMAND);
}

static Outcome check_and_dispatch(const Frame *request, Frame *reply, void (*busy)(void)) {
    static Results results;
    if (request->header.code >= sizeof shapes / sizeof *shapes) return REFUSED(WIRE_UNKNOWN_COMMAND);
    const Shape *shape = &shapes[request->header.code];
    if (request->body_size < shape->request_size || (request->body_size > shape->request_size && !shape->takes_data))
        return REFUSED(WIRE_BAD_REQUEST);

    if (shape->slow) busy();
    memset(&results, 0, sizeof results);
    reply->body_size = shape->reply_size;
    Outcome outcome = dispatch(request, reply, &results, busy);
    memcpy(reply->body, &results, shape->reply_size);
    return outcome;
}

WireStatus commands_run(const Frame *request, Frame *reply, void (*busy)(void)) {
    Outcome outcome = check_and_dispatch(request, reply, busy);
    if (outcome.status != WIRE_OK) {
        reply->body[0] = outcome.detail;
        reply->body_size = sizeof(WireNumber);
    }
    return outcome.status;
}
