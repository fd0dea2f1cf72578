/* Macro-actions as strings of actions: to a place, by way of a landmark if a gap on the way needs one. */
#ifndef TIERCEL_WAYS_H
#define TIERCEL_WAYS_H

#include "lattice.h"

enum { MAX_WAY = 1024, LOOK_LEFT = MISSION_ACTIONS, LOOK_RIGHT, LOOK_BACK };

/* The three looks are hovers: each turns one notch towards a landmark, or back. */
typedef struct {
    int length;
    bool relocalises;
    uint8_t actions[MAX_WAY];
} way;

typedef struct {
    int node, level;
} spot;

/* What ending this far from a goal is charged: a little if it is as good as there, or else any detour. */
float shortfall_steps(float strides);

/* The node of the last flood that is cheapest, with its shortfall. */
int nearest_reached(const lattice *l, int goal);

/* From `level`, by the last flood, which was at `travel_level`. With `climb_soon`, it changes to the goal's
 * level as soon as it is past the nearby gaps. False if the goal was not reached. */
bool way_direct(lattice *l, int level, int travel_level, spot goal, bool climb_soon, way *out);

/* The same, through a fix from the landmark that best serves the first risky gap. It floods afresh. */
bool way_past_landmark(lattice *l, int level, int travel_level, spot goal, bool climb_soon, way *out);

#endif
