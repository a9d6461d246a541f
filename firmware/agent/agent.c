/* Sessions, retries and the baud rate: everything that lets a command run exactly once. */
#include "agent.h"

#include <string.h>

#include "board.h"
#include "commands.h"
#include "core.h"
#include "current_model.h"
#include "provocation.h"
#include "store.h"

static struct {
    FrameReader reader;
    Frame reply; /* the last one, kept for a retry */
    bool has_session;
    bool fast;
    bool in_doubt; /* of the fast rate: no whole frame has come since `doubt_tick` */
    uint32_t doubt_tick;
} link;

/* After trouble the host may hold half a frame, which would swallow the next. */
static void end_noise(void) { board_send(0); }

static void notify(WireStatus status, const WireHeader *about) {
    end_noise();
    frame_send(&(WireHeader){WIRE_VERSION, (uint8_t)status, about->sequence}, NULL, 0);
}

static void say_busy(void) { notify(WIRE_BUSY, &link.reader.frame.header); }

static void send_reply(void) { frame_send(&link.reply.header, link.reply.body, link.reply.body_size); }

static void doubt_baud(void) {
    if (!link.in_doubt) link.doubt_tick = core_ticks();
    link.in_doubt = true;
}

static void set_baud(uint32_t baud) {
    board_drain();
    board_set_baud(baud);
    link.fast = baud != WIRE_FIRST_BAUD;
}

/* The two commands that cut the line, and so must wait until their reply has left. */
static void after_reply(const Frame *request) {
    if (request->header.code == WIRE_SET_BAUD) {
        set_baud(request->body[0]);
        doubt_baud();
    } else if (request->header.code == WIRE_RESET) {
        board_drain();
        core_reset();
    }
}

static void serve(const Frame *request) {
    const WireHeader *header = &request->header;
    if (header->code >= WIRE_OK) return; /* our own frame, on a line that echoes */
    if (header->version != WIRE_VERSION) {
        notify(WIRE_WRONG_VERSION, header);
        return;
    }
    if (header->code == WIRE_HELLO) {
        end_noise();
    } else if (!link.has_session) {
        notify(WIRE_NO_SESSION, header);
        return;
    } else if (header->sequence == link.reply.header.sequence) {
        end_noise();
        send_reply();
        return;
    } else if ((uint16_t)(header->sequence - link.reply.header.sequence) > INT16_MAX) {
        return; /* a late repeat of an older request */
    }
    link.has_session = true;
    WireStatus status = commands_run(request, &link.reply, say_busy);
    link.reply.header = *header;
    link.reply.header.code = (uint8_t)status;
    send_reply();
    if (status == WIRE_OK) after_reply(request);
}

void agent_start(void) {
    memset(&link, 0, sizeof link);
    provocation_forget();
    current_start();
    store_start();
    if (store_boot_slot() != WIRE_NONE) current_load_slot(store_boot_slot());
    notify(WIRE_BOOTED, &link.reply.header);
}

bool agent_poll(void) {
    core_feed_watchdog();
    /* A host that was killed, or that cannot keep up, finds the board at the first rate again. */
    if (link.fast && link.in_doubt && core_ticks() - link.doubt_tick > CORE_TICKS_PER_SECOND) set_baud(WIRE_FIRST_BAUD);

    for (uint8_t byte; core_receive(&byte);) {
        doubt_baud();
        switch (frame_read(&link.reader, byte)) {
        case FRAME_INCOMPLETE: break;
        case FRAME_DAMAGED: notify(WIRE_DAMAGED, &link.reply.header); return true;
        case FRAME_WHOLE:
            link.in_doubt = false;
            serve(&link.reader.frame);
            return true;
        }
    }
    return false;
}
