#define _POSIX_C_SOURCE 200809L
#include "abt.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "episodes.h"

enum { MAX_CAPACITY = 1 << 20 }; /* a node's number has 20 bits of its children's keys */

/* The depth at which successive batches explore, counted from the first free decision. */
static const uint8_t EXPLORE_AT[] = {0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 1};

struct abt {
    episode_runner runner;
    abt_capacity capacity;
    episode_block *blocks; /* a ring */
    int block_count, oldest, blocks_used, stored;
    uint32_t *belief; /* a row for each word, which repeats for a batch beyond the last particle */
    int particles;
    uint32_t seed, batches, drawn[ABT_MAX_ACTIONS + 1];
    uint64_t episodes_run, episodes_revised;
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
          within(capacity.episodes, ABT_BATCH, ABT_MAX_EPISODES) && within(capacity.nodes, 1, MAX_CAPACITY) &&
          within(capacity.particles, 1, MAX_CAPACITY)))
        return NULL;
    abt *s = aligned_alloc(_Alignof(abt), sizeof *s);
    if (!s)
        return NULL;
    *s = (abt){.runner.problem = *problem,
               .capacity = capacity,
               .block_count = capacity.episodes / ABT_BATCH,
               .seed = seed};
    s->blocks = calloc((size_t)s->block_count, sizeof *s->blocks);
    s->belief =
        calloc((size_t)(capacity.particles + ABT_BATCH), (size_t)problem->state_words * sizeof *s->belief);
    if (s->blocks && s->belief &&
        tree_init(&s->runner.tree, capacity.nodes, problem->actions, problem->return_spread))
        return s;
    abt_destroy(s);
    return NULL;
}

void abt_destroy(abt *s)
{
    if (!s)
        return;
    tree_free(&s->runner.tree);
    free(s->blocks);
    free(s->belief);
    free(s);
}

static uint32_t *belief_row(const abt *s, int word) { return s->belief + word * (s->particles + ABT_BATCH); }

bool abt_set_belief(abt *s, const uint32_t *states, int count)
{
    if (!within(count, 1, s->capacity.particles))
        return false;
    s->particles = count;
    for (int word = 0, words = s->runner.problem.state_words; word < words; word++) {
        uint32_t *row = belief_row(s, word);
        for (int i = 0; i < count + ABT_BATCH; i++)
            row[i] = i < count ? states[i * words + word] : row[i - count];
    }
    s->seed = s->seed * 0x2c9277b5u + 0x3c6ef35fu;
    memset(s->drawn, 0, sizeof s->drawn);
    return true;
}

static episode_block *block_at(const abt *s, int age_rank)
{
    return &s->blocks[(s->oldest + age_rank) % s->block_count];
}

static void forget_oldest(abt *s)
{
    const episode_block *block = block_at(s, 0);
    int32_t filled[ABT_BATCH];
    for (int lane = 0; lane < ABT_BATCH; lane++)
        s->stored += filled[lane] = -(block->length[lane] > 0);
    episodes_take_back(&s->runner, block, filled);
    s->oldest = (s->oldest + 1) % s->block_count;
    s->blocks_used--;
}

void abt_forget(abt *s)
{
    tree_clear(&s->runner.tree);
    s->oldest = s->blocks_used = s->stored = 0;
}

/* Each root action meets the same particles and seeds in the same order, so luck cancels between them. */
static void draw_starts(abt *s, episode_block *block, int stream, int explore_at)
{
    uint32_t first = s->drawn[stream], seed = s->seed + (first + ((uint32_t)explore_at << 28)) * 0x85ebca6bu;
    s->drawn[stream] += ABT_BATCH;
    for (int word = 1; word < s->runner.problem.state_words; word++)
        copy_row(block->start[word], belief_row(s, word) + first % (uint32_t)s->particles);
    for (uint32_t lane = 0; lane < ABT_BATCH; lane++)
        block->start[0][lane] = seed + lane * 0x85ebca6bu;
}

static void run_batch(abt *s, uint32_t allowed)
{
    if (s->blocks_used == s->block_count)
        forget_oldest(s);
    const tree *t = &s->runner.tree;
    bool committed = !(allowed & (allowed - 1));
    int root_action = tree_explore(t, TREE_ROOT, allowed);
    int explore_at = EXPLORE_AT[s->batches++ % sizeof EXPLORE_AT];
    if (!tree_visits(tree_edges(t, TREE_ROOT)[root_action]))
        explore_at = 0;
    else if (committed && s->batches % 5)
        explore_at++;

    episode_block *block = block_at(s, s->blocks_used++);
    draw_starts(s, block, explore_at ? ABT_MAX_ACTIONS : root_action, explore_at);
    episodes_run(&s->runner, block, root_action, explore_at);
    s->stored += ABT_BATCH;
    s->episodes_run += ABT_BATCH;
}

void abt_search(abt *s, uint32_t allowed, int64_t episodes, double deadline_s)
{
    allowed &= (1u << s->runner.problem.actions) - 1;
    if (!allowed || !s->particles)
        return;
    do
        run_batch(s, allowed);
    while (episodes > ABT_BATCH && (episodes -= ABT_BATCH, abt_clock_s() < deadline_s));
}

/* Copies an episode without its first step. `to` may be the same column. */
static void copy_rest(episode_block *to, int to_lane, const episode_block *from, int lane)
{
    int length = from->length[lane] - 1;
    for (int depth = 0; depth < length; depth++) {
        to->value[depth][to_lane] = from->value[depth + 1][lane];
        to->action[depth][to_lane] = from->action[depth + 1][lane];
        to->observation[depth][to_lane] = from->observation[depth + 1][lane];
        to->edge[depth][to_lane] = depth ? from->edge[depth + 1][lane] : from->action[1][lane];
    }
    for (int word = 0; word < ABT_TRACE_WORDS; word++)
        to->trace[word][to_lane] = from->trace[word][lane];
    to->counts_from[to_lane] = (uint8_t)(from->counts_from[lane] - (from->counts_from[lane] > 0));
    to->length[to_lane] = (uint8_t)length;
}

/* Steps the block's episodes that could be kept, and marks them. False if there are none. */
static bool step_candidates(abt *s, const episode_block *block, int action, bool explorers,
                            int32_t *candidates)
{
    abt_batch *batch = &s->runner.batch;
    int32_t found = 0;
    for (int lane = 0; lane < ABT_BATCH; lane++) {
        found |= candidates[lane] = -((block->length[lane] > 1) & (block->action[0][lane] == action) &
                                      (explorers | (block->counts_from[lane] != 1)));
        batch->action[lane] = action;
    }
    if (!found)
        return false;
    memcpy(batch->state, block->start, sizeof batch->state);
    memcpy(batch->running, candidates, sizeof batch->running);
    batch->depth = 0;
    s->runner.problem.step(s->runner.problem.model, batch);
    return true;
}

void abt_advance(abt *s, int action, const void *seen, int keep, bool explorers)
{
    /* Walks from the newest episode back, packing those that are kept against the ring's new end. */
    const abt_problem *problem = &s->runner.problem;
    int kept = 0, end = s->blocks_used;
    tree_clear(&s->runner.tree);
    for (int rank = end - 1; rank >= 0 && kept < keep; rank--) {
        const episode_block *from = block_at(s, rank);
        int32_t candidates[ABT_BATCH];
        if (!step_candidates(s, from, action, explorers, candidates))
            continue;
        for (int lane = ABT_BATCH - 1; lane >= 0 && kept < keep; lane--) {
            uint32_t state[ABT_MAX_WORDS];
            for (int word = 0; word < problem->state_words; word++)
                state[word] = s->runner.batch.state[word][lane];
            if (!candidates[lane] || !problem->matches(seen, state))
                continue;
            episode_block *to = block_at(s, end - 1 - kept / ABT_BATCH);
            int to_lane = ABT_BATCH - 1 - kept++ % ABT_BATCH;
            for (int word = 0; word < problem->state_words; word++)
                to->start[word][to_lane] = state[word];
            copy_rest(to, to_lane, from, lane);
            episodes_plant(&s->runner, to, to_lane);
        }
    }
    s->stored = kept;
    s->blocks_used = (kept + ABT_BATCH - 1) / ABT_BATCH;
    s->oldest = (s->oldest + end - s->blocks_used) % s->block_count;
    memset(block_at(s, 0)->length, 0, (size_t)(s->blocks_used * ABT_BATCH - kept));
}

void abt_revise(abt *s, bool (*touches)(const void *change, const uint32_t *trace), const void *change)
{
    for (int rank = 0; rank < s->blocks_used; rank++) {
        episode_block *block = block_at(s, rank);
        _Alignas(16) int32_t touched[ABT_BATCH];
        int count = 0;
        for (int lane = 0; lane < ABT_BATCH; lane++) {
            uint32_t trace[ABT_TRACE_WORDS];
            for (int word = 0; word < ABT_TRACE_WORDS; word++)
                trace[word] = block->trace[word][lane];
            count -= touched[lane] = -(block->length[lane] && touches(change, trace));
        }
        if (count)
            episodes_replay(&s->runner, block, touched);
        s->episodes_revised += (uint64_t)count;
    }
}

abt_report abt_read(const abt *s)
{
    abt_report report = {.episodes_run = s->episodes_run,
                         .steps_run = s->runner.steps_run,
                         .episodes_revised = s->episodes_revised,
                         .episodes_stored = (uint32_t)s->stored,
                         .nodes_used = (uint32_t)s->runner.tree.used};
    const tree_edge *edges = tree_edges(&s->runner.tree, TREE_ROOT);
    for (int action = 0; action < s->runner.problem.actions; action++) {
        report.visits[action] = tree_visits(edges[action]);
        report.value[action] = tree_mean(edges[action]);
    }
    return report;
}
