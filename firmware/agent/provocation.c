#include "provocation.h"

#include "core.h"

static WireProvocation armed;

void provocation_forget(void) { armed.kind = WIRE_PROVOKE_NOTHING; }

Outcome provocation_arm(const WireProvocation *request) {
    if (request->kind > WIRE_PROVOKE_FLASH_RESET) return REFUSED(WIRE_BAD_REQUEST);
    armed = *request;
    return DONE;
}

void provocation_before_layer(uint32_t layer, uint8_t *(*byte_at)(int32_t), int32_t low, int32_t high) {
    WireProvocationKind kind = (WireProvocationKind)armed.kind;
    if (kind == WIRE_PROVOKE_NOTHING || kind == WIRE_PROVOKE_FLASH_RESET || armed.when != layer) return;
    provocation_forget();
    if (kind != WIRE_PROVOKE_BIT_FLIP) {
        core_begin_layer(layer);
        core_provoke(kind);
    } else if (armed.offset >= low && armed.offset < high) {
        *byte_at(armed.offset) ^= (uint8_t)armed.mask;
    }
}

uint32_t provocation_allow_flash(uint32_t operations) {
    if (armed.kind != WIRE_PROVOKE_FLASH_RESET) return operations;
    if (operations > armed.when) operations = armed.when;
    armed.when -= operations;
    return operations;
}
