/* The squared distance from each row to each point. Points lie as [block, feature, point in the block]. */
#include "squared_distances.h"

#include "../../kernel.h"
#include "../arch/dsp/instructions.h"

enum { INPUT, POINTS, OUTPUT, BUFFER_COUNT };
enum { BLOCK = NN_POINTS_PER_BLOCK };

static bool check(const void *params, const uint32_t sizes[]) {
    const NNSquaredDistances *p = params;
    const uint32_t blocks = p->points / BLOCK + (p->points % BLOCK != 0);
    return p->features && p->points && nn_product(p->rows, p->features) <= sizes[INPUT] / 4 &&
           nn_product(blocks, p->features) <= sizes[POINTS] / (4 * BLOCK) &&
           nn_product(p->rows, p->points) <= sizes[OUTPUT] / 4;
}

static void run(const void *params, void *const buffers[]) {
    const NNSquaredDistances *p = params;
    const float *row = buffers[INPUT];
    float *output = buffers[OUTPUT];
    for (uint32_t rows = p->rows; rows; rows--, row += p->features) {
        const float *points = buffers[POINTS];
        for (uint32_t first = 0; first < p->points; first += BLOCK) {
            float sums[BLOCK] = {0};
            for (const float *x = row, *end = row + p->features; x != end; x++, points += BLOCK) {
                NN_UNROLL
                for (uint32_t i = 0; i < BLOCK; i++) sums[i] += (*x - points[i]) * (*x - points[i]);
            }
            NN_UNROLL
            for (uint32_t i = 0; i < BLOCK; i++)
                if (i < p->points - first) *output++ = sums[i];
        }
    }
}

const NNKernel nn_kernel_squared_distances = {check, run, sizeof(NNSquaredDistances), BUFFER_COUNT, OUTPUT};
