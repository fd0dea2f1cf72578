#include "guide.h"

#include <stdlib.h>
#include <string.h>

enum {
    SLOTS = GUIDE_MAX_WIDTH + MISSION_ACTIONS,
    MAX_PARTICLES = GUIDE_MAX_SQUADS * SQUAD,
    PLACES = 8192, /* hash slots for telling sequences that end in the same place */
    ANY_ACTION = -1,
};

/* A plan is blind, but the vehicle will not be: once a target has been seen, missing it costs the plan less.
 * The more the belief is spread, the less a plan says about how any one target would be followed. */
static const float SEEN_WEIGHT_SEARCHING = 0.07f;
static const float SEEN_WEIGHT_FOLLOWING = 0.45f;
static const float FOLLOWING_SPREAD_M = 1.2f;
static const float STRAYING_STEPS = 0.05f,
                   STRICT_STRAYING_STEPS = 0.5f; /* each step, for each stride off course */
/* Still to pay for a target that a plan has not found. */
static const float FINDING_STEPS = 10, FINDING_STEPS_ON_COURSE = 40;
static const float WINDOW_SLIP_M = 2.5f;

typedef struct {
    guide_vehicle vehicle;
    const squad *fleeing;
    const float *sightings; /* of each particle, so far */
    float cost, rank;
    uint8_t actions[MISSION_MAX_HORIZON];
} sequence;

typedef struct {
    float rank, cost;
    uint16_t parent, action;
} candidate;

struct guide {
    mission_model *model;
    const mission_kernels *kernels;
    mission_state states[MAX_PARTICLES];
    int state_count, committed;
    uint32_t seed;
    course course;
    float plan_costs[MISSION_ACTIONS];
    /* The pass. Pairs are used in turn by even and odd steps. */
    int width, step, size, branched, candidate_count;
    crowd crowd;
    squad_traits traits[GUIDE_MAX_SQUADS];
    squad root_targets[GUIDE_MAX_SQUADS], rest[GUIDE_MAX_SQUADS], fleeing[2][SLOTS * GUIDE_MAX_SQUADS];
    _Alignas(64) float root_sightings[MAX_PARTICLES];
    float sightings[2][SLOTS * MAX_PARTICLES];
    sequence root, beams[2][SLOTS];
    guide_outcome outcomes[SLOTS][MISSION_ACTIONS];
    candidate candidates[2][SLOTS * MISSION_ACTIONS];
    bool claims[PLACES];
    detours detours;
    void *allocation;
};

guide *guide_create(mission_model *model, const mission_kernels *kernels)
{
    void *allocation;
    guide *g = calloc_aligned(sizeof *g, &allocation);
    if (!g)
        return NULL;
    g->allocation = allocation, g->model = model, g->kernels = kernels;
    return g;
}

void guide_destroy(guide *g) { free(g ? g->allocation : NULL); }

const float *guide_plan_costs(const guide *g) { return g->plan_costs; }

void guide_read_map(guide *g)
{
    detours_draw(&g->detours, &g->model->settings, g->model->detour_cells, g->model->boxes,
                 g->model->box_count);
}

void guide_follow(guide *g, const course *wanted)
{
    const grid *held = &g->model->detour_cells;
    grid around = detour_grid(&g->model->settings, g->states->believed_x, g->states->believed_y);
    g->course = *wanted;
    if (!wanted->steps &&
        fmaxf(fabsf(around.low[0] - held->low[0]), fabsf(around.low[1] - held->low[1])) > WINDOW_SLIP_M)
        g->model->detour_cells = around, guide_read_map(g);
}

/* A course has already gone round the boxes. */
static const uint8_t *detours_after(guide *g, const guide_vehicle *v)
{
    static const uint8_t none[DETOUR_ROW];
    return g->course.steps ? none : detours_from(&g->detours, v->x, v->y);
}

static float straying_cost(const guide *g, int step, const guide_vehicle *v)
{
    if (step < 0 || step >= g->course.steps)
        return 0;
    const mission_settings *s = &g->model->settings;
    const guide_vehicle *wanted = &g->course.vehicles[step];
    return (g->course.is_strict ? STRICT_STRAYING_STEPS : STRAYING_STEPS) *
           ((fabsf(v->x - wanted->x) + fabsf(v->y - wanted->y)) / s->speed +
            fabsf(v->z - wanted->z) / s->climb);
}

void guide_set_belief(guide *g, const mission_state *states, int count, uint32_t seed)
{
    g->state_count = count < MAX_PARTICLES ? count : MAX_PARTICLES;
    memcpy(g->states, states, (size_t)g->state_count * sizeof *states);
    g->seed = seed;
}

/* A stable radix sort of the first list, by the leading 24 bits of ranks that are not negative. */
static const candidate *sorted(guide *g, int count)
{
    for (int pass = 0; pass < 3; pass++) {
        const candidate *from = g->candidates[pass & 1];
        uint16_t starts[257] = {0};
        for (int i = 0; i < count; i++)
            starts[1 + ((const uint8_t *)&from[i].rank)[pass + 1]]++;
        for (int digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (int i = 0; i < count; i++)
            g->candidates[~pass & 1][starts[((const uint8_t *)&from[i].rank)[pass + 1]]++] = from[i];
    }
    return g->candidates[1];
}

/* Those that flee come first. Neighbours share a squad, so that most squads are out of view or far from
 * walls. */
static void muster(guide *g, int squads)
{
    const grid *cells = &g->model->detour_cells;
    int count = squads * SQUAD, fleeing = 0;
    for (int i = 0; i < count; i++) {
        const mission_state *s = &g->states[i % g->state_count];
        int place = cell_along(cells, 0, s->target_x) / 4 * DETOUR_GRID + cell_along(cells, 1, s->target_y);
        int kind = s->arc == MISSION_FLEES ? 0 : s->arc < 0 ? 1 : 2;
        fleeing += kind == 0;
        g->candidates[0][i] =
            (candidate){.rank = (float)(kind * DETOUR_CELLS + place), .parent = (uint16_t)i};
    }
    const candidate *order = sorted(g, count);
    float usual_error = 0, spread = 0;
    for (int i = 0; i < count; i++) {
        const mission_state *s = &g->states[order[i].parent % g->state_count];
        squad_traits *traits = &g->traits[i / SQUAD];
        int lane = i % SQUAD;
        enlist(s, g->seed + order[i].parent * 0x85ebca6bu, traits, &g->root_targets[i / SQUAD], lane);
        usual_error += (fabsf(traits->error_x[lane]) + fabsf(traits->error_y[lane])) / (float)count;
        const mission_state *other = &g->states[i % g->state_count];
        spread +=
            (fabsf(s->target_x - other->target_x) + fabsf(s->target_y - other->target_y)) / (float)count;
        g->root_sightings[i] = 0;
    }
    g->crowd = (crowd){g->traits,
                       NULL,
                       g->rest,
                       squads,
                       (fleeing + SQUAD - 1) / SQUAD,
                       g->states->sightings_left,
                       usual_error,
                       spread < FOLLOWING_SPREAD_M ? SEEN_WEIGHT_FOLLOWING : SEEN_WEIGHT_SEARCHING,
                       g->course.steps ? FINDING_STEPS_ON_COURSE : FINDING_STEPS};
}

/* Steps count from the first free decision, so a committed action's is -1. */
static int depth_of(const guide *g, int step) { return step + (g->committed >= 0); }

/* Moves the targets that pay the vehicle no heed, once for all sequences. */
static void move_the_rest(guide *g, int step)
{
    int first = g->crowd.fleeing_squads;
    g->kernels->move_squads(g->model, g->traits + first, g->crowd.squads - first, depth_of(g, step),
                            &g->root.vehicle, (step <= 0 ? g->root_targets : g->rest) + first,
                            g->rest + first);
}

static squad *fleeing_after(guide *g, int step, int parent)
{
    return g->fleeing[step & 1] + parent * g->crowd.fleeing_squads;
}

/* Lists the ways to go on from beams[step][parent]: `only`, or each action not far riskier than the safest.
 */
static void branch(guide *g, int step, int parent, int only)
{
    const sequence *from = &g->beams[step & 1][parent];
    guide_outcome *outcomes = g->outcomes[parent];
    squad *moved = fleeing_after(g, step, parent);
    float weight = powf(DISCOUNT, (float)depth_of(g, step));
    g->kernels->move_squads(g->model, g->traits, g->crowd.fleeing_squads, depth_of(g, step), &from->vehicle,
                            from->fleeing, moved);
    g->kernels->fly_each(g->model, &from->vehicle, g->states->fix_precision, outcomes);
    g->crowd.fleeing = moved;
    float least_risk = least_risk_of(outcomes);
    for (int action = 0; action < MISSION_ACTIONS; action++) {
        guide_outcome *outcome = &outcomes[action];
        if (only == ANY_ACTION ? outcome->risk_cost > least_risk + RISK_TOLERANCE : action != only)
            continue;
        outcome->miss_cost = outcome->cost_to_go = 0;
        if (!g->course.is_errand)
            g->kernels->score(g->model, &g->crowd, from->sightings, detours_after(g, &outcome->vehicle),
                              outcome);
        float cost = from->cost + weight * (outcome->risk_cost + outcome->miss_cost +
                                            straying_cost(g, step, &outcome->vehicle));
        float rank = -clamp(-cost - weight * outcome->cost_to_go, -1e30f, -1e-30f); /* NaN is the worst */
        g->candidates[0][g->candidate_count++] = (candidate){rank, cost, (uint16_t)parent, (uint16_t)action};
    }
}

static void extend(guide *g, int step, const candidate *c, int slot)
{
    const sequence *from = &g->beams[step & 1][c->parent];
    sequence *to = &g->beams[~step & 1][slot];
    float *sightings = g->sightings[step & 1] + slot * g->crowd.squads * SQUAD;
    *to = *from;
    to->vehicle = g->outcomes[c->parent][c->action].vehicle;
    to->fleeing = g->crowd.fleeing = fleeing_after(g, step, c->parent);
    to->sightings = sightings, to->cost = c->cost, to->rank = c->rank;
    if (step >= 0)
        to->actions[step] = (uint8_t)c->action;
    g->kernels->tally(g->model, &g->crowd, from->sightings, &to->vehicle, sightings);
}

/* Sets `root` to the end of the committed action, or to the present. */
static void find_root(guide *g)
{
    g->root = (sequence){vehicle_of(g->states), g->root_targets, g->root_sightings, 0, 0, {0}};
    if (g->committed < 0)
        return;
    g->beams[1][0] = g->root, g->candidate_count = 0;
    move_the_rest(g, -1);
    branch(g, -1, 0, g->committed);
    extend(g, -1, g->candidates[0], 0);
    for (int i = 0; i < g->crowd.squads; i++)
        g->root_targets[i] = i < g->crowd.fleeing_squads ? g->beams[0][0].fleeing[i] : g->rest[i];
    memcpy(g->root_sightings, g->beams[0][0].sightings, sizeof(float) * SQUAD * (size_t)g->crowd.squads);
    g->root.vehicle = g->beams[0][0].vehicle;
}

static uint32_t planned(const mission_model *model, int plan, int step)
{
    return step < MISSION_MAX_HORIZON ? model->plans[step] >> 4 * plan & 15 : HOVER;
}

static void offer(guide *g, const sequence *plan)
{
    mission_model *model = g->model;
    int first = plan->actions[0];
    if (!(plan->rank < g->plan_costs[first]))
        return;
    g->plan_costs[first] = plan->rank;
    for (int step = 0; step < model->settings.horizon; step++)
        model->plans[step] ^= (planned(model, first, step) ^ plan->actions[step]) << 4 * first;
    memcpy(model->detours_after[first], detours_after(g, &plan->vehicle), DETOUR_ROW);
    if (plan->rank < g->plan_costs[model->best_plan])
        model->best_plan = first;
}

static void score_plans(guide *g)
{
    int horizon = g->model->settings.horizon;
    for (int first = 0; first < MISSION_ACTIONS; first++)
        g->beams[0][first] = g->root, g->plan_costs[first] = INFINITY;
    for (int step = 0; step < horizon; step++) {
        move_the_rest(g, step);
        for (int first = 0; first < MISSION_ACTIONS; first++) {
            g->candidate_count = 0;
            branch(g, step, first, step ? (int)planned(g->model, first, step) : first);
            extend(g, step, g->candidates[0], first);
        }
    }
    for (int first = 0; first < MISSION_ACTIONS; first++)
        offer(g, &g->beams[horizon & 1][first]);
}

void guide_aim(guide *g, int committed)
{
    mission_model *model = g->model;
    g->committed = committed;
    /* Plans that began a step earlier give way to the tail of the one that was flown. */
    if (model->plans_start < depth_of(g, 0)) {
        int flown = committed >= 0 ? committed : model->best_plan;
        for (int step = 0; step < MISSION_MAX_HORIZON; step++)
            model->plans[step] = planned(model, flown, step + 1) * 0x1111111u;
    }
    model->plans_start = depth_of(g, 0);
}

void guide_begin(guide *g, int width, int squads)
{
    muster(g, squads);
    find_root(g);
    score_plans(g);
    g->width = width, g->size = 1, g->beams[0][0] = g->root;
    g->step = g->branched = g->candidate_count = 0;
}

static uint32_t lattice(float offset, float spacing)
{
    return (uint32_t)clamp(offset / spacing + 512.5f, 0, 1023);
}

/* True for the first sequence of a step that would come to rest at this point of the action lattice. */
static bool claim_place(guide *g, const guide_vehicle *v)
{
    const mission_settings *s = &g->model->settings;
    const guide_vehicle *root = &g->root.vehicle;
    float dx = v->x - root->x + s->travel_carry * (v->velocity_x - root->velocity_x);
    float dy = v->y - root->y + s->travel_carry * (v->velocity_y - root->velocity_y);
    uint32_t place = lattice(dx * s->forward_x + dy * s->forward_y, s->speed) +
                     lattice(dy * s->forward_x - dx * s->forward_y, s->speed) * 29 +
                     lattice(v->z - root->z, s->climb) * 853;
    bool is_free = !g->claims[place % PLACES];
    g->claims[place % PLACES] = true;
    return is_free;
}

/* One sequence for each place keeps the beam spread out; each first action keeps its best too. */
static void prune(guide *g)
{
    const candidate *order = sorted(g, g->candidate_count);
    uint32_t firsts = 0;
    int kept = 0;
    memset(g->claims, 0, sizeof g->claims);
    for (const candidate *c = order; c < order + g->candidate_count; c++) {
        int first = g->step ? g->beams[g->step & 1][c->parent].actions[0] : c->action;
        bool has_place = kept < g->width && claim_place(g, &g->outcomes[c->parent][c->action].vehicle);
        if (!has_place && firsts >> first & 1)
            continue;
        firsts |= 1u << first;
        extend(g, g->step, c, kept++);
    }
    g->size = kept, g->step++;
    g->branched = g->candidate_count = 0;
}

bool guide_continue(guide *g, double deadline_s)
{
    while (g->step < g->model->settings.horizon) {
        if (g->branched % 4 == 0 && abt_clock_s() > deadline_s)
            return false;
        if (!g->branched)
            move_the_rest(g, g->step);
        branch(g, g->step, g->branched++, ANY_ACTION);
        if (g->branched == g->size)
            prune(g);
    }
    for (int i = 0; i < g->size; i++)
        offer(g, &g->beams[g->step & 1][i]);
    return true;
}
