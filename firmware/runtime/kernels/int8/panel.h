/* A panel holds the int8 inputs under a filter for many pixels, widened to int16: [tile][pair][pixel of the tile].
 *
 * A pixel's inputs are read in runs of adjacent bytes: a filter row, or one tap if x is dilated or there are groups.
 * Each four bytes of a run give the pairs (0, 2) and (1, 3). The last one to three bytes of every run come after all
 * those, in order. The pairs are filled up to an even number, with cells that are never written. */
#ifndef NN_PANEL_H
#define NN_PANEL_H

#include "../window.h"

#define NN_PANEL_TILE 2 /* pixels */

typedef struct {
    NNWindow window;
    int32_t groups;
    int32_t run;    /* in bytes */
    uint32_t pairs; /* for one pixel */
    int32_t zero;   /* what padding reads as */
} NNPanel;

/* Says whether the panel suits its window, and that fits an input and an output of these sizes. */
bool nn_panel_fits(const NNPanel *panel, uint32_t input_size, uint32_t output_size);

/* Fills the column of one output pixel, counted through all batches. `input` is the group's first channel. */
void nn_panel_put_pixel(uint32_t *column, const NNPanel *panel, const int8_t *input, int32_t pixel);

/* The same for `count` pixels from `first` on, with more code and in less time. */
void nn_panel_gather(uint32_t *tiles, const NNPanel *panel, const int8_t *input, int32_t first, int32_t count);

#endif
