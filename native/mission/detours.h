/* How much further it is round the boxes than straight along the axes, between cells of a coarse grid.
 * Only boxes too tall to fly over count. A cell's row is worked out when it is first asked for. */
#ifndef TIERCEL_DETOURS_H
#define TIERCEL_DETOURS_H

#include "mission.h"

enum { DETOUR_CELLS = DETOUR_GRID * DETOUR_GRID };

typedef struct {
    float low[2], cell_size[2], speed;
    float crossing[2][DETOUR_CELLS]; /* the cost in metres of going on to the next cell in x, and in y */
    bool known[DETOUR_CELLS];
    uint8_t rows[DETOUR_CELLS][DETOUR_CELLS];
} detours;

void detours_init(detours *d, const mission_model *model);

/* The detour to each cell, in quarters of a step. */
const uint8_t *detours_from(detours *d, float x, float y);

#endif
