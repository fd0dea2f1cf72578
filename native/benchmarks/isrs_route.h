/* The leaf value for ISRS: the best route found through beacons and rocks, and then out.
 *
 * A rock whose beacon comes earlier on the route is skipped if it proved bad. Rocks are independent, so the
 * expected return of that policy is exact and cheap, as in the probabilistic travelling salesman problem
 * (Jaillet, 1985). It ignores readings away from beacons, so the true value is never lower. */
#ifndef TIERCEL_ISRS_ROUTE_H
#define TIERCEL_ISRS_ROUTE_H

#include "benchmarks.h"

enum { ISRS_PRIZE = 10, ISRS_EXIT_PRIZE = 5 };
enum { ISRS_BEACON = 32, ISRS_STOPS = 64 }; /* a stop is a rock's number, plus ISRS_BEACON for its beacon */
enum { ISRS_ROUTE_STOPS = 15 };             /* later ones are added as the first are passed */

typedef struct {
    int size, rocks;
    bool visits_beacons;
    int x[ISRS_STOPS], y[ISRS_STOPS];
    float discount[2 * ISRS_MAX_SIZE + 1]; /* after so many steps */
    float leg_discount[ISRS_STOPS][ISRS_STOPS];
} isrs_map;

typedef struct {
    uint8_t count, stops[ISRS_ROUTE_STOPS];
} isrs_route;

/* A belief inherits its route, so a little work on it goes a long way. */
typedef struct {
    int x, y;
    float chance[ISRS_MAX_ROCKS];
    isrs_route route;
    float value; /* of the route */
} isrs_belief;

static inline bool isrs_in_doubt(float chance) { return chance > 1e-4f && chance < 1 - 1e-4f; }

void isrs_map_fill(isrs_map *map, const isrs_layout *layout, bool visits_beacons);

/* Fits the route to a belief that has moved or learned, in microseconds. */
void isrs_route_mend(const isrs_map *map, isrs_belief *belief);

/* Iterated local search: each shake spoils the route at random, rebuilds it and keeps the better one. */
void isrs_route_improve(const isrs_map *map, isrs_belief *belief, int shakes, uint32_t *seed);

#endif
