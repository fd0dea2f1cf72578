/* The hall, the route, and the plans that rollouts fly. */
#ifndef TIERCEL_MODEL_H
#define TIERCEL_MODEL_H

#include "atlas.h"
#include "detours.h"

enum {
    STATE_WORDS = sizeof(mission_state) / sizeof(uint32_t),
    OFF_PLAN = MISSION_ACTIONS,
    SIEVE_CELLS = 64,
    SIEVE_WORDS = MISSION_MAX_BOXES / 64,
};

#define DISCOUNT 0.98f

/* Finds boxes exactly. For each strip of floor: sets of the boxes that begin by it, and that end from it on.
 */
typedef struct {
    grid cells;
    uint64_t begun[2][SIEVE_CELLS][SIEVE_WORDS], unended[2][SIEVE_CELLS][SIEVE_WORDS];
} box_sieve;

typedef struct {
    mission_settings settings;
    mission_waypoint *route;
    int route_count, box_count, landmark_count;
    mission_box boxes[MISSION_MAX_BOXES]; /* in order of falling height */
    mission_landmark landmarks[MISSION_MAX_LANDMARKS];
    box_sieve sieve;
    atlas atlas;
    mission_flow *flow;
    grid flow_cells;
    int patterns;
    /* The best known action sequence for each first action: a word for each step, with four bits for each
     * plan. They begin `plans_start` steps after the root. */
    uint32_t plans[MISSION_MAX_HORIZON];
    int plans_start;
    int best_plan;
    grid detour_cells;
    uint8_t detours_after[OFF_PLAN + 1][DETOUR_ROW]; /* from where each plan ends */
} mission_model;

bool model_init(mission_model *model, const mission_settings *settings, const mission_waypoint *route,
                int route_count);
void model_free(mission_model *model);

/* Adds to `changed` a trace of what differs from the last map. */
bool model_set_map(mission_model *model, const mission_box *boxes, int box_count,
                   const mission_landmark *landmarks, int landmark_count, uint32_t *changed);

bool model_set_flow(mission_model *model, const mission_flow *cells, int patterns, mission_sheet sheet,
                    uint32_t *changed);

/* Lists up to `most` of the boxes that overlap `area` and are as tall as it, the tallest first.
 * `next` starts at 0, and a further call with it lists the ones after. */
int model_boxes_in(const mission_model *model, const mission_box *area, int *next, int most,
                   mission_box *found);

/* Runs the statement after it for each `box` that model_boxes_in would list. */
#define FOR_BOXES_IN(box, model, area)                                                                       \
    for (                                                                                                    \
        struct {                                                                                             \
            mission_box some[64];                                                                            \
            int next, count;                                                                                 \
        } page,                                                                                              \
        *once = (page.next = 0, &page);                                                                      \
        once; once = NULL)                                                                                   \
        while ((page.count = model_boxes_in(model, area, &page.next, 64, page.some)))                        \
            for (const mission_box *box = page.some; box < page.some + page.count; box++)

#endif
