/* The layout of a .nnm file. The host reads this header too.
 *
 * Little-endian. Every offset counts from the header, so the file runs at any aligned address.
 *
 * An arena may start with a fast part. No buffer crosses its end, so it can lie in another RAM than the rest.
 *
 * A file with shape profiles starts with one header for each. Each has its own tables, whose offsets count from that
 * header, so every profile is a model to the rest of the runtime; all point at the same weights. Only the first header
 * has a magic number, a version, a checksum and extras. */
#ifndef NNM_FORMAT_H
#define NNM_FORMAT_H

#include <stdint.h>

#define NNM_MAGIC 0x1A4D4E4E /* "NNM", then a byte that no text file holds */
#define NNM_VERSION 1
#define NNM_MAX_RANK 6
#define NNM_MAX_BUFFERS 8
#define NNM_MAX_PROFILES 100
#define NNM_KEPT_INPUT_SIZE 32  /* the compiler lets no run overwrite an input of up to this size */
#define NNM_FAST_UNIT 1024      /* bytes */
#define NNM_MAX_SIZE 0x40000000 /* of a file and of an arena, so that sums of sizes fit in 32 bits */

typedef enum { NNM_NOWHERE, NNM_IN_ARENA, NNM_IN_FILE } NnmSpace;

typedef struct {
    uint32_t offset;
    uint32_t count;
} NnmArray;

typedef struct {
    uint32_t space;  /* NnmSpace */
    uint32_t offset; /* from the start of that space; a multiple of 4 */
    uint32_t size;
} NnmBuffer;

typedef struct {
    uint32_t magic;
    uint32_t version;
    uint32_t checksum; /* CRC-32 of every byte after this field */
    uint32_t size;
    uint8_t cpu;           /* that it was packed for, as cpus.py numbers them; any CPU can run the file */
    uint8_t fast_units;    /* the size of the arena's fast part; the same in every profile */
    uint8_t profile;       /* this header's index */
    uint8_t profile_count; /* 0 if the shapes are fixed */
    uint32_t arena_size;   /* the same in every profile */
    uint32_t name;         /* like every string: the offset of UTF-8 text that ends in a zero byte */
    NnmArray inputs;       /* of uint32_t layer indices */
    NnmArray outputs;      /* likewise */
    NnmArray layers;       /* of NnmLayer, in the order that they run */
    NnmArray setup;        /* of NnmStep: run at load and at each reset, to fill what lasts between runs */
    NnmArray pinned;       /* of uint32_t indices: other layers that get their handles at load */
    uint32_t extras;       /* the offset of an NnmExtras, or 0 */
} NnmHeader;

typedef struct {
    uint32_t name;
    uint32_t operator_name;
    uint16_t datatype; /* NNTensorType */
    int16_t axis;
    NnmArray shape;  /* of int32_t */
    NnmArray scales; /* of float, followed by as many int32_t zero points */
    NnmArray inputs; /* of uint32_t layer indices */
    NnmArray steps;  /* of NnmStep */
    NnmBuffer data;  /* NNM_NOWHERE if the tensor never exists in this form */
} NnmLayer;

/* One call of a kernel. */
typedef struct {
    uint32_t kernel;  /* its number in kernel_list.h */
    NnmArray params;  /* of bytes: the kernel's parameter block */
    NnmArray buffers; /* of NnmBuffer, in the kernel's order */
} NnmStep;

/* What no run needs. It is checked when it is asked for, so that firmware which never asks links no such code. */
typedef struct {
    uint32_t uuid; /* here and below, a string at offset 0 is absent */
    uint32_t serial;
    NnmArray labels;     /* of strings */
    NnmArray icons;      /* of NnmArray of bytes, by label */
    NnmArray resources;  /* of NnmResource */
    NnmArray parameters; /* of uint32_t, by layer of each profile in turn: offsets of NnmArray of NnmParameter */
} NnmExtras;

typedef struct {
    uint32_t self; /* its own offset, which leads from a handle back to the file */
    uint32_t name, meta, mime;
    NnmArray data; /* of bytes */
} NnmResource;

typedef struct {
    uint32_t self;
    uint32_t key;
    uint32_t datatype; /* NNTensorType; the elements of STR are strings */
    NnmArray shape;    /* of int32_t */
    NnmArray data;     /* of elements */
} NnmParameter;

#endif
