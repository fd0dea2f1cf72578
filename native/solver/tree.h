/* The belief tree: statistics of stored episodes, in a fixed pool of nodes. Private to the solver. */
#ifndef TIERCEL_TREE_H
#define TIERCEL_TREE_H

#include <stddef.h>

#include "abt.h"

enum { TREE_ROOT = 0, TREE_NONE = -1, TREE_UNDECIDED = -2 };

/* Returns are whole numbers of this unit, so that taking one back leaves no rounding behind. */
#define TREE_UNIT (1 / 256.0f)

/* The sum of the returns times TREE_VISITS, plus their number: one addition counts an episode. */
typedef int64_t tree_edge;
enum { TREE_VISITS = 2 * ABT_MAX_EPISODES };

static inline uint32_t tree_visits(tree_edge edge) { return (uint32_t)edge % TREE_VISITS; }

static inline float tree_mean(tree_edge edge)
{
    uint32_t visits = tree_visits(edge);
    return visits ? TREE_UNIT * (float)((edge - visits) / TREE_VISITS) / (float)visits : 0;
}

typedef struct {
    int32_t next; /* in its hash bucket, or among the free nodes */
    uint32_t key; /* parent, action and observation */
    uint32_t episodes;
    int32_t greedy; /* what tree_greedy last found, or TREE_UNDECIDED */
} tree_node;

typedef struct {
    tree_node *nodes;
    tree_edge *edges; /* for each node: one for each action, then one for the problem's own policy */
    int32_t *buckets;
    int32_t capacity, fresh, freed, used;
    int actions, bucket_bits;
    float spread;
} tree;

bool tree_init(tree *t, int capacity, int actions, float spread);
void tree_free(tree *t);
void tree_clear(tree *t);

/* For the two below. tree_make gives TREE_NONE when the pool is empty. */
int32_t tree_make(tree *t, int32_t *link, uint32_t key);
void tree_remove(tree *t, int32_t node);
int tree_decide(tree *t, int32_t node);

/* The allowed action with the highest upper confidence bound. */
int tree_explore(const tree *t, int32_t node, uint32_t allowed);

static inline tree_edge *tree_edges(const tree *t, int32_t node)
{
    return t->edges + (size_t)node * (size_t)(t->actions + 1);
}

/* The link that points at the node with this key, or the end of its bucket. */
static inline int32_t *tree_find(const tree *t, uint32_t key)
{
    int32_t *link = &t->buckets[key * 0x9e3779b1u >> (32 - t->bucket_bits)];
    while (*link != TREE_NONE && t->nodes[*link].key != key)
        link = &t->nodes[*link].next;
    return link;
}

/* The child, counted as holding one more episode. TREE_NONE if it is absent and is not, or cannot be, made.
 */
static inline int32_t tree_enter(tree *t, int32_t parent, int action, int observation, bool make)
{
    uint32_t key = (uint32_t)parent << 12 | (uint32_t)action << 8 | (uint32_t)observation;
    int32_t *link = tree_find(t, key), node = *link;
    if (node == TREE_NONE)
        return make ? tree_make(t, link, key) : TREE_NONE;
    t->nodes[node].episodes++;
    return node;
}

static inline void tree_leave(tree *t, int32_t node)
{
    if (--t->nodes[node].episodes == 0)
        tree_remove(t, node);
}

/* Adds a return to an edge, or with a `sign` of -1 takes it back. */
static inline void tree_count(tree *t, int32_t node, int edge, int32_t value, int sign)
{
    tree_edges(t, node)[edge] += sign * ((int64_t)value * TREE_VISITS + 1);
    if (edge != t->actions)
        t->nodes[node].greedy = TREE_UNDECIDED;
}

/* An action that has been shown to beat the problem's own policy, or ABT_OWN_POLICY. */
static inline int tree_greedy(tree *t, int32_t node)
{
    return t->nodes[node].greedy == TREE_UNDECIDED ? tree_decide(t, node) : t->nodes[node].greedy;
}

#endif
