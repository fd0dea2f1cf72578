/* Copies the arena and indexes its boxes. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "mission.h"

enum { MAX_ITEMS = 1 << 20 };

static void *copy(const void *items, int count, size_t size)
{
    if (count < 0 || count > MAX_ITEMS)
        return NULL;
    void *result = calloc((size_t)count + 1, size); /* one spare, so that index 0 always exists */
    return result && count ? memcpy(result, items, (size_t)count * size) : result;
}

static void index_boxes(const mission_model *model, box_grid *grid, float reach)
{
    const mission_settings *s = &model->settings;
    *grid = (box_grid){.low_x = s->low[0],
                       .low_y = s->low[1],
                       .cells_per_x = GRID / (s->high[0] - s->low[0]),
                       .cells_per_y = GRID / (s->high[1] - s->low[1])};
    for (int i = 0; i < model->box_count; i++) {
        const mission_box *box = &model->boxes[i];
        int x0 = cell_of(box->x - box->half_x - reach, grid->low_x, grid->cells_per_x, GRID);
        int x1 = cell_of(box->x + box->half_x + reach, grid->low_x, grid->cells_per_x, GRID);
        int y0 = cell_of(box->y - box->half_y - reach, grid->low_y, grid->cells_per_y, GRID);
        int y1 = cell_of(box->y + box->half_y + reach, grid->low_y, grid->cells_per_y, GRID);
        for (int y = y0; y <= y1; y++)
            for (int x = x0; x <= x1; x++)
                grid->groups[y * GRID + x] |= 1u << i / model->group_size;
    }
}

static int order(float a, float b)
{
    return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : (a > b) - (a < b);
}
static int by_x(const void *a, const void *b)
{
    return order(((const mission_box *)a)->x, ((const mission_box *)b)->x);
}
static int by_y(const void *a, const void *b)
{
    return order(((const mission_box *)a)->y, ((const mission_box *)b)->y);
}

/* Sorts the boxes into strips, so that each run of `group_size` is a compact patch of floor. */
static void group_boxes(mission_model *model)
{
    model->group_size = model->box_count ? (model->box_count + GROUPS - 1) / GROUPS : 1;
    int strip = 5 * model->group_size;
    qsort(model->boxes, (size_t)model->box_count, sizeof(mission_box), by_x);
    for (int first = 0; first < model->box_count; first += strip) {
        int count = model->box_count - first < strip ? model->box_count - first : strip;
        qsort(model->boxes + first, (size_t)count, sizeof(mission_box), by_y);
    }
}

bool model_init(mission_model *model, const mission_settings *s, const mission_box *boxes, int box_count,
                const mission_landmark *landmarks, int landmark_count, const mission_point *route,
                int route_count)
{
    memset(model, 0, sizeof *model);
    model->settings = *s;
    model->boxes = copy(boxes, model->box_count = box_count, sizeof *boxes);
    model->landmarks = copy(landmarks, model->landmark_count = landmark_count, sizeof *landmarks);
    model->route = copy(route, route_count, sizeof *route);
    model->route_count = route_count ? route_count : 1;
    if (!(model->boxes && model->landmarks && model->route && s->horizon >= 2 &&
          s->horizon <= MISSION_MAX_HORIZON))
        return false;

    model->landmarks_low_z = INFINITY, model->landmarks_high_z = -INFINITY;
    for (int i = 0; i < landmark_count; i++) {
        float reach = s->landmark_range * s->landmark_vertical;
        model->landmarks_low_z = fminf(model->landmarks_low_z, landmarks[i].z - reach);
        model->landmarks_high_z = fmaxf(model->landmarks_high_z, landmarks[i].z + reach);
    }
    /* Beyond this gap a box adds no risk worth counting, unless the vehicle is all but lost. */
    const float risk_reach = 0.8f;
    float move_reach = s->clearance + 1.25f * s->speed + risk_reach;
    float sight_reach = s->speed + s->high[2] * hypotf(s->footprint_ahead, s->footprint_aside);
    group_boxes(model);
    index_boxes(model, &model->near_vehicle, fmaxf(move_reach, sight_reach));
    index_boxes(model, &model->near_target, s->target_clearance + s->top_pace * (1 + s->speed_spread));
    return true;
}

void model_free(mission_model *model)
{
    free(model->boxes);
    free(model->landmarks);
    free(model->route);
}
