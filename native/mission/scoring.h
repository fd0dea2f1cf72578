/* The guide's inner loops: one vehicle against many targets. */

enum { MAX_SCREENS = 12 }; /* of the boxes in the footprint, only this many of the tallest hide anything */

static void fly_each(const mission_model *model, const guide_vehicle *from, float fix_precision,
                     guide_outcome *outcomes)
{
    static const _Alignas(64) int32_t actions[SQUAD] = {HOVER, FORWARD, BACKWARD, LEFT, RIGHT, UP, DOWN};
    const mission_settings *s = &model->settings;
    vpoint at = {all(from->x), all(from->y)}, velocity = {all(from->velocity_x), all(from->velocity_y)};
    vfloat variance = variance_after_move(s, all(from->variance));
    float carried = s->travel_carry * vmax(vabs(velocity.x), vabs(velocity.y))[0];
    float reach = s->clearance + s->speed + carried + clamp(5 * sqrtf(variance[0]), 0.3f, 2 * RISK_REACH_M);
    mission_box area = {from->x, from->y, reach, reach, from->z - s->climb - s->clearance - 0.01f};
    for (int lane = 0; lane < MISSION_ACTIONS; lane += LANES) {
        vmove move = command(s, INT_AT(actions), velocity);
        vsweep sweep = sweep_of(s, at, all(from->z), &move);
        vfloat edge = gap_to_edge(s, &sweep), gap = vmax(edge, all(0)), z = sweep.end_z;
        FOR_BOXES_IN(box, model, &area)
            gap = narrowed(s, gap, &sweep, all_box(box));
        /* From outside the region, the way back must not lead into a box. */
        vfloat risk = risk_cost(s, vmin(edge, all(0)) + pick(gap < 0, 8 * gap, pick(edge < 0, all(0), gap)),
                                vsqrt(variance));
        vpoint to = plus(at, move.travel);
        vuint untraced = {0};
        vfloat after = variance_after_fix(s, variance, all(fix_precision),
                                          sees_landmark(model, to, z, all_int(-1), &untraced));
        for (int i = 0; i < LANES && lane + i < MISSION_ACTIONS; i++) {
            outcomes[lane + i].vehicle =
                (guide_vehicle){to.x[i], to.y[i], z[i], move.velocity.x[i], move.velocity.y[i], after[i]};
            outcomes[lane + i].risk_cost = risk[i];
        }
    }
}

static void gauge(const mission_model *model, const float corner[2], float z, lattice_tile *tile)
{
    static const _Alignas(64) float columns[SQUAD] = {0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3};
    static const _Alignas(64) float rows[SQUAD] = {0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3};
    const mission_settings *s = &model->settings;
    float ahead_x = s->speed * s->forward_x, ahead_y = s->speed * s->forward_y;
    float reach = TILE / 2 * (fabsf(ahead_x) + fabsf(ahead_y)) + s->clearance + RISK_REACH_M;
    mission_box area = {corner[0] + TILE / 2 * (ahead_x - ahead_y),
                        corner[1] + TILE / 2 * (ahead_y + ahead_x), reach, reach, z - s->clearance - 0.01f};
    vpoint strides[2] = {{all(ahead_x), all(ahead_y)}, {all(-ahead_y), all(ahead_x)}};
    for (int lane = 0; lane < SQUAD; lane += LANES) {
        vpoint at = plus((vpoint){all(corner[0]), all(corner[1])},
                         plus(times(strides[0], AT(columns)), times(strides[1], AT(rows))));
        vsweep sweeps[2];
        vfloat gaps[2];
        for (int k = 0; k < 2; k++) {
            vsegment line = segment_from(at, strides[k]);
            sweeps[k] = (vsweep){line, plus(at, strides[k]), inverse_length(line.half), all(z), all(z)};
            gaps[k] = vmin(gap_to_sides(s, at), gap_to_sides(s, sweeps[k].end));
        }
        FOR_BOXES_IN(box, model, &area)
            for (int k = 0; k < 2; k++)
                gaps[k] = narrowed(s, gaps[k], &sweeps[k], all_box(box));
        vuint untraced = {0};
        vint fixed = sees_landmark(model, at, all(z), all_int(-1), &untraced);
        for (int i = 0; i < LANES; i++)
            tile->gaps[0][lane + i] = gaps[0][i], tile->gaps[1][lane + i] = gaps[1][i],
                                 tile->fixed[lane + i] = (int8_t)fixed[i];
    }
}

static void move_squads(const mission_model *model, const squad_traits *traits, int count, int depth,
                        const guide_vehicle *vehicle, const squad *from, squad *to)
{
    for (; count > 0; count--, traits++, from++, to++)
        for (int lane = 0; lane < SQUAD; lane += LANES) {
            vtarget target = {{AT(from->x), AT(from->y)},
                              {AT(from->heading_x), AT(from->heading_y)},
                              AT(traits->pace),
                              AT(from->arc)};
            vpoint error = {AT(traits->error_x), AT(traits->error_y)},
                   at = {vehicle->x + error.x, vehicle->y + error.y};
            vuint untraced = {0}, luck = mix((vuint)AT(traits->seed) + (uint32_t)depth * SEED_STRIDE);
            move_target(model, &target, all_int(-1), at, luck, &untraced);
            vpoint on_body = to_body(&model->settings, minus(target.at, error));
            AT(to->x) = target.at.x, AT(to->y) = target.at.y, AT(to->arc) = target.arc;
            AT(to->heading_x) = target.heading.x, AT(to->heading_y) = target.heading.y;
            AT(to->ahead) = on_body.x, AT(to->left) = on_body.y;
            INT_AT(to->detour_cell) = cell_at(&model->detour_cells, target.at).index;
        }
}

typedef struct {
    vpoint at, on_body;
    vfloat z, per_z;
    int screen_count;
    mission_box screens[MAX_SCREENS];
} viewpoint;

LANE_FN void take_viewpoint(const mission_model *model, const crowd *targets, const guide_vehicle *v,
                            viewpoint *view)
{
    const mission_settings *s = &model->settings;
    float ahead = s->footprint_ahead * v->z, aside = s->footprint_aside * v->z;
    float along_x = fabsf(s->forward_x), along_y = fabsf(s->forward_y);
    mission_box area = {v->x, v->y, ahead * along_x + aside * along_y + targets->usual_error,
                        ahead * along_y + aside * along_x + targets->usual_error, 0};
    view->screen_count = model_boxes_in(model, &area, &(int){0}, MAX_SCREENS, view->screens);
    view->at = (vpoint){all(v->x), all(v->y)}, view->on_body = to_body(s, view->at);
    view->z = all(v->z), view->per_z = all(1 / v->z);
}

LANE_FN vint sighted_from(const mission_settings *s, const viewpoint *view, const squad_traits *traits,
                          const squad *targets, int lane, vpoint ahead)
{
    vint seen = in_footprint(s, view->z, ahead);
    if (!view->screen_count || !any(seen))
        return seen;
    vpoint at = plus(view->at, (vpoint){AT(traits->error_x), AT(traits->error_y)});
    for (int i = 0; i < view->screen_count; i++)
        seen &= ~hides(all_box(&view->screens[i]), (vpoint){AT(targets->x), AT(targets->y)}, at, view->per_z);
    return seen;
}

LANE_FN const squad *squad_of(const crowd *targets, int index)
{
    return (index < targets->fleeing_squads ? targets->fleeing : targets->rest) + index;
}

static void tally(const mission_model *model, const crowd *targets, const float *sightings,
                  const guide_vehicle *vehicle, float *after)
{
    viewpoint view;
    take_viewpoint(model, targets, vehicle, &view);
    for (int index = 0; index < targets->squads; index++, sightings += SQUAD, after += SQUAD)
        for (int lane = 0; lane < SQUAD; lane += LANES) {
            const squad *these = squad_of(targets, index);
            vpoint ahead = minus((vpoint){AT(these->ahead), AT(these->left)}, view.on_body);
            vint sighted = sighted_from(&model->settings, &view, &targets->traits[index], these, lane, ahead);
            AT(after) = AT(sightings) - to_float(sighted);
        }
}

/* Sums are kept in whole numbers, which add up the same at every vector width. */
LANE_FN vuint in_parts(vfloat cost) { return (vuint)to_index(cost * 4096, 1 << 20); }

LANE_FN float mean_of(vuint parts, const crowd *targets)
{
    return (float)sum_lanes(parts) / (4096.0f * SQUAD * (float)targets->squads);
}

static void score(const mission_model *restrict model, const crowd *restrict targets,
                  const float *restrict sightings, const uint8_t *restrict detour_row,
                  guide_outcome *restrict outcome)
{
    const mission_settings *s = &model->settings;
    viewpoint view;
    take_viewpoint(model, targets, &outcome->vehicle, &view);
    vuint misses = {0}, to_go = {0};
    for (int index = 0; index < targets->squads; index++, sightings += SQUAD)
        for (int lane = 0; lane < SQUAD; lane += LANES) {
            const squad *these = squad_of(targets, index);
            vpoint ahead = minus((vpoint){AT(these->ahead), AT(these->left)}, view.on_body);
            vint sighted = sighted_from(s, &view, &targets->traits[index], these, lane, ahead);
            vfloat count = AT(sightings) - to_float(sighted);
            vint found = count > 0;
            vfloat weight =
                only(count < targets->sightings_left, pick(found, all(targets->seen_weight), all(1)));
            vfloat detour = only(~sighted, to_float(load_bytes(detour_row, INT_AT(these->detour_cell))));
            misses += in_parts(only(~sighted, weight));
            to_go += in_parts(weight * cost_to_reach(s, view.z, ahead, detour) +
                              only(~found, all(targets->finding_cost)));
        }
    outcome->miss_cost = mean_of(misses, targets);
    outcome->cost_to_go = mean_of(to_go, targets);
}
