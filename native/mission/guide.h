/* The guide: a beam search that scores whole action sequences against a fixed set of particles. It finds
 * the long blind routes, round obstacles too, that the tree's rollouts then fly and improve on. */
#ifndef TIERCEL_GUIDE_H
#define TIERCEL_GUIDE_H

#include "kernels.h"

enum { GUIDE_MAX_WIDTH = 256, GUIDE_MAX_SQUADS = 32 };

/* No action is taken, or planned, whose risk costs this many more steps than the safest one's. */
static const float RISK_TOLERANCE = 4;

/* Where the macro-actions have the vehicle after each step. With no steps, the plans are free. */
typedef struct {
    guide_vehicle vehicles[MISSION_MAX_HORIZON];
    int steps;
    int notches;    /* to the left, if it begins by turning to a landmark */
    bool is_strict; /* or else plans may stray from it to see more */
    bool is_errand; /* then the target does not matter */
} course;

typedef struct guide guide;

/* Borrows both for its life, and writes the model's plans. NULL if memory is short. */
guide *guide_create(mission_model *model, const mission_kernels *kernels);
void guide_destroy(guide *g);

/* After either of these, aim again. */
void guide_read_map(guide *g);
void guide_set_belief(guide *g, const mission_state *states, int count, uint32_t seed);

/* Makes the plans start now, or after `committed` if that is not -1. */
void guide_aim(guide *g, int committed);

/* The course that plans should keep to, from the next pass on. */
void guide_follow(guide *g, const course *wanted);

/* Begins a pass: scores the plans against `squads` of particles, and sets up a beam of this width. */
void guide_begin(guide *g, int width, int squads);

/* Carries the pass on, and at its end replaces the plans that it beats. False if `deadline_s` came first. */
bool guide_continue(guide *g, double deadline_s);

const float *guide_plan_costs(const guide *g);

#endif
