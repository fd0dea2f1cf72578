/* Joins the model, the macro-actions, the guide and the solver, and shares a budget between the last three.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "macros.h"

enum { UNAIMED = -2, KEPT_EPISODES = 8192 };
static const float GUIDE_SHARE = 0.45f; /* of a time budget, at most */
/* The guide's effort is its width times its squads of particles. More than the most buys nothing measurable.
 */
static const float FIRST_EFFORT = 24, REVISION_EFFORT = 256;
static const float MOST_EFFORT_ON_ROUTE = 800, MOST_EFFORT = 1400;
static const float EPISODES_PER_EFFORT = 12;
static const float WIDTH_PER_SQUAD = 1.5f;
static const float MOST_EFFORT_ON_COURSE = 300;
static const float MACRO_SHARE = 0.6f; /* of a time budget, while the target is not being followed */
static const float EPISODES_PER_REFINEMENT = 250, EPISODES_PER_S = 1e6f, PONDERING_EPISODES = 5e5f;
static const int FOLLOWING_STEPS = 3; /* since a sighting */
static const float RETURN_SPREAD = 5;
static const float MATCH_POSITION_M = 0.1f, MATCH_OFFSET_M = 0.15f;

struct mission {
    mission_model model;
    const mission_kernels *kernels;
    guide *guide;
    macros *macros;
    abt *solver;
    mission_state states[MISSION_PARTICLES];
    course course;
    bool has_belief, on_errand;
    bool macros_begun, macros_pondered; /* for this decision */
    int unseen_for;
    int aimed_at;
    float effort_done, effort_begun; /* of the guide's last pass, and of one that is under way */
    double pass_s, effort_cost_s;    /* spent on that pass, and on each unit of the last */
    guide_vehicle vehicle;
    float fix_precision, most_effort;
    uint32_t seed;
    float risk_costs[MISSION_ACTIONS];
};

static const mission_kernels *best_kernels(int max_lanes)
{
#ifdef __x86_64__
    if (max_lanes >= 16 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        return &mission_kernels_avx512;
    if (max_lanes >= 8 && __builtin_cpu_supports("avx2"))
        return &mission_kernels_avx2;
#endif
    (void)max_lanes;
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

mission *mission_create(const mission_settings *settings, const mission_waypoint *route, int route_count,
                        int max_episodes, int max_lanes, uint32_t seed)
{
    mission *m = calloc(1, sizeof *m);
    if (!m)
        return NULL;
    m->kernels = best_kernels(max_lanes);
    m->seed = seed, m->unseen_for = MISSION_NEVER_SEEN;
    abt_problem problem = {&m->model,   m->kernels->step, matches,      MISSION_ACTIONS,
                           STATE_WORDS, DISCOUNT,         RETURN_SPREAD};
    abt_capacity capacity = {
        .episodes = max_episodes, .nodes = max_episodes / 4, .particles = MISSION_PARTICLES};
    if (model_init(&m->model, settings, route, route_count) &&
        (m->guide = guide_create(&m->model, m->kernels)) &&
        (m->macros = macros_create(&m->model, m->kernels)) &&
        (m->solver = abt_create(&problem, capacity, seed)) && mission_set_map(m, NULL, 0, NULL, 0))
        return m;
    mission_destroy(m);
    return NULL;
}

void mission_destroy(mission *m)
{
    if (!m)
        return;
    abt_destroy(m->solver);
    macros_destroy(m->macros);
    guide_destroy(m->guide);
    model_free(&m->model);
    free(m);
}

/* The first step is judged here, against the exact boxes, whatever the search goes on to find. */
static void weigh_risks(mission *m)
{
    guide_outcome outcomes[MISSION_ACTIONS];
    m->kernels->fly_each(&m->model, &m->vehicle, m->fix_precision, outcomes);
    for (int action = 0; action < MISSION_ACTIONS; action++)
        m->risk_costs[action] = outcomes[action].risk_cost;
}

bool mission_set_belief(mission *m, const mission_state *states, int count)
{
    if (!abt_set_belief(m->solver, (const uint32_t *)states, count))
        return false;
    m->seed = m->seed * 0x915f77f5u + 1;
    guide_set_belief(m->guide, states, count, m->seed);
    macros_set_belief(m->macros, memcpy(m->states, states, (size_t)count * sizeof *states), count, m->seed);
    m->has_belief = true;
    m->aimed_at = UNAIMED;
    m->vehicle = vehicle_of(states), m->fix_precision = states->fix_precision;
    int on_route = 0;
    for (int i = 0; i < count; i++)
        on_route += states[i].arc >= 0;
    m->most_effort = 2 * on_route > count ? MOST_EFFORT_ON_ROUTE : MOST_EFFORT;
    weigh_risks(m);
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

static void begin_pass(mission *m, float effort)
{
    int squads = (int)clamp(sqrtf(effort / WIDTH_PER_SQUAD), 4, GUIDE_MAX_SQUADS);
    guide_begin(m->guide, (int)clamp(effort / (float)squads, 1, GUIDE_MAX_WIDTH), squads);
    m->effort_begun = effort, m->pass_s = 0;
}

/* A slight pass first, so that there are plans whatever happens; then the greatest that the time allows.
 * A later call for the same decision finishes that pass, or begins a greater one. */
static void run_guide(mission *m, float most_effort, double deadline_s)
{
    bool called_again = m->effort_done > 0;
    for (;;) {
        double began_s = abt_clock_s();
        if (!m->effort_begun) {
            float fits =
                clamp((float)(0.9 * (deadline_s - began_s) / (m->effort_cost_s + 1e-9)), 0, MOST_EFFORT);
            float effort = fminf(called_again ? fmaxf(fits, 4 * m->effort_done) : fits, most_effort);
            if (m->effort_done && (effort < 2 * m->effort_done || began_s > deadline_s))
                return;
            begin_pass(m, m->effort_done ? effort : FIRST_EFFORT);
        }
        bool finished = guide_continue(m->guide, m->effort_done ? deadline_s : INFINITY);
        m->pass_s += abt_clock_s() - began_s;
        if (!finished)
            return;
        /* The first pass is mostly overheads, so it says little about the cost of others. */
        if (m->effort_done || !m->effort_cost_s)
            m->effort_cost_s = m->pass_s / m->effort_begun;
        else
            m->effort_cost_s = fmin(m->effort_cost_s, m->pass_s / m->effort_begun);
        m->effort_done = m->effort_begun, m->effort_begun = 0;
    }
}

static void aim(mission *m, int committed)
{
    guide_aim(m->guide, m->aimed_at = committed);
    m->effort_done = m->effort_begun = 0;
    m->macros_begun = false;
}

void mission_set_errand(mission *m, const float *place)
{
    macros_set_errand(m->macros, place);
    if (place || m->on_errand)
        m->aimed_at = UNAIMED, m->macros_pondered = false, mission_forget(m);
    m->on_errand = place != NULL;
}

static bool same_course(const course *a, const course *b)
{
    return a->steps == b->steps && !memcmp(a->vehicles, b->vehicles, (size_t)a->steps * sizeof *a->vehicles);
}

/* What was pondered while the last action was flown stands, since a decision has far less time. */
static void set_course(mission *m, int64_t episodes, double budget_s, double deadline_s)
{
    course wanted = {0};
    if (m->on_errand || (m->model.settings.macro_actions && m->unseen_for >= FOLLOWING_STEPS)) {
        float effort =
            fminf((float)episodes, m->aimed_at >= 0 ? PONDERING_EPISODES : (float)budget_s * EPISODES_PER_S);
        if (!m->macros_begun)
            macros_begin(m->macros, m->aimed_at, (int)clamp(sqrtf(effort) / 5, 8, 128),
                         m->macros_pondered && m->aimed_at < 0);
        m->macros_begun = true;
        wanted = macros_refine(
            m->macros, m->on_errand ? 1 : (int64_t)((float)episodes / EPISODES_PER_REFINEMENT), deadline_s);
    }
    if (m->effort_done && same_course(&wanted, &m->course))
        return;
    if (m->effort_done)
        m->effort_done = m->effort_begun = 0, mission_forget(m);
    guide_follow(m->guide, &wanted);
    m->course = wanted;
}

void mission_search(mission *m, int committed, int64_t episodes, double budget_s)
{
    if (!m->has_belief || committed < -1 || committed >= MISSION_ACTIONS)
        return;
    double began_s = abt_clock_s();
    if (m->aimed_at != committed) {
        if (committed >= 0 || m->aimed_at >= 0)
            mission_forget(m); /* its episodes flew plans that began at another step */
        aim(m, committed);
    }
    set_course(m, episodes, budget_s, began_s + MACRO_SHARE * budget_s);
    double now_s = abt_clock_s(), deadline_s = began_s + budget_s;
    run_guide(m,
              fminf((float)episodes / EPISODES_PER_EFFORT,
                    m->course.steps ? MOST_EFFORT_ON_COURSE : m->most_effort),
              now_s + (m->course.steps ? 2 : 1) * GUIDE_SHARE * (deadline_s - now_s));
    /* An errand has nothing to observe, and on a course the tree has little to decide. */
    if (!m->on_errand)
        abt_search(m->solver, committed >= 0 ? 1u << committed : safe_actions(m),
                   m->course.steps ? episodes / 4 + 1 : episodes, deadline_s);
}

static bool always(const void *change, const uint32_t *trace) { return (void)change, (void)trace, true; }

static void revise(mission *m, const uint32_t *changed)
{
    /* New plans first, or the replays would fly the old ones into a new box. */
    aim(m, m->aimed_at == UNAIMED ? -1 : m->aimed_at);
    m->macros_pondered = false;
    set_course(m, 1, 0, INFINITY);
    run_guide(m, REVISION_EFFORT, INFINITY);
    abt_revise(m->solver, m->model.settings.indexed ? atlas_traces_meet : always, changed);
}

bool mission_set_map(mission *m, const mission_box *boxes, int box_count, const mission_landmark *landmarks,
                     int landmark_count)
{
    uint32_t changed[ABT_TRACE_WORDS] = {0};
    if (!model_set_map(&m->model, boxes, box_count, landmarks, landmark_count, changed))
        return false;
    guide_read_map(m->guide);
    if (!m->has_belief) {
        mission_forget(m);
        return true;
    }
    weigh_risks(m);
    if (changed[TRACE_AIR])
        revise(m, changed);
    return true;
}

bool mission_set_flow(mission *m, const mission_flow *cells, int patterns, mission_sheet sheet)
{
    uint32_t changed[ABT_TRACE_WORDS] = {0};
    if (!model_set_flow(&m->model, cells, patterns, sheet, changed))
        return false;
    if (!m->has_belief)
        mission_forget(m);
    else if (changed[TRACE_FLOOR])
        revise(m, changed);
    return true;
}

void mission_set_response(mission *m, float climb, float travel_carry, float velocity_carry)
{
    mission_settings *s = &m->model.settings;
    s->climb = climb, s->travel_carry = travel_carry, s->velocity_carry = velocity_carry;
    m->aimed_at = UNAIMED;
    mission_forget(m);
    if (m->has_belief)
        weigh_risks(m);
}

void mission_advance(mission *m, int action, const mission_outcome *outcome)
{
    /* Only pondering gives each second action a plan of its own; without one its value means little. */
    abt_advance(m->solver, action, outcome, KEPT_EPISODES, m->aimed_at == action);
    if (action >= 0 && action < MISSION_ACTIONS && m->aimed_at < 0)
        m->model.best_plan = action; /* so that the next plans grow from its tail */
    m->model.plans_start = m->model.plans_start > 0 ? 0 : -1;
    m->has_belief = false;
    m->macros_pondered = m->macros_begun && m->aimed_at == action;
    m->unseen_for = outcome->sighted ? 0 : m->unseen_for + (m->unseen_for < MISSION_NEVER_SEEN);
    if (outcome->sighted)
        macros_forget(m->macros);
}

void mission_forget(mission *m) { abt_forget(m->solver); }

mission_report mission_read(const mission *m)
{
    abt_report tree = abt_read(m->solver);
    mission_report report = {.episodes_run = tree.episodes_run,
                             .steps_run = tree.steps_run,
                             .episodes_revised = tree.episodes_revised,
                             .episodes_stored = tree.episodes_stored,
                             .nodes_used = tree.nodes_used,
                             .lanes = m->kernels->lanes,
                             .on_course = m->course.steps > 0,
                             .notches = m->course.notches};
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
    memset(batch->running, 0xff, sizeof batch->running);
    memset(batch->trace, 0, sizeof batch->trace);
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
