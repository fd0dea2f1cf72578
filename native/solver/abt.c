#define _POSIX_C_SOURCE 200809L
#include "abt.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tree.h"

enum {
    MAX_CAPACITY = 1 << 20, /* a node's number has 20 bits of its children's keys */
    EPISODES_TO_BRANCH = 48,
    RANK = 8, /* the widest vector */
};

/* The depth at which successive batches explore, counted from the first free decision. */
static const uint8_t EXPLORE_AT[] = {0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 3};

struct abt {
    abt_batch batch;
    abt_problem problem;
    abt_capacity capacity;
    tree tree;
    /* Stored episodes, a ring: each is its first state and its path. */
    uint32_t *starts;
    tree_path *paths;
    int oldest, stored;
    uint32_t *belief;
    int particles;
    uint32_t seed, batches, drawn[ABT_MAX_ACTIONS + 1];
    uint64_t episodes_run, steps_run;
};

double abt_clock_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static bool within(int value, int low, int high) { return value >= low && value <= high; }

abt *abt_create(const abt_problem *problem, abt_capacity capacity, uint32_t seed)
{
    if (!(within(problem->actions, 1, ABT_MAX_ACTIONS) && within(problem->state_words, 1, ABT_MAX_WORDS) &&
          within(capacity.episodes, ABT_BATCH, MAX_CAPACITY) && within(capacity.nodes, 1, MAX_CAPACITY) &&
          within(capacity.particles, 1, MAX_CAPACITY)))
        return NULL;
    abt *s = aligned_alloc(_Alignof(abt), sizeof *s);
    if (!s)
        return NULL;
    *s = (abt){.problem = *problem, .capacity = capacity, .seed = seed};
    size_t state_bytes = (size_t)problem->state_words * sizeof(uint32_t);
    s->starts = calloc((size_t)capacity.episodes, state_bytes);
    s->paths = calloc((size_t)capacity.episodes, sizeof *s->paths);
    s->belief = calloc((size_t)capacity.particles, state_bytes);
    if (s->starts && s->paths && s->belief &&
        tree_init(&s->tree, capacity.nodes, problem->actions, problem->return_spread))
        return s;
    abt_destroy(s);
    return NULL;
}

void abt_destroy(abt *s)
{
    if (!s)
        return;
    tree_free(&s->tree);
    free(s->starts);
    free(s->paths);
    free(s->belief);
    free(s);
}

bool abt_set_belief(abt *s, const uint32_t *states, int count)
{
    if (!within(count, 1, s->capacity.particles))
        return false;
    memcpy(s->belief, states, (size_t)count * (size_t)s->problem.state_words * sizeof *states);
    s->particles = count;
    s->seed = s->seed * 0x2c9277b5u + 0x3c6ef35fu;
    memset(s->drawn, 0, sizeof s->drawn);
    return true;
}

static int slot_of(const abt *s, int age_rank)
{
    int slot = s->oldest + age_rank;
    return slot < s->capacity.episodes ? slot : slot - s->capacity.episodes;
}

static uint32_t *start_of(const abt *s, int slot) { return s->starts + slot * s->problem.state_words; }

static void load_lane(abt *s, int lane, const uint32_t *state)
{
    for (int word = 0, words = s->problem.state_words; word < words; word++)
        s->batch.state[word][lane] = state[word];
    s->batch.running[lane] = -1;
}

void abt_forget(abt *s, int count)
{
    for (; count > 0 && s->stored > 0; count--, s->stored--) {
        tree_take_back(&s->tree, &s->paths[s->oldest]);
        s->oldest = slot_of(s, 1);
    }
}

/* Each root action meets the same particles and seeds in the same order, so luck cancels between them. */
static void begin_batch(abt *s, int stream, int explore_at, tree_path **paths)
{
    int words = s->problem.state_words;
    abt_forget(s, s->stored + ABT_BATCH - s->capacity.episodes);
    uint32_t particle = s->drawn[stream] % (uint32_t)s->particles;
    for (int lane = 0; lane < ABT_BATCH; lane++) {
        int slot = slot_of(s, s->stored++);
        uint32_t *start = start_of(s, slot);
        const uint32_t *state = s->belief + particle * (uint32_t)words;
        uint32_t seed = s->seed + (s->drawn[stream]++ + ((uint32_t)explore_at << 28)) * 0x85ebca6bu;
        load_lane(s, lane, state);
        memcpy(start, state, (size_t)words * sizeof *start);
        s->batch.state[0][lane] = start[0] = seed;
        paths[lane] = &s->paths[slot];
        paths[lane]->length = 0;
        paths[lane]->counts_from = (uint8_t)explore_at;
        if (++particle == (uint32_t)s->particles)
            particle = 0;
    }
}

static int count_running(const abt_batch *batch)
{
    int running = 0;
    for (int lane = 0; lane < ABT_BATCH; lane++)
        running -= batch->running[lane];
    return running;
}

/* Steps the batch through the tree, noting each episode's path and nodes, and each depth's rewards. */
static void descend(abt *s, int root_action, tree_path **paths, int32_t nodes[][TREE_DEPTH],
                    float rewards[][ABT_BATCH])
{
    abt_batch *batch = &s->batch;
    uint32_t any_action = (1u << s->problem.actions) - 1;
    int inside[ABT_BATCH], count = ABT_BATCH, explore_at = paths[0]->counts_from;
    for (int lane = 0; lane < ABT_BATCH; lane++)
        inside[lane] = lane, nodes[lane][0] = TREE_ROOT;
    for (int depth = 0; depth < TREE_DEPTH; depth++) {
        for (int lane = 0; lane < ABT_BATCH; lane++)
            batch->action[lane] = ABT_OWN_POLICY;
        for (int i = 0; i < count; i++) {
            int lane = inside[i], node = nodes[lane][depth];
            int action = depth == 0            ? root_action
                         : depth == explore_at ? tree_explore(&s->tree, node, any_action)
                                               : s->tree.nodes[node].greedy;
            batch->action[lane] = action;
            paths[lane]->step[depth].edge = (uint8_t)(action == ABT_OWN_POLICY ? s->problem.actions : action);
        }
        s->steps_run += (uint64_t)count_running(batch);
        s->problem.step(s->problem.model, batch);
        memcpy(rewards[depth], batch->reward, sizeof batch->reward);
        int still = 0;
        for (int i = 0; i < count; i++) {
            int lane = inside[i], node = nodes[lane][depth];
            tree_step *step = &paths[lane]->step[depth];
            step->action = (uint8_t)batch->action[lane];
            step->observation = (uint8_t)batch->observation[lane];
            paths[lane]->length++;
            if (!batch->running[lane] || depth + 1 == TREE_DEPTH)
                continue;
            bool make = depth == 0 || s->tree.nodes[node].episodes >= EPISODES_TO_BRANCH;
            nodes[lane][depth + 1] = tree_enter(&s->tree, node, step->action, step->observation, make);
            inside[still] = lane;
            still += nodes[lane][depth + 1] != TREE_NONE;
        }
        count = still;
    }
}

/* Moves the last running episodes into the gaps that ended ones leave, so that the vectors stay full. */
static void close_ranks(abt *s, int running, uint8_t *episode_in, float *value)
{
    abt_batch *batch = &s->batch;
    uint64_t mask = 0;
    for (int lane = 0; lane < ABT_BATCH; lane++)
        mask |= (uint64_t)(batch->running[lane] & 1) << lane;
    uint64_t front = ((uint64_t)1 << running) - 1;
    for (uint64_t gaps = ~mask & front, rear = mask & ~front; gaps; gaps &= gaps - 1, rear &= rear - 1) {
        int to = __builtin_ctzll(gaps), from = __builtin_ctzll(rear);
        for (int word = 0, words = s->problem.state_words; word < words; word++)
            batch->state[word][to] = batch->state[word][from];
        batch->running[to] = -1, batch->running[from] = 0;
        uint8_t episode = episode_in[to];
        episode_in[to] = episode_in[from], episode_in[from] = episode;
        float ended = value[to];
        value[to] = value[from], value[from] = ended;
    }
}

static void roll_out(abt *s, float *returns)
{
    abt_batch *batch = &s->batch;
    uint8_t episode_in[ABT_BATCH];
    float value[ABT_BATCH] = {0}, weight = 1;
    for (int lane = 0; lane < ABT_BATCH; lane++)
        episode_in[lane] = (uint8_t)lane;
    int ranks = ABT_BATCH;
    for (int depth = TREE_DEPTH, running; depth < ABT_MAX_STEPS && (running = count_running(batch));
         depth++) {
        if (running <= ranks - RANK) {
            close_ranks(s, running, episode_in, value);
            ranks = (running + RANK - 1) / RANK * RANK;
        }
        for (int lane = 0; lane < ABT_BATCH; lane++)
            batch->action[lane] = ABT_OWN_POLICY;
        s->steps_run += (uint64_t)running;
        s->problem.step(s->problem.model, batch);
        for (int lane = 0; lane < ABT_BATCH; lane++)
            value[lane] += weight * batch->reward[lane];
        weight *= s->problem.discount;
    }
    for (int lane = 0; lane < ABT_BATCH; lane++)
        returns[episode_in[lane]] = value[lane];
}

static void run_batch(abt *s, uint32_t allowed)
{
    tree_path *paths[ABT_BATCH];
    int32_t nodes[ABT_BATCH][TREE_DEPTH];
    float values[TREE_DEPTH + 1][ABT_BATCH] = {{0}};
    bool committed = !(allowed & (allowed - 1));
    int root_action = tree_explore(&s->tree, TREE_ROOT, allowed);
    int explore_at = EXPLORE_AT[s->batches++ % sizeof EXPLORE_AT];
    if (!tree_edges(&s->tree, TREE_ROOT)[root_action].visits)
        explore_at = 0;
    else if (committed && s->batches % 5)
        explore_at++;

    begin_batch(s, explore_at ? ABT_MAX_ACTIONS : root_action, explore_at, paths);
    descend(s, root_action, paths, nodes, values);
    roll_out(s, values[TREE_DEPTH]);
    for (int depth = TREE_DEPTH - 1; depth >= 0; depth--)
        for (int lane = 0; lane < ABT_BATCH; lane++)
            values[depth][lane] += s->problem.discount * values[depth + 1][lane];
    for (int lane = 0; lane < ABT_BATCH; lane++) {
        for (int depth = 0; depth < TREE_DEPTH; depth++)
            paths[lane]->step[depth].value = values[depth][lane];
        tree_back_up(&s->tree, paths[lane], nodes[lane]);
    }
    s->episodes_run += ABT_BATCH;
}

void abt_search(abt *s, uint32_t allowed, int64_t episodes, double deadline_s)
{
    allowed &= (1u << s->problem.actions) - 1;
    if (!allowed || !s->particles)
        return;
    do
        run_batch(s, allowed);
    while (episodes > ABT_BATCH && (episodes -= ABT_BATCH, abt_clock_s() < deadline_s));
}

/* Drops a path's first step and enters the rest into the tree. */
static void replant(abt *s, tree_path *path)
{
    int32_t nodes[TREE_DEPTH] = {TREE_ROOT};
    memmove(path->step, path->step + 1, --path->length * sizeof *path->step);
    path->counts_from -= path->counts_from > 0;
    path->step[0].edge = path->step[0].action;
    for (int depth = 1; depth < path->length; depth++) {
        const tree_step *step = &path->step[depth - 1];
        nodes[depth] = tree_enter(&s->tree, nodes[depth - 1], step->action, step->observation, true);
        if (nodes[depth] == TREE_NONE)
            path->length = (uint8_t)depth;
    }
    tree_back_up(&s->tree, path, nodes);
}

void abt_advance(abt *s, int action, const void *seen, int keep, bool explorers)
{
    /* Walks from the newest episode back, packing those that are kept against the ring's new end. */
    int unread = s->stored, kept = 0;
    tree_clear(&s->tree);
    while (unread > 0 && kept < keep) {
        int slots[ABT_BATCH], count = 0;
        memset(s->batch.running, 0, sizeof s->batch.running);
        while (unread > 0 && count < ABT_BATCH) {
            int slot = slot_of(s, --unread);
            const tree_path *path = &s->paths[slot];
            if (path->length < 2 || path->step[0].action != action || (path->counts_from == 1 && !explorers))
                continue;
            load_lane(s, count, start_of(s, slot));
            s->batch.action[count] = action;
            slots[count++] = slot;
        }
        s->problem.step(s->problem.model, &s->batch);
        for (int lane = 0; lane < count && kept < keep; lane++) {
            uint32_t state[ABT_MAX_WORDS];
            for (int word = 0; word < s->problem.state_words; word++)
                state[word] = s->batch.state[word][lane];
            if (!s->problem.matches(seen, state))
                continue;
            int slot = slot_of(s, s->stored - ++kept);
            memcpy(start_of(s, slot), state, (size_t)s->problem.state_words * sizeof *state);
            s->paths[slot] = s->paths[slots[lane]];
            replant(s, &s->paths[slot]);
        }
    }
    s->oldest = slot_of(s, s->stored - kept);
    s->stored = kept;
}

abt_report abt_read(const abt *s)
{
    abt_report report = {.episodes_run = s->episodes_run,
                         .steps_run = s->steps_run,
                         .episodes_stored = (uint32_t)s->stored,
                         .nodes_used = (uint32_t)s->tree.used};
    const tree_edge *edges = tree_edges(&s->tree, TREE_ROOT);
    for (int action = 0; action < s->problem.actions; action++) {
        report.visits[action] = edges[action].visits;
        report.value[action] = edges[action].visits ? edges[action].sum / edges[action].visits : 0;
    }
    return report;
}
