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

/* The upper half of a part's bins are the conjugates of the lower half. */
static void join_parts(const NNStft *p, const float *turns, const float *spectra, float *output) {
    const uint32_t half = p->part_length / 2, length = p->parts * p->part_length, stride = 2 * (half + 1);
    for (uint32_t k = 0; k <= length / 2; k++) {
        const uint32_t bin = k & (p->part_length - 1);
        const float *own = spectra + 2 * (bin > half ? p->part_length - bin : bin);
        float re_cos = 0, re_sin = 0, im_cos = 0, im_sin = 0;
        for (uint32_t at = 0, end = p->parts * stride, turn = 0; at != end; at += stride) {
            const float re = own[at], im = own[at + 1], cosine = turns[2 * turn], sine = turns[2 * turn + 1];
            re_cos += re * cosine, re_sin += re * sine, im_cos += im * cosine, im_sin += im * sine;
            turn += k;
            if (turn >= length) turn -= length;
        }
        *output++ = bin > half ? re_cos + im_sin : re_cos - im_sin;
        *output++ = bin > half ? re_sin - im_cos : re_sin + im_cos;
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
