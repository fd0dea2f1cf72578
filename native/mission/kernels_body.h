/* Define KERNELS as the table's name, then include this. Each part uses those before it. */
#include "geometry.h"
#include "kernels.h"

#define AT(array) (*(vfloat *)&(array)[lane])
#define INT_AT(array) (*(vint *)&(array)[lane])

static const uint32_t SEED_STRIDE = 0x9e3779b9u;

#include "target.h"
#include "vehicle.h"

#include "rollout.h"
#include "scoring.h"

const mission_kernels KERNELS = {LANES, step, move_targets, look, fly_each, move_squads, score, tally, gauge};
