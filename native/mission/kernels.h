/* The mission as the solver and the guide step it. Define KERNELS as the table's name, then include this. */
#include "physics.h"

#define WORD(name) (offsetof(mission_state, name) / sizeof(uint32_t))
#define FIELD(name) (*(vfloat *)&batch->state[WORD(name)][lane])
#define POINT(x, y) ((vpoint){FIELD(x), FIELD(y)})
#define STORE_POINT(name_x, name_y, point) (FIELD(name_x) = (point).x, FIELD(name_y) = (point).y)
#define AT(array) (*(vfloat *)&(array)[lane])
#define INT_AT(array) (*(vint *)&(array)[lane])

static const uint32_t SEED_STRIDE = 0x9e3779b9u;
static const float TRAIL_STEPS = 2;   /* how long after a sighting the rollout still knows where the target is */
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
LANE_FN vint chase(const mission_model *model, uint32_t groups, const abt_batch *batch, int lane, vint chasing,
                   vpoint lead, vfloat sigma)
{
    const mission_settings *s = &model->settings;
    vpoint believed = POINT(believed_x, believed_y), velocity = POINT(velocity_x, velocity_y);
    vfloat z = FIELD(z), spare_x = s->footprint_ahead * z - vabs(lead.x), spare_y = s->footprint_aside * z - vabs(lead.y);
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
LANE_FN vint choose(const mission_model *model, uint32_t groups, abt_batch *batch, int lane, vint running,
                    vfloat depth, vfloat sigma)
{
    const mission_settings *s = &model->settings;
    vint given = INT_AT(batch->action), own = given == ABT_OWN_POLICY, first = depth <= 0;
    vfloat plan = pick(first, pick(own, all((float)model->best_plan), to_float(given)), FIELD(plan));
    vint action = planned_action(model, plan, depth);
    vint tracking = running & own & (FIELD(unseen_for) <= TRAIL_STEPS);
    if (any(tracking)) {
        vpoint velocity = POINT(velocity_x, velocity_y), stride = times(POINT(heading_x, heading_y), FIELD(pace));
        vpoint next = plus(minus(POINT(target_x, target_y), POINT(x, y)), stride);
        vmove move = command(s, action, velocity);
        vpoint after = to_body(s, minus(next, move.travel));
        vfloat z = 0.85f * (FIELD(z) + move.climb);
        vint keeps = (vabs(after.x) < s->footprint_ahead * z) & (vabs(after.y) < s->footprint_aside * z);
        vint chasing = tracking & (~keeps | (plan == (float)OFF_PLAN));
        if (any(chasing)) {
            vpoint lead = minus(plus(next, times(stride, all(0.7f))), times(velocity, all(s->travel_carry)));
            action = pick_int(chasing, chase(model, groups, batch, lane, chasing, to_body(s, lead), sigma), action);
            plan = pick(chasing, all(OFF_PLAN), plan);
        }
    }
    FIELD(plan) = plan;
    return pick_int(own, action, given);
}

/* Bit 0: a landmark. Above it: no sighting, or the cell of the footprint that the target is in. */
LANE_FN vint observation_code(vint landmark, vint sighted, vpoint ahead)
{
    vint row = to_index(ahead.x * (1 / OBSERVATION_CELL_M) + 4.5f, 9);
    vint column = to_index(ahead.y * (1 / OBSERVATION_CELL_M) + 4.5f, 9);
    return (landmark & 1) | (sighted & (1 + row * 9 + column) << 1);
}

LANE_FN void step_lanes(const mission_model *model, abt_batch *batch, int lane, vint running)
{
    const mission_settings *s = &model->settings;
    vuint seed = (vuint)FIELD(seed) + SEED_STRIDE, luck = mix(seed), drift = mix(~seed), veer_bits = luck * SEED_STRIDE;
    vpoint at = POINT(x, y), believed = POINT(believed_x, believed_y);
    vfloat z = FIELD(z), depth = FIELD(clock) - model->plans_start;
    vfloat variance = variance_after_move(s, FIELD(variance)), sigma = vsqrt(variance);
    uint32_t groups = groups_near(model, &model->near_vehicle, at);
    vint action = choose(model, groups, batch, lane, running, depth, sigma);

    vtarget target = load_target(batch, lane);
    move_target(model, &target, running, at, luck);

    vmove move = command(s, action, POINT(velocity_x, velocity_y));
    vfloat risk = risk_cost(s, clearance(model, groups, believed, z, &move), sigma);
    vfloat veer = s->veer_sigma_rad * bell(veer_bits, 1);
    vpoint travel = {move.travel.x - veer * move.travel.y + s->drift_sigma * bell(drift, 0),
                     move.travel.y + veer * move.travel.x + s->drift_sigma * bell(drift, 1)};
    vint crashed = crashes(model, groups, at, z, travel, move.climb);
    at = plus(at, travel);
    z += move.climb;

    vpoint ahead = to_body(s, minus(target.at, at));
    vint sighted = in_view(model, groups, at, z, target.at, ahead) & ~crashed &
                   (signed_unit(luck, 3) < 2 * s->detection_probability - 1);
    vint landmark = sees_landmark(model, at, z);

    vfloat left = FIELD(sightings_left) + to_float(sighted), unseen_for = only(~sighted, FIELD(unseen_for) + 1);
    vint lost = unseen_for > TRAIL_STEPS, done = left <= 0;
    vint cut = ~done & ((depth >= (float)(s->horizon - 1)) | (lost & (FIELD(plan) == (float)OFF_PLAN)));
    vfloat leaf = 0.15f * left + pick(lost, all(SEARCH_STEPS), 2 * unseen_for);
    vfloat cost = risk + only(~sighted, all(1)) + pick(crashed, all(1 / (1 - DISCOUNT)), only(cut, leaf));

    FIELD(seed) = (vfloat)seed;
    STORE_POINT(x, y, at);
    STORE_POINT(believed_x, believed_y, plus(believed, move.travel));
    STORE_POINT(velocity_x, velocity_y, move.velocity);
    store_target(batch, lane, &target);
    FIELD(z) = z;
    FIELD(variance) = variance_after_fix(s, variance, FIELD(fix_precision), landmark);
    FIELD(sightings_left) = left;
    FIELD(unseen_for) = unseen_for;
    FIELD(clock) += 1;
    INT_AT(batch->action) = action;
    INT_AT(batch->observation) = observation_code(landmark, sighted, ahead);
    INT_AT(batch->running) = running & ~(crashed | done | cut);
    AT(batch->reward) = only(running, -cost);
}

static void step(const void *model, abt_batch *restrict batch)
{
    for (int lane = 0; lane < ABT_BATCH; lane += LANES) {
        if (any(INT_AT(batch->running)))
            step_lanes(model, batch, lane, INT_AT(batch->running));
        else
            AT(batch->reward) = all(0);
    }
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
        INT_AT(batch->observation) = in_view(model, groups_near(model, &model->near_vehicle, at), at, FIELD(z), target,
                                             to_body(&model->settings, minus(target, at)));
    }
}

static void fly_each(const mission_model *model, const guide_vehicle *from, float fix_precision, guide_outcome *outcomes)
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
    for (int lane = 0; lane < GUIDE_PARTICLES; lane += LANES) {
        vtarget target = {{AT(from->x), AT(from->y)}, {AT(from->heading_x), AT(from->heading_y)},
                          AT(constants->pace), AT(from->arc)};
        vpoint at = {vehicle->x + AT(constants->error_x), vehicle->y + AT(constants->error_y)};
        move_target(model, &target, all_int(-1), at, mix((vuint)AT(constants->seed) + (uint32_t)depth * SEED_STRIDE));
        AT(to->x) = target.at.x, AT(to->y) = target.at.y, AT(to->arc) = target.arc;
        AT(to->heading_x) = target.heading.x, AT(to->heading_y) = target.heading.y;
    }
}

/* Adds in the same order at every vector width. */
static float mean_of(const float *values)
{
    float sums[8] = {0};
    for (int first = 0; first < GUIDE_PARTICLES; first += 8)
        for (int lane = 0; lane < 8; lane += LANES)
            AT(sums) += AT(values + first);
    return (((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]))) / GUIDE_PARTICLES;
}

/* A plan is blind, but the vehicle will not be: once a target has been seen, missing it costs the plan less. */
static void score(const mission_model *model, const guide_constants *constants, const guide_targets *targets,
                  const float *sightings, guide_outcome *outcome)
{
    const float seen_weight = 0.3f, finding_steps = 4, far_steps = 12, climb_share = 0.7f;
    const mission_settings *s = &model->settings;
    vpoint believed = {all(outcome->vehicle.x), all(outcome->vehicle.y)};
    vfloat z = all(outcome->vehicle.z), reach_x = s->footprint_ahead * z, reach_y = s->footprint_aside * z;
    vfloat climbing = vmax(s->high[2] - z, all(0)) * (climb_share / s->climb);
    uint32_t groups = groups_near(model, &model->near_vehicle, believed);
    float per_speed = 1 / s->speed, misses[GUIDE_PARTICLES], to_go[GUIDE_PARTICLES];
    for (int lane = 0; lane < GUIDE_PARTICLES; lane += LANES) {
        vpoint at = plus(believed, (vpoint){AT(constants->error_x), AT(constants->error_y)});
        vpoint target = {AT(targets->x), AT(targets->y)}, ahead = to_body(s, minus(target, at));
        vint sighted = in_view(model, groups, at, z, target, ahead);
        vfloat count = AT(sightings) - to_float(sighted);
        vint found = count > 0;
        vfloat weight = only(count < constants->sightings_left, pick(found, all(seen_weight), all(1)));
        vfloat steps = (vmax(vabs(ahead.x) - reach_x, all(0)) + vmax(vabs(ahead.y) - reach_y, all(0))) * per_speed + climbing;
        AT(misses) = only(~sighted, weight);
        AT(to_go) = weight * (far_steps * steps / (far_steps + steps)) + only(~found, all(finding_steps));
        AT(outcome->sightings) = count;
    }
    outcome->miss_cost = mean_of(misses);
    outcome->cost_to_go = mean_of(to_go);
}

const mission_kernels KERNELS = {LANES, step, move_targets, look, fly_each, move_guide_targets, score};
