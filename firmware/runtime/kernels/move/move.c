#include "move.h"

#include "../arch/dsp/elementwise.h"

/* Addresses are numbers here, since a pointer must not leave its buffer, even after the last run. */
typedef uintptr_t Address;

NN_INLINE void move_words(Address to, Address from, uint32_t count) {
    uint32_t words[4];
    NN_UNROLL for (uint32_t i = 0; i < count; i++) words[i] = nn_load_word((const uint8_t *)from + 4 * i);
    NN_IN_ORDER();
    NN_UNROLL for (uint32_t i = 0; i < count; i++) nn_store_word((uint8_t *)to + 4 * i, words[i]);
}

NN_INLINE void move_run(Address to, Address from, uint32_t size) {
    for (const Address end = from + size / 32 * 32; from != end; to += 32, from += 32) {
        move_words(to, from, 4);
        move_words(to + 16, from + 16, 4);
    }
    if (!(size & 31)) return;
    if (size & 16) move_words(to, from, 4), to += 16, from += 16;
    if (size & 8) move_words(to, from, 2), to += 8, from += 8;
    if (size & 4) move_words(to, from, 1), to += 4, from += 4;
    for (size &= 3; size; size--) *(uint8_t *)to++ = *(const uint8_t *)from++;
}

void nn_move_forward(uint8_t *to, const uint8_t *from, uint32_t size) { move_run((Address)to, (Address)from, size); }

NN_INLINE uint32_t load(Address from, uint32_t size) {
    uint16_t half;
    if (size == 2) return memcpy(&half, (const void *)from, 2), half;
    return size == 1 ? *(const uint8_t *)from : nn_load_word((const void *)from);
}

NN_INLINE void store(Address to, uint32_t value, uint32_t size) {
    if (size == 1) *(uint8_t *)to = (uint8_t)value;
    if (size == 2) memcpy((void *)to, &(uint16_t){(uint16_t)value}, 2);
    if (size == 4) nn_store_word((void *)to, value);
}

/* Runs of 1, 2 or 4 bytes, in groups of four. */
NN_INLINE void move_elements(Address to, Address from, NNRuns runs, uint32_t size, uint32_t groups) {
    const Address from_step = (Address)runs.from_step, to_step = (Address)runs.to_step;
    Address from_third = 3 * from_step, to_third = 3 * to_step, from_next = 4 * from_step, to_next = 4 * to_step;
    NN_HOLD(from_third);
    NN_HOLD(to_third);
    NN_HOLD(from_next);
    NN_HOLD(to_next);
    for (uint32_t left = runs.count / (4 * groups); left; left--) {
        NN_UNROLL for (uint32_t group = 0; group < groups; group++) {
            const uint32_t a = load(from, size), b = load(from + from_step, size);
            const uint32_t c = load(from + from_third, size), d = load(from + 2 * from_step, size);
            NN_IN_ORDER();
            store(to + to_step, b, size), store(to, a, size);
            store(to + to_third, c, size), store(to + 2 * to_step, d, size);
            NN_IN_ORDER();
            from += from_next, to += to_next;
            NN_HOLD(from);
            NN_HOLD(to);
        }
    }
    for (uint32_t left = runs.count % (4 * groups); left; left--, from += from_step, to += to_step)
        store(to, load(from, size), size);
}

/* Runs of a constant count of words, or else of any size. */
NN_INLINE void move_each(Address to, Address from, NNRuns runs, uint32_t words) {
    do {
        words ? move_words(to, from, words) : move_run(to, from, runs.size);
        from += (Address)runs.from_step, to += (Address)runs.to_step;
    } while (--runs.count);
}

void nn_move_runs(uint8_t *to, const uint8_t *from, const NNRuns *runs) {
    switch (runs->size) {
    case 1: move_elements((Address)to, (Address)from, *runs, 1, 2); break;
    case 2: move_elements((Address)to, (Address)from, *runs, 2, 1); break;
    case 4: move_elements((Address)to, (Address)from, *runs, 4, 1); break;
    case 8: move_each((Address)to, (Address)from, *runs, 2); break;
    case 12: move_each((Address)to, (Address)from, *runs, 3); break;
    case 16: move_each((Address)to, (Address)from, *runs, 4); break;
    default: move_each((Address)to, (Address)from, *runs, 0);
    }
}
