/* The watch as a problem for PUMA. Macro-actions fly to a mode, fly to the junction ahead of one and wait for
 * it, or hover. Every line of play ends at the same horizon, so long and short ones compare fairly. */
#include <stddef.h>
#include <stdlib.h>

#include "../solver/abt.h"
#include "forecast.h"

enum { HOVER, TO_MODE, TO_JUNCTION, HEADING };
enum { HEADINGS = 8, LONG_HOVER = 3, MODES_PROPOSED = 12, MAX_DEPTH = 6, LEAST_HALVED = 2 };
static const float SETTLED = 0.1f;  /* a mode with this share unseen has been looked at */
static const float STANDOFF = 0.6f; /* of the view's reach: near enough to see well */
static const float VALUE_SPREAD = 1;

static int32_t goal_of(int kind, int target, int index) { return kind << 8 | target << 4 | index; }

static int kind_in(int32_t goal) { return goal >> 8; }

static int target_in(int32_t goal) { return goal >> 4 & 15; }

static int index_in(int32_t goal) { return goal & 15; }

static float steps_to_see(const watch *w, watch_point vehicle, const watch_mode *m)
{
    float standoff = STANDOFF * watch_view_reach(w) / w->settings.speed;
    return most(watch_steps_between(w, vehicle, (watch_point){m->x, m->y}) - standoff, 0);
}

/* Where the mode will be when the vehicle can first see it, or the junction that it reaches before that. */
static watch_point meeting_place(const watch *w, watch_point vehicle, watch_mode m)
{
    for (int steps = 1; steps <= w->settings.horizon; steps++) {
        watch_drive(w, &m);
        if (watch_at_junction(w, &m) || steps_to_see(w, vehicle, &m) <= (float)steps)
            break;
    }
    return (watch_point){m.x, m.y};
}

/* It stops short, since all the branches can be seen from there. */
static watch_point junction_post(const watch *w, watch_point vehicle, const watch_mode *m)
{
    const watch_road *road = &w->lanes[m->road].ends;
    float dx = road->x1 - vehicle.x, dy = road->y1 - vehicle.y;
    float share = most(1 - STANDOFF * watch_view_reach(w) / most(length_of(dx, dy), 1e-6f), 0);
    return (watch_point){vehicle.x + share * dx, vehicle.y + share * dy};
}

static watch_point aim_of(const watch *w, const outlook *o, int32_t goal)
{
    const watch_mode *m = &o->targets[target_in(goal)].at[index_in(goal)].mode;
    float angle = 6.2831853f * (float)index_in(goal) / HEADINGS, speed = w->settings.speed;
    switch (kind_in(goal)) {
    case TO_MODE:
        return meeting_place(w, o->vehicle, *m);
    case TO_JUNCTION:
        return junction_post(w, o->vehicle, m);
    case HEADING:
        return (watch_point){o->vehicle.x + speed * cosf(angle), o->vehicle.y + speed * sinf(angle)};
    default:
        return o->vehicle;
    }
}

/* Flies `o` on, and returns the cost, with `discount` carried along. */
static float follow(const watch *w, outlook *o, puma_macro macro, float *discount)
{
    const int kind = kind_in(macro.goal);
    const component *c = &o->targets[target_in(macro.goal)].at[index_in(macro.goal)];
    const int road = kind == TO_JUNCTION ? c->mode.road : WATCH_NO_ROAD;
    const watch_point aim = aim_of(w, o, macro.goal);
    float cost = 0;
    for (int steps = 0; steps < macro.steps && o->step < w->settings.horizon; steps++) {
        bool arrives = watch_steps_between(w, o->vehicle, aim) <= 1;
        cost += *discount * watch_forecast_step(w, o, aim);
        *discount *= w->settings.discount;
        if (kind == TO_MODE && (arrives || c->unseen < SETTLED))
            break;
        if (kind == TO_JUNCTION && arrives && c->mode.road != road)
            break;
    }
    return cost;
}

/* What a look at the mode would save on each step. */
static float worth_of(const watch *w, int target, const component *c, watch_point open_mean)
{
    float confusion = c->open * (squared(c->mode.x - open_mean.x) + squared(c->mode.y - open_mean.y));
    return c->mode.weight *
           (w->importance[target] * (watch_mode_trace(w, target, &c->mode) + confusion) + w->prize[target]);
}

static int propose_steps(puma_macro *macros)
{
    macros[0] = (puma_macro){goal_of(HOVER, 0, 0), 1};
    for (int i = 0; i < HEADINGS; i++)
        macros[1 + i] = (puma_macro){goal_of(HEADING, 0, i), 1};
    return 1 + HEADINGS;
}

/* A mode, and how soon to try flying to it. */
typedef struct {
    float promise;
    int target, index;
} candidate;

static int most_promising_first(const void *one, const void *other)
{
    const candidate *a = one, *b = other;
    if (a->promise != b->promise)
        return a->promise < b->promise ? 1 : -1;
    return goal_of(TO_MODE, a->target, a->index) - goal_of(TO_MODE, b->target, b->index);
}

static bool nears_junction(const watch *w, const watch_mode *m)
{
    return m->road >= 0 && w->lanes[m->road].ends.next_count > 1 &&
           w->lanes[m->road].length - m->arc < m->speed * (float)w->settings.horizon / 2;
}

static int propose(void *model, const void *belief, uint32_t seed, puma_macro *macros)
{
    const watch *w = model;
    const outlook *o = belief;
    (void)seed;
    if (w->settings.single_steps)
        return propose_steps(macros);
    candidate modes[WATCH_MAX_TARGETS * WATCH_MAX_MODES];
    int listed = 0, count = 0;
    for (int t = 0; t < w->targets; t++) {
        watch_point mean;
        watch_open_mean(&o->targets[t], &mean);
        for (int i = 0; i < o->targets[t].count; i++) {
            const component *c = &o->targets[t].at[i];
            float steps = steps_to_see(w, o->vehicle, &c->mode);
            modes[listed++] = (candidate){worth_of(w, t, c, mean) / (1 + steps), t, i};
        }
    }
    qsort(modes, (size_t)listed, sizeof *modes, most_promising_first);
    for (int rank = 0; rank < listed && rank < MODES_PROPOSED; rank++) {
        int t = modes[rank].target, i = modes[rank].index;
        macros[count++] = (puma_macro){goal_of(TO_MODE, t, i), PUMA_WHOLE};
        if (rank == 0)
            macros[count++] = (puma_macro){goal_of(HOVER, 0, 0), LONG_HOVER};
        if (nears_junction(w, &o->targets[t].at[i].mode))
            macros[count++] = (puma_macro){goal_of(TO_JUNCTION, t, i), PUMA_WHOLE};
    }
    return count;
}

/* Beyond the horizon, each mode grows unseen for as long as the vehicle would take to reach it. */
static float cost_beyond(const watch *w, const outlook *o)
{
    float cost = 0;
    for (int t = 0; t < w->targets; t++) {
        watch_point mean;
        watch_open_mean(&o->targets[t], &mean);
        for (int i = 0; i < o->targets[t].count; i++) {
            component c = o->targets[t].at[i];
            float steps = steps_to_see(w, o->vehicle, &c.mode);
            const pbd_matrix now = matrix_of(c.mode.covariance);
            const pbd_transfer *coast = &w->coasts[t][kind_of(&c.mode)][(int)least(steps / 2, COASTS - 1)];
            const pbd_matrix midway = pbd_transfer_apply(coast, &now);
            store_matrix(c.mode.covariance, &midway);
            cost += steps * worth_of(w, t, &c, mean);
        }
    }
    return cost;
}

static puma_flight fly(void *model, const void *belief, puma_macro macro, void *forecast)
{
    watch *w = model;
    const outlook *from = belief;
    outlook *o = forecast;
    float discount = 1;
    /* With many modes, one refinement can outlast the whole budget. */
    if (w->has_flown && abt_clock_s() > w->deadline_s)
        return (puma_flight){.steps = -1};
    w->has_flown = true;
    watch_copy_outlook(w, o, from);
    float cost = follow(w, o, macro, &discount);
    if (o->step == w->settings.horizon)
        return (puma_flight){-cost - discount * cost_beyond(w, o), o->step - from->step, 0};
    return (puma_flight){-cost, o->step - from->step, watch_count_outcomes(w, o)};
}

static float draw(void *model, const void *forecast, int index, uint32_t seed, void *belief)
{
    return watch_draw_outcome(model, forecast, index, seed, belief);
}

/* The cost of always flying to the mode that is most worth a look. */
static float leaf(void *model, const void *belief)
{
    const watch *w = model;
    outlook o;
    float cost = 0, discount = 1;
    watch_copy_outlook(w, &o, belief);
    while (o.step < w->settings.horizon) {
        puma_macro macro = {goal_of(HOVER, 0, 0), PUMA_WHOLE};
        float best = 0;
        for (int t = 0; t < w->targets; t++) {
            watch_point mean;
            watch_open_mean(&o.targets[t], &mean);
            for (int i = 0; i < o.targets[t].count; i++) {
                component *c = &o.targets[t].at[i];
                float worth = worth_of(w, t, c, mean);
                if (w->prize[t] > 0)
                    worth /= 1 + steps_to_see(w, o.vehicle, &c->mode);
                c->unseen = 1;
                if (worth > best)
                    best = worth, macro.goal = goal_of(TO_MODE, t, i);
            }
        }
        cost += follow(w, &o, macro, &discount);
    }
    return -cost - discount * cost_beyond(w, &o);
}

bool watch_search_create(watch *w)
{
    const int bytes = (int)(offsetof(outlook, targets) + (size_t)w->targets * sizeof(mixture));
    const puma_problem problem = {.model = w,
                                  .propose = propose,
                                  .fly = fly,
                                  .draw = draw,
                                  .leaf = leaf,
                                  .belief_bytes = bytes,
                                  .forecast_bytes = bytes,
                                  .discount = w->settings.discount,
                                  .value_spread = VALUE_SPREAD,
                                  .max_depth = MAX_DEPTH,
                                  .least_halved = LEAST_HALVED,
                                  .leaf_is_floor = true};
    w->search = puma_create(&problem, w->settings.max_beliefs);
    return w->search != NULL;
}

void watch_begin(watch *w, watch_point vehicle, const float *importance, const float *prize, uint32_t seed)
{
    for (int t = 0; t < w->targets; t++)
        w->importance[t] = importance[t], w->prize[t] = prize[t];
    watch_copy_outlook(w, &w->root, &w->now);
    w->root.vehicle = vehicle, w->has_flown = false;
    puma_begin(w->search, &w->root, seed);
}

int64_t watch_refine(watch *w, int64_t refinements, double budget_s)
{
    w->deadline_s = abt_clock_s() + budget_s;
    return puma_refine(w->search, refinements, w->deadline_s);
}

watch_point watch_aim(const watch *w)
{
    puma_choice best;
    return puma_best_line(w->search, 1, &best) ? aim_of(w, &w->root, best.macro.goal) : w->root.vehicle;
}
