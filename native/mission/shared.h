/* What all of the mission's C files need. */
#ifndef TIERCEL_SHARED_H
#define TIERCEL_SHARED_H

#include <math.h>
#include <stddef.h>
#include <stdlib.h>

#include "../solver/abt.h"
#include "api.h"

/* Beyond this gap a box adds no risk worth counting, unless the vehicle is all but lost. */
#define RISK_REACH_M 0.9f

enum { ROW_PITCH = 2 }; /* see load_rows */

/* Cells over the region. Whatever lies outside it belongs to the nearest cell. */
typedef struct {
    float low[2], size[2], per_m[2];
    int count[2];
} grid;

typedef struct {
    int first[2], last[2];
} cell_span;

static inline float clamp(float value, float low, float high) /* NaN gives `low` */
{
    return value > low ? value < high ? value : high : low;
}

/* Aligned for vectors by hand, since calloc leaves the many pages that a small hall never uses untouched. */
static inline void *calloc_aligned(size_t size, void **allocation)
{
    char *bytes = *allocation = calloc(1, size + 64);
    return bytes ? bytes + -(uintptr_t)bytes % 64 : NULL;
}

static inline float length_along(const float *low, const float *high, int axis)
{
    return clamp(high[axis] - low[axis], 1e-3f, 1e4f);
}

static inline grid grid_of(const float *low, const float *high, int columns, int rows)
{
    grid g = {.count = {columns, rows}};
    for (int axis = 0; axis < 2; axis++) {
        g.low[axis] = low[axis], g.size[axis] = length_along(low, high, axis) / (float)g.count[axis];
        g.per_m[axis] = 1 / g.size[axis];
    }
    return g;
}

static inline grid grid_over(const mission_settings *s, float least_size, int most_cells)
{
    int counts[2];
    for (int axis = 0; axis < 2; axis++)
        counts[axis] = (int)clamp(length_along(s->low, s->high, axis) / least_size, 1, (float)most_cells);
    return grid_of(s->low, s->high, counts[0], counts[1]);
}

static inline int cell_along(const grid *g, int axis, float position)
{
    return (int)clamp((position - g->low[axis]) * g->per_m[axis], 0, (float)(g->count[axis] - 1));
}

static inline float cell_centre(const grid *g, int axis, int cell)
{
    return g->low[axis] + ((float)cell + 0.5f) * g->size[axis];
}

static inline cell_span cells_under(const grid *g, const mission_box *box, float grown)
{
    float half_x = box->half_x + grown, half_y = box->half_y + grown;
    return (cell_span){{cell_along(g, 0, box->x - half_x), cell_along(g, 1, box->y - half_y)},
                       {cell_along(g, 0, box->x + half_x), cell_along(g, 1, box->y + half_y)}};
}

#endif
