/* The vector code, built once for each instruction set. */
#ifndef TIERCEL_KERNELS_H
#define TIERCEL_KERNELS_H

#include "model.h"

enum { SQUAD = 16 }; /* the guide's particles come in squads, each a whole number of vectors */

/* What does not change along a plan. `error` is where the vehicle really is, from where it thinks it is. */
typedef struct {
    _Alignas(64) float error_x[SQUAD];
    float error_y[SQUAD], pace[SQUAD];
    uint32_t seed[SQUAD];
} squad_traits;

typedef struct {
    _Alignas(64) float x[SQUAD];
    float y[SQUAD], heading_x[SQUAD], heading_y[SQUAD], arc[SQUAD];
    float ahead[SQUAD], left[SQUAD]; /* the position less the error, on the body's axes */
    int32_t detour_cell[SQUAD];
} squad;

/* The possible targets at one step of one sequence. Only those that flee depend on the sequence. */
typedef struct {
    const squad_traits *traits;
    const squad *fleeing, *rest; /* the first `fleeing_squads` come from `fleeing` */
    int squads, fleeing_squads;
    float sightings_left;
    float usual_error; /* of the vehicle's position */
    float seen_weight; /* of missing a target that a plan has already seen */
} crowd;

typedef struct {
    float x, y, z, velocity_x, velocity_y, variance;
} guide_vehicle;

/* What one action leads to. */
typedef struct {
    guide_vehicle vehicle;
    float risk_cost, miss_cost, cost_to_go;
} guide_outcome;

typedef struct {
    int lanes;
    void (*step)(const void *model, abt_batch *batch);
    void (*move_targets)(const mission_model *model, abt_batch *batch);
    /* Sets `observation` to -1 where the target is in the footprint and none of `boxes` hides it. */
    void (*look)(const mission_model *model, abt_batch *batch, const mission_box *boxes, int box_count);
    /* Fills in `vehicle` and `risk_cost` for all seven actions, from the exact boxes. */
    void (*fly_each)(const mission_model *model, const guide_vehicle *from, float fix_precision,
                     guide_outcome *outcomes);
    void (*move_squads)(const mission_model *model, const squad_traits *traits, int count, int depth,
                        const guide_vehicle *vehicle, const squad *from, squad *to);
    /* `sightings` counts each particle's so far. The first fills in the rest of an outcome. */
    void (*score)(const mission_model *model, const crowd *targets, const float *sightings,
                  const uint8_t *detour_row, guide_outcome *outcome);
    void (*tally)(const mission_model *model, const crowd *targets, const float *sightings,
                  const guide_vehicle *vehicle, float *after);
} mission_kernels;

extern const mission_kernels mission_kernels_base, mission_kernels_avx2, mission_kernels_avx512;

#endif
