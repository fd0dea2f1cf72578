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

static void reset_node(tree *t, int32_t node, uint32_t key, int32_t next)
{
    t->nodes[node] = (tree_node){.next = next, .key = key, .greedy = ABT_OWN_POLICY};
    memset(tree_edges(t, node), 0, (size_t)(t->actions + 1) * sizeof(tree_edge));
}

void tree_clear(tree *t)
{
    memset(t->buckets, 0xff, sizeof *t->buckets << t->bucket_bits);
    t->fresh = t->used = 1;
    t->freed = TREE_NONE;
    reset_node(t, TREE_ROOT, 0, TREE_NONE);
}

static uint32_t key_of(int32_t parent, int action, int observation)
{
    return (uint32_t)parent << 12 | (uint32_t)action << 8 | (uint32_t)observation;
}

/* The link that points at the node with this key, or the end of its bucket. */
static int32_t *find(tree *t, uint32_t key)
{
    int32_t *link = &t->buckets[key * 0x9e3779b1u >> (32 - t->bucket_bits)];
    while (*link != TREE_NONE && t->nodes[*link].key != key)
        link = &t->nodes[*link].next;
    return link;
}

int32_t tree_enter(tree *t, int32_t parent, int action, int observation, bool make)
{
    uint32_t key = key_of(parent, action, observation);
    int32_t *link = find(t, key);
    if (*link == TREE_NONE) {
        if (!make || t->used == t->capacity)
            return TREE_NONE;
        if (t->freed == TREE_NONE) {
            *link = t->fresh++;
        } else {
            *link = t->freed;
            t->freed = t->nodes[*link].next;
        }
        t->used++;
        reset_node(t, *link, key, TREE_NONE);
    }
    t->nodes[*link].episodes++;
    return *link;
}

static void choose_greedy(tree *t, int32_t node)
{
    const tree_edge *edges = tree_edges(t, node), *own = &edges[t->actions];
    float best = own->visits ? (float)own->sum / (float)own->visits : INFINITY;
    int greedy = ABT_OWN_POLICY;
    for (int action = 0; action < t->actions; action++) {
        if (edges[action].visits < TRUSTED_VISITS)
            continue;
        float visits = (float)edges[action].visits;
        float doubt = STANDARD_ERRORS_TO_OVERRULE * t->spread * sqrtf(1 / visits + 1 / (float)own->visits);
        float at_least = (float)edges[action].sum / visits - doubt;
        if (at_least > best)
            best = at_least, greedy = action;
    }
    t->nodes[node].greedy = greedy;
}

static void count(tree *t, int32_t node, const tree_step *step, int sign)
{
    tree_edge *edge = &tree_edges(t, node)[step->edge];
    edge->visits += (uint32_t)sign;
    edge->sum = edge->visits ? edge->sum + sign * (double)step->value : 0;
    if (node != TREE_ROOT && step->edge != t->actions && edge->visits + 1 >= TRUSTED_VISITS)
        choose_greedy(t, node);
}

void tree_back_up(tree *t, const tree_path *path, const int32_t *nodes)
{
    for (int depth = path->counts_from; depth < path->length; depth++)
        count(t, nodes[depth], &path->step[depth], 1);
}

void tree_take_back(tree *t, const tree_path *path)
{
    int32_t node = TREE_ROOT;
    for (int depth = 0; depth < path->length; depth++) {
        const tree_step *step = &path->step[depth];
        if (depth >= path->counts_from)
            count(t, node, step, -1);
        if (depth + 1 == path->length)
            break;
        int32_t *link = find(t, key_of(node, step->action, step->observation));
        node = *link;
        if (--t->nodes[node].episodes == 0) {
            *link = t->nodes[node].next;
            t->nodes[node].next = t->freed;
            t->freed = node;
            t->used--;
        }
    }
}

int tree_explore(const tree *t, int32_t node, uint32_t allowed)
{
    const tree_edge *edges = tree_edges(t, node);
    uint32_t total = 0;
    for (int action = 0; action < t->actions; action++) {
        if (allowed >> action & 1 && !edges[action].visits)
            return action;
        total += edges[action].visits;
    }
    float bonus = t->spread * sqrtf((float)(32 - __builtin_clz(total))), best = -INFINITY;
    int chosen = __builtin_ctz(allowed);
    for (int action = 0; action < t->actions; action++) {
        if (!(allowed >> action & 1))
            continue;
        float visits = (float)edges[action].visits;
        float at_most = ((float)edges[action].sum + bonus * sqrtf(visits)) / visits;
        if (at_most > best)
            best = at_most, chosen = action;
    }
    return chosen;
}
