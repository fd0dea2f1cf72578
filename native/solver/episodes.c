#include "episodes.h"

#include "../lanes.h"

enum {
    EPISODES_TO_BRANCH = 48,
    RANK = 16, /* the widest vector */
    REPLAYING = -1,
};

static int count_running(const abt_batch *batch)
{
    int running = 0;
    for (int lane = 0; lane < ABT_BATCH; lane++)
        running -= batch->running[lane];
    return running;
}

static void follow_own_policy(abt_batch *batch)
{
    for (int lane = 0; lane < ABT_BATCH; lane++)
        batch->action[lane] = ABT_OWN_POLICY;
}

/* Lanes that are still in the tree. */
typedef struct {
    uint16_t lane[ABT_BATCH];
    int count;
} lane_list;

static void list_lanes(const int32_t *mask, lane_list *list)
{
    int count = 0;
    for (int lane = 0; lane < ABT_BATCH; lane++)
        list->lane[count] = (uint16_t)lane, count -= mask[lane];
    list->count = count;
}

static void choose(episode_runner *r, const episode_block *block, int root_action, int explore_at,
                   const lane_list *inside)
{
    int own = r->problem.actions, depth = r->batch.depth, count = inside->count;
    const int32_t *nodes = block->node[depth];
    int32_t *actions = r->batch.action;
    for (int lane = 0; lane < ABT_BATCH; lane++)
        actions[lane] = depth ? ABT_OWN_POLICY : root_action;
    if (explore_at == REPLAYING) {
        for (int i = 0; i < count; i++) {
            int edge = block->edge[depth][inside->lane[i]];
            actions[inside->lane[i]] = edge == own ? ABT_OWN_POLICY : edge;
        }
    } else if (depth && depth == explore_at) {
        for (int i = 0, node = TREE_NONE, action = 0; i < count; i++) {
            if (nodes[inside->lane[i]] != node)
                action = tree_explore(&r->tree, node = nodes[inside->lane[i]], (1u << own) - 1);
            actions[inside->lane[i]] = action;
        }
    } else if (depth) {
        for (int i = 0; i < count; i++)
            actions[inside->lane[i]] = tree_greedy(&r->tree, nodes[inside->lane[i]]);
    }
}

/* Stores the chosen lanes of a row as bytes, with `if_negative` for ABT_OWN_POLICY. */
static void note(uint8_t *restrict to, const int32_t *restrict from, const int32_t *restrict chosen,
                 int if_negative)
{
    for (int lane = 0; lane < ABT_BATCH; lane++) {
        int32_t value = from[lane] < 0 ? if_negative : from[lane];
        to[lane] = (uint8_t)((chosen[lane] & value) | (~chosen[lane] & to[lane]));
    }
}

/* Moves each episode on to its child node, or out of the tree. */
static void enter_children(episode_runner *r, episode_block *restrict block, bool replaying,
                           lane_list *restrict inside)
{
    const abt_batch *batch = &r->batch;
    int depth = batch->depth, still = 0;
    for (int i = 0, count = inside->count; i < count; i++) {
        int lane = inside->lane[i], node = block->node[depth][lane], child = TREE_NONE;
        if (batch->running[lane] && depth + 1 < block->length[lane]) {
            bool make = replaying || !depth || r->tree.nodes[node].episodes >= EPISODES_TO_BRANCH;
            child =
                tree_enter(&r->tree, node, block->action[depth][lane], block->observation[depth][lane], make);
            block->node[depth + 1][lane] = child;
        }
        if (child == TREE_NONE)
            block->length[lane] = (uint8_t)(depth + 1);
        else
            inside->lane[still++] = (uint16_t)lane;
    }
    inside->count = still;
}

/* Steps the batch through the tree, noting each episode's path and each depth's rewards. */
static void descend(episode_runner *r, episode_block *block, const int32_t *chosen, int root_action,
                    int explore_at, float rewards[][ABT_BATCH])
{
    abt_batch *batch = &r->batch;
    lane_list inside;
    list_lanes(chosen, &inside);
    for (int depth = 0, running; depth < TREE_DEPTH && (running = count_running(batch)); depth++) {
        batch->depth = depth;
        choose(r, block, root_action, explore_at, &inside);
        note(block->edge[depth], batch->action, chosen, r->problem.actions);
        r->steps_run += (uint64_t)running;
        r->problem.step(r->problem.model, batch);
        copy_row(rewards[depth], batch->reward);
        note(block->action[depth], batch->action, chosen, 0);
        note(block->observation[depth], batch->observation, chosen, 0);
        if (depth + 1 < TREE_DEPTH)
            enter_children(r, block, explore_at == REPLAYING, &inside);
    }
}

#define SWAP(type, array)                                                                                    \
    do {                                                                                                     \
        type held = (array)[to];                                                                             \
        (array)[to] = (array)[from], (array)[from] = held;                                                   \
    } while (0)

/* Moves the last running episodes into the gaps that ended ones leave, so that the vectors stay full. */
static void close_ranks(episode_runner *r, int running, int ranks, uint8_t *episode_in, float *value)
{
    abt_batch *batch = &r->batch;
    uint8_t gaps[ABT_BATCH], rear[ABT_BATCH];
    int moves = 0, words = r->problem.state_words;
    for (int lane = 0, found = 0; lane < running; lane++)
        gaps[found] = (uint8_t)lane, found += 1 + batch->running[lane];
    for (int lane = running; lane < ranks; lane++)
        rear[moves] = (uint8_t)lane, moves -= batch->running[lane];
    for (int i = 0; i < moves; i++) {
        int to = gaps[i], from = rear[i];
        for (int word = 0; word < words; word++)
            batch->state[word][to] = batch->state[word][from];
        batch->running[to] = -1, batch->running[from] = 0;
        for (int word = 0; word < ABT_TRACE_WORDS; word++)
            SWAP(uint32_t, batch->trace[word]);
        SWAP(uint8_t, episode_in);
        SWAP(float, value);
    }
}

static void roll_out(episode_runner *r, episode_block *block, float *returns)
{
    abt_batch *batch = &r->batch;
    uint8_t episode_in[ABT_BATCH];
    float value[ABT_BATCH] = {0}, weight = 1;
    for (int lane = 0; lane < ABT_BATCH; lane++)
        episode_in[lane] = (uint8_t)lane;
    int ranks = ABT_BATCH;
    for (int depth = TREE_DEPTH, running; depth < ABT_MAX_STEPS && (running = count_running(batch));
         depth++) {
        if (running <= ranks - RANK) {
            close_ranks(r, running, ranks, episode_in, value);
            ranks = (running + RANK - 1) / RANK * RANK;
        }
        follow_own_policy(batch);
        batch->depth = depth;
        r->steps_run += (uint64_t)running;
        r->problem.step(r->problem.model, batch);
        for (int lane = 0; lane < ABT_BATCH; lane++)
            value[lane] += weight * batch->reward[lane];
        weight *= r->problem.discount;
    }
    for (int lane = 0; lane < ABT_BATCH; lane++) {
        returns[episode_in[lane]] = value[lane];
        for (int word = 0; word < ABT_TRACE_WORDS; word++)
            block->trace[word][episode_in[lane]] = batch->trace[word][lane];
    }
}

/* Depth by depth, so that the loops have no branch that depends on an episode. */
static inline void count_steps(tree *restrict t, const episode_block *restrict block, const int32_t *chosen,
                               int sign)
{
    lane_list inside;
    list_lanes(chosen, &inside);
    for (int depth = 0, count = inside.count; depth < TREE_DEPTH; depth++) {
        int still = 0;
        for (int i = 0; i < count; i++) {
            int lane = inside.lane[i], node = block->node[depth][lane];
            if (depth >= block->counts_from[lane])
                tree_count(t, node, block->edge[depth][lane], block->value[depth][lane], sign);
            if (sign < 0 && depth)
                tree_leave(t, node);
            inside.lane[still] = (uint16_t)lane, still += depth + 1 < block->length[lane];
        }
        count = still;
    }
}

static void store_values(int32_t *restrict stored, const float *restrict values,
                         const int32_t *restrict chosen)
{
    for (int lane = 0; lane < ABT_BATCH; lane += LANES) {
        vfloat value = vmin(vmax(*(const vfloat *)&values[lane], all(-ABT_MAX_RETURN)), all(ABT_MAX_RETURN));
        vint *to = (vint *)&stored[lane];
        *to = pick_int(*(const vint *)&chosen[lane], __builtin_convertvector(value / TREE_UNIT, vint), *to);
    }
}

/* Each chosen episode's `length` is the most steps that it may take in the tree. */
__attribute__((noinline)) static void run(episode_runner *r, episode_block *block, const int32_t *chosen,
                                          int root_action, int explore_at)
{
    _Alignas(16) float values[TREE_DEPTH + 1][ABT_BATCH] = {{0}};
    float discount = r->problem.discount;
    memcpy(r->batch.state, block->start, (size_t)r->problem.state_words * sizeof *block->start);
    copy_row(r->batch.running, chosen);
    for (int word = 0; word < ABT_TRACE_WORDS; word++)
        for (int lane = 0; lane < ABT_BATCH; lane++)
            r->batch.trace[word][lane] = block->trace[word][lane] & ~(uint32_t)chosen[lane];
    descend(r, block, chosen, root_action, explore_at, values);
    roll_out(r, block, values[TREE_DEPTH]);
    for (int depth = TREE_DEPTH - 1; depth >= 0; depth--) {
        for (int lane = 0; lane < ABT_BATCH; lane++)
            values[depth][lane] += discount * values[depth + 1][lane];
        store_values(block->value[depth], values[depth], chosen);
    }
    count_steps(&r->tree, block, chosen, 1);
}

void episodes_run(episode_runner *r, episode_block *block, int root_action, int explore_at)
{
    _Alignas(16) int32_t every[ABT_BATCH];
    memset(every, 0xff, sizeof every);
    memset(block->length, TREE_DEPTH, sizeof block->length);
    memset(block->counts_from, explore_at, sizeof block->counts_from);
    run(r, block, every, root_action, explore_at);
}

void episodes_take_back(episode_runner *r, const episode_block *block, const int32_t *chosen)
{
    count_steps(&r->tree, block, chosen, -1);
}

void episodes_replay(episode_runner *r, episode_block *block, const int32_t *chosen)
{
    episodes_take_back(r, block, chosen);
    run(r, block, chosen, 0, REPLAYING);
}

void episodes_plant(episode_runner *r, episode_block *block, int lane)
{
    for (int depth = 0, node = TREE_ROOT; depth < block->length[lane]; depth++) {
        if (depth)
            node = tree_enter(&r->tree, node, block->action[depth - 1][lane],
                              block->observation[depth - 1][lane], true);
        block->node[depth][lane] = node;
        if (node == TREE_NONE)
            block->length[lane] = (uint8_t)depth;
        else if (depth >= block->counts_from[lane])
            tree_count(&r->tree, node, block->edge[depth][lane], block->value[depth][lane], 1);
    }
}
