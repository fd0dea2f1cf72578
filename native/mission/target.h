/* How the target moves, in vector lanes. */

enum { TARGET_TRIES = 8 };

typedef struct {
    vpoint at, heading;
    vfloat pace, arc;
} vtarget;

LANE_FN void follow_route(const mission_model *model, vtarget *target, vint on_route, vfloat distance)
{
    float length = model->settings.route_length, per_length = 1 / length;
    vfloat arc = target->arc + distance;
    arc = vmax(arc - length * to_float(to_index(arc * per_length, 1 << 20)), all(0));
    vint index = ROW_PITCH * to_index(arc * ((float)model->route_count * per_length), model->route_count);
    vquad point = load_rows(model->route, false, NULL, &index);
    target->at = pick_point(on_route, (vpoint){point.a, point.b}, target->at);
    target->heading = pick_point(on_route, (vpoint){point.c, point.d}, target->heading);
    target->arc = pick(on_route, arc, target->arc);
}

/* The nearest box to `near`, with the margin that a target at `from` keeps. One that is already too near may
 * move as long as it does not make that worse, and one that is inside may leave. */
LANE_FN vbox barrier(const mission_model *model, vpoint from, vpoint near, vint reading, vuint *trace)
{
    vbox box = nearest_box(model, all_int(ATLAS_FLOOR), near, reading, trace);
    vfloat room = room_at(box, from) - 1e-3f;
    return grown(box, pick(room < -0.01f, all(-1e4f), vmin(room, all(model->settings.target_clearance))));
}

LANE_FN vpoint random_heading(vuint bits)
{
    vfloat angle = to_float((vint)bits >> 8) * (1.0f / (1 << 23));
    return (vpoint){sin_pi(0.5f - vabs(angle)), sin_pi(angle)};
}

LANE_FN vint is_learned(const vtarget *target) { return target->arc <= (float)MISSION_PATTERN; }
LANE_FN vint circles(const vtarget *target)
{
    return (target->arc < (float)MISSION_WANDERS) & ~is_learned(target);
}

/* Bends a wanderer's `heading` to its pattern's, read half a step ahead so that laps do not spiral out. What
 * is left of its own heading, and its own pace, are its residual. Returns where the pattern has a firm hold.
 */
LANE_FN vint follow_flow(const mission_model *model, const vtarget *target, vint learned, vpoint *heading,
                         vfloat *distance, vuint *trace)
{
    const grid *g = &model->flow_cells;
    vpoint middle = plus(target->at, times(target->heading, 0.5f * *distance));
    vint pattern = to_index((float)MISSION_PATTERN - target->arc, model->patterns);
    vint index = ROW_PITCH * (pattern * (g->count[0] * g->count[1]) + cell_at(g, middle).index);
    atlas_index(model, all_int(ATLAS_FLOOR), middle, learned, trace);
    vquad flow = load_rows(model->flow, false, NULL, &index);
    vpoint bent = plus(times(*heading, 1 - flow.d), times((vpoint){flow.a, flow.b}, flow.d));
    *heading = pick_point(learned, times(bent, inverse_length(bent)), *heading);
    *distance = pick(learned, *distance * flow.c, *distance);
    return learned & (flow.d > 0.7f);
}

LANE_FN vpoint wanted_heading(const vtarget *target, vfloat distance, vpoint vehicle, vuint bits)
{
    vfloat chance = signed_unit(bits, 1);
    /* A wanderer bends its path a little on every step, and turns sharply on one in five. */
    vfloat bend = signed_unit(bits, 2) * pick(chance > 0.6f, all(3.0f), all(0.25f));
    bend = pick(circles(target), (target->arc - (float)MISSION_CIRCLES) * distance, bend);
    vpoint heading = target->heading, bent = {heading.x - bend * heading.y, heading.y + bend * heading.x};
    heading = pick_point(target->arc == (float)MISSION_FLEES,
                         pick_point(chance > 0, minus(target->at, vehicle), heading), bent);
    return times(heading, inverse_length(heading));
}

/* Headings are drawn until one clears the walls and the box beside the target, which needs no look-up. Only
 * then is the box at the far end of the move fetched. */
LANE_FN void roam(const mission_model *model, vtarget *target, vint moving, vfloat distance, vpoint vehicle,
                  vuint bits, vuint *trace)
{
    const mission_settings *s = &model->settings;
    vpoint from = target->at, heading = wanted_heading(target, distance, vehicle, bits), move;
    vpoint low = {vmin(from.x, all(s->floor_low[0])), vmin(from.y, all(s->floor_low[1]))};
    vpoint high = {vmax(from.x, all(s->floor_high[0])), vmax(from.y, all(s->floor_high[1]))};
    /* A circle stands for any lap, and real laps go round whatever is in the way. */
    vint obstructed = moving & ~circles(target);
    if (model->patterns && any(moving & is_learned(target)))
        obstructed &= ~follow_flow(model, target, moving & is_learned(target), &heading, &distance, trace);
    vbox beside = barrier(model, from, from, obstructed, trace);
    vint tries = {0}, blocked;
    for (;;) {
        move = times(heading, distance);
        vpoint to = plus(from, move);
        vsegment path = segment_from(from, move);
        blocked = (vmax(vmax(low.x - to.x, to.x - high.x), vmax(low.y - to.y, to.y - high.y)) > 0) |
                  crosses(beside, path);
        vint may_retry = obstructed & (tries < TARGET_TRIES - 1);
        if (!any(blocked & may_retry)) {
            blocked |= crosses(barrier(model, from, to, obstructed & ~blocked, trace), path);
            if (!any(blocked & may_retry))
                break;
        }
        vint retrying = blocked & may_retry;
        tries -= retrying;
        bits = (vuint)pick_int(retrying, (vint)(bits * 0x2c9277b5u + 0x3c6ef35fu), (vint)bits);
        heading = pick_point(retrying, random_heading(bits), heading);
    }
    target->at = pick_point(moving & ~(obstructed & blocked), plus(from, move), from);
    target->heading = pick_point(moving, heading, target->heading);
}

/* Uses the low three bytes of `bits`. */
LANE_FN void move_target(const mission_model *model, vtarget *target, vint running, vpoint vehicle,
                         vuint bits, vuint *trace)
{
    vfloat distance = target->pace * (1 + model->settings.speed_spread * signed_unit(bits, 0));
    vint on_route = target->arc >= 0;
    if (any(running & on_route))
        follow_route(model, target, on_route, distance);
    if (any(running & ~on_route))
        roam(model, target, running & ~on_route, distance, vehicle, bits, trace);
}
