/* The baseline: UCB1 in a tree of histories, one new node an episode, and rollouts that search blindly until
 * a sighting and then chase. It is written as anyone would write it, one state at a time, and shares no code
 * with the planner. */
#include <stdlib.h>

#include "benchmarks.h"

enum { MAX_NODES = 1 << 17, HORIZON = 40, TARGET_TRIES = 8, SURE_CRASH_DEPTH = 3 };
static const float SIGHTING = 500, STEP = -10, CRASH = -70, NEAR_CRASH = -3000, GAMMA = 0.97f,
                   EXPLORATION = 1500;

typedef struct {
    int32_t sibling, observation, first_child[MISSION_ACTIONS];
    float visits[MISSION_ACTIONS], value[MISSION_ACTIONS], total;
} node;

typedef struct {
    mission_settings s;
    const mission_box *boxes;
    const mission_landmark *landmarks;
    const mission_waypoint *route;
    int box_count, landmark_count, route_count, nodes_used;
    node *nodes;
    uint32_t dice;
    uint64_t steps;
} search;

typedef struct {
    float reward;
    int observation;
    bool ended;
} outcome;

static float signed_unit(search *p) { return 2 * next_unit(&p->dice) - 1; }

/* Four bytes summed: near enough to N(0, 1). */
static float normal(search *p)
{
    uint32_t bits = next_bits(&p->dice);
    return ((float)((bits & 255) + (bits >> 8 & 255) + (bits >> 16 & 255) + (bits >> 24)) - 510) / 147.8f;
}

static bool crosses(const mission_box *box, float grown, float x, float y, float dx, float dy)
{
    float half_x = box->half_x + grown, half_y = box->half_y + grown;
    float to_x = x + dx / 2 - box->x, to_y = y + dy / 2 - box->y;
    return fabsf(to_x) <= half_x + fabsf(dx) / 2 && fabsf(to_y) <= half_y + fabsf(dy) / 2 &&
           fabsf(to_x * dy - to_y * dx) <= half_x * fabsf(dy) + half_y * fabsf(dx);
}

static bool collides(const search *p, const mission_state *at, float dx, float dy, float dz, float margin)
{
    const mission_settings *s = &p->s;
    float x = at->x + dx, y = at->y + dy, z = at->z + dz, grown = s->clearance + margin;
    if (x < s->low[0] + margin || x > s->high[0] - margin || y < s->low[1] + margin ||
        y > s->high[1] - margin || z < s->low[2] || z > s->high[2])
        return true;
    for (const mission_box *box = p->boxes; box < p->boxes + p->box_count; box++)
        if ((dz < 0 ? z : at->z) <= box->top + s->clearance && crosses(box, grown, at->x, at->y, dx, dy))
            return true;
    return false;
}

static bool target_blocked(const search *p, const mission_state *at, float dx, float dy)
{
    float x = at->target_x + dx, y = at->target_y + dy;
    if (x < p->s.floor_low[0] || x > p->s.floor_high[0] || y < p->s.floor_low[1] || y > p->s.floor_high[1])
        return true;
    for (const mission_box *box = p->boxes; box < p->boxes + p->box_count; box++)
        if (crosses(box, p->s.target_clearance, at->target_x, at->target_y, dx, dy))
            return true;
    return false;
}

static void head_along(mission_state *at, float dx, float dy)
{
    float per_length = 1 / sqrtf(dx * dx + dy * dy + 1e-12f);
    at->heading_x = dx * per_length, at->heading_y = dy * per_length;
}

static void move_target(search *p, mission_state *at)
{
    float distance = at->pace * (1 + p->s.speed_spread * signed_unit(p)), length = p->s.route_length;
    if (at->arc >= 0 && p->route_count) {
        at->arc += distance - (at->arc + distance >= length ? length : 0);
        mission_waypoint w =
            p->route[(int)clamp(at->arc / length * (float)p->route_count, 0, (float)(p->route_count - 1))];
        at->target_x = w.x, at->target_y = w.y, at->heading_x = w.heading_x, at->heading_y = w.heading_y;
        return;
    }
    if (at->arc == MISSION_FLEES && signed_unit(p) > 0)
        head_along(at, at->target_x - at->x, at->target_y - at->y);
    for (int tries = 0; tries < TARGET_TRIES; tries++) {
        if (!target_blocked(p, at, distance * at->heading_x, distance * at->heading_y)) {
            at->target_x += distance * at->heading_x, at->target_y += distance * at->heading_y;
            return;
        }
        float dx = normal(p);
        head_along(at, dx, normal(p));
    }
}

static bool sees_target(const search *p, const mission_state *at)
{
    float dx = at->x - at->target_x, dy = at->y - at->target_y;
    if (fabsf(dx) > p->s.footprint_ahead * at->z || fabsf(dy) > p->s.footprint_aside * at->z)
        return false;
    for (const mission_box *box = p->boxes; box < p->boxes + p->box_count; box++) {
        float below_top = box->top < at->z ? box->top / at->z : 1;
        if (crosses(box, 0, at->target_x, at->target_y, dx * below_top, dy * below_top))
            return false;
    }
    return true;
}

static bool sees_landmark(const search *p, const mission_state *at)
{
    for (const mission_landmark *tag = p->landmarks; tag < p->landmarks + p->landmark_count; tag++) {
        float depth = tag->x - at->x, aside = tag->y - at->y;
        if (fabsf(tag->z - at->z) <= p->s.landmark_vertical * depth && depth <= p->s.landmark_range &&
            fabsf(aside) <= p->s.landmark_aside * depth && depth * tag->facing_x + aside * tag->facing_y < 0)
            return true;
    }
    return false;
}

static const float AHEAD[] = {0, 1, -1, 0, 0, 0, 0}, LEFTWARD[] = {0, 0, 0, 1, -1, 0, 0},
                   UPWARD[] = {0, 0, 0, 0, 0, 1, -1};

static outcome step(search *p, mission_state *at, int action, int depth)
{
    const mission_settings *s = &p->s;
    p->steps++;
    move_target(p, at);
    float cx = s->speed * AHEAD[action], cy = s->speed * LEFTWARD[action], dz = s->climb * UPWARD[action];
    float tx = cx + s->travel_carry * (at->velocity_x - cx),
          ty = cy + s->travel_carry * (at->velocity_y - cy);
    float veer = s->veer_sigma_rad * clamp(normal(p), -2, 2);
    float dx = tx - veer * ty + s->drift_sigma * normal(p), dy = ty + veer * tx + s->drift_sigma * normal(p);
    if (collides(p, at, dx, dy, dz, 0))
        return (outcome){depth < SURE_CRASH_DEPTH ? NEAR_CRASH : CRASH, 0, true};
    at->x += dx, at->y += dy, at->z += dz;
    at->velocity_x = cx + s->velocity_carry * (at->velocity_x - cx) + 1e-9f; /* never a denormal number */
    at->velocity_y = cy + s->velocity_carry * (at->velocity_y - cy) + 1e-9f;
    int observation = sees_landmark(p, at);
    if (!sees_target(p, at)) {
        at->unseen_for++;
        return (outcome){STEP, observation, false};
    }
    at->unseen_for = 0;
    observation += 2 + 2 * (at->target_x > at->x) + 4 * (at->target_y > at->y);
    return (outcome){SIGHTING, observation, --at->sightings_left <= 0};
}

static bool is_clear(const search *p, const mission_state *at, int action)
{
    const mission_settings *s = &p->s;
    return !collides(p, at, s->speed * AHEAD[action] + s->travel_carry * at->velocity_x,
                     s->speed * LEFTWARD[action] + s->travel_carry * at->velocity_y,
                     s->climb * UPWARD[action], 0.05f);
}

/* Blind, it climbs and then sweeps, turning at random and at obstacles. */
static int rollout_action(search *p, const mission_state *at, int last)
{
    int action = last;
    if (at->unseen_for <= 2) {
        float dx = at->target_x + at->pace * at->heading_x - at->x,
              dy = at->target_y + at->pace * at->heading_y - at->y;
        action = fabsf(dx) + fabsf(dy) < 0.4f ? UP
                 : fabsf(dx) > fabsf(dy)      ? dx > 0 ? FORWARD : BACKWARD
                 : dy > 0                     ? LEFT
                                              : RIGHT;
        return is_clear(p, at, action) ? action : HOVER;
    }
    uint32_t bits = next_bits(&p->dice);
    if (bits % 2 && at->z + p->s.climb < p->s.high[2])
        return UP;
    if (action < FORWARD || action > RIGHT || bits / 2 % 4 == 0)
        action = FORWARD + (int)(bits >> 8 & 3);
    if (is_clear(p, at, action))
        return action;
    action = FORWARD + (int)(bits >> 16 & 3);
    return is_clear(p, at, action) ? action : HOVER;
}

static float roll_out(search *p, mission_state *at, int action, int depth)
{
    float total = 0, weight = 1;
    for (outcome last = {0}; depth < HORIZON && !last.ended; depth++, weight *= GAMMA) {
        last = step(p, at, action = rollout_action(p, at, action), depth);
        total += weight * last.reward;
    }
    return total;
}

static int upper_bound_action(const node *n)
{
    float bonus = EXPLORATION * sqrtf(logf(n->total + 1)), best = -INFINITY;
    int chosen = HOVER;
    for (int action = 0; action < MISSION_ACTIONS; action++) {
        if (!n->visits[action])
            return action;
        float at_most = n->value[action] + bonus / sqrtf(n->visits[action]);
        if (at_most > best)
            best = at_most, chosen = action;
    }
    return chosen;
}

static float simulate(search *p, node *n, mission_state *at, int depth)
{
    int action = upper_bound_action(n);
    outcome result = step(p, at, action, depth);
    if (!result.ended && depth + 1 < HORIZON) {
        int child = n->first_child[action];
        while (child && p->nodes[child].observation != result.observation)
            child = p->nodes[child].sibling;
        if (!child && p->nodes_used < MAX_NODES) {
            p->nodes[p->nodes_used] =
                (node){.sibling = n->first_child[action], .observation = result.observation};
            n->first_child[action] = p->nodes_used++;
        }
        result.reward += GAMMA * (child ? simulate(p, &p->nodes[child], at, depth + 1)
                                        : roll_out(p, at, action, depth + 1));
    }
    n->total++;
    n->value[action] += (result.reward - n->value[action]) / ++n->visits[action];
    return result.reward;
}

pomcp_result pomcp_plan(const mission_settings *settings, const mission_box *boxes, int box_count,
                        const mission_landmark *landmarks, int landmark_count, const mission_waypoint *route,
                        int route_count, const mission_state *states, int count, int64_t episodes,
                        double budget_s, uint32_t seed)
{
    double deadline_s = abt_clock_s() + budget_s;
    search p = {*settings, boxes, landmarks, route, box_count, landmark_count, route_count, 1, NULL, seed, 0};
    if (count < 1 || box_count < 0 || landmark_count < 0 || route_count < 0 ||
        !(p.nodes = malloc(MAX_NODES * sizeof(node))))
        return (pomcp_result){-1, 0};
    node *root = p.nodes;
    *root = (node){0};
    for (int64_t done = 0; done < episodes && (done % 64 != 63 || abt_clock_s() < deadline_s); done++) {
        mission_state at = states[done % count];
        simulate(&p, root, &at, 0);
    }
    int best = HOVER;
    for (int action = 0; action < MISSION_ACTIONS; action++)
        best = root->value[action] > root->value[best] ? action : best;
    free(p.nodes);
    return (pomcp_result){best, p.steps};
}
