#include "model.h"

static const float REACH_SIGMAS = 3.5f;
static const float ROAMING_CARRY = 0.9f;                                   /* of its velocity, over a step */
static const float ROAMING_STRIDE_SHARE = 0.2f, ROAMING_PACE_SHARE = 0.4f; /* sigmas, of its speed */
static const float PARKED_STRIDE_SIGMA = 0.05f;
static const float FAR = 1e6f;

static pbd_motion motion_of(float carry, float stride_sigma, float pace_sigma)
{
    return (pbd_motion){.transition = {{{1, 1}, {0, carry}}},
                        .noise = {{{squared(stride_sigma)}, {0, squared(pace_sigma)}}}};
}

void watch_describe_motions(watch *w)
{
    const pbd_sensor blind = {0};
    for (int t = 0; t < w->targets; t++) {
        const watch_habits *h = &w->habits[t];
        w->motions[t][ON_ROAD] = motion_of(1, h->stride_sigma, h->pace_sigma);
        w->motions[t][ROAMING] = motion_of(ROAMING_CARRY, ROAMING_STRIDE_SHARE * h->roaming_speed,
                                           ROAMING_PACE_SHARE * h->roaming_speed);
        w->motions[t][PARKED] = motion_of(0, PARKED_STRIDE_SIGMA, 0);
        for (int kind = 0; kind < KINDS; kind++) {
            pbd_transfer *coasts = w->coasts[t][kind];
            coasts[0] = pbd_transfer_step(2, &w->motions[t][kind], &blind);
            for (int i = 1; i < COASTS; i++)
                coasts[i] = pbd_transfer_join(&coasts[i - 1], &coasts[0]);
        }
    }
}

float watch_height_at(const watch *w, float x, float y)
{
    if (!w->heights)
        return 0;
    float column = (x - w->low.x) / w->cell, row = (y - w->low.y) / w->cell;
    if (!(column >= 0 && column < (float)w->columns && row >= 0 && row < (float)w->rows))
        return INFINITY;
    return w->heights[(int)column * w->rows + (int)row];
}

float watch_mode_trace(const watch *w, int target, const watch_mode *m)
{
    return m->covariance[0] + (m->road >= 0 ? squared(w->habits[target].lateral_sigma) : m->covariance[0]);
}

void watch_place(const watch *w, watch_mode *m)
{
    const lane *l = &w->lanes[m->road];
    m->x = l->ends.x0 + m->arc * l->ux, m->y = l->ends.y0 + m->arc * l->uy;
    m->vx = m->speed * l->ux, m->vy = m->speed * l->uy;
}

bool watch_at_junction(const watch *w, const watch_mode *m)
{
    return m->road >= 0 && m->arc > w->lanes[m->road].length;
}

static watch_mode on_next_road(const watch *w, watch_mode m, int turning)
{
    const lane *l = &w->lanes[m.road];
    m.came_from = m.road, m.road = w->turnings[l->ends.first_next + turning];
    m.arc -= l->length, m.weight /= (float)l->ends.next_count;
    return m;
}

static void round_bends(const watch *w, watch_mode *m)
{
    for (int i = 0; i < w->road_count && watch_at_junction(w, m) && w->lanes[m->road].ends.next_count == 1;
         i++)
        *m = on_next_road(w, *m, 0);
    watch_place(w, m);
}

watch_mode watch_turned(const watch *w, const watch_mode *m, int turning)
{
    watch_mode turned = on_next_road(w, *m, turning);
    round_bends(w, &turned);
    return turned;
}

/* It rebounds from whatever stands on the floor. One that is on such a cell may leave it. */
static void roam(const watch *w, watch_mode *m)
{
    bool hemmed = w->heights && watch_height_at(w, m->x, m->y) == 0;
    int parts = hemmed ? 1 + (int)least(length_of(m->vx, m->vy) / w->cell, 100) : 1;
    for (int i = 0; i < parts; i++) {
        float x = m->x + m->vx / (float)parts, y = m->y + m->vy / (float)parts;
        if (hemmed && watch_height_at(w, x, m->y) > 0)
            m->vx = -m->vx;
        else
            m->x = x;
        if (hemmed && watch_height_at(w, m->x, y) > 0)
            m->vy = -m->vy;
        else
            m->y = y;
    }
    m->vx *= ROAMING_CARRY, m->vy *= ROAMING_CARRY;
}

void watch_drive(const watch *w, watch_mode *m)
{
    if (m->road >= 0) {
        m->arc += most(m->speed, 0);
        round_bends(w, m);
    } else if (m->road == WATCH_ROAMS)
        roam(w, m);
}

void watch_diffuse(const watch *w, int target, component *c)
{
    pbd_belief b = {.size = 2, .covariance = matrix_of(c->mode.covariance), .spread = matrix_of(c->spread)};
    pbd_move(&b, &w->motions[target][kind_of(&c->mode)]);
    store_matrix(c->mode.covariance, &b.covariance);
    store_matrix(c->spread, &b.spread);
}

/* Breadth first, so that the furthest pieces are the ones that there is no room for. They run on straight. */
int watch_pieces(const watch *w, const watch_mode *m, piece *pieces)
{
    float reach = REACH_SIGMAS * sqrtf(m->covariance[0]);
    int count = 1;
    pieces[0] = (piece){m->road, m->came_from, m->arc, -FAR, FAR, 1};
    for (piece *p = pieces; p->mean < reach && p->came_from >= 0 && count < MAX_PIECES / 2; p++) {
        const lane *l = &w->lanes[p->came_from];
        p->low = 0;
        pieces[count++] = (piece){p->came_from, l->ends.previous, p->mean + l->length, -FAR, l->length, 1};
    }
    for (piece *p = pieces; p < pieces + count; p++) {
        const lane *l = &w->lanes[p->road];
        if (p->high < FAR || p->mean + reach < l->length || count + l->ends.next_count > MAX_PIECES)
            continue;
        p->high = l->length;
        for (int i = 0; i < l->ends.next_count; i++)
            pieces[count++] =
                (piece){w->turnings[l->ends.first_next + i], p->road, p->mean - l->length, 0, FAR,
                        p->share / (float)l->ends.next_count};
    }
    return count;
}

static float view_scale(const watch_settings *s, float height)
{
    return s->height > 0 ? height / s->height : 1;
}

static void clip_to_band(float offset, float rate, float half, float *low, float *high)
{
    if (fabsf(rate) < 1e-6f) {
        *high = fabsf(offset) <= half ? *high : *low;
        return;
    }
    float middle = -offset / rate, span = half / fabsf(rate);
    *low = most(*low, middle - span), *high = least(*high, middle + span);
}

void watch_clip_to_view(const watch *w, int road, watch_point vehicle, float height, float *low, float *high)
{
    const watch_settings *s = &w->settings;
    const lane *l = &w->lanes[road];
    float dx = l->ends.x0 - vehicle.x, dy = l->ends.y0 - vehicle.y, fx = s->forward_x, fy = s->forward_y;
    float scale = view_scale(s, height);
    if (s->view_is_round) {
        float chord = squared(scale * s->view_ahead) - squared(dx * l->uy - dy * l->ux);
        clip_to_band(dx * l->ux + dy * l->uy, 1, sqrtf(most(chord, 0)), low, high);
        return;
    }
    clip_to_band(dx * fx + dy * fy, l->ux * fx + l->uy * fy, scale * s->view_ahead, low, high);
    clip_to_band(dy * fx - dx * fy, l->uy * fx - l->ux * fy, scale * s->view_aside, low, high);
}

float watch_view_reach(const watch *w) { return least(w->settings.view_ahead, w->settings.view_aside); }

static bool is_hidden(const watch *w, const watch_mode *m, watch_point vehicle, float height)
{
    float dx = m->x - vehicle.x, dy = m->y - vehicle.y;
    int parts = w->heights ? (int)least(length_of(dx, dy) / w->cell, 100) : 0;
    for (int i = 1; i < parts; i++) {
        float along = (float)i / (float)parts;
        float top = watch_height_at(w, vehicle.x + along * dx, vehicle.y + along * dy);
        if (top < INFINITY && top > height * (1 - along))
            return true;
    }
    return false;
}

float watch_chance_seen(const watch *w, const watch_mode *m, watch_point vehicle, float height)
{
    const watch_settings *s = &w->settings;
    float dx = m->x - vehicle.x, dy = m->y - vehicle.y, sigma = sqrtf(m->covariance[0]), mass = 0;
    float ahead = s->view_ahead * view_scale(s, height), aside = s->view_aside * view_scale(s, height);
    float furthest = (s->view_is_round ? ahead : length_of(ahead, aside)) + REACH_SIGMAS * sigma;
    if (dx * dx + dy * dy > squared(furthest) || is_hidden(w, m, vehicle, height))
        return 0;
    if (dx * dx + dy * dy < squared(most(least(ahead, aside) - REACH_SIGMAS * sigma, 0)))
        return s->detection_probability;
    if (m->road < 0) { /* a round view counts as the square round it */
        float along = dx * s->forward_x + dy * s->forward_y, across = dy * s->forward_x - dx * s->forward_y;
        return s->detection_probability * mass_between((-ahead - along) / sigma, (ahead - along) / sigma) *
               mass_between((-aside - across) / sigma, (aside - across) / sigma);
    }
    piece pieces[MAX_PIECES];
    for (int i = watch_pieces(w, m, pieces); i--;) {
        piece *p = &pieces[i];
        watch_clip_to_view(w, p->road, vehicle, height, &p->low, &p->high);
        mass += p->share * mass_between((p->low - p->mean) / sigma, (p->high - p->mean) / sigma);
    }
    return s->detection_probability * least(mass, 1);
}
