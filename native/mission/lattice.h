/* The places where the vehicle can come to rest, a stride apart, and the cheapest ways between them.
 * They move with the vehicle's drift, so gaps are measured afresh for each decision, and only where needed.
 */
#ifndef TIERCEL_LATTICE_H
#define TIERCEL_LATTICE_H

#include "kernels.h"

enum { NO_NODE = -1, NEARBY_NODES = 3000 };

/* The cheapest way found to a node. */
typedef struct {
    uint32_t flood;
    float cost, risk, variance; /* the cost is in steps, and includes the risk */
    float gain;                 /* the sum of `sights` on the way */
    uint16_t steps;
    uint8_t arrival; /* the last action */
    bool settled;
} label;

typedef struct {
    float cost;
    int node;
} open_node;

/* A level is a number of climbs above the height that the lattice was laid at. */
typedef struct {
    const mission_model *model;
    const mission_kernels *kernels;
    int columns, rows; /* ahead, and to the left */
    float first[2];    /* node 0, on the body's axes */
    float z, fix_precision;
    int bottom, top;
    uint32_t laid, flooded;
    lattice_tile *tiles[2]; /* at the top level, and at the last other one that was asked for */
    label *labels;
    open_node *heap;
    int *settled, settled_count; /* by the last flood, cheapest first */
    float *sights;               /* for each node, the share of the belief that is in view from it */
    float all_sights;
} lattice;

typedef struct {
    int start, level;
    float variance;
    /* It ends at `goal`, or after `nodes` once they hold `least_sights` between them. */
    int goal, nodes;
    float least_sights;
} flood_request;

/* Borrows both for its life. False if memory is short. */
bool lattice_init(lattice *l, const mission_model *model, const mission_kernels *kernels);
void lattice_free(lattice *l);

/* Puts a node where the vehicle would come to rest. */
void lattice_lay(lattice *l, const guide_vehicle *vehicle, float fix_precision);

int lattice_node(const lattice *l, float x, float y);
int lattice_resting_node(const lattice *l, const guide_vehicle *vehicle);
int lattice_level(const lattice *l, float z);
void lattice_place(const lattice *l, int node, float place[2]);
int lattice_strides_between(const lattice *l, int one, int other);

/* For FORWARD to RIGHT. NO_NODE beyond the lattice, and then the gap is very negative. */
int lattice_neighbour(const lattice *l, int node, int action);
float lattice_gap(lattice *l, int node, int action, int level);

/* The next two read what the last flood found. */
void lattice_flood(lattice *l, flood_request request);
const label *lattice_label(const lattice *l, int node); /* NULL if it was not reached */
/* Writes the label's number of `steps` of actions. */
void lattice_trace(const lattice *l, int node, uint8_t *actions);

#endif
