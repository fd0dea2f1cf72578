/* The macro-action search on a corridor with two prizes, whose best plans are known. */
#include <math.h>
#include <string.h>

#include "check.h"
#include "puma/puma.h"

enum { EAST_END, PRIZE, GAMBLE, WALL, LENGTH = 16, PRIZE_AT = 4 };
static const float DISCOUNT = 0.9f;

typedef struct {
    int x, has_prize;
    float winnings;
} place;

typedef struct {
    int gamble_draws; /* 2 lists both outcomes; more samples them */
    float leaf;
    int proposed, leaves, halves;
} corridor;

/* The prize is in a side room, and its macro-action is offered only at the door. */
static int propose(void *model, const void *belief, uint32_t seed, puma_macro *macros)
{
    corridor *c = model;
    const place *p = belief;
    int count = 0;
    (void)seed;
    c->proposed++;
    macros[count++] = (puma_macro){WALL, PUMA_WHOLE};
    if (p->x == PRIZE_AT && !p->has_prize)
        macros[count++] = (puma_macro){PRIZE, PUMA_WHOLE};
    if (p->x == 0 && c->gamble_draws)
        macros[count++] = (puma_macro){GAMBLE, PUMA_WHOLE};
    macros[count++] = (puma_macro){EAST_END, PUMA_WHOLE};
    return count;
}

static puma_flight fly(void *model, const void *belief, puma_macro macro, void *forecast)
{
    corridor *c = model;
    place *p = memcpy(forecast, belief, sizeof *p);
    CHECK((uintptr_t)belief % 16 == 0 && (uintptr_t)forecast % 16 == 0);
    c->halves += macro.steps != PUMA_WHOLE;
    if (macro.goal == WALL)
        return (puma_flight){1000, -1, 1};
    if (macro.goal == PRIZE)
        return p->has_prize = 1, (puma_flight){5, 1, 1};
    if (macro.goal == GAMBLE)
        return p->x = LENGTH - 1, p->winnings = NAN, (puma_flight){0, 1, c->gamble_draws};
    int steps = macro.steps < LENGTH - p->x ? macro.steps : LENGTH - p->x;
    p->x += steps;
    if (p->x < LENGTH)
        return (puma_flight){0, steps, 1};
    return (puma_flight){(10 + p->winnings) * powf(DISCOUNT, (float)steps - 1), steps, 0};
}

/* A gamble wins 40 one time in four. */
static float draw(void *model, const void *forecast, int index, uint32_t seed, void *belief)
{
    const corridor *c = model;
    place *p = memcpy(belief, forecast, sizeof *p);
    if (!isnan(p->winnings))
        return 1;
    bool listed = c->gamble_draws == 2, wins = listed ? index == 0 : seed % 4 == 0;
    p->winnings = wins ? 40 : 0;
    return listed && !wins ? 3 : 1;
}

static float leaf(void *model, const void *belief)
{
    corridor *c = model;
    (void)belief;
    c->leaves++;
    return c->leaf;
}

static puma_problem problem_of(corridor *c, int least_halved)
{
    return (puma_problem){.model = c,
                          .propose = propose,
                          .fly = fly,
                          .draw = draw,
                          .leaf = leaf,
                          .belief_bytes = sizeof(place),
                          .forecast_bytes = sizeof(place),
                          .discount = DISCOUNT,
                          .value_spread = 2,
                          .max_depth = 4,
                          .least_halved = least_halved};
}

typedef struct {
    int64_t made;
    int count;
    puma_choice line[8];
} outcome;

static outcome solve(puma_problem problem, int max_beliefs, int64_t refinements, uint32_t seed)
{
    outcome o = {0};
    puma *search = puma_create(&problem, max_beliefs);
    puma_begin(search, &(place){0}, seed);
    o.made = puma_refine(search, refinements, INFINITY);
    o.count = puma_best_line(search, 8, o.line);
    puma_destroy(search);
    return o;
}

static void whole_macro_actions_walk_past_the_prize(void)
{
    corridor c = {0};
    outcome o = solve(problem_of(&c, PUMA_WHOLE), 100, 1000, 1);
    CHECK(o.made == 1 && o.count == 1 && c.halves == 0);
    CHECK(o.line[0].macro.goal == EAST_END && o.line[0].macro.steps == LENGTH);
    CHECK(fabsf(o.line[0].value - 10 * powf(DISCOUNT, LENGTH - 1)) < 1e-4f);
}

static void halving_finds_the_prize_and_the_search_ends(void)
{
    corridor c = {0};
    outcome o = solve(problem_of(&c, 2), 1000, 100000, 1);
    CHECK(o.made < 1000 && o.count == 3);
    CHECK(o.line[0].macro.steps == PRIZE_AT && o.line[1].macro.goal == PRIZE);
    CHECK(fabsf(o.line[0].value - 5 * powf(DISCOUNT, PRIZE_AT) - 10 * powf(DISCOUNT, LENGTH)) < 1e-4f);
}

static void short_macro_actions_and_the_depth_limit_are_respected(void)
{
    corridor c = {0};
    CHECK(solve(problem_of(&c, 9), 1000, 1000, 1).line[0].value < 2.1f);
    puma_problem shallow = problem_of(&c, 2);
    shallow.max_depth = 1;
    c.proposed = 0;
    CHECK(solve(shallow, 1000, 1000, 1).count == 1 && c.proposed == 1);
}

static void listed_outcomes_are_weighed_exactly(void)
{
    corridor c = {.gamble_draws = 2};
    outcome o = solve(problem_of(&c, PUMA_WHOLE), 100, 1000, 1);
    CHECK(o.line[0].macro.goal == GAMBLE && fabsf(o.line[0].value - DISCOUNT * 20) < 1e-4f);
    CHECK(o.count == 2 && fabsf(o.line[1].value - 10) < 1e-4f); /* losing is the likelier */
}

static void sampled_outcomes_widen_until_they_converge(void)
{
    corridor c = {.gamble_draws = 2000};
    outcome o = solve(problem_of(&c, PUMA_WHOLE), 4000, 100000, 1);
    CHECK(c.leaves == 2001 && fabsf(o.line[0].value - DISCOUNT * 20) < 1);
}

static void a_floor_keeps_the_leaf_value(void)
{
    corridor c = {.gamble_draws = 2, .leaf = 30};
    puma_problem problem = problem_of(&c, PUMA_WHOLE);
    CHECK(fabsf(solve(problem, 100, 1000, 1).line[0].value - DISCOUNT * 20) < 1e-4f);
    problem.leaf_is_floor = true;
    CHECK(fabsf(solve(problem, 100, 1000, 1).line[0].value - DISCOUNT * 35) < 1e-4f);
}

static void a_seed_gives_one_result_however_the_work_is_split(void)
{
    corridor c = {.gamble_draws = 2000};
    puma_problem problem = problem_of(&c, 2);
    puma *search = puma_create(&problem, 1000);
    puma_choice first;
    CHECK(puma_refine(search, 1, INFINITY) == 0 && puma_best_line(search, 1, &first) == 0);
    for (int round = 0; round < 2; round++) {
        puma_begin(search, &(place){0}, 7);
        for (int i = 0; i < 200; i++)
            CHECK(puma_refine(search, 1000, 0) == 1); /* the deadline has passed */
        CHECK(puma_best_line(search, 1, &first) == 1);
        CHECK(first.value == solve(problem, 1000, 200, 7).line[0].value);
    }
    CHECK(first.value != solve(problem, 1000, 200, 8).line[0].value);
    puma_destroy(search);
}

static void macro_actions_are_proposed_only_for_beliefs_that_are_searched(void)
{
    corridor c = {.gamble_draws = 2000};
    solve(problem_of(&c, 2), 1000, 3, 1);
    CHECK(c.proposed <= 3 && c.leaves > 8);
}

static void full_memory_stops_the_search(void)
{
    for (int max_beliefs = 1; max_beliefs < 80; max_beliefs++) {
        corridor c = {.gamble_draws = 2000};
        outcome o = solve(problem_of(&c, 2), max_beliefs, 100000, 1);
        CHECK(o.made < 1000 && c.leaves <= max_beliefs && (o.count > 0 || max_beliefs < 9));
    }
    corridor c = {0};
    puma_problem problem = problem_of(&c, 2);
    CHECK(!puma_create(&problem, 0) && !puma_create(&problem, INT32_MAX));
    problem.max_depth = 0;
    CHECK(!puma_create(&problem, 10));
}

int main(void)
{
    RUN(whole_macro_actions_walk_past_the_prize);
    RUN(halving_finds_the_prize_and_the_search_ends);
    RUN(short_macro_actions_and_the_depth_limit_are_respected);
    RUN(listed_outcomes_are_weighed_exactly);
    RUN(sampled_outcomes_widen_until_they_converge);
    RUN(a_floor_keeps_the_leaf_value);
    RUN(a_seed_gives_one_result_however_the_work_is_split);
    RUN(macro_actions_are_proposed_only_for_beliefs_that_are_searched);
    RUN(full_memory_stops_the_search);
}
