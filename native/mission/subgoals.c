#include "subgoals.h"

#include <stdlib.h>
#include <string.h>

enum { DIRECTIONS = 8, BANDS = 4, MOST_SPREAD = 512, MEETING_STEPS = 4, MOST_MEETINGS = 40 };
static const float OFF_WALL_M =
    0.6f; /* in strides: then the nearest node is on the target's side of a wall */
static const float OVERHEAD_STEPS = 6;

static void move_off_boxes(const mission_model *model, float at[2])
{
    const atlas *a = &model->atlas;
    const mission_settings *s = &model->settings;
    for (int pass = 0; pass < 2; pass++) {
        int cell = cell_along(&a->cells, 1, at[1]) * a->cells.count[0] + cell_along(&a->cells, 0, at[0]);
        const atlas_box *box = &a->boxes[a->rows[cell] / ROW_PITCH];
        float offsets[2] = {at[0] - box->x, at[1] - box->y};
        float rooms[2] = {fabsf(offsets[0]) - box->half_x * ATLAS_UNIT,
                          fabsf(offsets[1]) - box->half_y * ATLAS_UNIT};
        int axis = rooms[1] > rooms[0];
        at[axis] += copysignf(clamp(OFF_WALL_M * s->speed - rooms[axis], 0, s->speed), offsets[axis]);
    }
    for (int axis = 0; axis < 2; axis++)
        at[axis] = clamp(at[axis], s->low[axis] + s->speed / 2, s->high[axis] - s->speed / 2);
}

/* The first place on its route where the vehicle could meet a target. */
static void move_to_meeting(const mission_model *model, float arc, float pace, const guide_vehicle *v,
                            float at[2])
{
    const mission_settings *s = &model->settings;
    for (int steps = 0; steps < MEETING_STEPS * MOST_MEETINGS; steps += MEETING_STEPS) {
        float laps = (arc + pace * (float)steps) / s->route_length;
        const mission_waypoint *point = &model->route[(int)clamp(
            (laps - floorf(laps)) * (float)model->route_count, 0, (float)model->route_count - 1)];
        at[0] = point->x, at[1] = point->y;
        if (fabsf(at[0] - v->x) + fabsf(at[1] - v->y) < 0.85f * s->speed * (float)steps)
            return;
    }
}

static int step_in_sight(lattice *l, int node, int action)
{
    bool walled = lattice_gap(l, node, action, l->top) <= -l->model->settings.clearance;
    return walled ? NO_NODE : lattice_neighbour(l, node, action);
}

static void spread_across(lattice *l, int centre, int reach, float share)
{
    l->sights[centre] += share, l->all_sights += share;
    for (int action = LEFT; action <= RIGHT; action++)
        for (int node = centre, i = 0; i < reach && (node = step_in_sight(l, node, action)) != NO_NODE; i++)
            l->sights[node] += share, l->all_sights += share;
}

static int strides_in_view(const lattice *l, float footprint)
{
    const mission_settings *s = &l->model->settings;
    return (int)clamp(footprint * (l->z + (float)l->top * s->climb) / s->speed, 0, 6);
}

void subgoals_spread(lattice *l, const flock *f, const guide_vehicle *vehicle)
{
    const mission_settings *s = &l->model->settings;
    int ahead = strides_in_view(l, s->footprint_ahead), aside = strides_in_view(l, s->footprint_aside);
    int count = f->squads * SQUAD, stride = 1 + (count - 1) / MOST_SPREAD;
    float share = (float)stride / (float)(count + !count);
    l->all_sights = 0;
    memset(l->sights, 0, (size_t)(l->columns * l->rows) * sizeof *l->sights);
    for (int i = 0; i < count; i += stride) {
        const squad *t = &f->targets[i / SQUAD];
        int lane = i % SQUAD;
        float at[2] = {t->x[lane], t->y[lane]};
        if (f->sightings[i] > 0)
            continue;
        if (t->arc[lane] >= 0 && i / stride % 3)
            move_to_meeting(l->model, t->arc[lane], f->traits[i / SQUAD].pace[lane], vehicle, at);
        move_off_boxes(l->model, at);
        int centre = lattice_node(l, at[0], at[1]);
        spread_across(l, centre, aside, share);
        for (int action = FORWARD; action <= BACKWARD; action++)
            for (int node = centre, k = 0; k < ahead && (node = step_in_sight(l, node, action)) != NO_NODE;
                 k++)
                spread_across(l, node, aside, share);
    }
}

float subgoals_promise(const lattice *l, int node)
{
    const mission_settings *s = &l->model->settings;
    /* A target stays in view for this many strides, and is counted at each. */
    float dwell =
        1 + (float)(strides_in_view(l, s->footprint_ahead) + strides_in_view(l, s->footprint_aside));
    return l->labels[node].gain / dwell + 0.3f * l->sights[node];
}

int subgoals_choose(const lattice *l, int *nodes)
{
    open_node best[BANDS * DIRECTIONS] = {0}; /* costs are minus the rates */
    int start = l->settled[0], count = 0;
    for (int i = 1; i < l->settled_count; i++) {
        int node = l->settled[i];
        if (!(l->sights[node] > 0))
            continue;
        const label *way = &l->labels[node];
        int ahead = node % l->columns - start % l->columns, left = node / l->columns - start / l->columns;
        int direction = (2 * ahead > left) + 2 * (2 * left > -ahead);
        direction += 4 * (way->steps >= 20 && abs(ahead) > abs(left));
        open_node *held =
            &best[((way->steps >= 7) + (way->steps >= 20) + (way->steps >= 45)) * DIRECTIONS + direction];
        float cost = -subgoals_promise(l, node) / ((float)way->steps + 0.3f * way->risk + OVERHEAD_STEPS);
        if (cost < held->cost)
            *held = (open_node){cost, node};
    }
    for (; count < MAX_SUBGOALS; count++) {
        open_node *next = best;
        for (open_node *each = best; each < best + BANDS * DIRECTIONS; each++)
            next = each->cost < next->cost ? each : next;
        if (!(next->cost < 0))
            break;
        nodes[count] = next->node, next->cost = 0;
    }
    return count;
}
