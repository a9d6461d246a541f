/* The complex spectra of a real signal's frames, as [signal, frame, bin, 2].
 *
 * A frame whose length is no power of two is dealt out to several parts whose length is one. Each goes through the
 * FFT, and a bin of the frame is a sum of one bin of each part.
 *
 * Tables: the window; that of fourier.h for a part; with several parts, exp(-2 pi i k / length) for each k.
 * Scratch: a part; with several, also their spectra. */
#include "stft.h"

#include "../../kernel.h"
#include "fourier.h"

enum { INPUT, WINDOW, TWIDDLES, TURNS, OUTPUT, SCRATCH, BUFFER_COUNT };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNStft *p = params;
    const uint32_t length = nn_product(p->parts, p->part_length), joined = p->parts > 1 ? p->parts : 0;
    return length && (p->part_length == 1 || nn_fourier_is_fast(p->part_length)) && length <= p->samples && p->frames &&
           nn_product(p->frames - 1, p->frame_step) <= p->samples - length && p->signals &&
           nn_product(p->signals, p->samples) <= sizes[INPUT] / 4 && length <= sizes[WINDOW] / 4 &&
           p->part_length <= sizes[TWIDDLES] / 4 && (!joined || length <= sizes[TURNS] / 8) &&
           nn_product(nn_product(p->signals, p->frames), length / 2 + 1) <= sizes[OUTPUT] / 8 &&
           p->part_length + 2 * joined * (p->part_length / 2 + 1) <= sizes[SCRATCH] / 4;
}

static void transform_parts(const NNStft *p, void *const buffers[], const float *frame, float *spectra) {
    const float *window = buffers[WINDOW];
    float *part = buffers[SCRATCH];
    const uint32_t parts = p->parts, length = p->part_length;
    for (uint32_t first = 0; first < parts; first++, spectra += 2 * (length / 2 + 1)) {
        for (uint32_t n = 0, at = first; n < length; n++, at += parts) part[n] = frame[at] * window[at];
        if (length > 1)
            nn_fourier_spectrum(part, length, buffers[TWIDDLES], spectra);
        else
            spectra[0] = part[0], spectra[1] = 0;
    }
}

/* Turns one bin of each part by that part's delay. Then part r gets its sum with part `parts - r`, and that one their
 * difference, which halves the products that follow. */
static void pair_parts(const NNStft *p, const float *turns, uint32_t bin, float *own, uint32_t stride) {
    for (uint32_t r = 1; r < p->parts; r++) {
        float *z = own + r * stride;
        const float re = z[0], im = z[1], cosine = turns[2 * r * bin], sine = turns[2 * r * bin + 1];
        z[0] = re * cosine - im * sine, z[1] = re * sine + im * cosine;
    }
    for (uint32_t r = 1; 2 * r < p->parts; r++)
        for (uint32_t i = 0; i < 2; i++) {
            float *a = own + r * stride + i, *b = own + (p->parts - r) * stride + i;
            const float sum = *a + *b, difference = *a - *b;
            *a = sum, *b = difference;
        }
}

/* A bin of the upper half is the conjugate of one that is kept. */
static void store_bin(float *output, uint32_t length, uint32_t k, float re, float im) {
    if (k > length / 2) k = length - k, im = -im;
    output[2 * k] = re, output[2 * k + 1] = im;
}

static void join_parts(const NNStft *p, const float *turns, float *spectra, float *output) {
    const uint32_t parts = p->parts, length = parts * p->part_length, stride = 2 * (p->part_length / 2 + 1);
    for (uint32_t bin = 0; bin <= p->part_length / 2; bin++, spectra += 2) {
        pair_parts(p, turns, bin, spectra, stride);
        for (uint32_t q = 0, step = 0; 2 * q <= parts; q++, step += p->part_length) {
            float even_re = spectra[0], even_im = spectra[1], odd_re = 0, odd_im = 0;
            const float *sum = spectra + stride, *difference = spectra + (parts - 1) * stride;
            uint32_t turn = step;
            for (; sum < difference; sum += stride, difference -= stride) {
                const float cosine = turns[2 * turn], sine = turns[2 * turn + 1];
                even_re += sum[0] * cosine, even_im += sum[1] * cosine;
                odd_re += difference[0] * sine, odd_im += difference[1] * sine;
                turn += step;
                if (turn >= length) turn -= length;
            }
            if (sum == difference) even_re += sum[0] * turns[2 * turn], even_im += sum[1] * turns[2 * turn];
            store_bin(output, length, bin + step, even_re - odd_im, even_im + odd_re);
            if (q) store_bin(output, length, bin + length - step, even_re + odd_im, even_im - odd_re);
        }
    }
}

static void run(const void *params, void *const buffers[]) {
    const NNStft *p = params;
    const float *signal = buffers[INPUT];
    float *output = buffers[OUTPUT], *spectra = (float *)buffers[SCRATCH] + p->part_length;
    for (uint32_t left = p->signals; left; left--, signal += p->samples)
        for (uint32_t frame = 0; frame < p->frames; frame++, output += 2 * (p->parts * p->part_length / 2 + 1)) {
            transform_parts(p, buffers, signal + frame * p->frame_step, p->parts > 1 ? spectra : output);
            if (p->parts > 1) join_parts(p, buffers[TURNS], spectra, output);
        }
}

const NNKernel nn_kernel_stft = {check, run, sizeof(NNStft), BUFFER_COUNT, OUTPUT};
