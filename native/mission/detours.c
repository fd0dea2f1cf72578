#include "detours.h"

#include <string.h>

static const float CELL_M = 0.3f;
static const float ROOM_M =
    0.3f; /* beyond the clearance, on each side: a gap this roomy always counts as open */
/* Finite, so that every cell can be reached. A target may be in a tight cell, so entering one is free; it is
 * leaving that costs, which closes narrow gaps. */
static const float THROUGH_BOX_M = 60, OUT_OF_TIGHT_M = 20;

grid detour_grid(const mission_settings *s, float x, float y)
{
    mission_settings window = *s;
    float side = (DETOUR_GRID + 0.01f) * CELL_M, centre[2] = {x, y};
    for (int k = 0; k < 2 && s->macro_actions; k++) {
        window.low[k] = fmaxf(fminf(centre[k] - side / 2, s->high[k] - side), s->low[k]);
        window.high[k] = fminf(window.low[k] + side, s->high[k]);
    }
    return grid_over(&window, CELL_M, DETOUR_GRID);
}

/* The cells whose centres lie in the grown box; with `link_axis`, those whose link along it touches the box.
 */
static cell_span centres_in(const grid *g, const mission_box *box, float grown, int link_axis)
{
    float centre[2] = {box->x, box->y}, half[2] = {box->half_x + grown, box->half_y + grown};
    cell_span span;
    for (int k = 0; k < 2; k++) {
        float from = (centre[k] - half[k] - g->low[k]) * g->per_m[k] - 0.5f - (float)(k == link_axis);
        float to = (centre[k] + half[k] - g->low[k]) * g->per_m[k] - 0.5f;
        span.first[k] = (int)clamp(ceilf(from), 0, (float)g->count[k]);
        span.last[k] = (int)clamp(floorf(to), -1, (float)(g->count[k] - 1));
    }
    return span;
}

#define FOR_CELLS(cell, g, span)                                                                             \
    for (int y = (span).first[1]; y <= (span).last[1]; y++)                                                  \
        for (int cell = y * (g)->count[0] + (span).first[0]; cell <= y * (g)->count[0] + (span).last[0];     \
             cell++)

void detours_draw(detours *d, const mission_settings *s, grid cells, const mission_box *boxes, int box_count)
{
    d->cells = cells, d->speed = s->speed;
    const grid *g = &d->cells;
    memset(d->known, 0, sizeof d->known);
    memset(d->tight, 0, sizeof d->tight);
    for (int cell = 0; cell < DETOUR_CELLS; cell++)
        d->crossing[0][cell] = g->size[0], d->crossing[1][cell] = g->size[1];
    float tight_m = fmaxf(s->clearance + ROOM_M - fmaxf(g->size[0], g->size[1]) / 2, 0);
    /* Climbs come in strides, so the vehicle may not reach the ceiling. */
    float highest_m = s->level_z + s->climb * floorf((s->high[2] - s->level_z) / s->climb + 1e-3f);
    for (const mission_box *box = boxes; box < boxes + box_count; box++) {
        if (box->top + s->clearance + 1e-3f < highest_m)
            continue;
        cell_span span = centres_in(g, box, tight_m, -1);
        FOR_CELLS(cell, g, span)
        d->tight[cell] = true;
        for (int axis = 0; axis < 2; axis++) {
            span = centres_in(g, box, 0, axis);
            FOR_CELLS(cell, g, span)
            d->crossing[axis][cell] = THROUGH_BOX_M;
        }
    }
}

/* Relaxes every link along one axis, there and back. The other axis's cells are independent. */
static bool sweep(const detours *d, int axis, float out_of_tight, float *distance)
{
    int columns = d->cells.count[0], stride = axis ? columns : 1, across = axis ? 1 : columns;
    int links = d->cells.count[axis] - 1, lines = d->cells.count[!axis];
    const float tolls[2] = {0, out_of_tight};
    bool changed = false;
    for (int pass = 0; pass < 2 * links; pass++) {
        bool back = pass >= links;
        for (int line = 0; line < lines; line++) {
            int cell = (back ? 2 * links - 1 - pass : pass) * stride + line * across;
            int from = back ? cell + stride : cell, to = back ? cell : cell + stride;
            float through = distance[from] + d->crossing[axis][cell] + tolls[d->tight[from] > d->tight[to]];
            changed |= through + 1e-2f < distance[to];
            distance[to] = through < distance[to] ? through : distance[to];
        }
    }
    return changed;
}

const uint8_t *detours_from(detours *d, float x, float y)
{
    const grid *g = &d->cells;
    int column = cell_along(g, 0, x), row = cell_along(g, 1, y), source = row * g->count[0] + column;
    int cells = g->count[0] * g->count[1];
    uint8_t *quarters = d->rows + source * cells;
    if (d->known[source])
        return quarters;
    float distance[DETOUR_CELLS], out_of_tight = d->tight[source] ? 0 : OUT_OF_TIGHT_M;
    for (int cell = 0; cell < cells; cell++)
        distance[cell] = cell == source ? 0 : INFINITY;
    sweep(d, 0, out_of_tight, distance);
    for (int axis = 1; sweep(d, axis, out_of_tight, distance); axis = !axis)
        continue;
    for (int j = 0, cell = 0; j < g->count[1]; j++)
        for (int i = 0; i < g->count[0]; i++, cell++) {
            float straight = fabsf((float)(i - column)) * g->size[0] + fabsf((float)(j - row)) * g->size[1];
            quarters[cell] = (uint8_t)clamp((distance[cell] - straight) * (4 / d->speed) + 0.5f, 0, 255);
        }
    d->known[source] = true;
    return quarters;
}
