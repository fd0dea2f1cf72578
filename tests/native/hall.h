/* A hall for the tests of the mission. */
#include "check.h"
#include "mission/kernels.h"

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
    .level_z = 1.6f,
    .route_length = 2,
    .crash_cost = 1e4f,
    .horizon = 16,
    .indexed = true,
};
/* A wall along x = 0 that is open above y = 2, and low crates. */
static const mission_box BOXES[] = {{0, -1, 0.15f, 3, 3},   {2, 2, 0.2f, 0.2f, 1},   {3, -2, 0.2f, 0.2f, 1},
                                    {-3, 3, 0.2f, 0.2f, 1}, {-3, -3, 0.2f, 0.2f, 1}, {2, -3, 0.2f, 0.2f, 1}};
static const mission_landmark LANDMARK = {-0.15f, 0, 1.3f, -1, 0};
static const mission_waypoint ROUTE[] = {
    {-2, 0, 0, 1}, {-2, 0.5f, 1, 0}, {-1.5f, 0.5f, 0, -1}, {-1.5f, 0, -1, 0}};
static uint32_t dice = 1;

static uint32_t roll(void)
{
    dice ^= dice << 13, dice ^= dice >> 17, dice ^= dice << 5;
    return dice;
}

static float between(float low, float high) { return low + (high - low) * (float)(roll() >> 8) * 0x1p-24f; }

static mission_box random_box(void)
{
    mission_box box;
    box.x = between(-5, 5), box.y = between(-5, 5), box.top = between(0.1f, 3);
    box.half_x = between(0.05f, 0.6f), box.half_y = between(0.05f, 0.6f);
    return box;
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
