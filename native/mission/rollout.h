/* One step of a batch of episodes, with the policy that they follow beyond the tree. */

#define FIELD(name) AT(batch->state[offsetof(mission_state, name) / sizeof(uint32_t)])
#define POINT(x, y) ((vpoint){FIELD(x), FIELD(y)})
#define STORE_POINT(name_x, name_y, point) (FIELD(name_x) = (point).x, FIELD(name_y) = (point).y)
#define TRACE(word) ((vuint *)&batch->trace[word][lane])

/* For this long after a sighting, a rollout still knows where the target is. */
static const float TRAIL_STEPS = 2;
static const float TRAIL_STEPS_ON_ROUTE = 5;
/* A leaf's guess at what finding the target will cost, besides reaching it. */
static const float SEARCH_STEPS = 7;
static const float SEARCH_STEPS_ON_ROUTE = 3;
static const float SAFE_SIGMAS = 3.9f; /* the gap that a chase keeps */
static const float LEAD_STEPS = 0.5f;  /* a chase aims this far beyond the end of the step */
static const float DEAD_BAND_STEPS = 0.5f;
static const float WELL_IN_VIEW = 0.85f; /* of the footprint */
static const float OBSERVATION_CELL_M = 0.5f;

/* What the stages of a step hand on. */
typedef struct {
    vbox beside, ahead; /* the nearest boxes to where the move begins and ends */
    vmove move;
    vsweep sweep;
    vpoint lead, offset; /* on the body's axes: where the target is going, and where it ends up */
    vuint luck;
    vfloat sigma, gap;
    vint atlas_index, second_choice, chasing, crashed, sighted;
    int lane;
} step_notes;

LANE_FN vtarget load_target(const abt_batch *batch, int lane)
{
    return (vtarget){POINT(target_x, target_y), POINT(heading_x, heading_y), FIELD(pace), FIELD(arc)};
}

LANE_FN void step_target(const mission_model *model, abt_batch *batch, int lane, const step_notes *notes)
{
    vtarget target = load_target(batch, lane);
    move_target(model, &target, INT_AT(batch->running), POINT(x, y), notes->luck, TRACE(TRACE_FLOOR));
    STORE_POINT(target_x, target_y, target.at);
    STORE_POINT(heading_x, heading_y, target.heading);
    FIELD(arc) = target.arc;
}

LANE_FN vint is_lost(const abt_batch *batch, int lane)
{
    return FIELD(unseen_for) > pick(FIELD(arc) >= 0, all(TRAIL_STEPS_ON_ROUTE), all(TRAIL_STEPS));
}

LANE_FN vint planned_action(const mission_model *model, vfloat plan, int step)
{
    uint32_t actions = step >= 0 && step < MISSION_MAX_HORIZON ? model->plans[step] : HOVER;
    return (vint)((vuint)all_int((int32_t)actions) >> (vuint)(4 * to_index(plan, OFF_PLAN + 1))) & 15;
}

LANE_FN void begin_step(const mission_model *model, abt_batch *batch, int lane, step_notes *notes)
{
    vuint seed = (vuint)FIELD(seed) + SEED_STRIDE;
    FIELD(seed) = (vfloat)seed;
    FIELD(variance) = variance_after_move(&model->settings, FIELD(variance));
    notes->sigma = vsqrt(FIELD(variance));
    notes->luck = mix(seed);
    notes->atlas_index = atlas_index(model, plane_at(&model->atlas, FIELD(z)), POINT(believed_x, believed_y),
                                     INT_AT(batch->running), TRACE(TRACE_AIR));
}

/* The rollout policy. It flies the guide's plan, blind, until it has seen the target and the plan would
 * lose it; then it chases. Chasing a target that it has not seen would make waiting look free. */
LANE_FN bool follow_plan(const mission_model *model, abt_batch *batch, int lane, step_notes *notes)
{
    int step = batch->depth - model->plans_start;
    vint given = INT_AT(batch->action), own = given == ABT_OWN_POLICY;
    if (step <= 0)
        FIELD(plan) = pick(own, all((float)model->best_plan), to_float(given));
    INT_AT(batch->action) = pick_int(own, planned_action(model, FIELD(plan), step), given);
    notes->beside = box_at(model, &notes->atlas_index);
    notes->chasing = INT_AT(batch->running) & own & ~is_lost(batch, lane);
    notes->second_choice = all_int(HOVER);
    return any(notes->chasing);
}

LANE_FN void leave_plan(const mission_model *model, abt_batch *batch, int lane, step_notes *notes)
{
    const mission_settings *s = &model->settings;
    vpoint velocity = POINT(velocity_x, velocity_y), stride = times(POINT(heading_x, heading_y), FIELD(pace));
    vpoint next = plus(minus(POINT(target_x, target_y), POINT(x, y)), stride);
    vmove move = command(s, INT_AT(batch->action), velocity);
    vint keeps =
        in_footprint(s, WELL_IN_VIEW * (FIELD(z) + move.climb), to_body(s, minus(next, move.travel)));
    notes->chasing &= ~keeps | (FIELD(plan) == (float)OFF_PLAN);
    notes->lead =
        to_body(s, minus(plus(next, times(stride, all(LEAD_STEPS))), times(velocity, all(s->travel_carry))));
    FIELD(plan) = pick(notes->chasing, all(OFF_PLAN), FIELD(plan));
}

/* A quick test of where a move would come to rest, which spares most unsafe moves the full one.
 * It is lenient, since off a corner the gap is wider than the room. */
LANE_FN vint looks_safe(const mission_settings *s, vpoint to, vfloat z, const step_notes *notes)
{
    vfloat room =
        pick(z > notes->beside.top + s->clearance, all(1e3f), room_at(notes->beside, to) - s->clearance);
    return vmin(gap_to_sides(s, to), 1.2f * room) > SAFE_SIGMAS * notes->sigma;
}

/* Closes the larger gap to where the target is going, or else the other; climbs when centred. */
LANE_FN void chase(const mission_model *model, abt_batch *batch, int lane, step_notes *notes)
{
    const mission_settings *s = &model->settings;
    vfloat z = FIELD(z);
    vpoint lead = notes->lead, stop = plus(POINT(believed_x, believed_y),
                                           times(POINT(velocity_x, velocity_y), all(s->travel_carry)));
    vint rest = pick_int(z + s->climb <= s->high[2], all_int(UP), all_int(HOVER));
    vfloat dead_band =
        pick(rest == UP, vmax(0.25f * z, all(0.5f * s->speed)), all(DEAD_BAND_STEPS * s->speed));
    vpoint along_to =
        plus(stop, times((vpoint){all(s->forward_x), all(s->forward_y)}, with_sign(s->speed, lead.x)));
    vpoint aside_to =
        plus(stop, times((vpoint){all(-s->forward_y), all(s->forward_x)}, with_sign(s->speed, lead.y)));
    vint along = pick_int((vabs(lead.x) > dead_band) & looks_safe(s, along_to, z, notes),
                          BACKWARD + (lead.x > 0), rest);
    vint aside =
        pick_int((vabs(lead.y) > dead_band) & looks_safe(s, aside_to, z, notes), RIGHT + (lead.y > 0), rest);
    vint tighter_along = s->footprint_ahead * z - vabs(lead.x) < s->footprint_aside * z - vabs(lead.y);
    vint along_first = (along != rest) & (tighter_along | (aside == rest));
    notes->second_choice = pick_int(along_first, aside, along);
    INT_AT(batch->action) =
        pick_int(notes->chasing, pick_int(along_first, along, aside), INT_AT(batch->action));
}

LANE_FN void aim_move(const mission_model *model, abt_batch *batch, int lane, step_notes *notes)
{
    const mission_settings *s = &model->settings;
    notes->move = command(s, INT_AT(batch->action), POINT(velocity_x, velocity_y));
    notes->sweep = sweep_of(s, POINT(believed_x, believed_y), FIELD(z), &notes->move);
}

LANE_FN void look_ahead(const mission_model *model, abt_batch *batch, int lane, step_notes *notes)
{
    notes->atlas_index = atlas_index(model, plane_at(&model->atlas, notes->sweep.low_z), notes->sweep.end,
                                     INT_AT(batch->running), TRACE(TRACE_AIR));
    notes->gap = narrowed(&model->settings, gap_to_edge(&model->settings, &notes->sweep), &notes->sweep,
                          notes->beside);
}

/* True if the move has changed: an unsafe chase takes its second choice, and failing that it hovers. */
LANE_FN bool judge_move(const mission_model *model, abt_batch *batch, int lane, step_notes *notes)
{
    notes->gap = narrowed(&model->settings, notes->gap, &notes->sweep, notes->ahead);
    vint action = INT_AT(batch->action);
    vint unsafe =
        notes->chasing & (action != HOVER) & (action != UP) & (notes->gap < SAFE_SIGMAS * notes->sigma);
    INT_AT(batch->action) = pick_int(unsafe, notes->second_choice, action);
    notes->second_choice = pick_int(unsafe, all_int(HOVER), notes->second_choice);
    return any(unsafe);
}

/* Entering a grown box. A vehicle that is already there may leave. */
LANE_FN vint strikes(const mission_settings *s, vbox box, vpoint from, vpoint travel, vfloat z, vfloat end_z)
{
    box = grown(box, all(s->clearance));
    return crosses(box, segment_from(from, travel)) & (vmin(z, end_z) <= box.top) &
           ((room_at(box, from) > 0) | (z > box.top));
}

LANE_FN vfloat depth_in_region(const mission_settings *s, vpoint at, vfloat z)
{
    return gap_to_edge(s, &(vsweep){.end = at, .end_z = z});
}

LANE_FN void step_vehicle(const mission_model *model, abt_batch *batch, int lane, step_notes *notes)
{
    const mission_settings *s = &model->settings;
    vmove move = notes->move;
    vuint drift = mix(~(vuint)FIELD(seed));
    vpoint at = POINT(x, y), believed = plus(POINT(believed_x, believed_y), move.travel);
    vfloat veer = s->veer_sigma_rad * bell(notes->luck * SEED_STRIDE, 1), z = FIELD(z),
           end_z = z + move.climb;
    vpoint travel = {move.travel.x - veer * move.travel.y + s->drift_sigma * bell(drift, 0),
                     move.travel.y + veer * move.travel.x + s->drift_sigma * bell(drift, 1)};
    vpoint to = plus(at, travel);
    /* Only a vehicle that is further from where it thinks it is than the gap is wide can have crashed. */
    notes->crashed =
        INT_AT(batch->running) & (notes->gap < vmax(vabs(to.x - believed.x), vabs(to.y - believed.y)));
    if (any(notes->crashed))
        notes->crashed &= strikes(s, notes->beside, at, travel, z, end_z) |
                          strikes(s, notes->ahead, at, travel, z, end_z) |
                          ((depth_in_region(s, to, end_z) < 0) & (depth_in_region(s, at, z) >= 0));
    STORE_POINT(x, y, to);
    STORE_POINT(believed_x, believed_y, believed);
    STORE_POINT(velocity_x, velocity_y, move.velocity);
    FIELD(z) = end_z;
}

/* Bit 0: a landmark. Above it: no sighting, or the cell of the footprint that the target is in. */
LANE_FN vint observation_code(vint landmark, vint sighted, vpoint ahead)
{
    vint row = to_index(ahead.x * (1 / OBSERVATION_CELL_M) + 4.5f, 9);
    vint column = to_index(ahead.y * (1 / OBSERVATION_CELL_M) + 4.5f, 9);
    return (landmark & 1) | (sighted & (1 + row * 9 + column) << 1);
}

LANE_FN bool look_down(const mission_model *model, abt_batch *batch, int lane, step_notes *notes)
{
    const mission_settings *s = &model->settings;
    vpoint target = POINT(target_x, target_y), offset = minus(target, POINT(x, y));
    notes->offset = to_body(s, offset);
    notes->sighted = INT_AT(batch->running) & ~notes->crashed & in_footprint(s, FIELD(z), notes->offset) &
                     (signed_unit(notes->luck, 3) < 2 * s->detection_probability - 1);
    /* A box that hides the target is most likely near the low end of the line of sight. */
    notes->atlas_index = atlas_index(model, all_int(ATLAS_FLOOR), minus(target, times(offset, all(0.25f))),
                                     notes->sighted, TRACE(TRACE_AIR));
    return any(notes->sighted);
}

LANE_FN void look_past_boxes(const mission_model *model, abt_batch *batch, int lane, step_notes *notes)
{
    vpoint at = POINT(x, y), target = POINT(target_x, target_y);
    vfloat per_z = 1 / FIELD(z);
    notes->sighted &= ~(hides(box_at(model, &notes->atlas_index), target, at, per_z) |
                        hides(notes->ahead, target, at, per_z));
}

LANE_FN void observe(const mission_model *model, abt_batch *batch, int lane, const step_notes *notes)
{
    vint landmark = sees_landmark(model, POINT(x, y), FIELD(z), INT_AT(batch->running), TRACE(TRACE_AIR));
    FIELD(variance) = variance_after_fix(&model->settings, FIELD(variance), FIELD(fix_precision), landmark);
    FIELD(sightings_left) += to_float(notes->sighted);
    FIELD(unseen_for) = only(~notes->sighted, FIELD(unseen_for) + 1);
    INT_AT(batch->observation) = observation_code(landmark, notes->sighted, notes->offset);
}

LANE_FN vfloat leaf_cost(const mission_model *model, const abt_batch *batch, int lane, vint lost)
{
    const mission_settings *s = &model->settings;
    vpoint target = POINT(target_x, target_y);
    vint cell =
        to_index(FIELD(plan), OFF_PLAN + 1) * DETOUR_ROW + cell_at(&model->detour_cells, target).index;
    vfloat reach = cost_to_reach(s, FIELD(z), to_body(s, minus(target, POINT(x, y))),
                                 to_float(load_bytes(model->detours_after[0], cell)));
    vfloat search = pick(FIELD(arc) >= 0, all(SEARCH_STEPS_ON_ROUTE), all(SEARCH_STEPS));
    return 0.15f * FIELD(sightings_left) + pick(lost, search + reach, vmin(2 * FIELD(unseen_for), search));
}

LANE_FN void end_step(const mission_model *model, abt_batch *batch, int lane, const step_notes *notes)
{
    const mission_settings *s = &model->settings;
    vint running = INT_AT(batch->running), lost = is_lost(batch, lane), done = FIELD(sightings_left) <= 0;
    vint too_deep = all_int(-(batch->depth - model->plans_start >= s->horizon - 1));
    vint cut = running & ~done & (too_deep | (lost & (FIELD(plan) == (float)OFF_PLAN)));
    vfloat ending = any(cut) ? only(cut, leaf_cost(model, batch, lane, lost)) : all(0);
    vfloat cost = risk_cost(s, notes->gap, notes->sigma) + vmin(FIELD(unseen_for), all(1)) +
                  pick(notes->crashed, all(1 / (1 - DISCOUNT)), ending);
    INT_AT(batch->running) = running & ~(notes->crashed | done | cut);
    AT(batch->reward) = only(running, -cost);
}

typedef struct {
    step_notes *notes[ABT_BATCH / LANES];
    int count;
} vector_list;

/* STAGE does `work` for each vector of a list. SIFT also lists those for which it is true, without a branch.
 */
#define STAGE(list, work)                                                                                    \
    for (step_notes **each = (list).notes; each < (list).notes + (list).count; each++)                       \
    work(model, batch, (*each)->lane, *each)
#define SIFT(list, work, sifted)                                                                             \
    do {                                                                                                     \
        int found = 0;                                                                                       \
        for (step_notes **each = (list).notes; each < (list).notes + (list).count; each++)                   \
            (sifted).notes[found] = *each, found += work(model, batch, (*each)->lane, *each);                \
        (sifted).count = found;                                                                              \
    } while (0)

LANE_FN void fetch_ahead(const mission_model *model, abt_batch *batch, int lane, step_notes *notes)
{
    (void)batch, (void)lane;
    notes->ahead = box_at(model, &notes->atlas_index);
}

/* Stage by stage over the whole batch: short loops of independent vectors keep the pipeline full. */
static void step(const void *restrict model, abt_batch *restrict batch)
{
    step_notes notes[ABT_BATCH / LANES];
    vector_list busy, some;
    busy.count = 0;
    for (int lane = 0; lane < ABT_BATCH; lane += LANES) {
        busy.notes[busy.count] = &notes[busy.count];
        notes[busy.count].lane = lane;
        busy.count += any(INT_AT(batch->running));
        AT(batch->reward) = only(INT_AT(batch->running), AT(batch->reward));
    }
    STAGE(busy, begin_step);
    SIFT(busy, follow_plan, some);
    STAGE(some, leave_plan);
    STAGE(some, chase);
    STAGE(busy, step_target);
    for (some = busy; some.count;) {
        STAGE(some, aim_move);
        STAGE(some, look_ahead);
        STAGE(some, fetch_ahead);
        SIFT(some, judge_move, some);
    }
    STAGE(busy, step_vehicle);
    SIFT(busy, look_down, some);
    STAGE(some, look_past_boxes);
    STAGE(busy, observe);
    STAGE(busy, end_step);
}

static void move_targets(const mission_model *model, abt_batch *batch)
{
    for (int lane = 0; lane < ABT_BATCH; lane += LANES)
        step_target(model, batch, lane, &(step_notes){.luck = mix((vuint)FIELD(seed))});
}

static void look(const mission_model *model, abt_batch *batch)
{
    const mission_settings *s = &model->settings;
    for (int lane = 0; lane < ABT_BATCH; lane += LANES) {
        vpoint at = POINT(x, y), target = POINT(target_x, target_y);
        vint seen = in_footprint(s, FIELD(z), to_body(s, minus(target, at)));
        float low[2] = {INFINITY, INFINITY}, high[2] = {-INFINITY, -INFINITY};
        vpoint least = {vmin(at.x, target.x), vmin(at.y, target.y)},
               most = {vmax(at.x, target.x), vmax(at.y, target.y)};
        for (int i = 0; i < LANES; i++)
            if (seen[i]) {
                low[0] = fminf(low[0], least.x[i]), low[1] = fminf(low[1], least.y[i]);
                high[0] = fmaxf(high[0], most.x[i]), high[1] = fmaxf(high[1], most.y[i]);
            }
        mission_box area = {(low[0] + high[0]) / 2, (low[1] + high[1]) / 2, (high[0] - low[0]) / 2 + 0.01f,
                            (high[1] - low[1]) / 2 + 0.01f, 0};
        if (any(seen))
            FOR_BOXES_IN(box, model, &area)
                seen &= ~hides(all_box(box), target, at, 1 / FIELD(z));
        INT_AT(batch->observation) = seen;
    }
}
