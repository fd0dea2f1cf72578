/* The long horizon: the search of a building, or an errand to one place, as a problem for PUMA.
 * What comes out is a course, which the guide's plans, and so the tree's rollouts, keep to. */
#ifndef TIERCEL_MACROS_H
#define TIERCEL_MACROS_H

#include "guide.h"

typedef struct macros macros;

/* Borrows both for its life. NULL if memory is short. */
macros *macros_create(const mission_model *model, const mission_kernels *kernels);
void macros_destroy(macros *m);

/* Borrows `states` until the next call. */
void macros_set_belief(macros *m, const mission_state *states, int count, uint32_t seed);

/* A place to fly to, whatever the belief; NULL to search again. */
void macros_set_errand(macros *m, const float place[3]);

/* Drops the macro-actions that the last search chose, which the next would otherwise try first. */
void macros_forget(macros *m);

/* Begins a search from now, or from after `committed` if that is not -1, against `squads` of particles.
 * With `settled`, it only finds the way again to what the last search chose. */
void macros_begin(macros *m, int committed, int squads, bool settled);

/* Refines the search, and returns the best course so far. */
course macros_refine(macros *m, int64_t refinements, double deadline_s);

#endif
