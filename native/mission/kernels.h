/* The mission as the solver and the guide step it. Define KERNELS as the table's name, then include this. */
#include "physics.h"

#define WORD(name) (offsetof(mission_state, name) / sizeof(uint32_t))
#define FIELD(name) (*(vfloat *)&batch->state[WORD(name)][lane])
#define POINT(x, y) ((vpoint){FIELD(x), FIELD(y)})
#define STORE_POINT(name_x, name_y, point) (FIELD(name_x) = (point).x, FIELD(name_y) = (point).y)
#define AT(array) (*(vfloat *)&(array)[lane])
#define INT_AT(array) (*(vint *)&(array)[lane])

static const uint32_t SEED_STRIDE = 0x9e3779b9u;
static const float TRAIL_STEPS =
    2; /* how long after a sighting the rollout still knows where the target is */
static const float SAFE_SIGMAS = 4.3f; /* the gap that a chase keeps */
static const float OBSERVATION_CELL_M = 0.5f;

LANE_FN vtarget load_target(const abt_batch *batch, int lane)
{
    return (vtarget){POINT(target_x, target_y), POINT(heading_x, heading_y), FIELD(pace), FIELD(arc)};
}

LANE_FN void store_target(abt_batch *batch, int lane, const vtarget *target)
{
    STORE_POINT(target_x, target_y, target->at);
    STORE_POINT(heading_x, heading_y, target->heading);
    FIELD(arc) = target->arc;
}

LANE_FN vint planned_action(const mission_model *model, vfloat plan, vfloat depth)
{
    vint index = to_index(plan, OFF_PLAN + 1) * MISSION_MAX_HORIZON + to_index(depth, MISSION_MAX_HORIZON);
    vint action = {0};
    for (int lane = 0; lane < LANES; lane++)
        action[lane] = ((const uint8_t *)model->plans)[index[lane]];
    return action;
}

/* Closes the larger gap to where the target is going, or the other if that is unsafe; climbs when centred. */
LANE_FN vint chase(const mission_model *model, uint32_t groups, const abt_batch *batch, int lane,
                   vint chasing, vpoint lead, vfloat sigma)
{
    const mission_settings *s = &model->settings;
    vpoint believed = POINT(believed_x, believed_y), velocity = POINT(velocity_x, velocity_y);
    vfloat z = FIELD(z), spare_x = s->footprint_ahead * z - vabs(lead.x),
           spare_y = s->footprint_aside * z - vabs(lead.y);
    vint rest = pick_int((z + s->climb <= s->high[2]), all_int(UP), all_int(HOVER));
    vfloat dead_band = pick(rest == UP, vmax(0.25f * z, all(0.5f * s->speed)), all(0.5f * s->speed));
    vint along = pick_int(vabs(lead.x) > dead_band, BACKWARD + (lead.x > 0), rest);
    vint aside = pick_int(vabs(lead.y) > dead_band, RIGHT + (lead.y > 0), rest);
    vint along_first = (along != rest) & ((spare_x < spare_y) | (aside == rest));
    vint choices[] = {pick_int(along_first, along, aside), pick_int(along_first, aside, along)};
    vint action = all_int(HOVER);
    for (int i = 0; i < 2 && any(chasing); i++) {
        vmove move = command(s, choices[i], velocity);
        vint safe = chasing & (clearance(model, groups, believed, z, &move) > SAFE_SIGMAS * sigma);
        action = pick_int(safe, choices[i], action);
        chasing &= ~safe;
    }
    return action;
}

/* The rollout policy. It flies the guide's plan, blind, until it has seen the target and the plan would
 * lose it; then it chases. Chasing a target that it has not seen would make waiting look free. */
LANE_FN void choose(const mission_model *model, uint32_t groups, abt_batch *batch, int lane,
                    const float *sigmas)
{
    vfloat depth = FIELD(clock) - model->plans_start, sigma = AT(sigmas);
    const mission_settings *s = &model->settings;
    vint given = INT_AT(batch->action), own = given == ABT_OWN_POLICY, first = depth <= 0;
    vfloat plan = pick(first, pick(own, all((float)model->best_plan), to_float(given)), FIELD(plan));
    vint action = planned_action(model, plan, depth);
    vint tracking = INT_AT(batch->running) & own & (FIELD(unseen_for) <= TRAIL_STEPS);
    if (any(tracking)) {
        vpoint velocity = POINT(velocity_x, velocity_y),
               stride = times(POINT(heading_x, heading_y), FIELD(pace));
        vpoint next = plus(minus(POINT(target_x, target_y), POINT(x, y)), stride);
        vmove move = command(s, action, velocity);
        vpoint after = to_body(s, minus(next, move.travel));
        vfloat z = 0.85f * (FIELD(z) + move.climb);
        vint keeps = (vabs(after.x) < s->footprint_ahead * z) & (vabs(after.y) < s->footprint_aside * z);
        vint chasing = tracking & (~keeps | (plan == (float)OFF_PLAN));
        if (any(chasing)) {
            vpoint lead = minus(plus(next, times(stride, all(0.7f))), times(velocity, all(s->travel_carry)));
            action = pick_int(chasing, chase(model, groups, batch, lane, chasing, to_body(s, lead), sigma),
                              action);
            plan = pick(chasing, all(OFF_PLAN), plan);
        }
    }
    FIELD(plan) = plan;
    INT_AT(batch->action) = pick_int(own, action, given);
}

/* Bit 0: a landmark. Above it: no sighting, or the cell of the footprint that the target is in. */
LANE_FN vint observation_code(vint landmark, vint sighted, vpoint ahead)
{
    vint row = to_index(ahead.x * (1 / OBSERVATION_CELL_M) + 4.5f, 9);
    vint column = to_index(ahead.y * (1 / OBSERVATION_CELL_M) + 4.5f, 9);
    return (landmark & 1) | (sighted & (1 + row * 9 + column) << 1);
}

/* What the stages of a step hand on. */
typedef struct {
    uint32_t luck[ABT_BATCH], groups[ABT_BATCH];
    float sigma[ABT_BATCH], gap[ABT_BATCH];
    int32_t crashed[ABT_BATCH];
} step_notes;

LANE_FN void begin_step(const mission_model *model, abt_batch *batch, int lane, step_notes *notes)
{
    vuint seed = (vuint)FIELD(seed) + SEED_STRIDE;
    FIELD(seed) = (vfloat)seed;
    FIELD(variance) = variance_after_move(&model->settings, FIELD(variance));
    AT(notes->sigma) = vsqrt(FIELD(variance));
    AT(notes->luck) = (vfloat)mix(seed);
    notes->groups[lane] = groups_near(model, &model->near_vehicle, POINT(x, y));
}

LANE_FN void step_target(const mission_model *model, abt_batch *batch, int lane, const step_notes *notes)
{
    vtarget target = load_target(batch, lane);
    move_target(model, &target, INT_AT(batch->running), POINT(x, y), (vuint)AT(notes->luck));
    store_target(batch, lane, &target);
}

LANE_FN void step_vehicle(const mission_model *model, abt_batch *batch, int lane, step_notes *notes)
{
    const mission_settings *s = &model->settings;
    vuint drift = mix(~(vuint)FIELD(seed));
    vpoint at = POINT(x, y), believed = POINT(believed_x, believed_y);
    vmove move = command(s, INT_AT(batch->action), POINT(velocity_x, velocity_y));
    vfloat gap = clearance(model, notes->groups[lane], believed, FIELD(z), &move);
    vfloat veer = s->veer_sigma_rad * bell((vuint)AT(notes->luck) * SEED_STRIDE, 1);
    vpoint travel = {move.travel.x - veer * move.travel.y + s->drift_sigma * bell(drift, 0),
                     move.travel.y + veer * move.travel.x + s->drift_sigma * bell(drift, 1)};
    INT_AT(notes->crashed) = crashes(model, notes->groups[lane], at, FIELD(z), travel, move.climb);
    AT(notes->gap) = gap;
    STORE_POINT(x, y, plus(at, travel));
    STORE_POINT(believed_x, believed_y, plus(believed, move.travel));
    STORE_POINT(velocity_x, velocity_y, move.velocity);
    FIELD(z) += move.climb;
}

LANE_FN void step_sensors(const mission_model *model, abt_batch *batch, int lane, const step_notes *notes)
{
    const mission_settings *s = &model->settings;
    vpoint at = POINT(x, y), target = POINT(target_x, target_y), ahead = to_body(s, minus(target, at));
    vint sighted = in_view(model, notes->groups[lane], at, FIELD(z), target, ahead) &
                   ~INT_AT(notes->crashed) &
                   (signed_unit((vuint)AT(notes->luck), 3) < 2 * s->detection_probability - 1);
    vint landmark = sees_landmark(model, at, FIELD(z));
    FIELD(variance) = variance_after_fix(s, FIELD(variance), FIELD(fix_precision), landmark);
    FIELD(sightings_left) += to_float(sighted);
    FIELD(unseen_for) = only(~sighted, FIELD(unseen_for) + 1);
    INT_AT(batch->observation) = observation_code(landmark, sighted, ahead);
}

LANE_FN void end_step(const mission_model *model, abt_batch *batch, int lane, const step_notes *notes)
{
    const mission_settings *s = &model->settings;
    vfloat left = FIELD(sightings_left), unseen_for = FIELD(unseen_for);
    vint running = INT_AT(batch->running), crashed = INT_AT(notes->crashed);
    vint lost = unseen_for > TRAIL_STEPS, done = left <= 0;
    vint too_deep = FIELD(clock) - model->plans_start >= (float)(s->horizon - 1);
    vint cut = ~done & (too_deep | (lost & (FIELD(plan) == (float)OFF_PLAN)));
    vfloat leaf = 0.15f * left + pick(lost, all(SEARCH_STEPS), 2 * unseen_for);
    vfloat cost = risk_cost(s, AT(notes->gap), AT(notes->sigma)) + vmin(unseen_for, all(1)) +
                  pick(crashed, all(1 / (1 - DISCOUNT)), only(cut, leaf));
    FIELD(clock) += 1;
    INT_AT(batch->running) = running & ~(crashed | done | cut);
    AT(batch->reward) = only(running, -cost);
}

/* Stage by stage over the whole batch: short loops of independent vectors keep the pipeline full. */
static void step(const void *restrict model, abt_batch *restrict batch)
{
    step_notes notes;
    int busy[ABT_BATCH / LANES + 1], count = 0;
    for (int lane = 0; lane < ABT_BATCH; lane += LANES) {
        AT(batch->reward) = all(0);
        busy[count] = lane;
        count += any(INT_AT(batch->running));
    }
    for (int i = 0; i < count; i++)
        begin_step(model, batch, busy[i], &notes);
    for (int i = 0; i < count; i++)
        choose(model, notes.groups[busy[i]], batch, busy[i], notes.sigma);
    for (int i = 0; i < count; i++)
        step_target(model, batch, busy[i], &notes);
    for (int i = 0; i < count; i++)
        step_vehicle(model, batch, busy[i], &notes);
    for (int i = 0; i < count; i++)
        step_sensors(model, batch, busy[i], &notes);
    for (int i = 0; i < count; i++)
        end_step(model, batch, busy[i], &notes);
}

static void move_targets(const mission_model *model, abt_batch *batch)
{
    for (int lane = 0; lane < ABT_BATCH; lane += LANES) {
        vtarget target = load_target(batch, lane);
        move_target(model, &target, all_int(-1), POINT(x, y), mix((vuint)FIELD(seed)));
        store_target(batch, lane, &target);
    }
}

static void look(const mission_model *model, abt_batch *batch)
{
    for (int lane = 0; lane < ABT_BATCH; lane += LANES) {
        vpoint at = POINT(x, y), target = POINT(target_x, target_y);
        INT_AT(batch->observation) = in_view(model, groups_near(model, &model->near_vehicle, at), at,
                                             FIELD(z), target, to_body(&model->settings, minus(target, at)));
    }
}

static void fly_each(const mission_model *model, const guide_vehicle *from, float fix_precision,
                     guide_outcome *outcomes)
{
    static const int32_t actions[8] = {HOVER, FORWARD, BACKWARD, LEFT, RIGHT, UP, DOWN, HOVER};
    const mission_settings *s = &model->settings;
    vpoint at = {all(from->x), all(from->y)}, velocity = {all(from->velocity_x), all(from->velocity_y)};
    vfloat variance = variance_after_move(s, all(from->variance));
    uint32_t groups = groups_near(model, &model->near_vehicle, at);
    for (int lane = 0; lane < MISSION_ACTIONS; lane += LANES) {
        vmove move = command(s, INT_AT(actions), velocity);
        vfloat risk = risk_cost(s, clearance(model, groups, at, all(from->z), &move), vsqrt(variance));
        vpoint to = plus(at, move.travel);
        vfloat z = from->z + move.climb;
        vfloat after = variance_after_fix(s, variance, all(fix_precision), sees_landmark(model, to, z));
        for (int i = 0; i < LANES && lane + i < MISSION_ACTIONS; i++) {
            outcomes[lane + i].vehicle =
                (guide_vehicle){to.x[i], to.y[i], z[i], move.velocity.x[i], move.velocity.y[i], after[i]};
            outcomes[lane + i].risk_cost = risk[i];
        }
    }
}

static void move_guide_targets(const mission_model *model, const guide_constants *constants, int depth,
                               const guide_vehicle *vehicle, const guide_targets *from, guide_targets *to)
{
    const mission_settings *s = &model->settings;
    for (int lane = 0; lane < GUIDE_PARTICLES; lane += LANES) {
        vtarget target = {{AT(from->x), AT(from->y)},
                          {AT(from->heading_x), AT(from->heading_y)},
                          AT(constants->pace),
                          AT(from->arc)};
        vpoint at = {vehicle->x + AT(constants->error_x), vehicle->y + AT(constants->error_y)};
        move_target(model, &target, all_int(-1), at,
                    mix((vuint)AT(constants->seed) + (uint32_t)depth * SEED_STRIDE));
        AT(to->x) = target.at.x, AT(to->y) = target.at.y, AT(to->arc) = target.arc;
        AT(to->heading_x) = target.heading.x, AT(to->heading_y) = target.heading.y;
        vint column =
            to_index((target.at.x - s->low[0]) * (DETOUR_GRID / (s->high[0] - s->low[0])), DETOUR_GRID);
        vint row =
            to_index((target.at.y - s->low[1]) * (DETOUR_GRID / (s->high[1] - s->low[1])), DETOUR_GRID);
        INT_AT(to->detour_cell) = row * DETOUR_GRID + column;
    }
}

/* Adds in the same order at every vector width. */
static float mean_of(const float *values)
{
    float sums[8] = {0};
    for (int first = 0; first < GUIDE_PARTICLES; first += 8)
        for (int lane = 0; lane < 8; lane += LANES)
            AT(sums) += AT(values + first);
    return (((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]))) /
           GUIDE_PARTICLES;
}

/* A plan is blind, but the vehicle will not be: once a target has been seen, missing it costs the plan less.
 */
static void score(const mission_model *model, const guide_constants *constants, const guide_targets *targets,
                  const float *sightings, const uint8_t *detours, guide_outcome *outcome)
{
    const float seen_weight = 0.3f, finding_steps = 10, far_steps = 8, climb_share = 0.7f;
    const mission_settings *s = &model->settings;
    vpoint believed = {all(outcome->vehicle.x), all(outcome->vehicle.y)};
    vfloat z = all(outcome->vehicle.z), reach_x = s->footprint_ahead * z, reach_y = s->footprint_aside * z;
    vfloat climbing = vmax(s->high[2] - z, all(0)) * (climb_share / s->climb);
    uint32_t groups = groups_near(model, &model->near_vehicle, believed);
    float per_speed = 1 / s->speed, misses[GUIDE_PARTICLES], to_go[GUIDE_PARTICLES];
    int32_t detour[GUIDE_PARTICLES];
    for (int i = 0; i < GUIDE_PARTICLES; i++)
        detour[i] = detours[targets->detour_cell[i]];
    for (int lane = 0; lane < GUIDE_PARTICLES; lane += LANES) {
        vpoint at = plus(believed, (vpoint){AT(constants->error_x), AT(constants->error_y)});
        vpoint target = {AT(targets->x), AT(targets->y)}, ahead = to_body(s, minus(target, at));
        vint sighted = in_view(model, groups, at, z, target, ahead);
        vfloat count = AT(sightings) - to_float(sighted);
        vint found = count > 0;
        vfloat weight = only(count < constants->sightings_left, pick(found, all(seen_weight), all(1)));
        vfloat steps =
            (vmax(vabs(ahead.x) - reach_x, all(0)) + vmax(vabs(ahead.y) - reach_y, all(0))) * per_speed;
        steps += climbing + only(~sighted, 0.25f * to_float(INT_AT(detour)));
        AT(misses) = only(~sighted, weight);
        AT(to_go) = weight * (far_steps * steps / (far_steps + steps)) + only(~found, all(finding_steps));
        AT(outcome->sightings) = count;
    }
    outcome->miss_cost = mean_of(misses);
    outcome->cost_to_go = mean_of(to_go);
}

const mission_kernels KERNELS = {LANES, step, move_targets, look, fly_each, move_guide_targets, score};
