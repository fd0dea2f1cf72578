#include "model.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_WAYPOINTS = 1 << 20, MAX_FLOW_CELLS_ALONG = 1024 };

bool model_init(mission_model *model, const mission_settings *s, const mission_waypoint *route,
                int route_count)
{
    if (route_count < 0 || route_count > MAX_WAYPOINTS || s->horizon < 2 || s->horizon > MISSION_MAX_HORIZON)
        return false;
    model->settings = *s;
    model->route_count = route_count ? route_count : 1;
    model->route = calloc((size_t)model->route_count, sizeof *route);
    if (model->route && route_count)
        memcpy(model->route, route, (size_t)route_count * sizeof *route);
    model->sieve.cells = grid_over(s, 0, SIEVE_CELLS);
    model->detour_cells = detour_grid(s, 0, 0);
    return model->route && atlas_init(&model->atlas, s);
}

void model_free(mission_model *model)
{
    atlas_free(&model->atlas);
    free(model->route);
    free(model->flow);
}

/* Total orders, so that the map does not depend on how it was listed. */
static int order_boxes(const void *left, const void *right)
{
    const mission_box *a = left, *b = right;
    float top_a = clamp(a->top, 0, INFINITY), top_b = clamp(b->top, 0, INFINITY);
    return top_a != top_b ? top_a > top_b ? -1 : 1 : memcmp(a, b, sizeof *a);
}

static int order_landmarks(const void *a, const void *b) { return memcmp(a, b, sizeof(mission_landmark)); }

static void trace_box(const mission_model *model, const void *box, uint32_t *trace)
{
    atlas_trace_box(&model->atlas, &model->settings, box, trace);
}

static void trace_landmark(const mission_model *model, const void *tag, uint32_t *trace)
{
    atlas_trace_landmark(&model->atlas, &model->settings, tag, trace);
}

typedef struct {
    size_t size;
    int (*order)(const void *, const void *);
    void (*trace)(const mission_model *, const void *, uint32_t *);
} item_kind;

/* Replaces a sorted list, and traces each item that is in only the old or only the new one. */
static void replace(const mission_model *model, item_kind kind, void *held, int *held_count,
                    const void *items, int count, void *scratch, uint32_t *changed)
{
    const char *old = memcpy(scratch, held, (size_t)*held_count * kind.size), *now = held;
    const char *old_end = old + (size_t)*held_count * kind.size, *now_end = now + (size_t)count * kind.size;
    if (count)
        qsort(memcpy(held, items, (size_t)count * kind.size), (size_t)count, kind.size, kind.order);
    *held_count = count;
    while (old < old_end || now < now_end) {
        int order = old == old_end ? 1 : now == now_end ? -1 : kind.order(old, now);
        if (order)
            kind.trace(model, order < 0 ? old : now, changed);
        old += order <= 0 ? kind.size : 0, now += order >= 0 ? kind.size : 0;
    }
}

static void fill_sieve(box_sieve *sieve, const mission_box *boxes, int count)
{
    size_t used = (size_t)(count + 63) / 64 * sizeof(uint64_t);
    for (int axis = 0; axis < 2; axis++)
        for (int cell = 0; cell < SIEVE_CELLS; cell++)
            memset(sieve->begun[axis][cell], 0, used), memset(sieve->unended[axis][cell], 0, used);
    for (int i = 0; i < count; i++) {
        cell_span span = cells_under(&sieve->cells, &boxes[i], 0);
        for (int axis = 0; axis < 2; axis++)
            for (int cell = 0; cell < SIEVE_CELLS; cell++) {
                sieve->begun[axis][cell][i / 64] |= (uint64_t)(span.first[axis] <= cell) << i % 64;
                sieve->unended[axis][cell][i / 64] |= (uint64_t)(span.last[axis] >= cell) << i % 64;
            }
    }
}

bool model_set_map(mission_model *model, const mission_box *boxes, int box_count,
                   const mission_landmark *landmarks, int landmark_count, uint32_t *changed)
{
    if (box_count < 0 || box_count > MISSION_MAX_BOXES || landmark_count < 0 ||
        landmark_count > MISSION_MAX_LANDMARKS)
        return false;
    void *scratch = malloc(sizeof model->landmarks + (size_t)model->box_count * sizeof *boxes);
    if (!scratch)
        return false;
    replace(model, (item_kind){sizeof *boxes, order_boxes, trace_box}, model->boxes, &model->box_count, boxes,
            box_count, scratch, changed);
    replace(model, (item_kind){sizeof *landmarks, order_landmarks, trace_landmark}, model->landmarks,
            &model->landmark_count, landmarks, landmark_count, scratch, changed);
    free(scratch);
    fill_sieve(&model->sieve, model->boxes, box_count);
    atlas_draw(&model->atlas, &model->settings, model->boxes, box_count, model->landmarks, landmark_count);
    return true;
}

bool model_set_flow(mission_model *model, const mission_flow *cells, int patterns, mission_sheet sheet,
                    uint32_t *changed)
{
    int columns = sheet.columns, rows = sheet.rows;
    if (patterns < 0 || patterns > MISSION_MAX_PATTERNS || columns < 1 || columns > MAX_FLOW_CELLS_ALONG ||
        rows < 1 || rows > MAX_FLOW_CELLS_ALONG)
        return false;
    int count = patterns * columns * rows;
    mission_flow *flow = count ? malloc((size_t)count * sizeof *flow) : NULL;
    if (count && !flow)
        return false;
    grid *g = &model->flow_cells;
    grid old = *g;
    *g = grid_of(sheet.low, sheet.high, columns, rows);
    bool alike = patterns == model->patterns && !memcmp(&old, g, sizeof old);
    changed[TRACE_FLOOR] |= alike ? 0 : UINT32_MAX;
    for (int i = 0; i < count; i++) {
        if (alike && memcmp(&cells[i], &model->flow[i], sizeof *flow)) {
            mission_box cell = {cell_centre(g, 0, i % columns), cell_centre(g, 1, i / columns % rows),
                                g->size[0], g->size[1], 0};
            atlas_trace_floor(&model->atlas, &cell, changed);
        }
        flow[i] = cells[i];
    }
    free(model->flow);
    model->flow = flow, model->patterns = patterns;
    return true;
}

int model_boxes_in(const mission_model *model, const mission_box *area, int *next, int most,
                   mission_box *found)
{
    const box_sieve *sieve = &model->sieve;
    cell_span span = cells_under(&sieve->cells, area, 0);
    int count = 0;
    for (int word = *next / 64; *next < model->box_count; *next = 64 * ++word) {
        uint64_t near = sieve->begun[0][span.last[0]][word] & sieve->unended[0][span.first[0]][word] &
                        sieve->begun[1][span.last[1]][word] & sieve->unended[1][span.first[1]][word];
        for (near &= UINT64_MAX << *next % 64; near; near &= near - 1) {
            const mission_box *box = &model->boxes[ *next = 64 * word + __builtin_ctzll(near)];
            if (box->top < area->top)
                *next = model->box_count;
            if (count == most || box->top < area->top)
                return count;
            found[count] = *box;
            count += (fabsf(box->x - area->x) <= box->half_x + area->half_x) &
                     (fabsf(box->y - area->y) <= box->half_y + area->half_y);
        }
    }
    return count;
}
