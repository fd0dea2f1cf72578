/* The belief tree: statistics of stored episodes, in a fixed pool of nodes. Private to the solver. */
#ifndef TIERCEL_TREE_H
#define TIERCEL_TREE_H

#include <stddef.h>

#include "abt.h"

enum { TREE_DEPTH = 6, TREE_ROOT = 0, TREE_NONE = -1 };

typedef struct {
    float value; /* the discounted return from this step on */
    uint8_t action, observation;
    uint8_t edge; /* the action, or `actions` if the problem's own policy chose it */
} tree_step;

/* The part of an episode that lies in the tree. */
typedef struct {
    tree_step step[TREE_DEPTH];
    uint8_t length, counts_from;
} tree_path;

typedef struct {
    double sum;
    uint32_t visits;
} tree_edge;

typedef struct {
    int32_t next; /* in its hash bucket, or among the free nodes */
    uint32_t key; /* parent, action and observation */
    uint32_t episodes;
    int32_t greedy; /* an action shown to beat the problem's own policy, or ABT_OWN_POLICY */
} tree_node;

typedef struct {
    tree_node *nodes;
    tree_edge *edges; /* actions + 1 for each node */
    int32_t *buckets;
    int32_t capacity, fresh, freed, used;
    int actions, bucket_bits;
    float spread;
} tree;

bool tree_init(tree *t, int capacity, int actions, float spread);
void tree_free(tree *t);
void tree_clear(tree *t);

/* The child, counted as holding one more episode; TREE_NONE if it is absent and is not to be, or cannot be,
 * made. */
int32_t tree_enter(tree *t, int32_t parent, int action, int observation, bool make);

/* `nodes` are those that tree_enter gave along the path. */
void tree_back_up(tree *t, const tree_path *path, const int32_t *nodes);
void tree_take_back(tree *t, const tree_path *path);

/* The allowed action with the highest upper confidence bound. */
int tree_explore(const tree *t, int32_t node, uint32_t allowed);

static inline tree_edge *tree_edges(const tree *t, int32_t node)
{
    return t->edges + (size_t)node * (size_t)(t->actions + 1);
}

#endif
