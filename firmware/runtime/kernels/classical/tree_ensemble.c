/* Decision trees on [row, feature] floats, whose leaves vote for [row, target].
 *
 * A branch is an int32 limit and three links. The first link is 2 * feature, plus 1 if a NaN goes right. Any other
 * value goes right if its key is above the limit: keys are integers in the order of the floats, so a walk needs no FPU.
 * The second and third links lead left and right: 2 * leaf + 1, or 2 * the number of branches to skip.
 *
 * A leaf has `span` weights, from its tree's first target on. Sparse leaves instead have the weights from their start
 * to the next leaf's, each with a uint16 target.
 *
 * Whatever the tables hold, a walk ends, since links lead only forward. What points outside its table casts no vote. */
#include "tree_ensemble.h"

#include <math.h>

#include "../../kernel.h"
#include "../arch/dsp/instructions.h"

enum { INPUT, TREES, LIMITS, LINKS, STARTS, TARGETS, WEIGHTS, OUTPUT, BUFFER_COUNT };

typedef struct {
    uint32_t root, first_leaf, first_target;
} Tree;

typedef struct {
    const float *row;
    const int32_t *limits;
    const uint8_t *links;
    uint32_t branches, features;
} Forest;

enum { BATCH = 16 }; /* Trees that are walked before any votes, so that each loop keeps its values in registers. */
#define NO_LEAF UINT32_MAX

static bool check(const void *params, const uint32_t sizes[]) {
    const NNTreeEnsemble *p = params;
    const bool has_leaves = p->span ? p->span <= p->targets && nn_product(p->leaves, p->span) <= p->weights
                                    : p->leaves < sizes[STARTS] / 4 && p->weights <= sizes[TARGETS] / 2;
    return has_leaves && p->targets && (p->link_size == 1 || p->link_size == 2 || p->link_size == 4) &&
           nn_product(p->rows, p->features) <= sizes[INPUT] / 4 && p->trees <= sizes[TREES] / sizeof(Tree) &&
           p->branches <= sizes[LIMITS] / 4 && nn_product(p->branches, 3u * p->link_size) <= sizes[LINKS] &&
           p->weights <= sizes[WEIGHTS] / 4 && nn_product(p->rows, p->targets) <= sizes[OUTPUT] / 4;
}

NN_INLINE uint32_t link_at(uint32_t size, const uint8_t *links, uint32_t at) {
    const void *link = links + size * at;
    return size == 1 ? *(const uint8_t *)link : size == 2 ? *(const uint16_t *)link : *(const uint32_t *)link;
}

/* Gives each tree's leaf, counted from the first of all leaves. */
NN_INLINE void walk(uint32_t size, const Forest *forest, const Tree *trees, uint32_t count, uint32_t *leaves) {
    const Forest f = *forest;
    for (const Tree *end = trees + count; trees != end; trees++) {
        uint32_t leaf = NO_LEAF;
        for (uint32_t at = trees->root; at < f.branches;) {
            const uint8_t *links = f.links + 3 * size * at;
            const uint32_t test = link_at(size, links, 0);
            if (test / 2 >= f.features) break;
            const uint32_t bits = nn_load_word(f.row + test / 2);
            uint32_t side = (int32_t)(bits ^ (0u - (bits >> 31)) >> 1) > f.limits[at];
            if (bits << 1 > 0xFF000000u) side = test & 1;
            const uint32_t next = link_at(size, links + size, side);
            if (next & 1) {
                leaf = trees->first_leaf + next / 2;
                break;
            }
            at += 1 + next / 2;
        }
        *leaves++ = leaf;
    }
}

NN_OUT_OF_LINE void find_leaves(uint32_t size, const Forest *f, const Tree *trees, uint32_t count, uint32_t *leaves) {
    if (size == 1)
        walk(1, f, trees, count, leaves);
    else if (size == 2)
        walk(2, f, trees, count, leaves);
    else
        walk(4, f, trees, count, leaves);
}

static void cast_sparse(const NNTreeEnsemble *p, void *const buffers[], uint32_t leaf, float *scores) {
    const uint32_t *starts = buffers[STARTS];
    const uint16_t *targets = buffers[TARGETS];
    const float *weights = buffers[WEIGHTS];
    const uint32_t end = starts[leaf + 1] < p->weights ? starts[leaf + 1] : p->weights;
    for (uint32_t at = starts[leaf]; at < end && targets[at] < p->targets; at++) {
        float *score = scores + targets[at];
        if (p->aggregate == NN_VOTES_SUM)
            *score += weights[at];
        else if (!(p->aggregate == NN_VOTES_MIN ? *score <= weights[at] : *score >= weights[at]))
            *score = weights[at];
    }
}

static void cast_votes(const NNTreeEnsemble *p, void *const buffers[], const Tree *trees, uint32_t count,
                       const uint32_t *leaves, float *scores) {
    const float *weights = buffers[WEIGHTS];
    const uint32_t span = p->span, last_target = p->targets - span, all_leaves = p->leaves;
    for (const Tree *end = trees + count; trees != end; trees++) {
        const uint32_t leaf = *leaves++, target = trees->first_target;
        if (leaf >= all_leaves || target > last_target) continue;
        if (span == 1)
            scores[target] += weights[leaf];
        else if (span)
            for (uint32_t i = 0; i < span; i++) scores[target + i] += weights[leaf * span + i];
        else
            cast_sparse(p, buffers, leaf, scores);
    }
}

static void run(const void *params, void *const buffers[]) {
    const NNTreeEnsemble *p = params;
    Forest forest = {buffers[INPUT], buffers[LIMITS], buffers[LINKS], p->branches, p->features};
    float *scores = buffers[OUTPUT];
    const bool sums = p->aggregate == NN_VOTES_SUM;
    for (uint32_t left = p->rows; left; left--, forest.row += p->features, scores += p->targets) {
        for (uint32_t i = 0; i < p->targets; i++) scores[i] = sums ? 0 : NAN;
        for (uint32_t first = 0; first < p->trees; first += BATCH) {
            const Tree *trees = (const Tree *)buffers[TREES] + first;
            const uint32_t count = p->trees - first < BATCH ? p->trees - first : BATCH;
            uint32_t leaves[BATCH];
            find_leaves(p->link_size, &forest, trees, count, leaves);
            cast_votes(p, buffers, trees, count, leaves, scores);
        }
        for (uint32_t i = 0; !sums && i < p->targets; i++)
            if (scores[i] != scores[i]) scores[i] = 0;
    }
}

const NNKernel nn_kernel_tree_ensemble = {check, run, sizeof(NNTreeEnsemble), BUFFER_COUNT, OUTPUT};
