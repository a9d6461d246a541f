/* From a kernel of the runtime to one of the OpenCL program. */
#ifndef NN_OPENCL_TRANSLATE_H
#define NN_OPENCL_TRANSLATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "job.h"

typedef enum { CONVOLVE, POOL, MULTIPLY, COMBINE, MAP, ENTRY_COUNT } Entry;

typedef struct {
    Entry entry;
    uint32_t input_count; /* The output is the next buffer. */
    size_t outputs;
    Job job;
} Launch;

/* Or a function of the same name in the program that loads the plug-in would be called instead. */
#ifdef __GNUC__
#pragma GCC visibility push(hidden)
#endif

/* False if the program has nothing for this kernel. */
bool translate(uint32_t kernel, const void *params, Launch *launch);

/* The program's parts, and the options that it is built with. */
enum { SOURCE_COUNT = 2, OPTIONS_SIZE = 1024 };
void describe_program(const char *sources[SOURCE_COUNT], char options[OPTIONS_SIZE]);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif

#endif
