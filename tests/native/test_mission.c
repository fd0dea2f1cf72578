#include <math.h>
#include <string.h>

#include "check.h"
#include "mission/detours.h"

static const mission_settings HALL = {
    .low = {-4, -4, 0.5f},
    .high = {4, 4, 2.6f},
    .floor_low = {-3.85f, -3.85f},
    .floor_high = {3.85f, 3.85f},
    .clearance = 0.3f,
    .target_clearance = 0.15f,
    .forward_x = 1,
    .speed = 0.6f,
    .climb = 0.3f,
    .travel_carry = 0.245f,
    .velocity_carry = 0.018f,
    .drift_sigma = 0.02f,
    .veer_sigma_rad = 0.017f,
    .footprint_ahead = 0.375f,
    .footprint_aside = 0.5f,
    .detection_probability = 1,
    .landmark_range = 1,
    .landmark_aside = 0.9f,
    .landmark_vertical = 0.5f,
    .landmark_variance = 0.0025f,
    .speed_spread = 0.4f,
    .top_pace = 1,
    .route_length = 2,
    .crash_cost = 1e4f,
    .horizon = 16,
};
/* A wall along x = 0 that is open above y = 2, and low crates. */
static const mission_box BOXES[] = {{0, -1, 0.15f, 3, 3},   {2, 2, 0.2f, 0.2f, 1},   {3, -2, 0.2f, 0.2f, 1},
                                    {-3, 3, 0.2f, 0.2f, 1}, {-3, -3, 0.2f, 0.2f, 1}, {2, -3, 0.2f, 0.2f, 1}};
static const mission_landmark LANDMARK = {-0.15f, 0, 1.3f, -1, 0};
static const mission_point ROUTE[] = {{-2, 0}, {-2, 0.5f}, {-1.5f, 0.5f}, {-1.5f, 0}};
static mission_model model;
static uint32_t dice = 1;

static uint32_t roll(void)
{
    dice ^= dice << 13, dice ^= dice >> 17, dice ^= dice << 5;
    return dice;
}

static mission_state state_at(float x, float y)
{
    return (mission_state){.seed = roll(),
                           .x = x,
                           .y = y,
                           .z = 1.6f,
                           .believed_x = x,
                           .believed_y = y,
                           .variance = 0.01f,
                           .fix_precision = 4,
                           .target_x = -2,
                           .target_y = 0.3f,
                           .heading_x = 1,
                           .pace = 0.5f,
                           .arc = (float)(roll() % 3) - 2,
                           .sightings_left = 10,
                           .unseen_for = MISSION_NEVER_SEEN};
}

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
static void test_every_vector_width_gives_the_same_bits(void)
{
    abt_batch narrow, wide;
    if (!__builtin_cpu_supports("avx2")) {
        puts("skipped: this CPU has no AVX2");
        return;
    }
    fill(&narrow, -2, 0, UP);
    wide = narrow;
    for (int step = 0; step < HALL.horizon; step++) {
        abt_batch before = narrow;
        mission_kernels_base.step(&model, &narrow);
        mission_kernels_avx2.step(&model, &wide);
        for (int lane = 0; lane < ABT_BATCH; lane++) {
            CHECK(narrow.running[lane] == wide.running[lane] && narrow.reward[lane] == wide.reward[lane]);
            for (int word = 0; before.running[lane] && word < STATE_WORDS; word++)
                CHECK(narrow.state[word][lane] == wide.state[word][lane]);
            narrow.action[lane] = wide.action[lane] = ABT_OWN_POLICY;
        }
    }
}
#endif

static void test_a_detour_goes_round_the_end_of_the_wall(void)
{
    static detours d;
    detours_init(&d, &model);
    const uint8_t *row = detours_from(&d, -1.9f, -1.9f);
    float across_m = row[8 * DETOUR_GRID + 22] * HALL.speed / 4;
    CHECK(fabsf(across_m - 2 * (2.3f + 1.9f)) < 0.4f);
    CHECK(row[20 * DETOUR_GRID + 4] == 0);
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
    for (int trial = 0; trial < 80; trial++) {
        mission_settings settings = HALL;
        mission_box boxes[70];
        mission_state states[70];
        bool in_view[70];
        for (int i = 0; i < 70; i++)
            boxes[i] = BOXES[i % 6], states[i] = state_at(-2, 0);
        settings.horizon = 4;
        scramble(&settings, offsetof(mission_settings, horizon));
        scramble(boxes, sizeof boxes);
        scramble(states, sizeof states);
        mission *m =
            mission_create(&settings, boxes, (int)(roll() % 70), &LANDMARK, 1, ROUTE, trial % 5, 256, roll());
        CHECK(m);
        for (int step = 0; step < 2; step++) {
            CHECK(mission_set_belief(m, states, 1 + (int)(roll() % 70)));
            mission_search(m, (int)(roll() % 10) - 2, 128, INFINITY);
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
    CHECK(model_init(&model, &HALL, BOXES, 6, &LANDMARK, 1, ROUTE, 4));
    RUN(test_a_step_travels_as_the_response_table_says);
    RUN(test_flying_into_the_wall_ends_the_episode);
#ifdef __x86_64__
    RUN(test_every_vector_width_gives_the_same_bits);
#endif
    RUN(test_a_detour_goes_round_the_end_of_the_wall);
    RUN(test_nonsense_never_leaves_its_arrays);
    model_free(&model);
}
