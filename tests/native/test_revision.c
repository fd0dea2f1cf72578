/* Revising only the episodes that a change touches must equal replaying them all. */
#include "solver/abt.c"

#include "hall.h"
#include "mission/guide.h"
#include "recount.h"

enum { EPISODES = 1024, PARTICLES = 200, MOST_BOXES = 40 };

static mission_model model;
static mission_box boxes[MOST_BOXES];
static mission_landmark landmark;
static int box_count;

static bool anything(const void *seen, const uint32_t *words) { return (void)seen, (void)words, true; }

/* A solver whose full memory holds kept episodes and new ones, of targets of every kind. */
static abt *searched_solver(void)
{
    static mission_state states[PARTICLES];
    for (int i = 0; i < PARTICLES; i++) {
        states[i] = state_at(-1.5f, 1);
        states[i].target_x = between(-3.5f, 1), states[i].target_y = between(-1, 3.5f);
    }
    guide *g = guide_create(&model, &mission_kernels_base);
    abt_problem problem = {
        &model, mission_kernels_base.step, anything, MISSION_ACTIONS, STATE_WORDS, DISCOUNT, 5};
    abt *s = abt_create(&problem, (abt_capacity){EPISODES, 4 * EPISODES, PARTICLES}, 1);
    CHECK(g && s && abt_set_belief(s, (const uint32_t *)states, PARTICLES));
    guide_read_map(g);
    guide_set_belief(g, states, PARTICLES, 1);
    guide_aim(g, HOVER);
    guide_begin(g, 8, 4);
    CHECK(guide_continue(g, INFINITY));
    guide_destroy(g);
    abt_search(s, 1u << HOVER, EPISODES, INFINITY);
    abt_advance(s, HOVER, NULL, 200, true);
    model.plans_start = 0;
    abt_search(s, 127, EPISODES - 2 * ABT_BATCH, INFINITY);
    return s;
}

static void change_the_map(int kind, uint32_t *changed)
{
    if (kind == 0)
        boxes[box_count++] = random_box();
    else if (kind == 1)
        boxes[roll() % (uint32_t)box_count] = random_box();
    else if (kind == 2)
        boxes[0] = boxes[box_count - 1], box_count--;
    else
        landmark.x = between(-3, 0), landmark.y = between(-1, 3);
    CHECK(model_set_map(&model, boxes, box_count, &landmark, 1, changed));
}

static bool same_values(const episode_block *a, const episode_block *b)
{
    bool same = !memcmp(a->length, b->length, sizeof a->length);
    for (int lane = 0; lane < ABT_BATCH; lane++)
        for (int depth = 0; depth < a->length[lane]; depth++)
            same &= a->value[depth][lane] == b->value[depth][lane] &&
                    a->action[depth][lane] == b->action[depth][lane] &&
                    a->observation[depth][lane] == b->observation[depth][lane];
    return same;
}

/* Revises by the index, or wholly if `changed` is NULL. True if any stored value is then different. */
static bool revision_matters(abt *s, const uint32_t *changed)
{
    static episode_block before[EPISODES / ABT_BATCH];
    memcpy(before, s->blocks, sizeof before);
    abt_revise(s, changed ? atlas_traces_meet : anything, changed);
    check_against_recount(s);
    bool same = true;
    for (int i = 0; i < s->block_count; i++)
        same &= same_values(&before[i], &s->blocks[i]);
    return !same;
}

static void test_the_index_misses_no_episode(void)
{
    abt *s = searched_solver();
    revision_matters(s, NULL); /* kept episodes were valued under the horizon of a step ago */
    int changes_that_mattered[4] = {0};
    uint64_t replayed = 0, held = 0;
    for (int trial = 0; trial < 60; trial++) {
        uint32_t changed[ABT_TRACE_WORDS] = {0};
        uint64_t before = s->episodes_revised;
        change_the_map(trial % 4, changed);
        changes_that_mattered[trial % 4] += revision_matters(s, changed);
        replayed += s->episodes_revised - before, held += (uint64_t)s->stored;
        CHECK(!revision_matters(s, NULL));
    }
    for (int kind = 0; kind < 4; kind++)
        CHECK(changes_that_mattered[kind] > 0);
    CHECK(replayed < held * 2 / 3);
    abt_destroy(s);
}

static void test_the_same_map_in_another_order_is_no_change(void)
{
    uint32_t changed[ABT_TRACE_WORDS] = {0};
    mission_box first = boxes[0];
    boxes[0] = boxes[3], boxes[3] = first;
    CHECK(model_set_map(&model, boxes, box_count, &landmark, 1, changed));
    CHECK(!changed[TRACE_AIR] && !changed[TRACE_FLOOR]);
}

int main(void)
{
    memcpy(boxes, BOXES, sizeof BOXES);
    box_count = sizeof BOXES / sizeof *BOXES, landmark = LANDMARK;
    CHECK(model_init(&model, &HALL, ROUTE, 4) &&
          model_set_map(&model, boxes, box_count, &landmark, 1, (uint32_t[2]){0}));
    RUN(test_the_index_misses_no_episode);
    RUN(test_the_same_map_in_another_order_is_no_change);
    model_free(&model);
}
