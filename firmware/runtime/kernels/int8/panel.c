#include "panel.h"

#include "../../kernel.h"
#include "../arch/dsp/instructions.h"
#include "../cursor.h"

enum { TILE = NN_PANEL_TILE, MAX_PAIRS = 1 << 24 };

static int32_t depth_of(const NNPanel *p) { return p->window.input_channels / p->groups; }

static int32_t runs_in_row(const NNPanel *p) { return p->run == depth_of(p) ? p->window.x.filter : 1; }

/* A pixel's int16 number `index`, counted from `first`. */
static uint8_t *cell_at(uint32_t *first, uint32_t index) {
    return (uint8_t *)(first + index / 2 * TILE) + index % 2 * 2;
}

static void put_cell(uint8_t *cell, int16_t value) { memcpy(cell, &value, sizeof value); }

bool nn_panel_fits(const NNPanel *p, uint32_t input_size, uint32_t output_size) {
    const NNWindow *w = &p->window;
    if (!nn_window_fits(w, input_size, output_size) || p->groups < 1 || p->pairs > MAX_PAIRS || p->pairs % 2)
        return false;
    uint32_t row = nn_product(w->x.filter, depth_of(p));
    bool rows_are_runs = (uint32_t)p->run == row && w->x.dilation == 1 && p->groups == 1;
    return w->input_channels % p->groups == 0 && w->output_channels % p->groups == 0 &&
           (rows_are_runs || p->run == depth_of(p)) && nn_product(w->y.filter, row) <= 2 * p->pairs;
}

/* The rows of a pixel's filter that lie inside the image. */
typedef struct {
    int32_t count, step; /* in bytes of the input */
    int32_t cells;       /* from one row's int16 to the next's, as if the pixel's were adjacent */
} Rows;

NN_OUT_OF_LINE void put_row_words(uint32_t *to, const int8_t *from, int32_t size, const Rows *rows) {
    for (int32_t row = 0; row < rows->count; row++) {
        uint32_t *pair = to + row * rows->cells / 2 * TILE;
        for (const int8_t *at = from + row * rows->step, *end = at + size; at != end; at += 4, pair += 2 * TILE)
            pair[0] = nn_even_bytes(nn_load_word(at)), pair[TILE] = nn_odd_bytes(nn_load_word(at));
    }
}

NN_OUT_OF_LINE void put_row_bytes(uint32_t *column, const int8_t *from, int32_t cell, const Rows *rows) {
    const Rows r = *rows;
    for (int32_t row = r.count; row--;) put_cell(cell_at(column, (uint32_t)(cell + row * r.cells)), from[row * r.step]);
}

void nn_panel_put_pixel(uint32_t *column, const NNPanel *p, const int8_t *input, int32_t pixel) {
    const NNWindow *w = &p->window;
    int32_t line = pixel / w->x.output, channels = w->input_channels;
    int32_t top = nn_axis_start(&w->y, line % w->y.output), left = nn_axis_start(&w->x, pixel % w->x.output);
    NNTaps down = nn_taps_inside(&w->y, top), across = nn_taps_inside(&w->x, left);
    Rows rows = {down.end - down.first, 0, 0};
    if (rows.count < w->y.filter || across.end - across.first < w->x.filter)
        for (uint32_t *at = column, *end = at + p->pairs * TILE, pair = nn_pair(p->zero, p->zero); at != end;
             at += 2 * TILE)
            at[0] = at[TILE] = pair;
    if (rows.count <= 0 || across.end <= across.first) return;
    if (rows.count > 1) rows.step = w->y.dilation * w->x.input * channels;
    input += nn_input_index(w, line / w->y.output, top + down.first * w->y.dilation, 0);

    int32_t runs = runs_in_row(p), whole = p->run & ~3, spare = p->run & 3, first = 0, end = p->run;
    if (runs == 1)
        first = across.first * channels, end -= (w->x.filter - across.end) * channels, across = (NNTaps){0, 1};
    for (int32_t tap = across.first; tap < across.end; tap++) {
        int32_t run = down.first * runs + tap, start = (left + tap * w->x.dilation) * channels;
        for (int32_t at = first, size; at < end; at += size ? size : 1) {
            size = at % 4 ? 0 : (end - at) & ~3;
            rows.cells = runs * (at < whole ? whole : spare);
            int32_t cell = at < whole ? run * whole + (at & ~3) + (at & 1) * 2 + (at >> 1 & 1)
                                      : w->y.filter * runs * whole + run * spare + at - whole;
            if (size)
                put_row_words(column + cell / 2 * TILE, input + (start + at), size, &rows);
            else
                put_row_bytes(column, input + (start + at), cell, &rows);
        }
    }
}

/* The same run of each filter row, for neighbouring tiles. Steps are in bytes. The assembly reads this too. */
typedef struct {
    int32_t tiles, tile_step; /* in the panel */
    int32_t pixel_step;       /* in the input */
    int32_t words, rows;
    int32_t row_step, panel_row_step;
} Runs;

void nn_panel_put_words(uint32_t *tile, const int8_t *from, const Runs *runs);

#if !NN_DSP
void nn_panel_put_words(uint32_t *tile, const int8_t *from, const Runs *r) {
    for (int32_t pixel = 0; pixel < TILE * r->tiles; pixel++) {
        for (int32_t row = 0; row < r->rows; row++) {
            uint32_t *to = tile + (pixel / TILE * r->tile_step + row * r->panel_row_step) / 4 + pixel % TILE;
            for (int32_t i = 0; i < r->words; i++, to += 2 * TILE) {
                uint32_t word = nn_load_word(from + pixel * r->pixel_step + row * r->row_step + 4 * i);
                to[0] = nn_even_bytes(word), to[TILE] = nn_odd_bytes(word);
            }
        }
    }
}
#endif

/* One byte of each pixel. */
NN_OUT_OF_LINE void put_bytes(uint8_t *cell, const int8_t *from, const Runs *r) {
    int32_t tile_step = r->tile_step, pixel_step = r->pixel_step;
    for (int32_t tile = 0; tile < r->tiles; tile++) {
        int8_t first = from[tile * TILE * pixel_step], second = from[(tile * TILE + 1) * pixel_step];
        put_cell(cell + tile * tile_step, first), put_cell(cell + tile * tile_step + 4, second);
    }
}

/* Tiles of one row whose filters lie inside the image from side to side. `corner` is the first one's first input that
 * is not padding, which is in the filter's row `down.first`. */
NN_OUT_OF_LINE void put_tiles(uint32_t *tile, const NNPanel *p, const int8_t *corner, int32_t tiles, NNTaps down) {
    const NNWindow *w = &p->window;
    int32_t runs = runs_in_row(p), words = p->run / 4, rows = down.end - down.first;
    int32_t tap_step = runs > 1 ? w->x.dilation * w->input_channels : 0;
    Runs r = {.tiles = tiles,
              .tile_step = (int32_t)p->pairs * TILE * 4,
              .pixel_step = w->x.stride * w->input_channels,
              .words = words,
              .rows = rows,
              .row_step = rows > 1 ? w->y.dilation * w->x.input * w->input_channels : 0,
              .panel_row_step = runs * words * 2 * TILE * 4};
    if (rows < w->y.filter)
        for (uint32_t *at = tile, *end = at + tiles * r.tile_step / 4, pair = nn_pair(p->zero, p->zero); at != end;
             at += 4)
            at[0] = at[1] = at[2] = at[3] = pair;
    uint32_t *leftovers = tile + w->y.filter * r.panel_row_step / 4,
             leftover = (uint32_t)(down.first * runs * (p->run & 3));
    tile += down.first * r.panel_row_step / 4;
    /* The rows' loop is the cheaper one, so with one row it takes the tiles. */
    Runs inner = rows > 1 ? r : (Runs){1, 0, r.pixel_step, words, tiles, TILE * r.pixel_step, r.tile_step};
    for (int32_t tap = 0; words && tap < runs; tap++)
        nn_panel_put_words(tile + tap * words * 2 * TILE, corner + tap * tap_step, &inner);
    for (int32_t row = 0; p->run & 3 && row < rows; row++)
        for (int32_t tap = 0; tap < runs; tap++)
            for (int32_t at = 4 * words; at < p->run; at++)
                put_bytes(cell_at(leftovers, leftover++), corner + row * r.row_step + tap * tap_step + at, &r);
}

/* The last place at which a filter can start and end inside the image. */
static int32_t last_start(const NNAxis *axis) { return axis->input - 1 - (axis->filter - 1) * axis->dilation; }

static bool is_one_tap(const NNAxis *axis) { return axis->filter == 1 && axis->stride == 1 && !axis->padding; }

void nn_panel_gather(uint32_t *tiles, const NNPanel *p, const int8_t *input, int32_t first, int32_t count) {
    const NNWindow *w = &p->window;
    int32_t done = 0;
    /* A pointwise layer is one long row, and its panels are too many to work all this out for each. */
    if (w->x.output == w->x.input && w->batches * w->y.output == 1 && is_one_tap(&w->x) && is_one_tap(&w->y) &&
        p->run % 4 == 0 && count >= TILE) {
        int32_t step = w->input_channels;
        Runs runs = {1, 0, step, p->run / 4, count / TILE, TILE * step, (int32_t)p->pairs * TILE * 4};
        nn_panel_put_words(tiles, input + first * step, &runs);
        done = count / TILE * TILE;
    }
    while (done < count) {
        int32_t x = (first + done) % w->x.output, line = (first + done) / w->x.output;
        int32_t top = nn_axis_start(&w->y, line % w->y.output), left = nn_axis_start(&w->x, x), whole = 0;
        NNTaps down = {0, w->y.filter};
        if (top < 0 || top > last_start(&w->y)) down = nn_taps_inside(&w->y, top);
        if (done % TILE == 0 && down.first < down.end && left >= 0 && left <= last_start(&w->x)) {
            int32_t inside = (last_start(&w->x) - left) / w->x.stride + 1;
            whole = nn_clamp(nn_clamp(inside, 0, w->x.output - x), 0, count - done) / TILE;
        }
        uint32_t *column = tiles + done / TILE * TILE * (int32_t)p->pairs + done % TILE;
        if (whole)
            put_tiles(column, p, input + nn_input_index(w, line / w->y.output, top + down.first * w->y.dilation, left),
                      whole, down);
        else
            nn_panel_put_pixel(column, p, input, first + done);
        done += whole ? whole * TILE : 1;
    }
}
