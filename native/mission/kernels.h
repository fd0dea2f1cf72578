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
    float usual_error;  /* of the vehicle's position */
    float seen_weight;  /* of missing a target that a plan has already seen */
    float finding_cost; /* still to pay for one that it has not */
} crowd;

typedef struct {
    float x, y, z, velocity_x, velocity_y, variance;
} guide_vehicle;

static inline guide_vehicle vehicle_of(const mission_state *s)
{
    return (guide_vehicle){s->believed_x, s->believed_y, s->z, s->velocity_x, s->velocity_y, s->variance};
}

static inline void enlist(const mission_state *s, uint32_t seed, squad_traits *traits, squad *t, int lane)
{
    traits->error_x[lane] = s->x - s->believed_x, traits->error_y[lane] = s->y - s->believed_y;
    traits->pace[lane] = s->pace, traits->seed[lane] = seed;
    t->x[lane] = s->target_x, t->y[lane] = s->target_y, t->arc[lane] = s->arc;
    t->heading_x[lane] = s->heading_x, t->heading_y[lane] = s->heading_y;
}

/* A square of resting places a stride apart, row by row. */
enum { TILE = 4 };
typedef struct {
    float gaps[2][SQUAD]; /* on the way to the next one ahead, and to the left */
    int8_t fixed[SQUAD];  /* -1 where a landmark is in view */
    uint32_t laid;
    int level;
} lattice_tile;

/* What one action leads to. */
typedef struct {
    guide_vehicle vehicle;
    float risk_cost, miss_cost, cost_to_go;
} guide_outcome;

static inline float least_risk_of(const guide_outcome *outcomes)
{
    float least = INFINITY;
    for (int action = 0; action < MISSION_ACTIONS; action++)
        least = outcomes[action].risk_cost < least ? outcomes[action].risk_cost : least;
    return least;
}

typedef struct {
    int lanes;
    void (*step)(const void *model, abt_batch *batch);
    void (*move_targets)(const mission_model *model, abt_batch *batch);
    /* Sets `observation` to -1 where the target is in the footprint and no box hides it. */
    void (*look)(const mission_model *model, abt_batch *batch);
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
    /* Measures a tile's gaps, against the exact boxes. */
    void (*gauge)(const mission_model *model, const float corner[2], float z, lattice_tile *tile);
} mission_kernels;

extern const mission_kernels mission_kernels_base, mission_kernels_avx2, mission_kernels_avx512;

#endif
