/* How much further it is round the boxes than straight along the axes, between cells of a coarse grid.
 * Only boxes too tall to fly over count. A cell's row is worked out when it is first asked for. */
#ifndef TIERCEL_DETOURS_H
#define TIERCEL_DETOURS_H

#include "shared.h"

enum { DETOUR_GRID = 48, DETOUR_CELLS = DETOUR_GRID * DETOUR_GRID, DETOUR_ROW = DETOUR_CELLS + 4 };

typedef struct {
    grid cells;
    float speed;
    bool tight[DETOUR_CELLS];        /* too near a box to fly through */
    float crossing[2][DETOUR_CELLS]; /* the cost in metres of the link to the next cell in x, and in y */
    bool known[DETOUR_CELLS];
    uint8_t rows[DETOUR_CELLS * DETOUR_ROW];
} detours;

/* Over the whole region; with macro-actions, which find the longer ways, only around this point. */
grid detour_grid(const mission_settings *s, float x, float y);
void detours_draw(detours *d, const mission_settings *s, grid cells, const mission_box *boxes, int box_count);

/* The detour to each cell, in quarters of a step. DETOUR_ROW bytes can be read. */
const uint8_t *detours_from(detours *d, float x, float y);

#endif
