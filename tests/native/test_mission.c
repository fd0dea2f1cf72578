#include <string.h>

#include "hall.h"

static mission_model model;

static void fill(abt_batch *batch, float x, float y, int action)
{
    memset(batch, 0, sizeof *batch);
    for (int lane = 0; lane < ABT_BATCH; lane++) {
        mission_state state = state_at(x, y);
        for (int word = 0; word < STATE_WORDS; word++)
            memcpy(&batch->state[word][lane], (char *)&state + 4 * word, 4);
        batch->running[lane] = -1, batch->action[lane] = action;
    }
}

static void test_a_step_travels_as_the_response_table_says(void)
{
    abt_batch batch;
    float x, sum = 0;
    fill(&batch, -3, 0, FORWARD);
    mission_kernels_base.step(&model, &batch);
    for (int lane = 0; lane < ABT_BATCH; lane++)
        memcpy(&x, &batch.state[offsetof(mission_state, x) / 4][lane], 4), sum += x;
    CHECK(fabsf(sum / ABT_BATCH - (-3 + 0.6f * 0.755f)) < 0.01f);
}

static void test_flying_into_the_wall_ends_the_episode(void)
{
    abt_batch batch;
    fill(&batch, -0.7f, 0, FORWARD);
    mission_kernels_base.step(&model, &batch);
    for (int lane = 0; lane < ABT_BATCH; lane++)
        CHECK(!batch.running[lane] && batch.reward[lane] < -HALL.crash_cost / 2);
}

#ifdef __x86_64__
static void compare_with_four_lanes(const mission_kernels *kernels)
{
    abt_batch narrow, wide;
    fill(&narrow, -2, 0, UP);
    wide = narrow;
    for (int step = 0; step < HALL.horizon; step++) {
        narrow.depth = wide.depth = step;
        abt_batch before = narrow;
        mission_kernels_base.step(&model, &narrow);
        kernels->step(&model, &wide);
        CHECK(!memcmp(narrow.trace, wide.trace, sizeof wide.trace));
        for (int lane = 0; lane < ABT_BATCH; lane++) {
            CHECK(narrow.running[lane] == wide.running[lane] && narrow.reward[lane] == wide.reward[lane]);
            for (int word = 0; before.running[lane] && word < STATE_WORDS; word++)
                CHECK(narrow.state[word][lane] == wide.state[word][lane]);
            narrow.action[lane] = wide.action[lane] = ABT_OWN_POLICY;
        }
    }
}

static void test_every_vector_width_gives_the_same_bits(void)
{
    if (__builtin_cpu_supports("avx2"))
        compare_with_four_lanes(&mission_kernels_avx2);
    if (__builtin_cpu_supports("avx512vl"))
        compare_with_four_lanes(&mission_kernels_avx512);
}
#endif

static float detour_m(const mission_box *boxes, int count, float to_x, float to_y)
{
    static detours d;
    detours_draw(&d, &HALL, detour_grid(&HALL, 0, 0), boxes, count);
    int cell = cell_along(&d.cells, 1, to_y) * d.cells.count[0] + cell_along(&d.cells, 0, to_x);
    return detours_from(&d, -2, -2)[cell] * HALL.speed / 4;
}

static void test_a_detour_goes_round_the_end_of_the_wall(void)
{
    CHECK(fabsf(detour_m(BOXES, 6, 1.5f, -2) - 2 * (2.5f + 2)) < 0.7f);
    CHECK(detour_m(BOXES, 6, -3, 1) == 0);
    CHECK(detour_m(BOXES, 6, -0.4f, -2) == 0);
}

static void test_a_detour_takes_a_doorway_but_not_a_slit(void)
{
    const mission_box door[] = {{0, 0.3f, 0.1f, 1.7f, 3}, {0, -3.3f, 0.1f, 0.7f, 3}};
    const mission_box slit[] = {{0, 0.15f, 0.1f, 1.85f, 3}, {0, -3.15f, 0.1f, 0.85f, 3}};
    CHECK(detour_m(door, 2, 2, -2) < 0.7f && detour_m(slit, 2, 2, -2) > 8);
}

static void test_the_sieve_finds_exactly_the_boxes_in_an_area(void)
{
    static mission_model crowded;
    static mission_box boxes[500], found[500];
    for (int i = 0; i < 500; i++)
        boxes[i] = random_box();
    CHECK(model_init(&crowded, &HALL, NULL, 0) &&
          model_set_map(&crowded, boxes, 500, NULL, 0, (uint32_t[2]){0}));
    for (int trial = 0; trial < 200; trial++) {
        mission_box area = random_box();
        area.half_x *= 8, area.half_y *= 8;
        int expected = 0;
        for (const mission_box *b = boxes; b < boxes + 500; b++)
            expected += fabsf(b->x - area.x) <= b->half_x + area.half_x &&
                        fabsf(b->y - area.y) <= b->half_y + area.half_y && b->top >= area.top;
        CHECK(model_boxes_in(&crowded, &area, &(int){0}, 500, found) == expected);
        FOR_BOXES_IN(box, &crowded, &area)
            expected--;
        CHECK(expected == 0);
    }
    model_free(&crowded);
}

static void scramble(void *bytes, size_t size)
{
    static const float odd[] = {NAN, INFINITY, -INFINITY, 0, -1, 1e38f, -1e38f, 1e-42f, 3e9f};
    for (size_t at = 0; at + 4 <= size; at += 4) {
        uint32_t bits = roll();
        if (roll() % 8 == 0)
            memcpy((char *)bytes + at, bits & 256 ? (const void *)&odd[bits % 9] : &bits, 4);
    }
}

static void test_nonsense_never_leaves_its_arrays(void)
{
    for (int trial = 0; trial < 45; trial++) {
        mission_settings settings = HALL;
        mission_box boxes[70];
        mission_state states[70];
        bool in_view[70];
        for (int i = 0; i < 70; i++)
            boxes[i] = BOXES[i % 6], states[i] = state_at(-2, 0);
        settings.horizon = 4, settings.macro_actions = trial % 2, settings.turns = trial % 4 == 1;
        scramble(&settings, offsetof(mission_settings, horizon));
        scramble(boxes, sizeof boxes);
        scramble(states, sizeof states);
        mission *m = mission_create(&settings, ROUTE, trial % 5, 256, 4 << trial % 3, roll());
        CHECK(m && mission_set_map(m, boxes, (int)(roll() % 70), &LANDMARK, 1));
        for (int step = 0; step < 2; step++) {
            CHECK(mission_set_belief(m, states, 1 + (int)(roll() % 70)));
            mission_set_errand(m, roll() % 3 ? NULL : &boxes[step].x);
            mission_search(m, (int)(roll() % 10) - 2, 128, INFINITY);
            CHECK(mission_set_map(m, boxes, (int)(roll() % 70), (const mission_landmark *)boxes,
                                  (int)(roll() % 4)));
            CHECK(mission_read(m).episodes_stored <= 256);
            mission_advance(m, (int)(roll() % 10) - 2, &(mission_outcome){-2, 0, 1.6f, 0, 0, false});
            mission_move_targets(m, states, 70);
            mission_in_view(m, states, 70, in_view);
        }
        mission_destroy(m);
    }
}

int main(void)
{
    CHECK(model_init(&model, &HALL, ROUTE, 4) &&
          model_set_map(&model, BOXES, 6, &LANDMARK, 1, (uint32_t[2]){0}));
    RUN(test_a_step_travels_as_the_response_table_says);
    RUN(test_flying_into_the_wall_ends_the_episode);
#ifdef __x86_64__
    RUN(test_every_vector_width_gives_the_same_bits);
#endif
    RUN(test_a_detour_goes_round_the_end_of_the_wall);
    RUN(test_a_detour_takes_a_doorway_but_not_a_slit);
    RUN(test_the_sieve_finds_exactly_the_boxes_in_an_area);
    RUN(test_nonsense_never_leaves_its_arrays);
    model_free(&model);
}
