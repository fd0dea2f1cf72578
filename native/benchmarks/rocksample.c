/* A state carries the rover's exact belief, so that rollouts act on what they have observed and no more.
 * A sample pays its expected reward, which has the same mean as the real one and less noise. */
#include <stdlib.h>
#include <string.h>

#include "benchmarks.h"

enum { SEED, X, Y, GOOD_ROCKS, CHANCES, WORDS = CHANCES + ROCKSAMPLE_MAX_ROCKS };
enum { PARTICLES = 4096, STORED_EPISODES = 65536, KEPT_EPISODES = 4096, HORIZON = 90 };
enum { CELLS = ROCKSAMPLE_MAX_SIZE * ROCKSAMPLE_MAX_SIZE, SURE = 1 << 16 }; /* a chance of 1 */
static const float PRIZE = 10;
static const float RETURN_SPREAD = 2;
/* The rollout policy: chances that a rock is good, and distances in cells. */
static const float WORTH_A_VISIT = 0.3f;
static const float SURE_FROM_AFAR = 0.6f;
static const float SURE_TO_SAMPLE = 0.9f;
static const float CHECKING_RANGE = 6;
static const float LOSS_PER_CELL = 0.3f;
static const float LOSS_PER_CELL_EAST = 0.15f;

struct rocksample {
    rocksample_layout layout;
    uint8_t distance[CELLS][ROCKSAMPLE_MAX_ROCKS];
    float accuracy[CELLS][ROCKSAMPLE_MAX_ROCKS], appeal[CELLS][ROCKSAMPLE_MAX_ROCKS];
    int8_t rock_at[CELLS];
    uint32_t now[WORDS], belief[PARTICLES][WORDS];
    abt *solver;
};

/* A state's words are `stride` apart. */
#define WORD(index) state[(index)*stride]

static inline int cell_of(const uint32_t *state, int stride)
{
    return (int)(WORD(Y) * ROCKSAMPLE_MAX_SIZE + WORD(X));
}

/* Heads for the rock with the best prospects for its distance, checks it when near, and leaves when none is
 * left. */
static inline int own_policy(const rocksample *r, const uint32_t *state, int stride)
{
    int cell = cell_of(state, stride), rock = -1;
    float best = 0;
    for (int i = 0; i < r->layout.rocks; i++) {
        float prospects =
            WORD(CHANCES + i) > WORTH_A_VISIT * SURE ? (float)WORD(CHANCES + i) * r->appeal[cell][i] : 0;
        rock = prospects > best ? i : rock;
        best = prospects > best ? prospects : best;
    }
    if (rock < 0)
        return ROVER_EAST;
    int distance = r->distance[cell][rock];
    if (WORD(CHANCES + rock) < (distance ? SURE_FROM_AFAR : SURE_TO_SAMPLE) * SURE &&
        distance <= CHECKING_RANGE)
        return ROVER_CHECK + rock;
    int dx = r->layout.rock_x[rock] - (int)WORD(X), dy = r->layout.rock_y[rock] - (int)WORD(Y);
    return dx < 0 ? ROVER_WEST : dy ? dy > 0 ? ROVER_NORTH : ROVER_SOUTH : dx ? ROVER_EAST : ROVER_SAMPLE;
}

static inline bool is_legal(const rocksample *r, const uint32_t *state, int stride, int action)
{
    switch (action) {
    case ROVER_NORTH:
        return (int)WORD(Y) + 1 < r->layout.size;
    case ROVER_SOUTH:
        return WORD(Y) > 0;
    case ROVER_WEST:
        return WORD(X) > 0;
    case ROVER_SAMPLE:
        return r->rock_at[cell_of(state, stride)] >= 0;
    default:
        return action >= 0 && action < ROVER_CHECK + r->layout.rocks;
    }
}

/* Takes a legal action and returns its expected reward. */
static inline float act(const rocksample *r, uint32_t *state, int stride, int action, bool looks_good)
{
    int cell = cell_of(state, stride);
    if (action < ROVER_SAMPLE) {
        WORD(X) += (uint32_t)((action == ROVER_EAST) - (action == ROVER_WEST));
        WORD(Y) += (uint32_t)((action == ROVER_NORTH) - (action == ROVER_SOUTH));
        return (int)WORD(X) == r->layout.size ? PRIZE : 0;
    }
    int rock = action == ROVER_SAMPLE ? r->rock_at[cell] : action - ROVER_CHECK;
    float chance = (float)WORD(CHANCES + rock) / SURE;
    if (action == ROVER_SAMPLE) {
        WORD(CHANCES + rock) = 0, WORD(GOOD_ROCKS) &= ~(1u << rock);
        return PRIZE * (2 * chance - 1);
    }
    float fit = looks_good ? r->accuracy[cell][rock] : 1 - r->accuracy[cell][rock];
    WORD(CHANCES + rock) =
        (uint32_t)clamp(SURE * chance * fit / (chance * fit + (1 - chance) * (1 - fit)), 0, SURE);
    return 0;
}

static void step(const void *model, abt_batch *batch)
{
    const rocksample *r = model;
    const int stride = ABT_BATCH;
    for (int lane = 0; lane < ABT_BATCH; lane++) {
        batch->reward[lane] = 0;
        if (!batch->running[lane])
            continue;
        uint32_t *state = (uint32_t *)batch->state + lane;
        int action =
            batch->action[lane] == ABT_OWN_POLICY ? own_policy(r, state, stride) : batch->action[lane];
        bool looks_good = false;
        if (action >= ROVER_CHECK) {
            int rock = action - ROVER_CHECK;
            /* Each rock has dice of its own, so that luck is shared between episodes that differ in order. */
            uint32_t dice = WORD(SEED) + WORD(CHANCES + rock) * 0x2c9277b5u + (uint32_t)rock * 0x3c6ef35fu;
            looks_good = (WORD(GOOD_ROCKS) >> rock & 1) ==
                         (next_unit(&dice) < r->accuracy[cell_of(state, stride)][rock]);
        }
        bool legal = batch->action[lane] == ABT_OWN_POLICY || is_legal(r, state, stride, action);
        batch->reward[lane] = legal ? act(r, state, stride, action, looks_good) : -10 * PRIZE;
        batch->action[lane] = action, batch->observation[lane] = looks_good;
        batch->running[lane] = -(legal && (int)WORD(X) < r->layout.size && batch->depth < HORIZON);
    }
}

static bool matches(const void *now, const uint32_t *state)
{
    return !memcmp((const uint32_t *)now + CHANCES, state + CHANCES, ROCKSAMPLE_MAX_ROCKS * sizeof *state);
}

static void share_belief(rocksample *r)
{
    for (int i = 0; i < PARTICLES; i++) {
        uint32_t *state = memcpy(r->belief[i], r->now, sizeof r->now);
        for (int rock = 0; rock < r->layout.rocks; rock++)
            state[GOOD_ROCKS] |= (uint32_t)(next_bits(&r->now[SEED]) % SURE < state[CHANCES + rock]) << rock;
    }
    abt_set_belief(r->solver, r->belief[0], PARTICLES);
}

static bool on_grid(const rocksample_layout *l, int x, int y)
{
    return x >= 0 && x < l->size && y >= 0 && y < l->size;
}

static void survey(rocksample *r)
{
    const rocksample_layout *l = &r->layout;
    memset(r->rock_at, -1, sizeof r->rock_at);
    for (int cell = 0; cell < CELLS; cell++)
        for (int rock = 0; rock < l->rocks; rock++) {
            int dx = l->rock_x[rock] - cell % ROCKSAMPLE_MAX_SIZE,
                dy = l->rock_y[rock] - cell / ROCKSAMPLE_MAX_SIZE;
            r->distance[cell][rock] = (uint8_t)(abs(dx) + abs(dy));
            r->accuracy[cell][rock] =
                (1 + exp2f(-hypotf((float)dx, (float)dy) / l->half_efficiency_distance)) / 2;
            /* The exit is to the east, so rocks that way will be passed later anyway. */
            r->appeal[cell][rock] =
                expf(-LOSS_PER_CELL * (float)r->distance[cell][rock] - LOSS_PER_CELL_EAST * (float)dx);
            r->rock_at[cell] = dx || dy ? r->rock_at[cell] : (int8_t)rock;
        }
}

rocksample *rocksample_create(const rocksample_layout *l, uint32_t seed)
{
    bool valid = l->size <= ROCKSAMPLE_MAX_SIZE && l->rocks >= 0 && l->rocks <= ROCKSAMPLE_MAX_ROCKS &&
                 on_grid(l, l->start_x, l->start_y);
    for (int rock = 0; valid && rock < l->rocks; rock++)
        valid = on_grid(l, l->rock_x[rock], l->rock_y[rock]);
    rocksample *r = valid ? calloc(1, sizeof *r) : NULL;
    if (!r)
        return NULL;
    r->layout = *l;
    survey(r);
    r->now[SEED] = seed, r->now[X] = (uint32_t)l->start_x, r->now[Y] = (uint32_t)l->start_y;
    for (int rock = 0; rock < l->rocks; rock++)
        r->now[CHANCES + rock] = SURE / 2;
    abt_problem problem = {r, step, matches, ROVER_CHECK + l->rocks, WORDS, l->discount, RETURN_SPREAD};
    r->solver = abt_create(&problem, (abt_capacity){STORED_EPISODES, STORED_EPISODES / 4, PARTICLES}, seed);
    if (!r->solver) {
        free(r);
        return NULL;
    }
    share_belief(r);
    return r;
}

void rocksample_destroy(rocksample *r)
{
    if (r)
        abt_destroy(r->solver);
    free(r);
}

int rocksample_plan(rocksample *r, int64_t episodes, double budget_s)
{
    uint32_t allowed = 0;
    for (int action = 0; action < ROVER_CHECK + r->layout.rocks; action++) {
        bool settled = action >= ROVER_CHECK && r->now[CHANCES + action - ROVER_CHECK] % SURE == 0;
        allowed |= (uint32_t)(is_legal(r, r->now, 1, action) && !settled) << action;
    }
    abt_search(r->solver, allowed, episodes, abt_clock_s() + budget_s);
    abt_report report = abt_read(r->solver);
    int chosen = ROVER_EAST;
    double best = -INFINITY;
    for (int action = 0; action < ABT_MAX_ACTIONS; action++) {
        double at_least = report.value[action] - RETURN_SPREAD / sqrt(report.visits[action]);
        if (allowed >> action & 1 && at_least > best)
            best = at_least, chosen = action;
    }
    return chosen;
}

bool rocksample_update(rocksample *r, int action, bool looks_good)
{
    if (!is_legal(r, r->now, 1, action) || (action == ROVER_EAST && (int)r->now[X] + 1 == r->layout.size))
        return false;
    act(r, r->now, 1, action, looks_good);
    abt_advance(r->solver, action, r->now, KEPT_EPISODES, true);
    share_belief(r);
    return true;
}
