/* The guide: a beam search that scores whole action sequences against a fixed set of particles. It finds
 * the long blind routes, round obstacles too, that the tree's rollouts then fly and improve on. */
#ifndef TIERCEL_GUIDE_H
#define TIERCEL_GUIDE_H

#include "mission.h"

typedef struct guide guide;

/* Borrows both for its life, and writes the model's plans. NULL if memory is short. */
guide *guide_create(mission_model *model, const mission_kernels *kernels);
void guide_destroy(guide *g);

void guide_set_belief(guide *g, const mission_state *states, int count, uint32_t seed);

/* Makes the plans start now, or after `committed` if that is not -1, and scores them afresh. */
void guide_aim(guide *g, int committed);

/* Replaces the plans that a beam of this width can beat. False if `deadline_s` cut it short. */
bool guide_improve(guide *g, int width, double deadline_s);

const float *guide_plan_costs(const guide *g);

#endif
