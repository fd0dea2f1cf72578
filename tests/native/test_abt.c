/* The solver on Kaelbling's tiger problem. It includes the source to see the stored episodes. */
#include "solver/abt.c"

#include <math.h>

#include "check.h"

enum { LISTEN, OPEN_LEFT, OPEN_RIGHT, ACTIONS };
enum { SEED, TIGER, HEARD, AGE, WORDS };
enum { STEPS = 5, PARTICLES = 100 };

/* The problem's own policy only listens, so the tree has to discover opening a door. */
static void step_tiger(const void *model, abt_batch *b)
{
    (void)model;
    for (int lane = 0; lane < ABT_BATCH; lane++) {
        b->reward[lane] = 0;
        if (!b->running[lane])
            continue;
        uint32_t bits = b->state[SEED][lane] += 0x9e3779b9u, tiger = b->state[TIGER][lane];
        bits = (bits ^ bits >> 16) * 0x7feb352du;
        bits = (bits ^ bits >> 15) * 0x846ca68bu;
        int action = b->action[lane] = b->action[lane] == ABT_OWN_POLICY ? LISTEN : b->action[lane];
        b->state[HEARD][lane] = (bits >> 16) % 100 < 85 ? tiger : !tiger;
        b->observation[lane] = (int32_t)b->state[HEARD][lane];
        b->reward[lane] = action == LISTEN ? -1 : (uint32_t)(action - OPEN_LEFT) == tiger ? -100 : 10;
        b->running[lane] = -(action == LISTEN && ++b->state[AGE][lane] < STEPS);
    }
}

static bool heard(const void *seen, const uint32_t *state) { return state[HEARD] == *(const uint32_t *)seen; }

static abt *tiger(int episodes, int nodes, int percent_left)
{
    abt_problem problem = {NULL, step_tiger, heard, ACTIONS, WORDS, 0.95f, 20};
    abt *s = abt_create(&problem, (abt_capacity){episodes, nodes, PARTICLES}, 7);
    uint32_t belief[PARTICLES][WORDS] = {{0}};
    for (int i = 0; i < PARTICLES; i++)
        belief[i][TIGER] = i * 37 % PARTICLES >= percent_left;
    CHECK(s && abt_set_belief(s, belief[0], PARTICLES));
    return s;
}

/* Every edge of the tree must equal a recount from the stored episodes. */
static void check_against_recount(abt *s)
{
    tree fresh;
    CHECK(tree_init(&fresh, s->capacity.nodes, ACTIONS, 20));
    for (int compare = 0; compare < 2; compare++)
        for (int i = 0; i < s->stored; i++) {
            const tree_path *path = &s->paths[slot_of(s, i)];
            int32_t nodes[TREE_DEPTH] = {TREE_ROOT}, node = TREE_ROOT;
            for (int depth = 0; depth < path->length; depth++) {
                if (depth) {
                    const tree_step *step = &path->step[depth - 1];
                    nodes[depth] =
                        tree_enter(&fresh, nodes[depth - 1], step->action, step->observation, true);
                    node = tree_enter(&s->tree, node, step->action, step->observation, false);
                    CHECK(node != TREE_NONE && nodes[depth] != TREE_NONE);
                    s->tree.nodes[node].episodes--;
                }
                for (int edge = 0; compare && edge <= ACTIONS; edge++) {
                    tree_edge kept = tree_edges(&s->tree, node)[edge],
                              made = tree_edges(&fresh, nodes[depth])[edge];
                    CHECK(kept.visits == made.visits && fabs(kept.sum - made.sum) < 1e-6);
                }
            }
            if (!compare)
                tree_back_up(&fresh, path, nodes);
        }
    CHECK(fresh.used == s->tree.used);
    tree_free(&fresh);
}

static void test_it_learns_to_listen_and_then_open(void)
{
    abt *s = tiger(20000, 1000, 50);
    abt_search(s, 7, 200000, INFINITY);
    abt_report report = abt_read(s);
    CHECK(fabs(report.value[OPEN_LEFT] + 45) < 15 && fabs(report.value[OPEN_RIGHT] + 45) < 15);
    CHECK(report.value[LISTEN] > 0); /* listening for ever is worth -4.5 */
    abt_destroy(s);
}

static void test_a_known_tiger_is_avoided_at_once(void)
{
    abt *s = tiger(1000, 100, 100);
    abt_search(s, 7, 2000, INFINITY);
    abt_report report = abt_read(s);
    CHECK(report.value[OPEN_RIGHT] == 10 && report.visits[OPEN_RIGHT] > report.visits[OPEN_LEFT]);
    abt_destroy(s);
}

static void test_full_memory_keeps_values_true_to_the_stored_episodes(void)
{
    for (int nodes = 1; nodes < 1000; nodes *= 4) {
        abt *s = tiger(1000, nodes, 50);
        abt_search(s, 7, 20000, INFINITY);
        CHECK(abt_read(s).episodes_stored == 1000 && abt_read(s).episodes_run >= 20000);
        check_against_recount(s);
        abt_forget(s, 333);
        check_against_recount(s);
        abt_forget(s, 1000);
        CHECK(abt_read(s).nodes_used == 1 && abt_read(s).visits[LISTEN] == 0);
        abt_destroy(s);
    }
}

static void test_advancing_keeps_the_episodes_that_fit(void)
{
    abt *s = tiger(8000, 1000, 50);
    uint32_t left = 0;
    abt_search(s, 1u << LISTEN, 12000, INFINITY);
    abt_advance(s, LISTEN, &left, 3000, true);
    int tigers_left = 0;
    for (int i = 0; i < s->stored; i++)
        tigers_left += start_of(s, slot_of(s, i))[TIGER] == left;
    CHECK(s->stored == 3000 && fabs(tigers_left / 3000.0 - 0.85) < 0.03);
    check_against_recount(s);
    abt_search(s, 7, 6000, INFINITY);
    check_against_recount(s);
    abt_destroy(s);
}

int main(void)
{
    RUN(test_it_learns_to_listen_and_then_open);
    RUN(test_a_known_tiger_is_avoided_at_once);
    RUN(test_full_memory_keeps_values_true_to_the_stored_episodes);
    RUN(test_advancing_keeps_the_episodes_that_fit);
}
