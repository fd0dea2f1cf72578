/* Runs a batch of episodes through the tree and beyond, and keeps what is needed to take them back or replay
 * them. Private to the solver. */
#ifndef TIERCEL_EPISODES_H
#define TIERCEL_EPISODES_H

#include <string.h>

#include "tree.h"

enum { TREE_DEPTH = 4 };

/* One column per episode. A column whose `length` is 0 is empty. */
typedef struct {
    uint32_t start[ABT_MAX_WORDS][ABT_BATCH], trace[ABT_TRACE_WORDS][ABT_BATCH];
    /* The steps that lie in the tree. `value` is the discounted return from that step on, in TREE_UNITs.
     * `edge` is the action, or the number of actions if the problem's own policy chose it. */
    int32_t node[TREE_DEPTH][ABT_BATCH], value[TREE_DEPTH][ABT_BATCH];
    uint8_t edge[TREE_DEPTH][ABT_BATCH], action[TREE_DEPTH][ABT_BATCH], observation[TREE_DEPTH][ABT_BATCH];
    uint8_t length[ABT_BATCH], counts_from[ABT_BATCH];
} episode_block;

typedef struct {
    abt_batch batch;
    abt_problem problem;
    tree tree;
    uint64_t steps_run;
} episode_runner;

/* In short pieces: for a whole row the compiler picks a string instruction that is slow to start. */
static inline void copy_row(void *restrict to, const void *restrict from)
{
    for (int at = 0; at < 4 * ABT_BATCH; at += 64)
        memcpy((char *)to + at, (const char *)from + at, 64);
}

/* Runs every column from its `start`, and backs it up. */
void episodes_run(episode_runner *r, episode_block *block, int root_action, int explore_at);

/* These take a mask of -1 or 0 for each column, aligned to 16 bytes. */
void episodes_replay(episode_runner *r, episode_block *block, const int32_t *chosen);
void episodes_take_back(episode_runner *r, const episode_block *block, const int32_t *chosen);

/* Enters a column's steps into the tree and backs them up. */
void episodes_plant(episode_runner *r, episode_block *block, int lane);

#endif
