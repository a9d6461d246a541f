#include "../unfused.h"

#include "fourier.h"

#include "../arch/dsp/instructions.h"

typedef struct {
    float re, im;
} Complex;

NN_INLINE Complex load(const float *from) { return (Complex){from[0], from[1]}; }
NN_INLINE void store(float *to, Complex z) { to[0] = z.re, to[1] = z.im; }
NN_INLINE Complex plus(Complex a, Complex b) { return (Complex){a.re + b.re, a.im + b.im}; }
NN_INLINE Complex minus(Complex a, Complex b) { return (Complex){a.re - b.re, a.im - b.im}; }
NN_INLINE Complex times(Complex a, Complex b) {
    return (Complex){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* A quarter of a turn further on, the cosine is minus the sine. */
NN_INLINE Complex twiddle(const float *table, uint32_t length, uint32_t k) {
    return (Complex){table[k], table[k + length / 4]};
}

/* Of radix 4, on values that lie `gap` floats apart. The middle two change places, as two stages of radix 2 would
 * leave them. */
NN_INLINE void butterfly(float *at, uint32_t gap, const Complex *turns) {
    const Complex a = load(at), b = load(at + gap), c = load(at + 2 * gap), d = load(at + 3 * gap);
    const Complex even = plus(a, c), odd = plus(b, d), ac = minus(a, c), bd = minus(b, d);
    const Complex first = {ac.re + bd.im, ac.im - bd.re}, second = minus(even, odd),
                  third = {ac.re - bd.im, ac.im + bd.re};
    store(at, plus(even, odd));
    store(at + gap, turns ? times(second, turns[1]) : second);
    store(at + 2 * gap, turns ? times(first, turns[0]) : first);
    store(at + 3 * gap, turns ? times(third, turns[2]) : third);
}

/* Transforms length / 2 complex values in place, and leaves them at their indices with the bits reversed. */
static void transform(float *values, uint32_t length, const float *table) {
    uint32_t block = length; /* in floats */
    for (uint32_t stride = 2; block >= 8; block /= 4, stride *= 4) {
        const uint32_t gap = block / 4;
        for (uint32_t at = 0; at < length; at += block) butterfly(values + at, gap, NULL);
        for (uint32_t first = 2, k = stride; first < gap; first += 2, k += stride) {
            const Complex turns[] = {twiddle(table, length, k), twiddle(table, length, 2 * k),
                                     twiddle(table, length, 3 * k)};
            for (uint32_t at = first; at < length; at += block) butterfly(values + at, gap, turns);
        }
    }
    if (block == 4)
        for (float *at = values; at != values + length; at += 4) {
            const Complex a = load(at), b = load(at + 2);
            store(at, plus(a, b));
            store(at + 2, minus(a, b));
        }
}

/* Even samples are the real parts of the complex transform, and odd ones the imaginary parts. */
NN_INLINE void fast_bins(bool as_powers, float *frame, uint32_t length, const float *table, uint32_t bins, float *to) {
    transform(frame, length, table);
    uint32_t up = 0, down = 0; /* where values k and length / 2 - k lie */
    for (uint32_t k = 0; k < bins; k++) {
        const Complex a = load(frame + up), b = load(frame + down);
        const Complex even = {a.re + b.re, a.im - b.im}, odd = {a.im + b.im, b.re - a.re};
        const Complex doubled = plus(even, times(odd, twiddle(table, length, k)));
        if (as_powers)
            to[k] = (doubled.re * doubled.re + doubled.im * doubled.im) * 0.25f;
        else
            store(to + 2 * k, (Complex){doubled.re * 0.5f, doubled.im * 0.5f});
        down = up ^ (length - 2);
        for (uint32_t bit = length / 2; bit > 1 && !((up ^= bit) & bit);) bit /= 2;
    }
}

void nn_fourier_spectrum(float *frame, uint32_t length, const float *table, float *spectrum) {
    fast_bins(false, frame, length, table, length / 2 + 1, spectrum);
}

void nn_fourier_powers(float *frame, uint32_t length, const float *table, uint32_t bins, float *powers) {
    if (nn_fourier_is_fast(length)) {
        fast_bins(true, frame, length, table, bins, powers);
        return;
    }
    for (uint32_t k = 0; k < bins; k++) {
        Complex sum = {0, 0};
        for (uint32_t n = 0, turn = 0; n < length; n++) {
            sum = plus(sum, (Complex){frame[n] * table[turn], frame[n] * table[length + turn]});
            turn += k;
            if (turn >= length) turn -= length;
        }
        powers[k] = sum.re * sum.re + sum.im * sum.im;
    }
}
