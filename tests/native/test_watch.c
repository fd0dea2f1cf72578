#include <math.h>

#include "check.h"
#include "watch/forecast.h"

/* Road 0 forks into 1 and 2, and each leads back to its start. */
static const watch_road ROADS[] = {{0, 0, 4, 0, 0, 2, WATCH_NO_ROAD},
                                   {4, 0, 4, 6, 2, 1, 0},
                                   {4, 0, 4, -6, 3, 1, 0},
                                   {4, 6, 0, 0, 4, 1, 1},
                                   {4, -6, 0, 0, 4, 1, 2}};
static const int32_t TURNINGS[] = {1, 2, 3, 4, 0};
static const watch_mode START = {
    .weight = 1, .came_from = WATCH_NO_ROAD, .arc = 2, .speed = 0.5f, .covariance = {0.1f}};

static watch *watch_of(int targets)
{
    const watch_settings settings = {.speed = 1,
                                     .forward_x = 1,
                                     .height = 2,
                                     .view_ahead = 1,
                                     .view_aside = 1.5f,
                                     .detection_probability = 0.95f,
                                     .near_sigma = 0.1f,
                                     .sigma_per_m = 0.05f,
                                     .distance_cost = 0.1f,
                                     .discount = 0.95f,
                                     .horizon = 12,
                                     .max_beliefs = 60};
    watch_habits habits[WATCH_MAX_TARGETS] = {0};
    for (int t = 0; t < targets; t++)
        habits[t] = (watch_habits){0, 5, 0.5f, 0.05f, 0.2f, 0, 0.1f, t % 2 ? 0.5f : 0};
    watch *w = watch_create(&settings, habits, targets, ROADS, 5, TURNINGS, 5);
    CHECK(w);
    for (int t = 0; t < targets; t++)
        CHECK(watch_set_modes(w, t, &START, 1) == 1);
    return w;
}

static void a_forecast_costs_what_its_outcomes_do_on_average(void)
{
    watch *w = watch_of(1);
    static outlook forecast, drawn;
    watch_copy_outlook(w, &forecast, &w->now);
    forecast.vehicle = (watch_point){4, 12};
    for (int step = 0; step < 10; step++)
        watch_forecast_step(w, &forecast, (watch_point){4, 3.5f});
    const component *upper = &forecast.targets[0].at[0];
    CHECK(forecast.targets[0].count == 2 && upper->open < 0.1f);
    CHECK(fabsf(upper->mode.covariance[0] + upper->spread[0] - (0.1f + 10 * 0.04f)) < 1e-4f);
    float weights = 0, trace = 0, on_upper = 0;
    for (int i = 0; i < watch_count_outcomes(w, &forecast); i++) {
        float weight = watch_draw_outcome(w, &forecast, i, (uint32_t)i, &drawn);
        weights += weight, trace += weight * watch_expected_trace(w, 0, &drawn.targets[0]);
        on_upper += weight * (float)(drawn.targets[0].count == 1 && drawn.targets[0].at[0].mode.road == 1);
    }
    CHECK(fabsf(on_upper / weights - 0.5f) < 0.05f);
    CHECK(fabsf(trace / weights / watch_expected_trace(w, 0, &forecast.targets[0]) - 1) < 0.1f);
    watch_destroy(w);
}

static void the_most_targets_fill_the_memory_and_still_get_an_aim(void)
{
    watch *w = watch_of(WATCH_MAX_TARGETS);
    static float heights[40 * 60], ones[] = {1, 1, 1, 1, 1, 1, 1, 1};
    heights[25 * 60 + 35] = 3;
    CHECK(watch_set_floor(w, heights, 40, 60, (watch_point){-3, -7}, 0.25f));
    watch_point vehicle = {0, 0};
    for (int step = 0; step < 60; step++) {
        watch_move(w, vehicle, 2);
        for (int t = 0; t < WATCH_MAX_TARGETS; t++)
            if (step % 17 == t)
                watch_hit(w, t, (watch_point){(float)t, (float)(step % 5)}, 0.1f, 0.5f);
            else
                CHECK(watch_miss(w, t) <= 1.001f);
        watch_begin(w, vehicle, ones, ones, (uint32_t)step);
        CHECK(watch_refine(w, 1000, step % 20 ? 0 : INFINITY) < 1000);
        vehicle = watch_aim(w);
        CHECK(fabsf(vehicle.x) < 20 && fabsf(vehicle.y) < 20);
    }
    watch_destroy(w);
}

int main(void)
{
    RUN(a_forecast_costs_what_its_outcomes_do_on_average);
    RUN(the_most_targets_fill_the_memory_and_still_get_an_aim);
}
