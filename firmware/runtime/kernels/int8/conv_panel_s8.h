#ifndef NN_CONV_PANEL_S8_H
#define NN_CONV_PANEL_S8_H

#include "panel.h"
#include "rescale_params.h"

#define NN_CONV_BLOCK 4 /* channels that are computed together */
#define NN_CONV_SPARE 8 /* bytes after the panel, which a core with dual issue reads ahead into */

typedef enum {
    NN_CONV_RECTIFIED, /* packed, and no negative sum's rounding shows in the output */
    NN_CONV_PACKED,
    NN_CONV_WIDENED,
} NNConvForm;

typedef struct {
    NNPanel panel;
    uint32_t weight_offsets; /* of the widened form, as nn_widen_words() takes them */
    uint16_t tiles;          /* in the panel */
    uint8_t form;            /* NNConvForm */
    uint8_t copies;          /* 1 if packed weights are read by way of the scratch */
    uint8_t backwards;
} NNConvPanelS8;

#endif
