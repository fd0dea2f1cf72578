#include "ways.h"

#include <stdlib.h>
#include <string.h>

static const float RISKY_STEPS = 0.5f;
static const float ROOMY_M = 0.5f;
enum { NEARBY_STEPS = 12 };
/* A fix goes stale, so strides between it and the gap cost more than those before it. */
static const float STALE_STEPS = 2.5f;
static const float SURE_DEPTH_M = 1.8f; /* from further off, something may hide a landmark */
static const float SURE_MARGIN_M = 0.1f;

float shortfall_steps(float strides) { return 3 * strides + 50 * fmaxf(strides - 3, 0); }

int nearest_reached(const lattice *l, int goal)
{
    if (lattice_label(l, goal))
        return goal;
    int best = l->settled[0];
    float least = INFINITY;
    for (int i = 0; i < l->settled_count; i++) {
        int node = l->settled[i];
        float cost = l->labels[node].cost + shortfall_steps((float)lattice_strides_between(l, node, goal));
        if (cost < least)
            best = node, least = cost;
    }
    return best;
}

static void insert(way *w, int at, int action, int count)
{
    count = count < MAX_WAY - w->length ? count : MAX_WAY - w->length;
    memmove(w->actions + at + count, w->actions + at, (size_t)(w->length - at));
    memset(w->actions + at, action, (size_t)count);
    w->length += count;
}

static void change_level(way *w, int at, int from, int to)
{
    insert(w, at, to > from ? UP : DOWN, abs(to - from));
}

/* A way that is too long is cut short: the rest is planned again long before it is reached. */
static bool append(lattice *l, int level, int travel_level, spot goal, bool climb_soon, way *w)
{
    const label *end = lattice_label(l, goal.node);
    if (!end)
        return false;
    change_level(w, w->length, level, travel_level);
    for (; end->steps > MAX_WAY - w->length; end = &l->labels[goal.node])
        goal.node = lattice_neighbour(l, goal.node, ((end->arrival - FORWARD) ^ 1) + FORWARD);
    int begun = w->length, past_gaps = begun;
    lattice_trace(l, goal.node, w->actions + begun);
    w->length += end->steps;
    for (int at = begun, node = l->settled[0]; at < w->length && at < begun + NEARBY_STEPS; at++) {
        past_gaps = lattice_gap(l, node, w->actions[at], travel_level) < ROOMY_M ? at + 1 : past_gaps;
        node = lattice_neighbour(l, node, w->actions[at]);
    }
    change_level(w, climb_soon && goal.level > travel_level ? past_gaps : w->length, travel_level,
                 goal.level);
    return true;
}

bool way_direct(lattice *l, int level, int travel_level, spot goal, bool climb_soon, way *out)
{
    out->length = 0, out->relocalises = false;
    return append(l, level, travel_level, goal, climb_soon, out);
}

typedef struct {
    spot at;
    int notches; /* to the left */
    float cost;
} viewpoint;

/* The depth of the landmark in the picture, or 0 unless it is well inside it. */
static float sure_depth(const mission_settings *s, const mission_landmark *tag, const float place[2],
                        int notches)
{
    float turn_rad = (float)notches * MISSION_NOTCH_DEG * 0.01745329f, cosine = cosf(turn_rad),
          sine = sinf(turn_rad);
    float forward_x = s->forward_x * cosine - s->forward_y * sine,
          forward_y = s->forward_y * cosine + s->forward_x * sine;
    float dx = tag->x - place[0], dy = tag->y - place[1];
    float depth = dx * forward_x + dy * forward_y, aside = fabsf(dy * forward_x - dx * forward_y);
    bool sure = dx * tag->facing_x + dy * tag->facing_y < -2 * SURE_MARGIN_M &&
                depth <= s->landmark_range - SURE_MARGIN_M / 2 &&
                aside + SURE_MARGIN_M < s->landmark_aside * depth;
    return sure ? depth : 0;
}

static void consider(const lattice *l, const mission_landmark *tag, int node, int gap_node, int travel_level,
                     viewpoint *best)
{
    const mission_settings *s = &l->model->settings;
    const label *there = lattice_label(l, node);
    float place[2];
    if (!there)
        return;
    lattice_place(l, node, place);
    int most_notches = s->turns ? 180 / MISSION_NOTCH_DEG : 0;
    for (int notches = -most_notches; notches <= most_notches; notches++) {
        float cost = there->cost + STALE_STEPS * (float)lattice_strides_between(l, node, gap_node) +
                     (1 + STALE_STEPS) * (float)abs(notches);
        float depth = cost < best->cost ? sure_depth(s, tag, place, notches) : 0;
        float reach = 0.9f * s->landmark_vertical * depth;
        int highest = lattice_level(l, tag->z + reach - s->climb / 2),
            level = highest < travel_level ? highest : travel_level;
        cost += 2 * (float)(travel_level - level) + (depth > SURE_DEPTH_M ? 3 : 0);
        if (depth > 0 && level >= l->bottom && l->z + (float)level * s->climb >= tag->z - reach &&
            cost < best->cost)
            *best = (viewpoint){{node, level}, notches, cost};
    }
}

static viewpoint best_viewpoint(const lattice *l, int gap_node, int travel_level)
{
    const mission_settings *s = &l->model->settings;
    viewpoint best = {.cost = INFINITY};
    int reach = 1 + (int)clamp(s->landmark_range / s->speed, 0, 6);
    for (const mission_landmark *tag = l->model->landmarks;
         tag < l->model->landmarks + l->model->landmark_count; tag++) {
        int centre = lattice_node(l, tag->x, tag->y), column = centre % l->columns, row = centre / l->columns;
        if (lattice_strides_between(l, centre, gap_node) > NEARBY_STEPS + 2 * reach)
            continue;
        for (int y = row < reach ? 0 : row - reach; y <= row + reach && y < l->rows; y++)
            for (int x = column < reach ? 0 : column - reach; x <= column + reach && x < l->columns; x++)
                consider(l, tag, y * l->columns + x, gap_node, travel_level, &best);
    }
    return best;
}

bool way_past_landmark(lattice *l, int level, int travel_level, spot goal, bool climb_soon, way *out)
{
    const label *end = lattice_label(l, goal.node);
    if (!end || end->risk < 4 * RISKY_STEPS)
        return false;
    int gap_node = goal.node;
    while (l->labels[gap_node].risk > RISKY_STEPS)
        gap_node = lattice_neighbour(l, gap_node, ((l->labels[gap_node].arrival - FORWARD) ^ 1) + FORWARD);
    viewpoint view = best_viewpoint(l, gap_node, travel_level);
    if (!(view.cost < INFINITY))
        return false;
    /* Close by, climbing first would only have to be undone. */
    bool is_near = l->labels[view.at.node].steps <= 2 * (travel_level - level);
    way_direct(l, level, is_near ? level : travel_level, view.at, false, out);
    insert(out, out->length, view.notches > 0 ? LOOK_LEFT : LOOK_RIGHT, abs(view.notches));
    insert(out, out->length, LOOK_BACK, abs(view.notches));
    insert(out, out->length, HOVER, !out->length);
    out->relocalises = true;
    lattice_flood(l, (flood_request){view.at.node, view.at.level, l->model->settings.landmark_variance,
                                     goal.node, NEARBY_NODES, 0});
    goal.node = nearest_reached(l, goal.node);
    return append(l, view.at.level, view.at.level, goal, climb_soon, out);
}
