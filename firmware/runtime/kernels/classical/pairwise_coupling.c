/* Each class's probability, from the probability that it beats each later class. `ops/classical/svm.py` explains the
 * method, and does the same operations in the same order.
 *
 * Scratch: the matrix Q, and its product with the probabilities. */
#include "../unfused.h"

#include "pairwise_coupling.h"

#include <math.h>

#include "../../kernel.h"

enum { INPUT, OUTPUT, SCRATCH, BUFFER_COUNT };
enum { MOST_SWEEPS = 100 };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNPairwiseCoupling *p = params;
    return nn_floats_are_unfused() && p->classes >= 2 && p->classes <= UINT16_MAX &&
           p->classes * (p->classes + 1) <= sizes[SCRATCH] / 4 &&
           nn_product(p->rows, p->classes * (p->classes - 1) / 2) <= sizes[INPUT] / 4 &&
           nn_product(p->rows, p->classes) <= sizes[OUTPUT] / 4;
}

static void fill_matrix(const float *wins, uint32_t count, float *q) {
    for (uint32_t i = 0; i < count; i++) q[i * count + i] = 0;
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t j = i + 1; j < count; j++) {
            const float win = *wins++, loss = 1 - win;
            q[i * count + j] = q[j * count + i] = -(win * loss);
            q[i * count + i] += loss * loss;
            q[j * count + j] += win * win;
        }
}

static float dot(const float *a, const float *b, uint32_t count) {
    float sum = 0;
    for (uint32_t i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

/* Returns false, and changes no probability, once they are close enough. */
static bool sweep(const float *q, uint32_t count, float *slopes, float *p) {
    for (uint32_t i = 0; i < count; i++) slopes[i] = dot(q + i * count, p, count);
    float cost = dot(p, slopes, count);
    bool is_far = false;
    for (uint32_t i = 0; i < count; i++) is_far |= fabsf(slopes[i] - cost) >= 0.005f / (float)count;
    for (uint32_t i = 0; is_far && i < count; i++, q += count) {
        const float step = (cost - slopes[i]) / q[i], total = 1 + step;
        cost = (cost + step * (step * q[i] + 2 * slopes[i])) / total / total;
        p[i] += step;
        for (uint32_t j = 0; j < count; j++) slopes[j] = (slopes[j] + step * q[j]) / total, p[j] /= total;
    }
    return is_far;
}

static void run(const void *params, void *const buffers[]) {
    const NNPairwiseCoupling *p = params;
    const uint32_t count = p->classes;
    const float *wins = buffers[INPUT];
    float *output = buffers[OUTPUT], *q = buffers[SCRATCH];
    for (uint32_t rows = p->rows; rows; rows--, wins += count * (count - 1) / 2, output += count) {
        fill_matrix(wins, count, q);
        for (uint32_t i = 0; i < count; i++) output[i] = 1 / (float)count;
        for (uint32_t done = 0; done < MOST_SWEEPS && sweep(q, count, q + count * count, output);) done++;
    }
}

const NNKernel nn_kernel_pairwise_coupling = {check, run, sizeof(NNPairwiseCoupling), BUFFER_COUNT, OUTPUT};
