/* The solver on Kaelbling's tiger problem. It includes the source to see the stored episodes. */
#include "solver/abt.c"

#include <math.h>

#include "recount.h"

enum { LISTEN, OPEN_LEFT, OPEN_RIGHT, ACTIONS };
enum { SEED, TIGER, HEARD, AGE, WORDS };
enum { STEPS = 5, PARTICLES = 100 };

static float treasure = 10;

/* The problem's own policy only listens, so the tree has to discover opening a door. */
static void step_tiger(const void *model, abt_batch *b)
{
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
        b->reward[lane] = action == LISTEN                          ? -1
                          : (uint32_t)(action - OPEN_LEFT) == tiger ? -100
                                                                    : *(const float *)model;
        b->trace[0][lane] |= 1u << action;
        b->running[lane] = -(action == LISTEN && ++b->state[AGE][lane] < STEPS);
    }
}

static bool heard(const void *seen, const uint32_t *state) { return state[HEARD] == *(const uint32_t *)seen; }

static abt *tiger(int episodes, int nodes, int percent_left)
{
    abt_problem problem = {&treasure, step_tiger, heard, ACTIONS, WORDS, 0.95f, 20};
    abt *s = abt_create(&problem, (abt_capacity){episodes, nodes, PARTICLES}, 7);
    uint32_t belief[PARTICLES][WORDS] = {{0}};
    for (int i = 0; i < PARTICLES; i++)
        belief[i][TIGER] = i * 37 % PARTICLES >= percent_left;
    CHECK(s && abt_set_belief(s, belief[0], PARTICLES));
    return s;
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
    abt *s = tiger(1024, 100, 100);
    abt_search(s, 7, 2000, INFINITY);
    abt_report report = abt_read(s);
    CHECK(report.value[OPEN_RIGHT] == 10 && report.visits[OPEN_RIGHT] > report.visits[OPEN_LEFT]);
    abt_destroy(s);
}

static void test_full_memory_keeps_values_true_to_the_stored_episodes(void)
{
    for (int nodes = 1; nodes < 1000; nodes *= 4) {
        abt *s = tiger(1024, nodes, 50);
        abt_search(s, 7, 20000, INFINITY);
        CHECK(abt_read(s).episodes_stored == 1024 && abt_read(s).episodes_run >= 20000);
        check_against_recount(s);
        forget_oldest(s);
        check_against_recount(s);
        while (s->blocks_used)
            forget_oldest(s);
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
    for (int rank = 0; rank < s->blocks_used; rank++)
        for (int lane = 0; lane < ABT_BATCH; lane++)
            tigers_left += block_at(s, rank)->length[lane] && block_at(s, rank)->start[TIGER][lane] == left;
    CHECK(s->stored == 3000 && fabs(tigers_left / 3000.0 - 0.85) < 0.03);
    check_against_recount(s);
    abt_search(s, 7, 6000, INFINITY);
    check_against_recount(s);
    abt_destroy(s);
}

static bool opened_right(const void *change, const uint32_t *trace)
{
    return (void)change, trace[0] >> OPEN_RIGHT & 1;
}

static void test_a_revision_replays_what_it_touches_and_no_more(void)
{
    abt *s = tiger(1024, 100, 100);
    abt_search(s, 7, 1024, INFINITY);
    abt_report before = abt_read(s);
    treasure = 25;
    abt_revise(s, opened_right, NULL);
    abt_report after = abt_read(s);
    CHECK(after.value[OPEN_RIGHT] == 25 && after.visits[OPEN_RIGHT] == before.visits[OPEN_RIGHT]);
    CHECK(after.episodes_revised >= before.visits[OPEN_RIGHT]);
    CHECK(after.episodes_revised <= 1024 - before.visits[OPEN_LEFT] && before.visits[OPEN_LEFT] > 0);
    check_against_recount(s);
    treasure = 10;
    abt_destroy(s);
}

static void test_full_memory_goes_on_learning(void)
{
    abt *s = tiger(1024, 100, 100);
    abt_search(s, 7, 4000, INFINITY);
    treasure = 25;
    abt_search(s, 7, 1024, INFINITY);
    CHECK(abt_read(s).value[OPEN_RIGHT] == 25);
    treasure = 10;
    abt_destroy(s);
}

int main(void)
{
    RUN(test_it_learns_to_listen_and_then_open);
    RUN(test_a_known_tiger_is_avoided_at_once);
    RUN(test_full_memory_keeps_values_true_to_the_stored_episodes);
    RUN(test_advancing_keeps_the_episodes_that_fit);
    RUN(test_a_revision_replays_what_it_touches_and_no_more);
    RUN(test_full_memory_goes_on_learning);
}
