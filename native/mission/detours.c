#include "detours.h"

#include <math.h>
#include <string.h>

/* Finite, so that every cell can be reached and a target beside a wall is still near its own side. */
static const float BESIDE_BOX = 3, THROUGH_BOX = 200;

/* Raises the cost of every link between cell centres that touches the grown box. */
static void obstruct(detours *d, const mission_box *box, float grown, float factor)
{
    float centre[2] = {box->x, box->y}, half[2] = {box->half_x + grown, box->half_y + grown};
    for (int axis = 0; axis < 2; axis++) {
        int first[2], last[2];
        for (int k = 0; k < 2; k++) {
            float from = (centre[k] - half[k] - d->low[k]) / d->cell_size[k] - 0.5f - (float)(k == axis);
            float to = (centre[k] + half[k] - d->low[k]) / d->cell_size[k] - 0.5f;
            first[k] = (int)fminf(fmaxf(ceilf(from), 0), DETOUR_GRID);
            last[k] = (int)fminf(fmaxf(floorf(to), -1), DETOUR_GRID - 1);
        }
        for (int y = first[1]; y <= last[1]; y++)
            for (int x = first[0]; x <= last[0]; x++) {
                float *cost = &d->crossing[axis][y * DETOUR_GRID + x];
                *cost = fmaxf(*cost, factor * d->cell_size[axis]);
            }
    }
}

void detours_init(detours *d, const mission_model *model)
{
    const mission_settings *s = &model->settings;
    d->speed = s->speed;
    memset(d->known, 0, sizeof d->known);
    for (int axis = 0; axis < 2; axis++) {
        d->low[axis] = s->low[axis];
        d->cell_size[axis] = fminf(fmaxf((s->high[axis] - s->low[axis]) / DETOUR_GRID, 1e-3f), 1e3f);
        for (int cell = 0; cell < DETOUR_CELLS; cell++)
            d->crossing[axis][cell] = d->cell_size[axis];
    }
    for (const mission_box *box = model->boxes; box < model->boxes + model->box_count; box++) {
        if (box->top + s->clearance < s->high[2])
            continue;
        obstruct(d, box, s->clearance, BESIDE_BOX);
        obstruct(d, box, 0, THROUGH_BOX);
    }
}

/* Relaxes every link along one axis, there and back. The other axis's cells are independent. */
static bool sweep(const detours *d, int axis, float *distance)
{
    int stride = axis ? DETOUR_GRID : 1, across = axis ? 1 : DETOUR_GRID;
    bool changed = false;
    for (int pass = 0; pass < 2 * (DETOUR_GRID - 1); pass++) {
        bool back = pass >= DETOUR_GRID - 1;
        int link = back ? 2 * DETOUR_GRID - 3 - pass : pass;
        for (int line = 0; line < DETOUR_GRID; line++) {
            int cell = link * stride + line * across;
            float *to = &distance[back ? cell : cell + stride];
            float through = distance[back ? cell + stride : cell] + d->crossing[axis][cell];
            changed |= through + 1e-2f < *to;
            *to = through < *to ? through : *to;
        }
    }
    return changed;
}

const uint8_t *detours_from(detours *d, float x, float y)
{
    int column = cell_of(x, d->low[0], 1 / d->cell_size[0], DETOUR_GRID);
    int row = cell_of(y, d->low[1], 1 / d->cell_size[1], DETOUR_GRID), source = row * DETOUR_GRID + column;
    if (d->known[source])
        return d->rows[source];
    float distance[DETOUR_CELLS];
    for (int cell = 0; cell < DETOUR_CELLS; cell++)
        distance[cell] = cell == source ? 0 : INFINITY;
    sweep(d, 0, distance);
    for (int axis = 1; sweep(d, axis, distance); axis = !axis)
        continue;
    for (int cell = 0; cell < DETOUR_CELLS; cell++) {
        float straight = fabsf((float)(cell % DETOUR_GRID - column)) * d->cell_size[0] +
                         fabsf((float)(cell / DETOUR_GRID - row)) * d->cell_size[1];
        float quarters = (distance[cell] - straight) * (4 / d->speed) + 0.5f;
        d->rows[source][cell] = quarters > 0 ? quarters < 255 ? (uint8_t)quarters : 255 : 0;
    }
    d->known[source] = true;
    return d->rows[source];
}
