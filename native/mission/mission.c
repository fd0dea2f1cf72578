/* Joins the model, the guide and the solver, and shares a budget between the last two. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "guide.h"

enum { UNAIMED = -2, FIRST_WIDTH = 8, EPISODES_PER_WIDTH = 256, KEPT_EPISODES = 8192 };
static const double GUIDE_SHARE = 0.5;    /* of a time budget, at most */
static const float RISK_TOLERANCE = 2.0f; /* a root action may cost this much more risk than the safest */
static const float RETURN_SPREAD = 5.0f;
static const float MATCH_POSITION_M = 0.1f, MATCH_OFFSET_M = 0.15f;

struct mission {
    mission_model model;
    const mission_kernels *kernels;
    guide *guide;
    abt *solver;
    bool has_belief;
    int aimed_at, width_done;
    double width_cost_s; /* of the guide's last pass, for each unit of width */
    uint32_t seed;
    float risk_costs[MISSION_ACTIONS];
};

static const mission_kernels *best_kernels(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return &mission_kernels_avx2;
#endif
    return &mission_kernels_base;
}

static bool near(float dx, float dy, float radius) { return dx * dx + dy * dy <= radius * radius; }

static bool matches(const void *seen, const uint32_t *words)
{
    const mission_outcome *real = seen;
    mission_state s;
    memcpy(&s, words, sizeof s);
    if (real->sighted != (s.unseen_for == 0) || !(fabsf(s.z - real->z) <= MATCH_POSITION_M) ||
        !near(s.believed_x - real->x, s.believed_y - real->y, MATCH_POSITION_M))
        return false;
    return !real->sighted ||
           near(s.target_x - s.x - real->offset_x, s.target_y - s.y - real->offset_y, MATCH_OFFSET_M);
}

mission *mission_create(const mission_settings *settings, const mission_box *boxes, int box_count,
                        const mission_landmark *landmarks, int landmark_count, const mission_point *route,
                        int route_count, int max_episodes, uint32_t seed)
{
    mission *m = calloc(1, sizeof *m);
    if (!m)
        return NULL;
    m->kernels = best_kernels();
    m->seed = seed;
    abt_problem problem = {&m->model,   m->kernels->step, matches,      MISSION_ACTIONS,
                           STATE_WORDS, DISCOUNT,         RETURN_SPREAD};
    abt_capacity capacity = {
        .episodes = max_episodes, .nodes = max_episodes / 4, .particles = MISSION_PARTICLES};
    if (model_init(&m->model, settings, boxes, box_count, landmarks, landmark_count, route, route_count) &&
        (m->guide = guide_create(&m->model, m->kernels)) &&
        (m->solver = abt_create(&problem, capacity, seed)))
        return m;
    mission_destroy(m);
    return NULL;
}

void mission_destroy(mission *m)
{
    if (!m)
        return;
    abt_destroy(m->solver);
    guide_destroy(m->guide);
    model_free(&m->model);
    free(m);
}

bool mission_set_belief(mission *m, const mission_state *states, int count)
{
    if (!abt_set_belief(m->solver, (const uint32_t *)states, count))
        return false;
    m->seed = m->seed * 0x915f77f5u + 1;
    guide_set_belief(m->guide, states, count, m->seed);
    m->has_belief = true;
    m->aimed_at = UNAIMED;

    const mission_state *s = states;
    guide_vehicle vehicle = {s->believed_x, s->believed_y, s->z, s->velocity_x, s->velocity_y, s->variance};
    guide_outcome outcomes[MISSION_ACTIONS];
    m->kernels->fly_each(&m->model, &vehicle, s->fix_precision, outcomes);
    for (int action = 0; action < MISSION_ACTIONS; action++)
        m->risk_costs[action] = outcomes[action].risk_cost;
    return true;
}

static uint32_t safe_actions(const mission *m)
{
    float least = INFINITY;
    uint32_t safe = 0;
    for (int action = 0; action < MISSION_ACTIONS; action++)
        least = fminf(least, m->risk_costs[action]);
    for (int action = 0; action < MISSION_ACTIONS; action++)
        safe |= (uint32_t)(m->risk_costs[action] <= least + RISK_TOLERANCE) << action;
    return safe;
}

/* A narrow beam first, so that there are plans whatever happens; then as wide a one as the share allows. */
static void run_guide(mission *m, int64_t episodes, double deadline_s)
{
    double limit = fmin((double)(episodes / EPISODES_PER_WIDTH), GUIDE_MAX_WIDTH);
    for (;;) {
        double began_s = abt_clock_s(), fits = (deadline_s - began_s) / (m->width_cost_s + 1e-9);
        int width = m->width_done ? (int)fmin(limit, fmax(0.9 * fits, 0)) : FIRST_WIDTH;
        if (2 * width < 3 * m->width_done || !guide_improve(m->guide, width, deadline_s))
            return;
        m->width_done = width;
        m->width_cost_s = (abt_clock_s() - began_s) / width;
    }
}

void mission_search(mission *m, int committed, int64_t episodes, double budget_s)
{
    if (!m->has_belief || committed < -1 || committed >= MISSION_ACTIONS)
        return;
    double began_s = abt_clock_s();
    if (m->aimed_at != committed) {
        if (committed >= 0 || m->aimed_at >= 0)
            mission_forget(m); /* its episodes flew plans that began at another step */
        guide_aim(m->guide, committed);
        m->aimed_at = committed;
        m->width_done = 0;
    }
    run_guide(m, episodes, began_s + GUIDE_SHARE * budget_s);
    abt_search(m->solver, committed >= 0 ? 1u << committed : safe_actions(m), episodes, began_s + budget_s);
}

void mission_advance(mission *m, int action, const mission_outcome *outcome)
{
    /* Only pondering gives each second action a plan of its own; without one its value means little. */
    abt_advance(m->solver, action, outcome, KEPT_EPISODES, m->aimed_at == action);
    if (action >= 0 && action < MISSION_ACTIONS && m->aimed_at < 0)
        m->model.best_plan = action; /* so that the next plans grow from its tail */
    m->has_belief = false;
}

void mission_forget(mission *m) { abt_forget(m->solver, INT32_MAX); }

mission_report mission_read(const mission *m)
{
    abt_report tree = abt_read(m->solver);
    mission_report report = {.episodes_run = tree.episodes_run,
                             .steps_run = tree.steps_run,
                             .episodes_stored = tree.episodes_stored,
                             .nodes_used = tree.nodes_used,
                             .lanes = m->kernels->lanes};
    uint32_t safe = safe_actions(m);
    for (int action = 0; action < MISSION_ACTIONS; action++) {
        report.value[action] = tree.value[action];
        report.visits[action] = tree.visits[action];
        report.plan_value[action] = -guide_plan_costs(m->guide)[action];
        report.safe[action] = safe >> action & 1;
    }
    return report;
}

/* Fills a batch, repeating the last state where there are too few; returns how many are real. */
static int load_batch(abt_batch *batch, const mission_state *states, int available)
{
    int count = available < ABT_BATCH ? available : ABT_BATCH;
    for (int lane = 0; lane < ABT_BATCH; lane++)
        for (int word = 0; word < STATE_WORDS; word++)
            memcpy(&batch->state[word][lane],
                   (const char *)&states[lane < count ? lane : count - 1] + 4 * word, 4);
    return count;
}

void mission_move_targets(const mission *m, mission_state *states, int count)
{
    abt_batch batch;
    for (int first = 0, loaded; first < count; first += loaded) {
        loaded = load_batch(&batch, states + first, count - first);
        m->kernels->move_targets(&m->model, &batch);
        for (int lane = 0; lane < loaded; lane++)
            for (int word = 0; word < STATE_WORDS; word++)
                memcpy((char *)&states[first + lane] + 4 * word, &batch.state[word][lane], 4);
    }
}

void mission_in_view(const mission *m, const mission_state *states, int count, bool *in_view)
{
    abt_batch batch;
    for (int first = 0, loaded; first < count; first += loaded) {
        loaded = load_batch(&batch, states + first, count - first);
        m->kernels->look(&m->model, &batch);
        for (int lane = 0; lane < loaded; lane++)
            in_view[first + lane] = batch.observation[lane];
    }
}
