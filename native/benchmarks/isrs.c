/* ISRS as a problem for the macro-action search. The three planners differ only in what they propose.
 *
 * The real belief follows Bayes. In the search, PBD gives the variance of each rock's future mean, and the
 * draws are the two points with that mean and variance: unlike a Gaussian they stay within 0 to 1, and they
 * are exact at a beacon. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../puma/puma.h"
#include "isrs_route.h"

enum { MAX_BELIEFS = 1 << 17, BRANCHING_ROCKS = 3, DRAWN_GOALS = 20, FIRST_MACROS = 8 };
enum { FIRST_SHAKES = 200, SHAKES_AFTER_NEWS = 20, SHAKES = 1 };
enum { DIAGONAL, ACROSS_FIRST, ALONG_FIRST, PATHS }; /* of the shortest paths, which pass different beacons */
enum { SAMPLING = -1 };                              /* any other goal is a cell and a path */
_Static_assert(DRAWN_GOALS *PATHS + 2 <= PUMA_MAX_MACROS && 2 * ISRS_MAX_ROCKS + 2 <= PUMA_MAX_MACROS,
               "too many macros");
static const float NEWS = 0.3f;            /* a change in a rock's chance */
static const float WORTH_A_BRANCH = 0.02f; /* the share of a rock's variance that a macro-action removes */
static const float VALUE_SPREAD = 0.5f;    /* as a share of the leaf value */

struct isrs {
    isrs_map map;
    int planner;
    uint32_t seed;
    double half_efficiency_distance, chance[ISRS_MAX_ROCKS];
    isrs_belief now;
    int shakes_due; /* 0 once this step's search has begun */
    float unit;     /* of value in the search: the root's leaf value, so that one spread suits every layout */
    puma *search;
    float information[ISRS_MAX_SIZE][ISRS_MAX_SIZE]; /* J of one reading, by the offset from its beacon */
};

typedef struct {
    isrs_belief mean;
    int count, rock[BRANCHING_ROCKS];
    float pull[BRANCHING_ROCKS]; /* the share of the way to 0 or 1 that the chance moves */
} forecast;

static int goal_at(int x, int y, int path) { return x | y << 8 | path << 16; }
static int goal_of(const isrs *r, int stop, int path)
{
    return goal_at(r->map.x[stop], r->map.y[stop], path);
}

/* The next action towards a goal, or -1 on arrival. */
static int action_towards(int goal, int x, int y)
{
    if (goal == SAMPLING)
        return ROVER_SAMPLE;
    int east = (goal & 255) - x, north = (goal >> 8 & 255) - y, path = goal >> 16;
    if (east && (!north || path == ACROSS_FIRST || (path == DIAGONAL && abs(east) >= abs(north))))
        return east > 0 ? ROVER_EAST : ROVER_WEST;
    return north > 0 ? ROVER_NORTH : north < 0 ? ROVER_SOUTH : -1;
}

static void move(isrs_belief *b, int action)
{
    b->x += (action == ROVER_EAST) - (action == ROVER_WEST);
    b->y += (action == ROVER_NORTH) - (action == ROVER_SOUTH);
}

static bool on_grid(int size, int x, int y) { return x >= 0 && y >= 0 && x < size && y < size; }

static int rock_under(const isrs *r, const isrs_belief *b)
{
    for (int i = 0; i < r->map.rocks; i++)
        if (r->map.x[i] == b->x && r->map.y[i] == b->y)
            return i;
    return -1;
}

static int steps_to(const isrs *r, const isrs_belief *b, int stop)
{
    return abs(r->map.x[stop] - b->x) + abs(r->map.y[stop] - b->y);
}

static int list_moves(const isrs *r, const isrs_belief *b, int *goals)
{
    int count = 0;
    for (int action = ROVER_NORTH; action <= ROVER_WEST; action++) {
        isrs_belief next = *b;
        move(&next, action);
        if (action == ROVER_EAST || on_grid(r->map.size, next.x, next.y))
            goals[count++] = goal_at(next.x, next.y, DIAGONAL);
    }
    return count;
}

/* What a rock may pay, or what its beacon's news may add to that, discounted from here. A rock's chance is
 * cubed because sampling pays only when it is high. */
static float promise_of(const isrs *r, const isrs_belief *b, int stop)
{
    int rock = stop % ISRS_BEACON, steps = steps_to(r, b, stop);
    if (rock >= r->map.rocks || steps == 0)
        return 0;
    float chance = b->chance[rock];
    if (stop < ISRS_BEACON)
        return chance > 0.5f || isrs_in_doubt(chance) ? r->map.discount[steps] * chance * chance * chance : 0;
    if (!isrs_in_doubt(chance))
        return 0;
    return r->map.discount[steps] * r->map.leg_discount[stop][rock] * fminf(chance, 1 - chance);
}

/* Sub-goals with any promise, best first: the route's next stop, then by promise, which `seed` jitters if
 * set. */
static int list_stops(const isrs *r, const isrs_belief *b, uint32_t *seed, int *stops)
{
    float score[ISRS_STOPS];
    int count = 0;
    for (int stop = 0; stop < ISRS_STOPS; stop++) {
        float promise = promise_of(r, b, stop);
        if (!(promise > 0))
            continue;
        /* Sorting on this draws without replacement, in proportion to promise. */
        if (seed)
            promise /= -logf(next_unit(seed) * 0.999f + 0.0005f);
        if (b->route.count > 0 && b->route.stops[0] == stop)
            promise = INFINITY;
        int at = count++;
        for (; at > 0 && score[at - 1] < promise; at--)
            score[at] = score[at - 1], stops[at] = stops[at - 1];
        score[at] = promise, stops[at] = stop;
    }
    return count;
}

static int list_macros(const isrs *r, const isrs_belief *b, uint32_t seed, int *goals)
{
    bool drawn = r->planner == ISRS_PUMA;
    int stops[ISRS_STOPS], count = 0, listed = list_stops(r, b, drawn ? &seed : NULL, stops);
    int way_out = goal_at(r->map.size, b->y, DIAGONAL);
    if (b->route.count == 0)
        goals[count++] = way_out;
    /* Only the first macro-action is really flown, so only there is the choice of path worth the breadth. */
    bool at_root = b->x == r->now.x && b->y == r->now.y;
    for (int i = 0; i < listed && !(drawn && i == DRAWN_GOALS); i++) {
        bool turns = r->map.x[stops[i]] != b->x && r->map.y[stops[i]] != b->y;
        for (int path = 0; path < (drawn && at_root && turns ? PATHS : 1); path++)
            goals[count++] = goal_of(r, stops[i], path);
    }
    if (b->route.count > 0)
        goals[count++] = way_out;
    return count;
}

static int propose(void *model, const void *belief, uint32_t seed, puma_macro *macros)
{
    const isrs *r = model;
    const isrs_belief *b = belief;
    int goals[PUMA_MAX_MACROS], count = 0, rock = rock_under(r, b);
    if (rock >= 0 && b->chance[rock] > 0.5f)
        goals[count++] = SAMPLING;
    if (count == 0 || isrs_in_doubt(b->chance[rock]))
        count += r->planner == ISRS_NAIVE ? list_moves(r, b, goals + count)
                                          : list_macros(r, b, seed, goals + count);
    for (int i = 0; i < count; i++)
        macros[i] = (puma_macro){goals[i], PUMA_WHOLE};
    return count;
}

/* Keeps the rocks that the readings say most about; the others' means stay put. */
static void note_branching(forecast *f, int rock, float information)
{
    double variance = f->mean.chance[rock] * (1 - f->mean.chance[rock]);
    if (!isrs_in_doubt(f->mean.chance[rock]) || information * variance < WORTH_A_BRANCH)
        return;
    pbd_transfer readings = {.size = 1, .carry = {{{1}}}, .information = {{{information}}}};
    double left = pbd_transfer_apply(&readings, &(pbd_matrix){{{variance}}}).at[0][0];
    float pull = (float)sqrt(1 - left / variance);
    int at = f->count;
    if (at == BRANCHING_ROCKS && pull <= f->pull[--at])
        return;
    f->count = at + 1;
    for (; at > 0 && f->pull[at - 1] < pull; at--)
        f->pull[at] = f->pull[at - 1], f->rock[at] = f->rock[at - 1];
    f->pull[at] = pull, f->rock[at] = rock;
}

static puma_flight fly(void *model, const void *belief, puma_macro macro, void *into)
{
    const isrs *r = model;
    forecast *f = into;
    *f = (forecast){.mean = *(const isrs_belief *)belief};
    isrs_belief *b = &f->mean;
    puma_flight flight = {0};
    float information[ISRS_MAX_ROCKS] = {0}; /* rocks do not change, so joining transfers just adds their J */
    if (macro.goal == SAMPLING) {
        int rock = rock_under(r, b);
        flight.reward = ISRS_PRIZE * (2 * b->chance[rock] - 1) / r->unit;
        b->chance[rock] = 0;
        macro.steps = 1;
    }
    for (int action; flight.steps < macro.steps && (action = action_towards(macro.goal, b->x, b->y)) >= 0;) {
        move(b, action);
        if (b->x == r->map.size)
            return (puma_flight){ISRS_EXIT_PRIZE * r->map.discount[flight.steps] / r->unit, flight.steps + 1,
                                 0};
        flight.steps++;
        for (int i = 0; i < r->map.rocks; i++)
            information[i] +=
                r->information[abs(r->map.x[ISRS_BEACON + i] - b->x)][abs(r->map.y[ISRS_BEACON + i] - b->y)];
    }
    for (int i = 0; i < r->map.rocks; i++)
        note_branching(f, i, information[i]);
    flight.draws = 1 << f->count;
    return flight;
}

static float draw(void *model, const void *from, int index, uint32_t seed, void *belief)
{
    const forecast *f = from;
    isrs_belief *b = memcpy(belief, &f->mean, sizeof *b);
    float weight = 1;
    (void)seed;
    for (int i = 0; i < f->count; i++) {
        float *chance = &b->chance[f->rock[i]], good = (float)(index >> i & 1);
        weight *= good ? *chance : 1 - *chance;
        *chance += f->pull[i] * (good - *chance);
    }
    isrs_route_mend(&((const isrs *)model)->map, b);
    return weight;
}

static float leaf(void *model, const void *belief)
{
    return ((const isrs_belief *)belief)->value / ((const isrs *)model)->unit;
}

static double efficiency_at(const isrs *r, int east, int north)
{
    return exp2(-hypot(east, north) / r->half_efficiency_distance);
}

static bool in_range(const isrs_layout *l)
{
    bool fits = l->size <= ISRS_MAX_SIZE && l->rocks >= 0 && l->rocks <= ISRS_MAX_ROCKS &&
                on_grid(l->size, l->start_x, l->start_y) && l->half_efficiency_distance > 0 &&
                l->discount >= 0.9f && l->discount <= 1;
    for (int i = 0; fits && i < l->rocks; i++) {
        fits =
            on_grid(l->size, l->rock_x[i], l->rock_y[i]) && on_grid(l->size, l->beacon_x[i], l->beacon_y[i]);
        for (int j = 0; j < i; j++)
            fits &= l->rock_x[i] != l->rock_x[j] || l->rock_y[i] != l->rock_y[j];
    }
    return fits;
}

isrs *isrs_create(const isrs_layout *layout, int planner, bool leaf_senses, uint32_t seed)
{
    isrs *r = in_range(layout) && planner >= ISRS_PUMA && planner <= ISRS_NAIVE ? calloc(1, sizeof *r) : NULL;
    if (!r)
        return NULL;
    isrs_map_fill(&r->map, layout, leaf_senses);
    r->planner = planner;
    r->seed = seed;
    r->half_efficiency_distance = layout->half_efficiency_distance;
    r->now = (isrs_belief){.x = layout->start_x, .y = layout->start_y};
    r->shakes_due = FIRST_SHAKES;
    for (int i = 0; i < layout->rocks; i++)
        r->chance[i] = r->now.chance[i] = 0.5f;
    for (int east = 0; east < layout->size; east++)
        for (int north = 0; north < layout->size; north++) {
            /* For a rock that is simply good or bad, this noise is the same at every mean. */
            double efficiency = efficiency_at(r, east, north);
            double information = efficiency * efficiency / pbd_bit_noise(0.5, 0.25, efficiency);
            r->information[east][north] = information > 1e-12 ? (float)information : 0; /* no denormals */
        }
    puma_problem problem = {.model = r,
                            .propose = propose,
                            .fly = fly,
                            .draw = draw,
                            .leaf = leaf,
                            .belief_bytes = sizeof(isrs_belief),
                            .forecast_bytes = sizeof(forecast),
                            .discount = layout->discount,
                            .value_spread = VALUE_SPREAD,
                            .max_depth = 64,
                            .least_halved = planner == ISRS_PUMA ? 2 : PUMA_WHOLE,
                            .first_macros = FIRST_MACROS,
                            .first_draws = 1 << BRANCHING_ROCKS,
                            .leaf_is_floor = true};
    r->search = puma_create(&problem, MAX_BELIEFS);
    if (r->search)
        return r;
    free(r);
    return NULL;
}

void isrs_destroy(isrs *r)
{
    if (r)
        puma_destroy(r->search);
    free(r);
}

bool isrs_think(isrs *r, int refinements)
{
    if (r->shakes_due) {
        isrs_route_improve(&r->map, &r->now, r->shakes_due, &r->seed);
        r->shakes_due = 0;
        r->unit = r->now.value;
        puma_begin(r->search, &r->now, next_bits(&r->seed));
    }
    return puma_refine(r->search, refinements, INFINITY) >= (refinements > 1 ? refinements : 1);
}

int isrs_action(isrs *r)
{
    puma_choice best;
    if (r->shakes_due)
        isrs_think(r, 1);
    return puma_best_line(r->search, 1, &best) ? action_towards(best.macro.goal, r->now.x, r->now.y)
                                               : ROVER_EAST;
}

bool isrs_update(isrs *r, int action, uint32_t looks_good)
{
    isrs_belief next = r->now;
    int rock = rock_under(r, &next);
    move(&next, action);
    if (action < 0 || action > ROVER_SAMPLE || !on_grid(r->map.size, next.x, next.y) ||
        (action == ROVER_SAMPLE && rock < 0))
        return false;
    if (action == ROVER_SAMPLE)
        r->chance[rock] = 0;
    r->shakes_due = r->shakes_due > SHAKES ? r->shakes_due : SHAKES;
    for (int i = 0; i < r->map.rocks; i++) {
        double efficiency =
            efficiency_at(r, r->map.x[ISRS_BEACON + i] - next.x, r->map.y[ISRS_BEACON + i] - next.y);
        double if_good = 0.5 + (looks_good >> i & 1 ? 0.5 : -0.5) * efficiency;
        double good = r->chance[i] * if_good, bad = (1 - r->chance[i]) * (1 - if_good);
        r->chance[i] = good + bad > 0 ? good / (good + bad) : if_good;
        if (fabs(r->chance[i] - next.chance[i]) > NEWS && r->shakes_due < SHAKES_AFTER_NEWS)
            r->shakes_due = SHAKES_AFTER_NEWS;
        next.chance[i] = (float)r->chance[i];
    }
    r->now = next;
    return true;
}

double isrs_chance(const isrs *r, int rock)
{
    return rock >= 0 && rock < r->map.rocks ? r->chance[rock] : -1;
}
