#include "forecast.h"

#include <string.h>

static const float LEAST_CHANCE = 0.01f, LEAST_OUTCOME = 0.03f;
static const float DETOUR_SLOWING = 3; /* over what is too tall to cross, in place of the way round it */
static const float TELLING_SPREAD =
    0.3f; /* of the view's reach: a mean that varies less is not worth drawing */

void watch_copy_outlook(const watch *w, outlook *to, const outlook *from)
{
    to->vehicle = from->vehicle, to->step = from->step;
    for (int t = 0; t < w->targets; t++) {
        to->targets[t].count = from->targets[t].count;
        memcpy(to->targets[t].at, from->targets[t].at, (size_t)from->targets[t].count * sizeof(component));
    }
}

float watch_steps_between(const watch *w, watch_point from, watch_point to)
{
    const watch_settings *s = &w->settings;
    float dx = to.x - from.x, dy = to.y - from.y;
    if (!s->on_axes)
        return length_of(dx, dy) / s->speed;
    return (fabsf(dx * s->forward_x + dy * s->forward_y) + fabsf(dy * s->forward_x - dx * s->forward_y)) /
           s->speed;
}

float watch_open_mean(const mixture *belief, watch_point *mean)
{
    float sum = 0, x = 0, y = 0;
    for (const component *c = belief->at; c < belief->at + belief->count; c++) {
        float weight = c->mode.weight * c->open;
        sum += weight, x += weight * c->mode.x, y += weight * c->mode.y;
    }
    *mean = sum > 1e-20f ? (watch_point){x / sum, y / sum} : (watch_point){0, 0};
    return sum;
}

float watch_expected_trace(const watch *w, int target, const mixture *belief)
{
    watch_point mean;
    float trace = 0;
    watch_open_mean(belief, &mean);
    for (const component *c = belief->at; c < belief->at + belief->count; c++)
        trace += c->mode.weight * (watch_mode_trace(w, target, &c->mode) +
                                   c->open * (squared(c->mode.x - mean.x) + squared(c->mode.y - mean.y)));
    return trace;
}

/* The first branch keeps the mode's place in the list, and the weight of any that there is no room for. */
static void split(const watch *w, mixture *belief, component *c)
{
    const watch_mode whole = c->mode;
    c->mode = watch_turned(w, &whole, 0), c->open = 1;
    for (int k = 1; k < w->lanes[whole.road].ends.next_count; k++) {
        watch_mode branch = watch_turned(w, &whole, k);
        if (belief->count == WATCH_MAX_MODES) {
            c->mode.weight += branch.weight;
            continue;
        }
        belief->at[belief->count] = *c;
        belief->at[belief->count++].mode = branch;
    }
}

/* PBD's update, in proportion to the chance of a sighting. Returns that chance. */
static float look(const watch *w, component *c, watch_point vehicle)
{
    const watch_settings *s = &w->settings;
    watch_mode *m = &c->mode;
    float chance = watch_chance_seen(w, m, vehicle, s->height);
    if (chance < LEAST_CHANCE)
        return 0;
    float range = length_of(length_of(m->x - vehicle.x, m->y - vehicle.y), s->height);
    const pbd_sensor sensor = place_sensor(s->near_sigma + s->sigma_per_m * range, 0);
    pbd_belief b = {.size = 2, .covariance = matrix_of(m->covariance)};
    pbd_expect(&b, &sensor);
    float learnt[3];
    store_matrix(learnt, &b.spread);
    for (int i = 0; i < 3; i++)
        m->covariance[i] -= chance * learnt[i], c->spread[i] += chance * learnt[i];
    c->open *= 1 - chance, c->unseen *= 1 - chance;
    return chance;
}

static float fly_towards(const watch *w, watch_point *vehicle, watch_point aim)
{
    float steps = watch_steps_between(w, *vehicle, aim);
    float top = watch_height_at(w, vehicle->x, vehicle->y);
    float share = 1 / most(steps * (top < INFINITY && top > w->settings.height ? DETOUR_SLOWING : 1), 1);
    vehicle->x += share * (aim.x - vehicle->x), vehicle->y += share * (aim.y - vehicle->y);
    return least(steps, 1) * w->settings.speed;
}

float watch_forecast_step(const watch *w, outlook *o, watch_point aim)
{
    float cost = w->settings.distance_cost * fly_towards(w, &o->vehicle, aim);
    o->step++;
    for (int t = 0; t < w->targets; t++) {
        mixture *belief = &o->targets[t];
        for (int i = belief->count; i--;) {
            component *c = &belief->at[i];
            watch_diffuse(w, t, c);
            watch_drive(w, &c->mode);
            if (watch_at_junction(w, &c->mode))
                split(w, belief, c);
        }
        for (component *c = belief->at; c < belief->at + belief->count; c++)
            cost -= w->prize[t] * c->mode.weight * look(w, c, o->vehicle);
        cost += w->importance[t] * watch_expected_trace(w, t, belief);
    }
    return cost;
}

/* Outcome i is a sighting in mode i, and the last is none. Returns how many are worth searching. */
static int chances_of(const mixture *belief, float *chances)
{
    watch_point mean;
    float sum = 0;
    int count = 0;
    for (int i = 0; i < belief->count; i++)
        chances[i] = belief->at[i].mode.weight * (1 - belief->at[i].open);
    chances[belief->count] = belief->count ? watch_open_mean(belief, &mean) : 1;
    for (int i = 0; i <= belief->count; i++) {
        chances[i] = chances[i] < LEAST_OUTCOME ? 0 : chances[i];
        sum += chances[i], count += chances[i] > 0;
    }
    for (int i = 0; i <= belief->count; i++)
        chances[i] /= sum;
    return count;
}

static bool is_telling(const watch *w, const component *c)
{
    return c->spread[0] > squared(TELLING_SPREAD * watch_view_reach(w));
}

/* Fewer where there are many modes, since each then takes long to value. A power of two. */
static int outcome_limit(const watch *w, const outlook *forecast)
{
    int modes = 0;
    for (int t = 0; t < w->targets; t++)
        modes += forecast->targets[t].count;
    return modes > 3 * WATCH_MAX_MODES ? 2 : modes > WATCH_MAX_MODES ? 4 : 8;
}

/* 0 if they cannot be listed, and have to be sampled. */
static int listed_outcomes(const watch *w, const outlook *forecast)
{
    float chances[WATCH_MAX_MODES + 1];
    int count = 1, limit = outcome_limit(w, forecast);
    for (int t = 0; t < w->targets && count <= limit; t++) {
        const mixture *belief = &forecast->targets[t];
        count *= chances_of(belief, chances);
        for (int i = 0; i < belief->count; i++)
            count *= !(chances[i] > 0 && is_telling(w, &belief->at[i]));
    }
    return count <= limit ? count : 0;
}

int watch_count_outcomes(const watch *w, const outlook *forecast)
{
    int listed = listed_outcomes(w, forecast);
    return listed ? listed : outcome_limit(w, forecast);
}

static float uniform(uint32_t *seed)
{
    uint32_t x = *seed += 0x9e3779b9u;
    x = (x ^ x >> 16) * 0x21f0aaadu;
    x = (x ^ x >> 15) * 0x735a2d97u;
    return ((float)(x >> 9) + 0.5f) / (float)(1 << 23);
}

static void draw_axis(const component *c, float scale, uint32_t *seed, float *place, float *speed)
{
    float radius = sqrtf(-2 * scale * logf(uniform(seed))), angle = 6.2831853f * uniform(seed);
    const double normals[2] = {radius * cosf(angle), radius * sinf(angle)};
    pbd_belief b = {.size = 2, .mean = {*place, *speed}, .spread = matrix_of(c->spread)};
    b = pbd_draw(&b, normals);
    *place = (float)b.mean[0], *speed = (float)b.mean[1];
}

/* The covariance and the spread are means over seen and unseen; the unseen share has learnt nothing. */
static component as_seen(const watch *w, const component *c, uint32_t *seed)
{
    component seen = {.mode = c->mode, .open = 1, .unseen = 1};
    watch_mode *m = &seen.mode;
    float excess = least(c->unseen / (1 - c->unseen), 0.9f * m->covariance[0] / most(c->spread[0], 1e-9f));
    m->weight = 1;
    m->covariance[0] -= excess * c->spread[0];
    m->covariance[2] = most(m->covariance[2] - excess * c->spread[2], 0);
    float bound = sqrtf(m->covariance[0] * m->covariance[2]);
    m->covariance[1] = least(most(m->covariance[1] - excess * c->spread[1], -bound), bound);
    if (!is_telling(w, c))
        return seen;
    if (m->road >= 0) {
        draw_axis(c, 1 + excess, seed, &m->arc, &m->speed);
        watch_place(w, m);
    } else {
        draw_axis(c, 1 + excess, seed, &m->x, &m->vx);
        draw_axis(c, 1 + excess, seed, &m->y, &m->vy);
    }
    return seen;
}

static void keep_unseen(const mixture *belief, mixture *unseen)
{
    watch_point mean;
    float sum = watch_open_mean(belief, &mean);
    unseen->count = 0;
    for (const component *c = belief->at; c < belief->at + belief->count; c++) {
        component kept = {.mode = c->mode, .open = 1, .unseen = 1};
        kept.mode.weight *= c->open / sum;
        if (kept.mode.weight < LEAST_CHANCE)
            continue;
        for (int i = 0; i < 3; i++)
            kept.mode.covariance[i] += c->spread[i] * least(c->unseen / c->open, 1);
        unseen->at[unseen->count++] = kept;
    }
}

float watch_draw_outcome(const watch *w, const outlook *forecast, int index, uint32_t seed, outlook *drawn)
{
    int limit = outcome_limit(w, forecast);
    bool listed = listed_outcomes(w, forecast) > 0;
    float weight = 1, chances[WATCH_MAX_MODES + 1];
    drawn->vehicle = forecast->vehicle, drawn->step = forecast->step;
    for (int t = 0; t < w->targets; t++) {
        const mixture *belief = &forecast->targets[t];
        int count = chances_of(belief, chances), chosen = 0;
        /* Samples are stratified, in another order for each target. */
        float left = listed ? (float)(index % count) + 0.5f
                            : ((float)((index * (2 * t + 1) + t) % limit) + 0.5f) / (float)limit;
        for (int i = 0; i <= belief->count && left > 0; i++)
            if (chances[i] > 0)
                chosen = i, left -= listed ? 1 : chances[i];
        if (listed)
            weight *= chances[chosen], index /= count;
        if (chosen == belief->count)
            keep_unseen(belief, &drawn->targets[t]);
        else
            drawn->targets[t].count = 1, drawn->targets[t].at[0] = as_seen(w, &belief->at[chosen], &seed);
    }
    return weight;
}
