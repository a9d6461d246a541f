/* Nothing that loads or runs a model calls the functions with text, so only firmware that asks links the names. */
#include "explain.h"

#include "kernel.h"
#include "nnm.h"

static const NnmStep *unlinked_step(const NnmHeader *model, NnmArray array) {
    const NnmStep *steps = nnm_at(model, array.offset);
    for (uint32_t i = 0; i < array.count; i++)
        if (steps[i].kernel >= nn_kernel_table_size || !nn_kernel_table[steps[i].kernel]) return &steps[i];
    return NULL;
}

/* In the order of validating, which has checked all that comes before that step and nothing after it. */
uint32_t nn_missing_kernel(const NNModel *model) {
    const NnmStep *step = NULL;
    for (const NnmHeader *profile = model; !step; profile++) {
        for (uint32_t i = 0; !step && i < profile->layers.count; i++)
            step = unlinked_step(profile, nnm_layer(profile, i)->steps);
        if (!step) step = unlinked_step(profile, profile->setup);
    }
    return step->kernel;
}

static const char *name_of(uint32_t kernel) {
    switch (kernel) {
#define NN_KERNEL(number, name)                                                                                        \
    case number: return #name;
#include "kernel_list.h"
    default: return NULL;
    }
}

const char *nn_explain(char *text, size_t capacity, const char *words, uint32_t number, const char *name) {
    if (!text || !capacity) return "";
    char digits[11] = "", *first = digits + sizeof digits - 1;
    do *--first = (char)('0' + number % 10);
    while (number /= 10);

    size_t length = 0;
    for (; *words; words++) {
        const char letter[] = {*words, 0}, *part = *words == '#' ? first : *words == '$' ? name : letter;
        while (*part && length + 1 < capacity) text[length++] = *part++;
    }
    text[length] = 0;
    return text;
}

const char *nn_explain_fault(char *text, size_t capacity, int fault, uint32_t kernel) {
    if (fault != NN_MODEL_KERNEL_MISSING) return nn_explain(text, capacity, "$", 0, nn_model_validate_error(fault));
    const char *name = name_of(kernel);
    const char *words = name ? "the model needs the kernel $, which is not linked"
                             : "the model needs kernel number #, which is from a later nnrig";
    return nn_explain(text, capacity, words, kernel, name);
}

const char *nn_model_explain(const NNModel *memory, size_t size, char *text, size_t capacity) {
    int fault = nn_model_validate(memory, size);
    return nn_explain_fault(text, capacity, fault, fault == NN_MODEL_KERNEL_MISSING ? nn_missing_kernel(memory) : 0);
}
