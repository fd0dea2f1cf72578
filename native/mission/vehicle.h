/* How the vehicle moves, what that risks, and what its cameras see, in vector lanes. */

/* For cost_to_reach. */
static const float FAR_STEPS = 8;
static const float FAR_COST = 8;
static const float CLIMB_SHARE = 0.7f;

typedef struct {
    vpoint travel, velocity;
    vfloat climb;
} vmove;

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
                   .climb = to_float((action == DOWN) - (action == UP)) * s->climb};
}

/* The part of a move that is judged: up to where the vehicle could stop, but without the first quarter. That
 * was paid for a step ago, and without it the way out of trouble scores better than staying. */
typedef struct {
    vsegment line;
    vpoint end;
    vfloat per_length, low_z, end_z;
} vsweep;

LANE_FN vsweep sweep_of(const mission_settings *s, vpoint at, vfloat z, const vmove *move)
{
    vpoint from = plus(at, times(move->travel, all(0.25f)));
    vpoint rest = plus(times(move->travel, all(0.75f)), times(move->velocity, all(s->travel_carry)));
    rest.x += 1e-5f; /* so that a hover has a direction too */
    vsegment line = segment_from(from, rest);
    vfloat end_z = z + move->climb;
    return (vsweep){line, plus(from, rest), inverse_length(line.half), vmin(z + 0.25f * move->climb, end_z),
                    end_z};
}

LANE_FN vfloat gap_to_sides(const mission_settings *s, vpoint at)
{
    return vmin(vmin(at.x - s->low[0], s->high[0] - at.x), vmin(at.y - s->low[1], s->high[1] - at.y));
}

/* The gap that a sweep leaves to the region's edge; negative outside. */
LANE_FN vfloat gap_to_edge(const mission_settings *s, const vsweep *sweep)
{
    vfloat gap = gap_to_sides(s, sweep->end);
    vfloat headroom = vmin(sweep->end_z - s->low[2], s->high[2] - sweep->end_z);
    return pick(headroom < 0, vmin(gap, all(0)) + headroom, gap);
}

/* The smaller of `gap` and the sweep's gap to the box with its clearance; negative inside. */
LANE_FN vfloat narrowed(const mission_settings *s, vfloat gap, const vsweep *sweep, vbox box)
{
    box = grown(box, all(s->clearance));
    vgaps gaps = gaps_between(box, sweep->line);
    vfloat above = sweep->low_z - box.top, near = vmax(vmin(gaps.x, gaps.y), all(0)),
           far = vmax(gaps.x, gaps.y);
    /* Off a corner, this is the hypotenuse to within 2%, and never more. */
    far = vmax(far, pick(near > 0, vmax(0.92f * far + 0.39f * near, 0.707f * (far + near)), far));
    return pick(above > 1e-3f, gap, vmin(gap, vmax(vmax(far, above), gaps.across * sweep->per_length)));
}

/* The crash cost times the normal tail beyond `gap` (Lin's 1989 fit). Sampling could never resolve
 * one-in-100,000 risks. Inside an obstacle it goes on rising with depth. */
LANE_FN vfloat risk_cost(const mission_settings *s, vfloat gap, vfloat sigma)
{
    vfloat sigmas = vmax(gap, all(0)) / sigma;
    return s->crash_cost * (0.5f * rough_exp(sigmas * (-0.717f - 0.416f * sigmas)) - vmin(gap, all(0)));
}

/* `ahead` is the target's offset on the body's axes. */
LANE_FN vint in_footprint(const mission_settings *s, vfloat z, vpoint ahead)
{
    return vmax(vabs(ahead.x) - s->footprint_ahead * z, vabs(ahead.y) - s->footprint_aside * z) <= 0;
}

LANE_FN vint hides(vbox box, vpoint target, vpoint vehicle, vfloat per_z)
{
    vpoint below_top = times(minus(vehicle, target), vmin(vmax(box.top * per_z, all(0)), all(1)));
    return crosses(box, segment_from(target, below_top));
}

LANE_FN vint sees_landmark(const mission_model *model, vpoint at, vfloat z, vint reading, vuint *trace)
{
    const atlas *a = &model->atlas;
    vint index = atlas_index(model, all_int(ATLAS_LANDMARKS), at, reading, trace);
    if (!any(reading & (z >= a->landmarks_low_z) & (z <= a->landmarks_high_z)))
        return all_int(0);
    vquad tag = load_rows(a->landmarks, true, a->rows, &index);
    vfloat depth = vmin(to_body(&model->settings, minus((vpoint){tag.a, tag.b}, at)).x,
                        all(model->settings.landmark_range));
    return vabs(tag.c - z) <= model->settings.landmark_vertical * depth;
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

/* What is left to pay for a target that is not in view: it rises with the steps that it would take to fly
 * there, round the boxes, but levels off, so that the nearest part of a belief draws the hardest. */
LANE_FN vfloat cost_to_reach(const mission_settings *s, vfloat z, vpoint ahead, vfloat detour_quarters)
{
    vfloat beyond = vmax(vabs(ahead.x) - s->footprint_ahead * z, all(0)) +
                    vmax(vabs(ahead.y) - s->footprint_aside * z, all(0));
    vfloat steps = beyond * (1 / s->speed) + 0.25f * detour_quarters +
                   vmax(s->high[2] - z, all(0)) * (CLIMB_SHARE / s->climb);
    return FAR_COST * steps / (FAR_STEPS + steps);
}
