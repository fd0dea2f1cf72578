/* How the vehicle and the target move and what the cameras see, in vector lanes. */
#include "../lanes.h"
#include "mission.h"

enum { TARGET_TRIES = 8 };

typedef struct {
    vfloat x, y;
} vpoint;

typedef struct {
    vpoint at, heading;
    vfloat pace, arc;
} vtarget;

/* A commanded step: `travel` is flown within it, and `coast` more would follow if the vehicle then hovered.
 */
typedef struct {
    vpoint travel, velocity, coast;
    vfloat climb;
} vmove;

LANE_FN vpoint plus(vpoint a, vpoint b) { return (vpoint){a.x + b.x, a.y + b.y}; }
LANE_FN vpoint minus(vpoint a, vpoint b) { return (vpoint){a.x - b.x, a.y - b.y}; }
LANE_FN vpoint times(vpoint a, vfloat k) { return (vpoint){a.x * k, a.y * k}; }
LANE_FN vpoint pick_point(vint m, vpoint a, vpoint b)
{
    return (vpoint){pick(m, a.x, b.x), pick(m, a.y, b.y)};
}
LANE_FN vfloat inverse_length(vpoint a) { return 1 / vsqrt(a.x * a.x + a.y * a.y + 1e-12f); }

/* x ahead, y to the left. */
LANE_FN vpoint to_body(const mission_settings *s, vpoint a)
{
    return (vpoint){a.x * s->forward_x + a.y * s->forward_y, a.y * s->forward_x - a.x * s->forward_y};
}

LANE_FN uint32_t groups_near(const mission_model *model, const box_grid *grid, vpoint at)
{
    if (model->box_count <= 4) /* testing them all is cheaper than the look-up */
        return (1u << model->box_count) - 1;
    vint cell = to_index((at.y - grid->low_y) * grid->cells_per_y, GRID) * GRID +
                to_index((at.x - grid->low_x) * grid->cells_per_x, GRID);
    uint32_t groups = 0;
    for (int lane = 0; lane < LANES; lane++)
        groups |= grid->groups[cell[lane]];
    return groups;
}

#define FOR_BOXES(box, model, groups)                                                                        \
    for (uint32_t rest = (groups); rest; rest &= rest - 1)                                                   \
        for (const mission_box *box = (model)->boxes + __builtin_ctz(rest) * (model)->group_size,            \
                               *last = (model)->boxes + (model)->box_count, *first = box;                    \
             box < last && box - first < (model)->group_size; box++)

/* Separating-axis test of the segment middle +- half against a box's grown outline. */
LANE_FN vint crosses(const mission_box *box, float grown, vpoint middle, vpoint half)
{
    float half_x = box->half_x + grown, half_y = box->half_y + grown;
    vfloat dx = middle.x - box->x, dy = middle.y - box->y, span_x = vabs(half.x), span_y = vabs(half.y);
    return (vabs(dx) <= half_x + span_x) & (vabs(dy) <= half_y + span_y) &
           (vabs(dx * half.y - dy * half.x) <= half_x * span_y + half_y * span_x);
}

LANE_FN vint covers(const mission_box *box, float grown, vpoint at)
{
    return (vabs(at.x - box->x) <= box->half_x + grown) & (vabs(at.y - box->y) <= box->half_y + grown);
}

LANE_FN void follow_route(const mission_model *model, vtarget *target, vint on_route, vfloat distance)
{
    float length = model->settings.route_length;
    vfloat arc = target->arc + distance;
    arc = vmax(arc - length * to_float(to_index(arc * (1 / length), 1 << 20)), all(0));
    vint index = to_index(arc * ((float)model->route_count / length), model->route_count);
    vfloat x = {0}, y = {0};
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = model->route[index[lane]].x, y[lane] = model->route[index[lane]].y;
    vpoint at = {x, y};
    vpoint moved = minus(at, target->at);
    target->heading = pick_point(on_route, times(moved, inverse_length(moved)), target->heading);
    target->at = pick_point(on_route, at, target->at);
    target->arc = pick(on_route, arc, target->arc);
}

/* A target that is already too near a wall or a box may move as long as it does not make that worse. */
LANE_FN vint blocked(const mission_model *model, uint32_t groups, vpoint from, vpoint move)
{
    const mission_settings *s = &model->settings;
    vpoint to = plus(from, move), half = times(move, all(0.5f)), middle = plus(from, half);
    vint hit = (to.x < vmin(from.x, all(s->floor_low[0]))) | (to.x > vmax(from.x, all(s->floor_high[0]))) |
               (to.y < vmin(from.y, all(s->floor_low[1]))) | (to.y > vmax(from.y, all(s->floor_high[1])));
    FOR_BOXES(box, model, groups) {
        vint crossing = crosses(box, s->target_clearance, middle, half);
        if (!any(crossing))
            continue;
        vint inside = covers(box, s->target_clearance, from);
        if (any(inside))
            crossing &= ~inside | (crosses(box, 0, middle, half) & ~covers(box, 0, from));
        hit |= crossing;
    }
    return hit;
}

LANE_FN vpoint random_heading(vuint bits)
{
    vfloat angle = to_float((vint)bits >> 8) * (1.0f / (1 << 23));
    return (vpoint){sin_pi(0.5f - vabs(angle)), sin_pi(angle)};
}

LANE_FN void roam(const mission_model *model, vtarget *target, vint moving, vfloat distance, vpoint vehicle,
                  vuint bits)
{
    vint flees = target->arc == (float)MISSION_FLEES;
    vfloat chance = signed_unit(bits, 1);
    /* A wanderer bends its path a little on every step, and turns sharply on one in five. */
    vfloat bend = signed_unit(bits, 2) * pick(chance > 0.6f, all(3.0f), all(0.25f));
    vpoint heading = target->heading;
    vpoint bent = {heading.x - bend * heading.y, heading.y + bend * heading.x};
    heading = pick_point(flees, pick_point(chance > 0, minus(target->at, vehicle), heading), bent);
    heading = times(heading, inverse_length(heading));
    uint32_t groups = groups_near(model, &model->near_target, target->at);
    vint stuck = moving;
    for (int tries = 0; tries < TARGET_TRIES; tries++) {
        stuck &= blocked(model, groups, target->at, times(heading, distance));
        if (!any(stuck))
            break;
        bits = bits * 0x2c9277b5u + 0x3c6ef35fu;
        heading = pick_point(stuck, random_heading(bits), heading);
    }
    target->at = pick_point(moving & ~stuck, plus(target->at, times(heading, distance)), target->at);
    target->heading = pick_point(moving, heading, target->heading);
}

/* Uses the low three bytes of `bits`. */
LANE_FN void move_target(const mission_model *model, vtarget *target, vint running, vpoint vehicle,
                         vuint bits)
{
    vfloat distance = target->pace * (1 + model->settings.speed_spread * signed_unit(bits, 0));
    vint on_route = target->arc >= 0;
    if (any(running & on_route))
        follow_route(model, target, on_route, distance);
    if (any(running & ~on_route))
        roam(model, target, running & ~on_route, distance, vehicle, bits);
}

LANE_FN vmove command(const mission_settings *s, vint action, vpoint velocity)
{
    vfloat ahead = to_float((action == BACKWARD) - (action == FORWARD)) * s->speed;
    vfloat left = to_float((action == RIGHT) - (action == LEFT)) * s->speed;
    vpoint wanted = {ahead * s->forward_x - left * s->forward_y, ahead * s->forward_y + left * s->forward_x};
    vpoint lag = minus(velocity, wanted), reached = plus(wanted, times(lag, all(s->velocity_carry)));
    /* Left to decay, a velocity would become a denormal number, which some CPUs handle very slowly. */
    reached = (vpoint){only(vabs(reached.x) > 1e-4f, reached.x), only(vabs(reached.y) > 1e-4f, reached.y)};
    return (vmove){.travel = plus(wanted, times(lag, all(s->travel_carry))),
                   .velocity = reached,
                   .coast = times(reached, all(s->travel_carry)),
                   .climb = to_float((action == DOWN) - (action == UP)) * s->climb};
}

/* The gap that a move leaves to boxes and the region's edge, up to where the vehicle could stop; negative
 * inside. The first quarter is left out: it was paid for a step ago, and without it the way out of
 * trouble scores better than staying. */
LANE_FN vfloat clearance(const mission_model *model, uint32_t groups, vpoint at, vfloat z, const vmove *move)
{
    const mission_settings *s = &model->settings;
    vpoint from = plus(at, times(move->travel, all(0.25f))), to = plus(plus(at, move->travel), move->coast);
    vpoint half = times(minus(to, from), all(0.5f)), middle = plus(from, half);
    vfloat span_x = vabs(half.x), span_y = vabs(half.y), per_length = inverse_length(half);
    vint moving = span_x + span_y > 1e-3f;
    vfloat end_z = z + move->climb, low_z = vmin(z + 0.25f * move->climb, end_z);
    vfloat gap = vmin(vmin(to.x - s->low[0], s->high[0] - to.x), vmin(to.y - s->low[1], s->high[1] - to.y));
    FOR_BOXES(box, model, groups) {
        float half_x = box->half_x + s->clearance, half_y = box->half_y + s->clearance;
        vfloat dx = middle.x - box->x, dy = middle.y - box->y, above = low_z - (box->top + s->clearance);
        vfloat across = (vabs(dx * half.y - dy * half.x) - half_x * span_y - half_y * span_x) * per_length;
        vfloat apart = vmax(vabs(dx) - span_x - half_x, vabs(dy) - span_y - half_y);
        apart = vmax(vmax(apart, above), pick(moving, across, apart));
        gap = pick(above > 1e-3f, gap, vmin(gap, apart));
    }
    vfloat headroom = vmin(end_z - s->low[2], s->high[2] - end_z);
    return pick(headroom < 0, vmin(gap, all(0)) + headroom, gap);
}

/* The crash cost times the normal tail beyond `gap` (Lin's 1989 fit). Sampling could never resolve
 * one-in-100,000 risks. Inside an obstacle it goes on rising with depth. */
LANE_FN vfloat risk_cost(const mission_settings *s, vfloat gap, vfloat sigma)
{
    vfloat sigmas = vmax(gap, all(0)) / sigma;
    return s->crash_cost * (0.5f * rough_exp(sigmas * (-0.717f - 0.416f * sigmas)) - vmin(gap, all(0)));
}

/* Entering a grown box, or leaving the region. A vehicle that is already there may leave. */
LANE_FN vint crashes(const mission_model *model, uint32_t groups, vpoint from, vfloat z, vpoint travel,
                     vfloat climb)
{
    const mission_settings *s = &model->settings;
    vpoint to = plus(from, travel), half = times(travel, all(0.5f)), middle = plus(from, half);
    vfloat end_z = z + climb, low_z = vmin(z, end_z);
    vint hit = ((to.x < s->low[0]) & (from.x >= s->low[0])) | ((to.x > s->high[0]) & (from.x <= s->high[0])) |
               ((to.y < s->low[1]) & (from.y >= s->low[1])) | ((to.y > s->high[1]) & (from.y <= s->high[1])) |
               (end_z < vmin(z, all(s->low[2]))) | (end_z > vmax(z, all(s->high[2])));
    FOR_BOXES(box, model, groups) {
        float top = box->top + s->clearance;
        vint touch = crosses(box, s->clearance, middle, half) & (low_z <= top);
        if (any(touch))
            hit |= touch & ~(covers(box, s->clearance, from) & (z <= top));
    }
    return hit;
}

/* `ahead` is the target's offset on the body's axes. */
LANE_FN vint in_view(const mission_model *model, uint32_t groups, vpoint vehicle, vfloat z, vpoint target,
                     vpoint ahead)
{
    const mission_settings *s = &model->settings;
    vint seen = (vabs(ahead.x) <= s->footprint_ahead * z) & (vabs(ahead.y) <= s->footprint_aside * z);
    if (!any(seen))
        return seen;
    vpoint half_sight = times(minus(vehicle, target), all(0.5f));
    vfloat per_z = 1 / z;
    FOR_BOXES(box, model, groups) {
        vpoint half = times(half_sight, vmin(box->top * per_z, all(1))); /* the part below the box's top */
        seen &= ~crosses(box, 0, plus(target, half), half);
    }
    return seen;
}

LANE_FN vint sees_landmark(const mission_model *model, vpoint at, vfloat z)
{
    const mission_settings *s = &model->settings;
    vint seen = {0};
    if (!any((z >= model->landmarks_low_z) & (z <= model->landmarks_high_z)))
        return seen;
    for (const mission_landmark *tag = model->landmarks; tag < model->landmarks + model->landmark_count;
         tag++) {
        vpoint offset = {tag->x - at.x, tag->y - at.y}, ahead = to_body(s, offset);
        seen |= (offset.x * tag->facing_x + offset.y * tag->facing_y < 0) & (ahead.x <= s->landmark_range) &
                (vabs(ahead.y) < s->landmark_aside * ahead.x) &
                (vabs(tag->z - z) <= s->landmark_vertical * ahead.x);
    }
    return seen;
}

LANE_FN vfloat variance_after_move(const mission_settings *s, vfloat variance)
{
    float veer = s->veer_sigma_rad * s->speed;
    return variance + (s->drift_sigma * s->drift_sigma + veer * veer);
}

LANE_FN vfloat variance_after_fix(const mission_settings *s, vfloat variance, vfloat fix_precision,
                                  vint landmark)
{
    return variance / (1 + variance * pick(landmark, all(1 / s->landmark_variance), fix_precision));
}
