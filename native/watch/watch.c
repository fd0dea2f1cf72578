/* A watch's life, and what goes into it. */
#include <stdlib.h>
#include <string.h>

#include "model.h"

static bool is_span(int first, int count, int size)
{
    return first >= 0 && count >= 0 && first <= size - count;
}

static bool is_road_or_none(const watch *w, int road)
{
    return road >= WATCH_NO_ROAD && road < w->road_count;
}

static bool lay_roads(watch *w, const watch_road *roads, const int32_t *turnings, int turning_count)
{
    w->lanes = calloc((size_t)w->road_count + 1, sizeof(lane));
    w->turnings = calloc((size_t)turning_count + 1, sizeof(int32_t));
    bool sound = w->lanes && w->turnings;
    for (int i = 0; sound && i < turning_count; i++)
        sound = is_span(w->turnings[i] = turnings[i], 1, w->road_count);
    for (int i = 0; sound && i < w->road_count; i++) {
        const watch_road *r = &roads[i];
        float length = length_of(r->x1 - r->x0, r->y1 - r->y0);
        sound = length > 0 && length < INFINITY && r->next_count > 0 && r->next_count < MAX_PIECES &&
                is_span(r->first_next, r->next_count, turning_count) && is_road_or_none(w, r->previous);
        w->lanes[i] = (lane){*r, length, (r->x1 - r->x0) / length, (r->y1 - r->y0) / length};
    }
    for (int t = 0; sound && t < w->targets; t++)
        sound = is_span(w->habits[t].first_road, w->habits[t].road_count, w->road_count);
    return sound;
}

watch *watch_create(const watch_settings *settings, const watch_habits *habits, int targets,
                    const watch_road *roads, int road_count, const int32_t *turnings, int turning_count)
{
    bool sized = targets > 0 && targets <= WATCH_MAX_TARGETS && road_count >= 0 && turning_count >= 0 &&
                 settings->horizon > 0 && settings->speed > 0;
    watch *w = sized ? calloc(1, sizeof *w) : NULL;
    if (!w)
        return NULL;
    w->settings = *settings, w->targets = targets, w->road_count = road_count, w->height = settings->height;
    memcpy(w->habits, habits, (size_t)targets * sizeof *habits);
    watch_describe_motions(w);
    if (lay_roads(w, roads, turnings, turning_count) && watch_search_create(w))
        return w;
    watch_destroy(w);
    return NULL;
}

void watch_destroy(watch *w)
{
    if (!w)
        return;
    puma_destroy(w->search);
    free(w->lanes);
    free(w->turnings);
    free(w->heights);
    free(w);
}

bool watch_set_floor(watch *w, const float *heights, int columns, int rows, watch_point low, float cell)
{
    if (!(columns > 0 && rows > 0 && columns <= INT32_MAX / rows && cell > 0))
        return false;
    size_t bytes = (size_t)columns * (size_t)rows * sizeof *heights;
    float *copy = malloc(bytes);
    if (!copy)
        return false;
    free(w->heights);
    w->heights = memcpy(copy, heights, bytes);
    w->columns = columns, w->rows = rows, w->low = low, w->cell = cell;
    return true;
}

int watch_set_modes(watch *w, int target, const watch_mode *modes, int count)
{
    if (!is_span(target, 1, w->targets) || !is_span(0, count, WATCH_MAX_MODES))
        return -1;
    float sum = 0;
    for (const watch_mode *m = modes; m < modes + count; sum += m++->weight)
        if (!(m->road >= WATCH_PARKED && m->road < w->road_count && is_road_or_none(w, m->came_from) &&
              m->weight > 0 && m->covariance[0] > 0))
            return -1;
    mixture *belief = &w->now.targets[target];
    for (belief->count = 0; belief->count < count; belief->count++) {
        component *c = &belief->at[belief->count];
        *c = (component){.mode = modes[belief->count], .open = 1, .unseen = 1};
        c->mode.weight /= sum;
        if (c->mode.road >= 0)
            watch_place(w, &c->mode);
    }
    return count;
}

int watch_get_modes(const watch *w, int target, watch_mode *modes)
{
    if (!is_span(target, 1, w->targets))
        return -1;
    const mixture *belief = &w->now.targets[target];
    for (int i = 0; i < belief->count; i++)
        modes[i] = belief->at[i].mode;
    return belief->count;
}
