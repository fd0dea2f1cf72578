/* Finding and following a ground target: the types that the mission's C files share. */
#ifndef TIERCEL_MISSION_H
#define TIERCEL_MISSION_H

#include <stddef.h>

#include "../solver/abt.h"
#include "api.h"

enum {
    STATE_WORDS = sizeof(mission_state) / sizeof(uint32_t),
    GRID = 64,
    GROUPS = 32,
    DETOUR_GRID = 32,
    OFF_PLAN = MISSION_ACTIONS,
    GUIDE_PARTICLES = 128,
    GUIDE_MAX_WIDTH = 128,
};

#define DISCOUNT 0.98f
#define SEARCH_STEPS 10.0f /* the leaf's guess at what finding the target again will cost */

/* Which boxes matter where. Neighbouring boxes form up to 32 groups, and a cell has a bit for each group
 * within reach, so the lanes of a vector can pool their cells with one OR. */
typedef struct {
    uint32_t groups[GRID * GRID];
    float low_x, low_y, cells_per_x, cells_per_y;
} box_grid;

typedef struct {
    mission_settings settings;
    mission_box *boxes;
    mission_landmark *landmarks;
    mission_point *route;
    int box_count, landmark_count, route_count, group_size;
    float landmarks_low_z, landmarks_high_z; /* no landmark is seen from outside these heights */
    box_grid near_vehicle, near_target;
    /* The best known action sequence for each first action. They start at clock `plans_start`. */
    uint8_t plans[MISSION_ACTIONS + 1][MISSION_MAX_HORIZON];
    float plans_start;
    int best_plan;
} mission_model;

/* Possible targets, and where the vehicle really is in each case relative to where it thinks it is. */
typedef struct {
    float x[GUIDE_PARTICLES], y[GUIDE_PARTICLES], heading_x[GUIDE_PARTICLES], heading_y[GUIDE_PARTICLES];
    float arc[GUIDE_PARTICLES];
    int32_t detour_cell[GUIDE_PARTICLES];
} guide_targets;

typedef struct {
    float error_x[GUIDE_PARTICLES], error_y[GUIDE_PARTICLES], pace[GUIDE_PARTICLES];
    uint32_t seed[GUIDE_PARTICLES];
    float sightings_left, fix_precision;
} guide_constants;

typedef struct {
    float x, y, z, velocity_x, velocity_y, variance;
} guide_vehicle;

/* What one action leads to. */
typedef struct {
    guide_vehicle vehicle;
    float risk_cost, miss_cost, cost_to_go;
    float sightings[GUIDE_PARTICLES]; /* of each particle, so far */
} guide_outcome;

/* The vector code, built once for each instruction set. */
typedef struct {
    int lanes;
    void (*step)(const void *model, abt_batch *batch);
    void (*move_targets)(const mission_model *model, abt_batch *batch);
    void (*look)(const mission_model *model, abt_batch *batch); /* observation: -1 if in view */
    /* Fills in `vehicle` and `risk_cost` for all seven actions. */
    void (*fly_each)(const mission_model *model, const guide_vehicle *from, float fix_precision,
                     guide_outcome *outcomes);
    void (*move_guide_targets)(const mission_model *model, const guide_constants *constants, int depth,
                               const guide_vehicle *vehicle, const guide_targets *from, guide_targets *to);
    /* Fills in the rest of one outcome; `sightings` counts each particle's so far. */
    void (*score)(const mission_model *model, const guide_constants *constants, const guide_targets *targets,
                  const float *sightings, const uint8_t *detours, guide_outcome *outcome);
} mission_kernels;

/* A valid cell whatever the position, NaN included. */
static inline int cell_of(float position, float low, float cells_per_m, int cells)
{
    float cell = (position - low) * cells_per_m;
    return cell > 0 ? cell < (float)cells ? (int)cell : cells - 1 : 0;
}

extern const mission_kernels mission_kernels_base, mission_kernels_avx2;

bool model_init(mission_model *model, const mission_settings *settings, const mission_box *boxes,
                int box_count, const mission_landmark *landmarks, int landmark_count,
                const mission_point *route, int route_count);
void model_free(mission_model *model);

#endif
