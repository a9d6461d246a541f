/* What the host and the runner leave for each other in RAM. The host reads this header too.
 *
 * A debugger writes the request, starts the core at runner_enter, and reads the reply once it stops at runner_parked.
 */
#ifndef MAILBOX_H
#define MAILBOX_H

#include <stdint.h>

#include "../agent/wire.h"

#define MAILBOX_WRITES 4

typedef enum {
    MAILBOX_START = 1,   /* Takes the core over, and turns its caches on. Comes first. */
    MAILBOX_LOAD,        /* The model at `model`, with its arena in `ram`. */
    MAILBOX_SELECT,      /* argument: a shape profile */
    MAILBOX_RESET_STATE, /* nn_context_reset_state() */
    MAILBOX_RUN,         /* argument: one layer, or WIRE_NONE for all -> time */
    MAILBOX_MEASURE,     /* -> memory */
    MAILBOX_NOTE,        /* Does nothing but take note of `written`. */
    MAILBOX_SPIN,        /* argument: rounds of WIRE_SPIN_ROUND instructions -> time */
    MAILBOX_ELAPSED,     /* After the debugger has cut a spin short -> time */
    MAILBOX_PAINT,       /* Fills `ram[0]` with a pattern. */
    MAILBOX_FIND_CHANGE  /* -> detail: the first address in `ram[0]` that has lost the pattern, or WIRE_NONE */
} MailboxCommand;

typedef enum { MAILBOX_DWT, MAILBOX_SYSTICK } MailboxCounter;

typedef struct {
    uint32_t address;
    uint32_t size;
} MailboxSpan;

/* Bytes of the arena that the debugger has written since the last request. */
typedef struct {
    MailboxSpan span;
    uint32_t offset;
} MailboxWrite;

typedef struct {
    uint32_t command; /* MailboxCommand. The runner clears it, which shows that it has started. */
    uint32_t argument;
    uint32_t counter;      /* MailboxCounter */
    uint32_t feed_address; /* of a watchdog's register, or 0 */
    uint32_t feed_value;
    MailboxSpan model;
    MailboxSpan ram[2]; /* as a Board's */
    MailboxWrite written[MAILBOX_WRITES];
} MailboxRequest;

typedef struct {
    uint32_t status; /* WireStatus; WIRE_BUSY until the request is done */
    uint32_t detail;
    uint32_t layer; /* that runs now, or WIRE_NONE */
    WireTime time;
    WireMemory memory;
    WireFault fault; /* If it has a kind, the rest means nothing. */
} MailboxReply;

typedef struct {
    MailboxRequest request;
    MailboxReply reply;
} Mailbox;

#endif
