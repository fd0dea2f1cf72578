/* Where the target probably is, as places to fly to. */
#ifndef TIERCEL_SUBGOALS_H
#define TIERCEL_SUBGOALS_H

#include "lattice.h"

enum { MAX_SUBGOALS = 12 };

/* Possible targets, and how often each has been seen. */
typedef struct {
    const squad_traits *traits;
    squad *targets;
    float *sightings;
    int squads;
} flock;

/* Fills the lattice's `sights` with the targets that have not been seen, or with none if there are no squads.
 */
void subgoals_spread(lattice *l, const flock *f, const guide_vehicle *vehicle);

/* Of the nodes that the last flood reached, those whose ways see most for each step: the best in each
 * direction and band of distance, best first. */
int subgoals_choose(const lattice *l, int *nodes);

/* The share of the belief that the way to a node would find if nothing moved. */
float subgoals_promise(const lattice *l, int node);

#endif
