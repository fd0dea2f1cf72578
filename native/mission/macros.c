/* The search branches on seeing the target or not. Seeing it ends the search, so each macro-action leads to
 * one belief: the particles that it missed, and the variance of the vehicle's position, which no reading
 * changes. */
#include "macros.h"

#include <stdlib.h>
#include <string.h>

#include "../puma/puma.h"
#include "subgoals.h"
#include "ways.h"

enum { MOST_SQUADS = 64, MOST_FLOCKS = 512, MOST_MACROS = 8192, MOST_BELIEFS = 4096 };
enum { POOL_SQUADS = 16384, POOL_ACTIONS = 1 << 18 };
enum { DEPTH = 5, WAIT_STEPS = 8, DEEP_NODES = 700, NO_MACRO = -1, OFF_LINE = DEPTH };
static const float LOYALTY = 0.04f;   /* another line must be better by this share to replace the last */
static const float PRIOR_STEPS = 100; /* the weight of `usual_steps`, beside a line's own rate of finding */
/* Of the belief, what a flood must reach, however far off it is. */
static const float ROOT_SHARE = 0.7f, DEEP_SHARE = 0.2f;
static const float PROMISE_SHARE = 0.15f;
static const float SOON_STEPS = 8, SOON_SHARE = 0.5f; /* a target this near is left to the guide */

typedef struct {
    guide_vehicle vehicle;
    float cost;       /* expected steps so far, risk included */
    float unfound;    /* the share of the particles */
    float promise;    /* what the ways so far seemed likely to find */
    int steps;        /* since the present */
    int macro, flown; /* how it was reached, so that its particles can be made again */
    int rank;         /* how many of the last line's goals have been reached, or OFF_LINE */
    bool loyal;
} belief;

typedef struct {
    int flock, first, length;
    float promise;
    bool on_line, waits, relocalises;
} macro;

typedef struct {
    float at[3];
    bool waits;
} goal;

struct macros {
    const mission_model *model;
    const mission_kernels *kernels;
    puma *search;
    lattice lattice;
    const mission_state *states;
    int state_count, squads, flock_count, macro_count, action_count, line_length, next_length;
    uint32_t seed;
    bool on_errand, settled;
    goal errand, line[DEPTH], next_line[DEPTH];
    float usual_steps, next_usual_steps; /* to find the target, as the last search judged it */
    belief root, origins[MOST_FLOCKS];   /* the belief that each flock belongs to */
    squad_traits traits[MOST_SQUADS];
    /* Flock 0 is for flights that are being tried, and 1 is the root's. */
    squad targets[POOL_SQUADS];
    _Alignas(64) float sightings[POOL_SQUADS * SQUAD];
    macro macros[MOST_MACROS];
    uint8_t actions[POOL_ACTIONS];
    void *allocation;
};

static flock flock_at(macros *m, int index)
{
    return (flock){m->traits, m->targets + index * m->squads, m->sightings + index * m->squads * SQUAD,
                   m->squads};
}

static flock copy_flock(macros *m, int from, int to)
{
    flock source = flock_at(m, from), copy = flock_at(m, to);
    memcpy(copy.targets, source.targets, (size_t)m->squads * sizeof *copy.targets);
    memcpy(copy.sightings, source.sightings, (size_t)m->squads * SQUAD * sizeof *copy.sightings);
    return copy;
}

/* False, with nothing changed, if the step is one that would never be allowed. */
static bool take_step(const macros *m, const flock *f, belief *b, int action, bool must)
{
    guide_outcome outcomes[MISSION_ACTIONS];
    m->kernels->fly_each(m->model, &b->vehicle, m->states->fix_precision, outcomes);
    const guide_outcome *outcome = &outcomes[action < MISSION_ACTIONS ? action : HOVER];
    if (!must && outcome->risk_cost > least_risk_of(outcomes) + RISK_TOLERANCE)
        return false;
    m->kernels->move_squads(m->model, f->traits, f->squads, b->steps++, &b->vehicle, f->targets, f->targets);
    b->vehicle = outcome->vehicle;
    b->cost += b->unfound * (1 + outcome->risk_cost);
    if (!f->squads)
        return true;
    crowd all = {.traits = f->traits,
                 .rest = f->targets,
                 .squads = f->squads,
                 .usual_error = sqrtf(b->vehicle.variance)};
    m->kernels->tally(m->model, &all, f->sightings, &b->vehicle, f->sightings);
    int unfound = 0;
    for (int i = 0; i < f->squads * SQUAD; i++)
        unfound += f->sightings[i] == 0;
    b->unfound = (float)unfound / (float)(f->squads * SQUAD);
    return true;
}

static bool step_along(const macros *m, const flock *f, belief *b, const uint8_t *actions, int step)
{
    if (actions[step] == LOOK_BACK && actions[step - 1] != LOOK_BACK)
        b->vehicle.variance /= 1 + b->vehicle.variance / m->model->settings.landmark_variance;
    return take_step(m, f, b, actions[step], false);
}

static puma_flight fly(void *model, const void *from, puma_macro chosen, void *forecast)
{
    macros *m = model;
    const macro *it = &m->macros[chosen.goal];
    flock f = copy_flock(m, it->flock, 0);
    belief b = *(const belief *)from;
    int step = 0;
    while (step < it->length && step < chosen.steps && step_along(m, &f, &b, m->actions + it->first, step))
        step++;
    b.promise += it->promise * (step == it->length);
    b.loyal |= b.macro == NO_MACRO && it->on_line;
    b.rank = it->on_line && step == it->length ? b.rank + 1 : OFF_LINE;
    b.macro = chosen.goal, b.flown = step;
    *(belief *)forecast = b;
    return (puma_flight){0, step ? step : -1, 1};
}

static float draw(void *model, const void *forecast, int index, uint32_t seed, void *drawn)
{
    (void)model, (void)index, (void)seed;
    *(belief *)drawn = *(const belief *)forecast;
    return 1;
}

/* The steps to a sighting, if what a line leaves unfound is found at a like rate. */
static float steps_to_find(const macros *m, const belief *b)
{
    float found = 1 - b->unfound + PROMISE_SHARE * b->unfound * fminf(b->promise, 1);
    return b->cost + b->unfound * (b->cost + PRIOR_STEPS) / (found + PRIOR_STEPS / m->usual_steps);
}

static float steps_of_errand(const macros *m, const belief *b)
{
    const mission_settings *s = &m->model->settings;
    const float *at = m->errand.at;
    float rest[2];
    lattice_place(&m->lattice, lattice_resting_node(&m->lattice, &b->vehicle), rest);
    return b->cost + shortfall_steps((fabsf(rest[0] - at[0]) + fabsf(rest[1] - at[1])) / s->speed) +
           3 * fabsf(b->vehicle.z - at[2]) / s->climb;
}

/* A logarithm, so that the same optimism suits a room and a warehouse. */
static float leaf(void *model, const void *at)
{
    const macros *m = model;
    const belief *b = at;
    return LOYALTY * b->loyal - logf(1 + (m->on_errand ? steps_of_errand(m, b) : steps_to_find(m, b)));
}

typedef struct {
    macros *m;
    int flock, count;
    puma_macro *list;
    flood_request flood;
    int level;
    way way;
} proposal;

static void offer(proposal *p, float promise, bool on_line)
{
    macros *m = p->m;
    if (!p->way.length || m->macro_count == MOST_MACROS || m->action_count + p->way.length > POOL_ACTIONS)
        return;
    bool waits = p->way.actions[p->way.length - 1] == HOVER;
    m->macros[m->macro_count] =
        (macro){p->flock, m->action_count, p->way.length, promise, on_line, waits, p->way.relocalises};
    memcpy(m->actions + m->action_count, p->way.actions, (size_t)p->way.length);
    m->action_count += p->way.length;
    p->list[p->count++] = (puma_macro){m->macro_count++, PUMA_WHOLE};
}

static void offer_wait(proposal *p, bool on_line)
{
    int climbs = p->m->on_errand || p->level > p->m->lattice.top ? 0 : p->m->lattice.top - p->level;
    p->way.length = p->m->on_errand ? 1 : climbs + WAIT_STEPS;
    p->way.relocalises = false;
    memset(p->way.actions, HOVER, (size_t)p->way.length);
    memset(p->way.actions, UP, (size_t)climbs);
    offer(p, 0, on_line);
}

/* Each way to one goal: at the top level, at the present one, and past a landmark. */
static void offer_ways(proposal *p, spot to, int travel_level, bool on_line)
{
    lattice *l = &p->m->lattice;
    flood_request flood = p->flood;
    flood.goal = to.node, flood.level = travel_level;
    flood.nodes =
        travel_level == l->top ? INT32_MAX : NEARBY_NODES; /* one flood of a whole building is enough */
    lattice_flood(l, flood);
    to.node = nearest_reached(l, to.node);
    float promise = subgoals_promise(l, to.node);
    if (way_direct(l, p->level, travel_level, to, !p->m->on_errand, &p->way))
        offer(p, promise, on_line);
    if (way_past_landmark(l, p->level, travel_level, to, !p->m->on_errand, &p->way))
        offer(p, promise, on_line);
}

static void offer_goal(proposal *p, const goal *g, bool on_line)
{
    lattice *l = &p->m->lattice;
    int level = p->m->on_errand ? lattice_level(l, g->at[2]) : l->top;
    spot to = {lattice_node(l, g->at[0], g->at[1]), level < l->bottom ? l->bottom
                                                    : level > l->top  ? l->top
                                                                      : level};
    if (g->waits) {
        offer_wait(p, on_line);
        return;
    }
    offer_ways(p, to, l->top, on_line);
    if (to.level < l->top && to.level != p->level)
        offer_ways(p, to, to.level, on_line);
    if (p->level < l->top)
        offer_ways(p, to, p->level, on_line);
}

static void offer_subgoals(proposal *p, bool at_root)
{
    lattice *l = &p->m->lattice;
    int nodes[MAX_SUBGOALS], riskiest = NO_NODE;
    p->flood.nodes = at_root ? NEARBY_NODES : DEEP_NODES;
    p->flood.least_sights = (at_root ? ROOT_SHARE : DEEP_SHARE) * l->all_sights;
    lattice_flood(l, p->flood);
    for (int i = 0, count = subgoals_choose(l, nodes); i < count; i++) {
        way_direct(l, p->level, l->top, (spot){nodes[i], l->top}, false, &p->way);
        offer(p, subgoals_promise(l, nodes[i]), false);
        riskiest =
            riskiest == NO_NODE && i < 4 && l->labels[nodes[i]].risk > RISK_TOLERANCE ? nodes[i] : riskiest;
    }
    offer_wait(p, false);
    float promise = riskiest == NO_NODE ? 0 : subgoals_promise(l, riskiest);
    if (riskiest != NO_NODE &&
        way_past_landmark(l, p->level, l->top, (spot){riskiest, l->top}, true, &p->way))
        offer(p, promise, false);
}

/* Flies the macro-action that led to a belief again, since keeping every flight's particles would not fit. */
static int remake_flock(macros *m, const belief *b, const belief *parent)
{
    const macro *it = &m->macros[b->macro];
    flock f = copy_flock(m, it->flock, m->flock_count);
    belief again = *parent;
    for (int step = 0; step < b->flown; step++)
        step_along(m, &f, &again, m->actions + it->first, step);
    return m->flock_count++;
}

static int propose(void *model, const void *from, uint32_t seed, puma_macro *list)
{
    macros *m = model;
    const belief *b = from;
    lattice *l = &m->lattice;
    bool at_root = b->macro == NO_MACRO, on_line = b->rank < m->line_length;
    (void)seed;
    if (!at_root && (m->on_errand || (m->settled && !on_line) || b->unfound < 0.03f ||
                     m->flock_count == MOST_FLOCKS || (m->flock_count + 1) * m->squads > POOL_SQUADS))
        return 0;
    proposal p = {.m = m, .list = list, .level = lattice_level(l, b->vehicle.z)};
    p.flock = at_root ? 1 : remake_flock(m, b, &m->origins[m->macros[b->macro].flock]);
    m->origins[p.flock] = *b;
    p.flood =
        (flood_request){lattice_resting_node(l, &b->vehicle), l->top, b->vehicle.variance, NO_NODE, 0, 0};
    flock f = flock_at(m, p.flock);
    subgoals_spread(l, &f, &b->vehicle);
    if (m->on_errand) {
        offer_goal(&p, &m->errand, false);
        offer_wait(&p, false);
        return p.count;
    }
    if (on_line)
        offer_goal(&p, &m->line[b->rank], true);
    if (!m->settled || !p.count)
        offer_subgoals(&p, at_root);
    return p.count;
}

macros *macros_create(const mission_model *model, const mission_kernels *kernels)
{
    void *allocation;
    macros *m = calloc_aligned(sizeof *m, &allocation);
    if (!m)
        return NULL;
    m->allocation = allocation, m->model = model, m->kernels = kernels;
    puma_problem problem = {m,
                            propose,
                            fly,
                            draw,
                            leaf,
                            .belief_bytes = sizeof(belief),
                            .forecast_bytes = sizeof(belief),
                            .discount = 1,
                            .value_spread = 0.15f,
                            .max_depth = DEPTH,
                            .least_halved = 10};
    macros_forget(m);
    if (lattice_init(&m->lattice, model, kernels) && (m->search = puma_create(&problem, MOST_BELIEFS)))
        return m;
    macros_destroy(m);
    return NULL;
}

void macros_destroy(macros *m)
{
    if (!m)
        return;
    puma_destroy(m->search);
    lattice_free(&m->lattice);
    free(m->allocation);
}

void macros_set_belief(macros *m, const mission_state *states, int count, uint32_t seed)
{
    m->states = states, m->state_count = count, m->seed = seed;
}

void macros_set_errand(macros *m, const float place[3])
{
    m->on_errand = place != NULL;
    if (place)
        m->errand = (goal){{place[0], place[1], place[2]}, false}, m->next_length = 0;
}

void macros_forget(macros *m) { m->next_length = 0, m->next_usual_steps = PRIOR_STEPS; }

/* Those on a route come first, so that most vectors hold one kind. */
static void muster(macros *m)
{
    flock f = flock_at(m, 1);
    for (int i = 0, front = 0, back = m->squads * SQUAD; front < back; i++) {
        const mission_state *s = &m->states[i % m->state_count];
        int at = s->arc >= 0 ? front++ : --back;
        enlist(s, m->seed + (uint32_t)i * 0x85ebca6bu, &m->traits[at / SQUAD], &f.targets[at / SQUAD],
               at % SQUAD);
        f.sightings[at] = 0;
    }
}

/* The line that the last search chose, without the goals that have been reached. */
static void adopt_line(macros *m)
{
    int here = lattice_resting_node(&m->lattice, &m->root.vehicle), first = 0;
    for (const goal *g = m->next_line; first < m->next_length && !g->waits; g++, first++)
        if (lattice_node(&m->lattice, g->at[0], g->at[1]) != here)
            break;
    m->line_length = m->next_length - first, m->usual_steps = m->next_usual_steps;
    memcpy(m->line, m->next_line + first, (size_t)m->line_length * sizeof *m->line);
}

void macros_begin(macros *m, int committed, int squads, bool settled)
{
    m->squads = m->on_errand ? 0 : squads < MOST_SQUADS ? squads : MOST_SQUADS;
    m->flock_count = 2, m->macro_count = m->action_count = 0, m->settled = settled;
    muster(m);
    m->root = (belief){.vehicle = vehicle_of(m->states), .unfound = 1, .macro = NO_MACRO};
    flock f = flock_at(m, 1);
    if (committed >= 0)
        take_step(m, &f, &m->root, committed, true);
    lattice_lay(&m->lattice, &m->root.vehicle, m->states->fix_precision);
    adopt_line(m);
    puma_begin(m->search, &m->root, m->seed);
}

static int notches_of(const uint8_t *actions, int length)
{
    int notches = 0;
    for (int i = 0; i < length && (actions[i] == LOOK_LEFT || actions[i] == LOOK_RIGHT); i++)
        notches += actions[i] == LOOK_LEFT ? 1 : -1;
    return notches;
}

course macros_refine(macros *m, int64_t refinements, double deadline_s)
{
    puma_choice line[DEPTH];
    puma_refine(m->search, refinements, deadline_s);
    int count = puma_best_line(m->search, DEPTH, line);
    course out = {.is_errand = m->on_errand};
    belief b = m->root;
    flock f = copy_flock(m, 1, 0), none = {0};
    bool near = false;
    for (int i = 0; i < count; i++) {
        const macro *it = &m->macros[line[i].macro.goal];
        const uint8_t *actions = m->actions + it->first;
        if (!i)
            out.notches = notches_of(actions, it->length), out.is_strict = m->on_errand || it->relocalises;
        for (int step = 0; step < line[i].macro.steps; step++) {
            step_along(m, out.steps < SOON_STEPS ? &f : &none, &b, actions, step);
            near |= b.unfound < 1 - SOON_SHARE;
            if (out.steps < MISSION_MAX_HORIZON)
                out.vehicles[out.steps++] = b.vehicle;
        }
        float rest[2];
        lattice_place(&m->lattice, lattice_resting_node(&m->lattice, &b.vehicle), rest);
        m->next_line[i] = (goal){{rest[0], rest[1], b.vehicle.z}, it->waits};
    }
    m->next_length = m->on_errand ? 0 : count;
    if (count && !m->on_errand)
        m->next_usual_steps = clamp(expf(-line[0].value), 20, 1e5f);
    while (m->on_errand && out.steps < MISSION_MAX_HORIZON)
        out.vehicles[out.steps++] = b.vehicle;
    if (near)
        out.steps = out.notches = 0;
    return out;
}
