#include "tree.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { TRUSTED_VISITS = 24 };
static const float STANDARD_ERRORS_TO_OVERRULE = 2.0f;

bool tree_init(tree *t, int capacity, int actions, float spread)
{
    *t = (tree){.capacity = capacity, .actions = actions, .spread = spread, .bucket_bits = 1};
    while (1 << t->bucket_bits < capacity)
        t->bucket_bits++;
    t->nodes = calloc((size_t)capacity, sizeof *t->nodes);
    t->edges = calloc((size_t)capacity * (size_t)(actions + 1), sizeof *t->edges);
    t->buckets = calloc((size_t)1 << t->bucket_bits, sizeof *t->buckets);
    if (!t->nodes || !t->edges || !t->buckets)
        return false;
    tree_clear(t);
    return true;
}

void tree_free(tree *t)
{
    free(t->nodes);
    free(t->edges);
    free(t->buckets);
}

static void reset_node(tree *t, int32_t node, uint32_t key)
{
    t->nodes[node] = (tree_node){.next = TREE_NONE, .key = key, .episodes = 1, .greedy = ABT_OWN_POLICY};
    memset(tree_edges(t, node), 0, (size_t)(t->actions + 1) * sizeof(tree_edge));
}

void tree_clear(tree *t)
{
    memset(t->buckets, 0xff, sizeof *t->buckets << t->bucket_bits);
    t->fresh = t->used = 1;
    t->freed = TREE_NONE;
    reset_node(t, TREE_ROOT, 0);
}

int32_t tree_make(tree *t, int32_t *link, uint32_t key)
{
    if (t->used == t->capacity)
        return TREE_NONE;
    if (t->freed == TREE_NONE) {
        *link = t->fresh++;
    } else {
        *link = t->freed;
        t->freed = t->nodes[*link].next;
    }
    t->used++;
    reset_node(t, *link, key);
    return *link;
}

void tree_remove(tree *t, int32_t node)
{
    *tree_find(t, t->nodes[node].key) = t->nodes[node].next;
    t->nodes[node].next = t->freed;
    t->freed = node;
    t->used--;
}

int tree_decide(tree *t, int32_t node)
{
    const tree_edge *edges = tree_edges(t, node);
    float own_visits = (float)tree_visits(edges[t->actions]), best = tree_mean(edges[t->actions]);
    int greedy = ABT_OWN_POLICY;
    for (int action = 0; action < t->actions && own_visits > 0; action++) {
        float visits = (float)tree_visits(edges[action]);
        if (visits < TRUSTED_VISITS)
            continue;
        float doubt = STANDARD_ERRORS_TO_OVERRULE * t->spread * sqrtf(1 / visits + 1 / own_visits);
        float at_least = tree_mean(edges[action]) - doubt;
        if (at_least > best)
            best = at_least, greedy = action;
    }
    return t->nodes[node].greedy = greedy;
}

int tree_explore(const tree *t, int32_t node, uint32_t allowed)
{
    const tree_edge *edges = tree_edges(t, node);
    uint32_t total = 0;
    for (int action = 0; action < t->actions; action++) {
        if (allowed >> action & 1 && !tree_visits(edges[action]))
            return action;
        total += tree_visits(edges[action]);
    }
    float bonus = t->spread * sqrtf((float)(32 - __builtin_clz(total))), best = -INFINITY;
    int chosen = __builtin_ctz(allowed);
    for (int action = 0; action < t->actions; action++) {
        if (!(allowed >> action & 1))
            continue;
        float at_most = tree_mean(edges[action]) + bonus / sqrtf((float)tree_visits(edges[action]));
        if (at_most > best)
            best = at_most, chosen = action;
    }
    return chosen;
}
