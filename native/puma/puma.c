/* A refinement walks down from the root, by optimism among macro-actions and by weight among beliefs, to the
 * first place that has earned something new. It adds that, and makes Bellman backups on the way home. */
#include "puma.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../solver/abt.h"

enum { NONE = -1, ROOT = 0, MAX_BELIEFS = 1 << 24, FIRST_MACROS = 4, FIRST_DRAWS = 8 };
enum { BRANCHES_PER_BELIEF = 2, PROPOSALS_PER_BELIEF = 16 }; /* room, on average */
enum { HALVING_DEPTHS = 2 };
/* After n visits there may be this many more, times the square root of n. */
static const float MACRO_WIDENING = 3, DRAW_WIDENING = 1, HALVING_WIDENING = 0.25f;

typedef struct {
    float value, leaf, weight;
    int32_t next_sibling, first_branch, visits;
    int32_t proposals; /* where its list starts; NONE until it is searched */
    int16_t proposed, tried, halvings;
    bool finished; /* nothing below it is left to refine */
    uint32_t seed;
} node;

/* One macro-action from one belief. */
typedef struct {
    puma_macro macro;
    float value, reward, discount;
    int32_t next, first_child, visits;
    int32_t forecast; /* kept only while there is more to draw */
    int32_t draws, drawn;
    bool is_half, halved, finished;
} branch;

struct puma {
    puma_problem problem;
    size_t belief_pitch, forecast_pitch;
    int max_nodes, node_count, branch_count, proposal_count, forecast_count;
    bool full;
    node *nodes;
    branch *branches;
    puma_macro *proposals;
    char *beliefs, *forecasts;
};

static uint32_t mixed(uint32_t seed, int index)
{
    uint32_t x = seed + 0x9e3779b9u * (uint32_t)(index + 1);
    x = (x ^ x >> 16) * 0x7feb352du;
    x = (x ^ x >> 15) * 0x846ca68bu;
    return x ^ x >> 16;
}

static void *belief_of(const puma *s, const node *n)
{
    return s->beliefs + (size_t)(n - s->nodes) * s->belief_pitch;
}

static void *forecast_at(const puma *s, int index)
{
    return s->forecasts + (size_t)index * s->forecast_pitch;
}

static bool has_room(puma *s, int nodes, int branches, int proposals)
{
    s->full |= nodes > s->max_nodes - s->node_count ||
               branches > BRANCHES_PER_BELIEF * s->max_nodes - s->branch_count ||
               proposals > PROPOSALS_PER_BELIEF * s->max_nodes + PUMA_MAX_MACROS - s->proposal_count;
    return !s->full;
}

/* Its belief must be in place already. */
static node *add_node(puma *s, float weight, uint32_t seed)
{
    node *n = &s->nodes[s->node_count++];
    float leaf = s->problem.leaf(s->problem.model, belief_of(s, n));
    *n = (node){.value = leaf,
                .leaf = leaf,
                .weight = weight,
                .next_sibling = NONE,
                .first_branch = NONE,
                .proposals = NONE,
                .seed = seed};
    return n;
}

static void add_draw(puma *s, const node *from, branch *b, int depth)
{
    uint32_t seed = mixed(from->seed, b->drawn);
    int child = s->node_count;
    float weight = s->problem.draw(s->problem.model, forecast_at(s, b->forecast), b->drawn++, seed,
                                   belief_of(s, &s->nodes[child]));
    if (!(weight > 0))
        return;
    node *n = add_node(s, weight, mixed(seed, b->macro.goal & 0xffff));
    n->finished = depth + 1 >= s->problem.max_depth;
    n->next_sibling = b->first_child;
    b->first_child = child;
}

static void back_up_branch(const puma *s, branch *b)
{
    float sum = 0, weights = 0;
    b->finished = b->drawn >= b->draws;
    for (int i = b->first_child; i != NONE; i = s->nodes[i].next_sibling) {
        sum += s->nodes[i].weight * s->nodes[i].value;
        weights += s->nodes[i].weight;
        b->finished &= s->nodes[i].finished;
    }
    b->value = b->reward + (weights > 0 ? b->discount * sum / weights : 0);
}

static bool may_halve(const puma *s, const branch *b, int depth)
{
    return depth < HALVING_DEPTHS && !b->halved && b->macro.steps >= s->problem.least_halved;
}

/* Of equals, the one that was tried first. */
static const branch *best_branch(const puma *s, const node *n)
{
    const branch *best = NULL;
    for (int i = n->first_branch; i != NONE; i = s->branches[i].next)
        if (!best || s->branches[i].value >= best->value)
            best = &s->branches[i];
    return best;
}

static void back_up_node(const puma *s, node *n, int depth)
{
    const branch *best = best_branch(s, n);
    n->value = best && !(s->problem.leaf_is_floor && n->leaf > best->value) ? best->value : n->leaf;
    n->finished = n->tried == n->proposed;
    for (int i = n->first_branch; i != NONE && n->finished; i = s->branches[i].next)
        n->finished = s->branches[i].finished && !may_halve(s, &s->branches[i], depth);
}

static void try_macro(puma *s, node *n, puma_macro macro, bool is_half, int depth)
{
    const puma_problem *p = &s->problem;
    puma_flight flight = p->fly(p->model, belief_of(s, n), macro, forecast_at(s, s->forecast_count));
    int first_draws = flight.draws < p->first_draws ? flight.draws : p->first_draws;
    if (flight.steps < 0 || isnan(flight.reward) || !has_room(s, first_draws, 1, 0))
        return;
    branch b = {.macro = {macro.goal, flight.steps},
                .reward = flight.reward,
                .discount = powf(p->discount, (float)flight.steps),
                .next = n->first_branch,
                .first_child = NONE,
                .forecast = s->forecast_count,
                .draws = flight.draws,
                .is_half = is_half,
                .halved = is_half && flight.steps > macro.steps}; /* or it could be halved for ever */
    while (b.drawn < b.draws && (b.drawn < first_draws || b.first_child == NONE))
        add_draw(s, n, &b, depth);
    if (b.draws > 0 && b.first_child == NONE)
        return;
    s->forecast_count += b.drawn < b.draws;
    back_up_branch(s, &b);
    n->first_branch = s->branch_count;
    s->branches[s->branch_count++] = b;
}

static void try_next(puma *s, node *n, int depth)
{
    try_macro(s, n, s->proposals[n->proposals + n->tried++], false, depth);
}

static void expand(puma *s, node *n, const branch *arrival, int depth)
{
    if (!has_room(s, 0, 0, PUMA_MAX_MACROS))
        return;
    puma_macro *list = s->proposals + s->proposal_count;
    int count = s->problem.propose(s->problem.model, belief_of(s, n), mixed(n->seed, NONE), list);
    n->proposed = (int16_t)(count < 0 ? 0 : count < PUMA_MAX_MACROS ? count : PUMA_MAX_MACROS);
    n->proposals = s->proposal_count;
    s->proposal_count += n->proposed;
    /* At a cut, carrying on comes first, so that a half is never judged without its other half. */
    for (int i = 1; arrival && arrival->is_half && i < n->proposed; i++)
        if (list[i].goal == arrival->macro.goal) {
            puma_macro rest = list[i];
            memmove(list + 1, list, (size_t)i * sizeof *list);
            list[0] = rest;
            break;
        }
    while (n->tried < n->proposed && !s->full &&
           (depth == 0 || n->tried < s->problem.first_macros || n->first_branch == NONE))
        try_next(s, n, depth);
}

/* The better and the longer a macro-action, the sooner it is halved. */
static branch *branch_to_halve(const puma *s, const node *n, int depth)
{
    branch *best = NULL;
    float best_score = 0;
    for (int i = n->first_branch; i != NONE; i = s->branches[i].next) {
        branch *b = &s->branches[i];
        if (!may_halve(s, b, depth))
            continue;
        float score = b->value - s->problem.value_spread / sqrtf((float)b->macro.steps);
        if (!best || score > best_score)
            best = b, best_score = score;
    }
    return best;
}

static void halve(puma *s, node *n, branch *whole, int depth)
{
    puma_macro half = {whole->macro.goal, whole->macro.steps / 2};
    whole->halved = true;
    n->halvings += n->halvings < INT16_MAX;
    for (int i = n->first_branch; i != NONE; i = s->branches[i].next)
        if (s->branches[i].macro.goal == half.goal && s->branches[i].macro.steps == half.steps)
            return;
    try_macro(s, n, half, true, depth);
}

static branch *branch_to_visit(const puma *s, const node *n)
{
    branch *best = NULL;
    float best_score = 0, optimism = s->problem.value_spread * sqrtf(sqrtf((float)n->visits));
    for (int i = n->first_branch; i != NONE; i = s->branches[i].next) {
        branch *b = &s->branches[i];
        float score = b->value + optimism / sqrtf((float)b->visits + 1);
        if (!b->finished && (!best || score >= best_score))
            best = b, best_score = score;
    }
    return best;
}

static void refine_node(puma *s, node *n, const branch *arrival, int depth);

static void refine_branch(puma *s, const node *from, branch *b, int depth)
{
    node *neediest = NULL;
    float most_need = 0;
    for (int i = b->first_child; i != NONE; i = s->nodes[i].next_sibling) {
        node *child = &s->nodes[i];
        float need = child->weight / ((float)child->visits + 1);
        if (!child->finished && (!neediest || need >= most_need))
            neediest = child, most_need = need;
    }
    b->visits++;
    bool earned = (float)(b->drawn - s->problem.first_draws + 1) < DRAW_WIDENING * sqrtf((float)b->visits);
    if (neediest && !(earned && b->drawn < b->draws))
        refine_node(s, neediest, b, depth + 1);
    else if (has_room(s, 1, 0, 0))
        add_draw(s, from, b, depth);
    back_up_branch(s, b);
}

static void widen_or_descend(puma *s, node *n, int depth)
{
    float earned = sqrtf((float)n->visits);
    branch *open = branch_to_visit(s, n), *whole = NULL;
    if (n->tried < n->proposed && (!open || n->tried - s->problem.first_macros < MACRO_WIDENING * earned))
        try_next(s, n, depth);
    else if ((!open || n->halvings + 1 < HALVING_WIDENING * earned) && (whole = branch_to_halve(s, n, depth)))
        halve(s, n, whole, depth);
    else if (open)
        refine_branch(s, n, open, depth);
}

static void refine_node(puma *s, node *n, const branch *arrival, int depth)
{
    if (n->proposals == NONE)
        expand(s, n, arrival, depth);
    else
        widen_or_descend(s, n, depth);
    n->visits++;
    back_up_node(s, n, depth);
}

puma *puma_create(const puma_problem *problem, int max_beliefs)
{
    if (max_beliefs < 1 || max_beliefs > MAX_BELIEFS || problem->belief_bytes < 1 ||
        problem->forecast_bytes < 0 || problem->max_depth < 1 || problem->max_depth > PUMA_MAX_DEPTH)
        return NULL;
    puma *s = calloc(1, sizeof *s);
    if (!s)
        return NULL;
    puma_problem *p = &s->problem;
    *p = *problem;
    p->first_macros = p->first_macros > 0 ? p->first_macros : FIRST_MACROS;
    p->first_draws = p->first_draws > 0 ? p->first_draws : FIRST_DRAWS;
    p->least_halved = p->least_halved > 2 ? p->least_halved : 2;
    s->max_nodes = max_beliefs;
    s->belief_pitch = ((size_t)p->belief_bytes + 15) / 16 * 16;
    s->forecast_pitch = (size_t)p->forecast_bytes / 16 * 16 + 16;
    size_t count = (size_t)max_beliefs;
    s->nodes = malloc(count * sizeof(node));
    s->branches = malloc(count * BRANCHES_PER_BELIEF * sizeof(branch));
    s->proposals = malloc((count * PROPOSALS_PER_BELIEF + PUMA_MAX_MACROS) * sizeof(puma_macro));
    s->beliefs = aligned_alloc(16, count * s->belief_pitch);
    /* A forecast is kept only with a belief drawn from it, and the root is drawn from none. */
    s->forecasts = aligned_alloc(16, count * s->forecast_pitch);
    if (s->nodes && s->branches && s->proposals && s->beliefs && s->forecasts)
        return s;
    puma_destroy(s);
    return NULL;
}

void puma_destroy(puma *s)
{
    if (!s)
        return;
    free(s->nodes);
    free(s->branches);
    free(s->proposals);
    free(s->beliefs);
    free(s->forecasts);
    free(s);
}

void puma_begin(puma *s, const void *belief, uint32_t seed)
{
    s->node_count = s->branch_count = s->proposal_count = s->forecast_count = 0;
    s->full = false;
    memcpy(s->beliefs, belief, (size_t)s->problem.belief_bytes);
    add_node(s, 1, mixed(seed, 0));
}

int64_t puma_refine(puma *s, int64_t refinements, double deadline_s)
{
    int64_t made = 0;
    node *root = &s->nodes[ROOT];
    while (s->node_count > 0 && !s->full && !root->finished && root->visits < INT32_MAX) {
        refine_node(s, root, NULL, 0);
        if (++made >= refinements || !(abt_clock_s() < deadline_s))
            break;
    }
    return made;
}

int puma_best_line(const puma *s, int most, puma_choice *line)
{
    int count = 0;
    const node *n = s->node_count > 0 ? &s->nodes[ROOT] : NULL;
    for (const branch *b; n && count < most && (b = best_branch(s, n));) {
        line[count++] = (puma_choice){b->macro, b->value};
        n = NULL;
        for (int i = b->first_child; i != NONE; i = s->nodes[i].next_sibling)
            if (!n || s->nodes[i].weight >= n->weight)
                n = &s->nodes[i];
    }
    return count;
}
