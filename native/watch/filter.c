/* The real beliefs. A mode near a junction or the edge of the view is cut into its pieces, each piece is
 * updated exactly and made Gaussian again, and then the mixture is merged and pruned. */
#include "forecast.h"

static const float LEAST_WEIGHT = 0.01f, NEGLIGIBLE = 1e-4f;
/* Just past a junction, a little bad luck makes the true branch light, and it is costly to lose. */
static const float LEAST_ROAD_WEIGHT = 0.001f;
static const float LEAST_VARIANCE = 1e-4f;
/* The density of a sighting that no mode explains, of a target that keeps to the roads and one that may not.
 */
static const float DOUBT_PER_M2 = 1e-5f, STRAYING_PER_M2 = 0.01f;
static const float SWITCH_SHARE = 0.1f; /* of a target off the roads, that takes up other habits */
static const float ROAD_ODDS = 5;       /* against each of the other habits, for one that is seen on a road */
static const float SPLIT_SIGMAS = 0.7f;
static const float ROOT_TAU = 2.5066283f;

static void add(watch *w, watch_mode m)
{
    if (m.weight > 1e-30f && w->loose.count < MAX_LOOSE_MODES)
        w->loose.at[w->loose.count++] = m;
}

/* Squared, in the wider one's sigmas. Modes on different branches, or of different kinds, are far apart. */
static float separation(const watch *w, const watch_mode *a, const watch_mode *b)
{
    float apart = (squared(a->x - b->x) + squared(a->y - b->y)) / most(a->covariance[0], b->covariance[0]);
    if (kind_of(a) != kind_of(b))
        return apart + 1e6f;
    if (a->road < 0)
        return apart + (squared(a->vx - b->vx) + squared(a->vy - b->vy)) /
                           most(most(a->covariance[2], b->covariance[2]), LEAST_VARIANCE);
    const lane *one = &w->lanes[a->road], *other = &w->lanes[b->road];
    bool in_line = one->ends.next_count == 1 && other->ends.next_count == 1 &&
                   one->ux * other->ux + one->uy * other->uy > 0.7f;
    return a->road == b->road || in_line ? apart : apart + 1e3f;
}

/* By moments, onto the heavier one's road. */
static watch_mode merged(const watch *w, watch_mode a, watch_mode b)
{
    if (b.weight > a.weight)
        return merged(w, b, a);
    float share = b.weight / (a.weight + b.weight);
    float dx = b.x - a.x, dy = b.y - a.y, dvx = b.vx - a.vx, dvy = b.vy - a.vy;
    float between[3] = {(dx * dx + dy * dy) / 2, (dx * dvx + dy * dvy) / 2, (dvx * dvx + dvy * dvy) / 2};
    if (a.road >= 0) {
        float along = dx * w->lanes[a.road].ux + dy * w->lanes[a.road].uy;
        float faster = b.road >= 0 ? b.speed - a.speed : 0;
        between[0] *= 2, between[1] = along * faster, between[2] = faster * faster;
        a.arc += share * along, a.speed += share * faster;
        watch_place(w, &a);
    } else
        a.x += share * dx, a.y += share * dy, a.vx += share * dvx, a.vy += share * dvy;
    for (int i = 0; i < 3; i++)
        a.covariance[i] += share * (b.covariance[i] - a.covariance[i] + (1 - share) * between[i]);
    a.weight += b.weight;
    return a;
}

static float loose_weight(const watch *w)
{
    float sum = 0;
    for (int i = 0; i < w->loose.count; i++)
        sum += w->loose.at[i].weight;
    return sum;
}

static void merge_pair(watch *w, int kept, int gone)
{
    loose_modes *l = &w->loose;
    l->at[kept] = merged(w, l->at[kept], l->at[gone]);
    l->at[gone] = l->at[--l->count];
}

static void merge_nearest(watch *w)
{
    const loose_modes *l = &w->loose;
    int first = 0, second = 1;
    float lowest = INFINITY;
    for (int i = 0; i < l->count; i++)
        for (int j = i + 1; j < l->count; j++) {
            float loss = separation(w, &l->at[i], &l->at[j]) * least(l->at[i].weight, l->at[j].weight);
            if (loss < lowest)
                lowest = loss, first = i, second = j;
        }
    merge_pair(w, first, second);
}

/* Makes the loose modes the target's belief. */
static void gather(watch *w, int target)
{
    loose_modes *l = &w->loose;
    for (int i = 0; i < l->count; i++)
        for (int j = l->count - 1; j > i; j--)
            if (separation(w, &l->at[i], &l->at[j]) < 1)
                merge_pair(w, i, j);
    float total = loose_weight(w), slight = 0.5f / (float)(l->count + 1);
    for (int i = l->count; i--;)
        if (l->at[i].weight < total * least(l->at[i].road >= 0 ? LEAST_ROAD_WEIGHT : LEAST_WEIGHT, slight))
            l->at[i] = l->at[--l->count];
    while (l->count > WATCH_MAX_MODES)
        merge_nearest(w);
    mixture *belief = &w->now.targets[target];
    float sum = loose_weight(w);
    for (belief->count = 0; l->count > 0; belief->count++) {
        belief->at[belief->count] = (component){.mode = l->at[--l->count], .open = 1, .unseen = 1};
        belief->at[belief->count].mode.weight /= sum;
    }
}

void watch_move(watch *w, watch_point vehicle, float height)
{
    w->now.vehicle = vehicle, w->height = height;
    for (int t = 0; t < w->targets; t++) {
        for (int i = 0; i < w->now.targets[t].count; i++) {
            component c = w->now.targets[t].at[i];
            watch_diffuse(w, t, &c);
            watch_drive(w, &c.mode);
            if (!watch_at_junction(w, &c.mode))
                add(w, c.mode);
            else
                for (int k = 0; k < w->lanes[c.mode.road].ends.next_count; k++)
                    add(w, watch_turned(w, &c.mode, k));
        }
        gather(w, t);
    }
}

/* Leaves `kept` of the place's variance, and takes from the speed's what that told of it. */
static void narrow(watch_mode *m, float kept)
{
    float *c = m->covariance;
    kept = least(most(kept, LEAST_VARIANCE / c[0]), 1);
    c[2] = most(c[2] - (1 - kept) * c[1] * c[1] / c[0], 0);
    c[0] *= kept, c[1] *= kept;
}

/* Adds the part of a mode between two places on its road, with its weight scaled. */
static void add_stretch(watch *w, watch_mode m, float low, float high, float scale)
{
    float sigma = sqrtf(m.covariance[0]);
    float a = most((low - m.arc) / sigma, -8), b = least((high - m.arc) / sigma, 8),
          mass = mass_between(a, b);
    if (mass < NEGLIGIBLE)
        return;
    float at_a = expf(-a * a / 2) / (ROOT_TAU * mass), at_b = expf(-b * b / 2) / (ROOT_TAU * mass);
    float shift = least(most(at_a - at_b, a), b);
    m.weight *= scale * mass;
    m.arc += shift * sigma, m.speed += shift * m.covariance[1] / sigma;
    narrow(&m, 1 + a * at_a - b * at_b - shift * shift);
    watch_place(w, &m);
    add(w, m);
}

static watch_mode mode_of(watch_mode m, const piece *p)
{
    m.road = p->road, m.came_from = p->came_from, m.arc = p->mean, m.weight *= p->share;
    return m;
}

static void miss_on_road(watch *w, const watch_mode *m)
{
    piece pieces[MAX_PIECES];
    for (int i = watch_pieces(w, m, pieces); i--;) {
        const piece *p = &pieces[i];
        watch_mode part = mode_of(*m, p);
        float low = p->low, high = p->high;
        watch_clip_to_view(w, p->road, w->now.vehicle, w->height, &low, &high);
        if (high <= low)
            low = high = p->high;
        add_stretch(w, part, p->low, low, 1);
        add_stretch(w, part, low, high, 1 - w->settings.detection_probability);
        add_stretch(w, part, high, p->high, 1);
    }
}

/* In quarters, so that the belief moves away from where the target is not. */
static void miss_off_road(watch *w, const watch_mode *m)
{
    float sigma = sqrtf(m->covariance[0]), pace = m->covariance[1] / sigma;
    for (int i = 0; i < 4; i++) {
        watch_mode part = *m;
        float dx = i & 1 ? SPLIT_SIGMAS : -SPLIT_SIGMAS, dy = i & 2 ? SPLIT_SIGMAS : -SPLIT_SIGMAS;
        part.x += dx * sigma, part.y += dy * sigma, part.vx += dx * pace, part.vy += dy * pace;
        if (watch_height_at(w, part.x, part.y) > 0)
            part.x = m->x, part.y = m->y;
        narrow(&part, 1 - squared(SPLIT_SIGMAS));
        part.weight *= (1 - watch_chance_seen(w, &part, w->now.vehicle, w->height)) / 4;
        add(w, part);
    }
}

float watch_miss(watch *w, int target)
{
    const mixture *belief = &w->now.targets[target];
    for (int i = 0; i < belief->count; i++) {
        watch_mode m = belief->at[i].mode;
        float chance = watch_chance_seen(w, &m, w->now.vehicle, w->height);
        if (chance < LEAST_WEIGHT) {
            m.weight *= 1 - chance;
            add(w, m);
        } else if (m.road >= 0)
            miss_on_road(w, &m);
        else
            miss_off_road(w, &m);
    }
    float chance = loose_weight(w);
    gather(w, target);
    return chance;
}

/* The Kalman update of one axis. Returns the reading's density. */
static float observe(float *place, float *speed, float *covariance, const pbd_sensor *sensor, double reading)
{
    pbd_belief b = {.size = 2, .mean = {*place, *speed}, .covariance = matrix_of(covariance)};
    float density = (float)exp(pbd_observe(&b, sensor, &reading));
    *place = (float)b.mean[0], *speed = (float)b.mean[1];
    store_matrix(covariance, &b.covariance);
    return density;
}

static float along_road(const lane *l, watch_point p)
{
    return (p.x - l->ends.x0) * l->ux + (p.y - l->ends.y0) * l->uy;
}

/* 1 on the road's line. */
static float nearness(const lane *l, watch_point p, float sigma)
{
    return expf(-squared(((p.y - l->ends.y0) * l->ux - (p.x - l->ends.x0) * l->uy) / sigma) / 2);
}

static void hit_on_road(watch *w, const watch_mode *m, watch_point seen, float sigma, float age)
{
    const pbd_sensor sensor = place_sensor(sigma, age);
    piece pieces[MAX_PIECES];
    for (int i = watch_pieces(w, m, pieces); i--;) {
        const lane *l = &w->lanes[pieces[i].road];
        watch_mode part = mode_of(*m, &pieces[i]);
        float density = observe(&part.arc, &part.speed, part.covariance, &sensor, along_road(l, seen));
        add_stretch(w, part, pieces[i].low, pieces[i].high,
                    density * nearness(l, seen, sigma) / (ROOT_TAU * sigma));
    }
}

static void hit_off_road(watch *w, watch_mode m, watch_point seen, float sigma, float age)
{
    const pbd_sensor sensor = place_sensor(sigma, age);
    watch_mode before = m;
    m.weight *= observe(&m.x, &m.vx, before.covariance, &sensor, seen.x);
    m.weight *= observe(&m.y, &m.vy, m.covariance, &sensor, seen.y);
    add(w, m);
}

/* Modes that owe nothing to the belief: in case it is wrong, or the target has changed its habits. */
static void add_fresh(watch *w, const watch_habits *h, watch_point seen, float sigma, float age)
{
    float of_kind[KINDS] = {0}, vx = 0, vy = 0;
    for (const watch_mode *m = w->loose.at; m < w->loose.at + w->loose.count; m++) {
        of_kind[kind_of(m)] += m->weight;
        if (m->road == WATCH_ROAMS)
            vx += m->weight * m->vx, vy += m->weight * m->vy;
    }
    float doubt = h->roaming_speed > 0 ? STRAYING_PER_M2 : DOUBT_PER_M2;
    float off = length_of(sigma, h->lateral_sigma), paces = squared(h->speed_sigma);
    for (int road = h->first_road; road < h->first_road + h->road_count; road++) {
        const lane *l = &w->lanes[road];
        bool rejoins = vx * l->ux + vy * l->uy > of_kind[ROAMING] * h->speed / 2;
        float odds = ROAD_ODDS * (doubt + (rejoins ? SWITCH_SHARE * of_kind[ROAMING] : 0));
        watch_mode m = {.weight = odds * nearness(l, seen, off),
                        .road = road,
                        .came_from = l->ends.previous,
                        .arc = along_road(l, seen) + age * h->speed,
                        .speed = h->speed,
                        .covariance = {off * off + age * age * paces, age * paces, paces}};
        add_stretch(w, m, 0, l->length + age * h->speed, 1);
    }
    if (h->roaming_speed > 0 || w->loose.count == 0) {
        watch_mode m = {.x = seen.x, .y = seen.y, .came_from = WATCH_NO_ROAD, .covariance = {sigma * sigma}};
        m.weight = (doubt + SWITCH_SHARE * of_kind[ROAMING]) / 2, m.road = WATCH_PARKED;
        add(w, m);
        paces = squared(h->roaming_speed) / 2;
        m.weight = doubt + SWITCH_SHARE * of_kind[PARKED], m.road = WATCH_ROAMS;
        m.covariance[0] += age * age * paces, m.covariance[1] = age * paces, m.covariance[2] = paces;
        add(w, m);
    }
}

void watch_hit(watch *w, int target, watch_point seen, float sigma, float age)
{
    const watch_habits *h = &w->habits[target];
    const mixture *belief = &w->now.targets[target];
    for (int i = 0; i < belief->count; i++)
        if (belief->at[i].mode.road >= 0)
            hit_on_road(w, &belief->at[i].mode, seen, length_of(sigma, h->lateral_sigma), age);
        else
            hit_off_road(w, belief->at[i].mode, seen, sigma, age);
    add_fresh(w, h, seen, sigma, age);
    gather(w, target);
}

float watch_trace(const watch *w, int target)
{
    return watch_expected_trace(w, target, &w->now.targets[target]);
}
