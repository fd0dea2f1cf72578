/* The map as rollouts read it: for each small cell of floor, the nearest box at each height, and a landmark
 * that can be seen from there. A step then costs the same however many boxes there are. */
#ifndef TIERCEL_ATLAS_H
#define TIERCEL_ATLAS_H

#include "shared.h"

/* Plane 0 has every box, and each plane above it those that can matter from that height up. */
enum { ATLAS_FLOOR = 0, ATLAS_MAX_PLANES = 12, ATLAS_LANDMARKS = ATLAS_MAX_PLANES };

/* A trace has a bit for each of 16 strips in x and 16 in y: one word for the air, and one for the floor. */
enum { TRACE_AIR, TRACE_FLOOR, TRACE_STRIPS = 16 };

#define ATLAS_UNIT (1 / 128.0f)

typedef struct {
    float x, y;
    uint16_t half_x, half_y; /* in ATLAS_UNITs */
    float top;
} atlas_box;

typedef struct {
    grid cells;
    int strip_shift[2], planes;
    float lowest_z, planes_per_m;            /* of plane 0 */
    float landmarks_low_z, landmarks_high_z; /* none is seen from outside these heights */
    uint16_t *rows;                          /* plane by plane; row 0 is far from everywhere */
    float *distances;                        /* scratch */
    atlas_box boxes[MISSION_MAX_BOXES + 1];
    float landmarks[MISSION_MAX_LANDMARKS + 1][4];
} atlas;

bool atlas_init(atlas *a, const mission_settings *s);
void atlas_free(atlas *a);

/* `boxes` are in order of falling height. */
void atlas_draw(atlas *a, const mission_settings *s, const mission_box *boxes, int box_count,
                const mission_landmark *landmarks, int landmark_count);

/* These add to a trace the cells that something is drawn in. */
void atlas_trace_box(const atlas *a, const mission_settings *s, const mission_box *box, uint32_t *trace);
void atlas_trace_floor(const atlas *a, const mission_box *area, uint32_t *trace);
void atlas_trace_landmark(const atlas *a, const mission_settings *s, const mission_landmark *tag,
                          uint32_t *trace);

/* Whether two traces may have a cell in common. */
bool atlas_traces_meet(const void *one, const uint32_t *other);

#endif
