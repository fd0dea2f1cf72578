#include "guide.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "detours.h"

enum {
    SLOTS = GUIDE_MAX_WIDTH + MISSION_ACTIONS,
    PLACES = 8192, /* hash slots for telling sequences that end in the same place */
    ANY_ACTION = -1,
};

typedef struct {
    guide_outcome now;
    const guide_targets *targets;
    float cost, rank;
    int first; /* its first free action, or -1 */
    uint8_t actions[MISSION_MAX_HORIZON];
} sequence;

typedef struct {
    float rank, cost;
    int parent, action;
} candidate;

struct guide {
    mission_model *model;
    const mission_kernels *kernels;
    detours detours;
    guide_constants constants;
    guide_targets start_targets, committed_targets, targets[2][SLOTS];
    sequence belief, root, beams[2][SLOTS];
    guide_outcome outcomes[SLOTS][MISSION_ACTIONS];
    candidate candidates[SLOTS * MISSION_ACTIONS];
    uint32_t taken[PLACES], round;
    float clock, plan_costs[MISSION_ACTIONS];
    int root_depth;
};

guide *guide_create(mission_model *model, const mission_kernels *kernels)
{
    guide *g = calloc(1, sizeof *g);
    if (!g)
        return NULL;
    g->model = model, g->kernels = kernels;
    detours_init(&g->detours, model);
    return g;
}

void guide_destroy(guide *g) { free(g); }

const float *guide_plan_costs(const guide *g) { return g->plan_costs; }

void guide_set_belief(guide *g, const mission_state *states, int count, uint32_t seed)
{
    guide_constants *c = &g->constants;
    guide_targets *t = &g->start_targets;
    for (int i = 0; i < GUIDE_PARTICLES; i++) {
        const mission_state *s = &states[i % count];
        c->error_x[i] = s->x - s->believed_x, c->error_y[i] = s->y - s->believed_y;
        c->pace[i] = s->pace;
        c->seed[i] = seed + (uint32_t)i * 0x85ebca6bu;
        t->x[i] = s->target_x, t->y[i] = s->target_y, t->arc[i] = s->arc;
        t->heading_x[i] = s->heading_x, t->heading_y[i] = s->heading_y;
    }
    const mission_state *s = states;
    c->sightings_left = s->sightings_left, c->fix_precision = s->fix_precision;
    g->clock = s->clock;
    g->belief = (sequence){
        .now.vehicle = {s->believed_x, s->believed_y, s->z, s->velocity_x, s->velocity_y, s->variance},
        .targets = t,
        .first = -1};
}

/* Lists the ways to continue a sequence: with `only`, or with every action that is not far riskier than the
 * safest. */
static int branch(guide *g, const sequence *from, int parent, int depth, int only, guide_targets *moved,
                  candidate *out)
{
    const float hopeless_cost = 30;
    guide_outcome *outcomes = g->outcomes[parent];
    float weight = powf(DISCOUNT, (float)depth), least_risk = INFINITY;
    int count = 0;
    g->kernels->move_guide_targets(g->model, &g->constants, depth, &from->now.vehicle, from->targets, moved);
    g->kernels->fly_each(g->model, &from->now.vehicle, g->constants.fix_precision, outcomes);
    for (int action = 0; action < MISSION_ACTIONS; action++)
        least_risk = fminf(least_risk, outcomes[action].risk_cost);
    for (int action = 0; action < MISSION_ACTIONS; action++) {
        guide_outcome *outcome = &outcomes[action];
        if (only == ANY_ACTION ? outcome->risk_cost > least_risk + hopeless_cost : action != only)
            continue;
        const uint8_t *row = detours_from(&g->detours, outcome->vehicle.x, outcome->vehicle.y);
        g->kernels->score(g->model, &g->constants, moved, from->now.sightings, row, outcome);
        float cost = from->cost + weight * (outcome->risk_cost + outcome->miss_cost);
        float rank = fminf(cost + weight * outcome->cost_to_go, 1e30f); /* never NaN, so it can be sorted */
        out[count++] = (candidate){rank, cost, parent, action};
    }
    return count;
}

static void extend(const guide *g, const sequence *from, const candidate *c, int step,
                   const guide_targets *moved, sequence *to)
{
    to->now = g->outcomes[c->parent][c->action];
    to->targets = moved;
    to->cost = c->cost, to->rank = c->rank;
    to->first = step == 0 ? c->action : from->first;
    memmove(to->actions, from->actions, sizeof to->actions);
    if (step >= 0)
        to->actions[step] = (uint8_t)c->action;
}

static float cost_of(guide *g, const uint8_t *actions)
{
    sequence flown = g->root;
    for (int step = 0; step < g->model->settings.horizon; step++) {
        candidate next;
        branch(g, &flown, 0, g->root_depth + step, actions[step], g->targets[0], &next);
        extend(g, &flown, &next, step, g->targets[0], &flown);
    }
    return flown.rank;
}

static void offer(guide *g, const uint8_t *actions, float cost)
{
    mission_model *model = g->model;
    if (!(cost < g->plan_costs[actions[0]]))
        return;
    g->plan_costs[actions[0]] = cost;
    memmove(model->plans[actions[0]], actions, MISSION_MAX_HORIZON);
    if (cost < g->plan_costs[model->best_plan])
        model->best_plan = actions[0];
}

void guide_aim(guide *g, int committed)
{
    mission_model *model = g->model;
    g->root = g->belief;
    g->root_depth = committed >= 0;
    if (committed >= 0) {
        candidate next;
        branch(g, &g->belief, 0, 0, committed, &g->committed_targets, &next);
        extend(g, &g->belief, &next, -1, &g->committed_targets, &g->root);
    }
    /* Plans that began a step earlier give way to the tail of the one that was flown. */
    float start = g->clock + (float)g->root_depth;
    if (start != model->plans_start) {
        uint8_t tail[MISSION_MAX_HORIZON] = {HOVER};
        memcpy(tail, model->plans[committed >= 0 ? committed : model->best_plan] + 1, sizeof tail - 1);
        for (int action = 0; action < MISSION_ACTIONS; action++)
            memcpy(model->plans[action], tail, sizeof tail);
        model->plans_start = start;
    }
    for (int action = 0; action < MISSION_ACTIONS; action++)
        g->plan_costs[action] = INFINITY;
    for (int action = 0; action < MISSION_ACTIONS; action++) {
        model->plans[action][0] = (uint8_t)action;
        offer(g, model->plans[action], cost_of(g, model->plans[action]));
    }
}

static int by_rank(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return (a->parent - b->parent) * MISSION_ACTIONS + a->action - b->action;
}

static uint32_t lattice(float offset, float spacing)
{
    return (uint32_t)fminf(fmaxf(offset / spacing + 512.5f, 0), 1023);
}

/* True for the first sequence of this round that would come to rest at this point of the action lattice. */
static bool claim_place(guide *g, const guide_vehicle *v)
{
    const mission_settings *s = &g->model->settings;
    const guide_vehicle *root = &g->root.now.vehicle;
    float dx = v->x - root->x + s->travel_carry * (v->velocity_x - root->velocity_x);
    float dy = v->y - root->y + s->travel_carry * (v->velocity_y - root->velocity_y);
    uint32_t place = lattice(dx * s->forward_x + dy * s->forward_y, s->speed) +
                     lattice(dy * s->forward_x - dx * s->forward_y, s->speed) * 29 +
                     lattice(v->z - root->z, s->climb) * 853;
    bool is_free = g->taken[place % PLACES] != g->round;
    g->taken[place % PLACES] = g->round;
    return is_free;
}

bool guide_improve(guide *g, int width, double deadline_s)
{
    const sequence *beam = &g->root;
    int size = 1;
    for (int step = 0; step < g->model->settings.horizon; step++) {
        guide_targets *moved = g->targets[step & 1];
        sequence *next = g->beams[step & 1];
        int count = 0, kept = 0;
        for (int i = 0; i < size; i++) {
            if (i % 16 == 0 && abt_clock_s() > deadline_s)
                return false;
            count +=
                branch(g, &beam[i], i, g->root_depth + step, ANY_ACTION, &moved[i], g->candidates + count);
        }
        qsort(g->candidates, (size_t)count, sizeof *g->candidates, by_rank);
        /* One sequence for each place keeps the beam spread out; each first action keeps its best too. */
        uint32_t firsts = 0;
        g->round++;
        for (const candidate *c = g->candidates; c < g->candidates + count; c++) {
            int first = step == 0 ? c->action : beam[c->parent].first;
            bool has_place = kept < width && claim_place(g, &g->outcomes[c->parent][c->action].vehicle);
            if (!has_place && firsts >> first & 1)
                continue;
            firsts |= 1u << first;
            extend(g, &beam[c->parent], c, step, &moved[c->parent], &next[kept++]);
        }
        beam = next, size = kept;
    }
    for (int i = 0; i < size; i++)
        offer(g, beam[i].actions, beam[i].rank);
    return true;
}
