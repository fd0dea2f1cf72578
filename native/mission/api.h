/* What Python sees of the mission planner. cffi reads this file too, so it has no preprocessor lines:
 * include mission.h instead. Lengths are metres, and a step is one second. Values are in steps: each
 * step without a sighting costs 1. */

enum { HOVER, FORWARD, BACKWARD, LEFT, RIGHT, UP, DOWN, MISSION_ACTIONS };
enum { MISSION_NEVER_SEEN = 1000, MISSION_MAX_BOXES = 32000, MISSION_MAX_LANDMARKS = 1024 };
enum { MISSION_NOTCH_DEG = 45 }; /* one step's turn */
enum { MISSION_MAX_HORIZON = 48, MISSION_PARTICLES = 2048, MISSION_FLEES = -1, MISSION_WANDERS = -2 };
enum { MISSION_CIRCLES = -4 };                           /* plus the curvature, from -1 to 1 per metre */
enum { MISSION_PATTERN = -8, MISSION_MAX_PATTERNS = 8 }; /* less the number of a learned pattern */

typedef struct {
    float x, y, half_x, half_y, top;
} mission_box;

typedef struct {
    float x, y, z, facing_x, facing_y;
} mission_landmark;

typedef struct {
    float x, y, heading_x, heading_y;
} mission_waypoint;

/* How a learned pattern moves a target in one cell of floor. */
typedef struct {
    float heading_x, heading_y;
    float pace_ratio; /* to the target's own pace */
    float hold;       /* 0 leaves the target to wander, and 1 keeps it to the pattern */
} mission_flow;

typedef struct {
    float low[2], high[2];
    int columns, rows;
} mission_sheet;

typedef struct {
    float low[3], high[3];             /* where the vehicle may be */
    float floor_low[2], floor_high[2]; /* where a target without a route may drive */
    float level_z;                     /* a height that climbs and descents start from */
    float clearance, target_clearance; /* how much boxes are grown for each */
    float forward_x, forward_y;
    float speed, climb, travel_carry, velocity_carry, drift_sigma, veer_sigma_rad;
    float footprint_ahead, footprint_aside, detection_probability;
    float landmark_range, landmark_aside, landmark_vertical, landmark_variance;
    float speed_spread; /* as a share of a target's pace */
    float route_length;
    float crash_cost;
    int horizon;        /* steps that plans and episodes look ahead */
    bool indexed;       /* without the index, a revision replays every episode */
    bool macro_actions; /* the search for the target goes beyond the horizon */
    bool turns;         /* macro-actions may turn to face a landmark */
} mission_settings;

typedef struct {
    uint32_t seed;
    float x, y, z, velocity_x, velocity_y;
    float believed_x, believed_y; /* where the vehicle thinks it is */
    float variance;               /* of that, on each axis */
    float fix_precision;          /* 1 / variance of a position fix without a landmark */
    float target_x, target_y, heading_x, heading_y, pace;
    float arc; /* distance along the route, or MISSION_FLEES, _WANDERS, _CIRCLES or _PATTERN */
    float sightings_left;
    float unseen_for; /* steps since a sighting within this episode */
    float plan;       /* the plan that is being followed */
} mission_state;

/* What really happened in a step. */
typedef struct {
    float x, y, z, offset_x, offset_y;
    bool sighted;
} mission_outcome;

typedef struct {
    double value[7], plan_value[7]; /* of each action, by the tree and by the guide */
    bool safe[7];
    uint32_t visits[7];
    uint64_t episodes_run, steps_run, episodes_revised;
    uint32_t episodes_stored, nodes_used;
    int lanes;
    bool on_course; /* macro-actions are guiding the search */
    int notches;    /* to the left, if they begin by turning to a landmark */
} mission_report;

typedef struct mission mission;

/* An empty hall. Copies its arguments; `route` is evenly spaced along the loop. Vectors are the widest that
 * the CPU has, up to `max_lanes`. NULL if a count is out of range or memory is short.
 * One thread may use a mission at a time. */
mission *mission_create(const mission_settings *settings, const mission_waypoint *route, int route_count,
                        int max_episodes, int max_lanes, uint32_t seed);
void mission_destroy(mission *m);

/* Replaces the boxes and landmarks, and revises the episodes that a difference touches.
 * False, with nothing changed, if there are too many of either, or memory is short. */
bool mission_set_map(mission *m, const mission_box *boxes, int box_count, const mission_landmark *landmarks,
                     int landmark_count);

/* Replaces the learned patterns, each a sheet of cells row by row, and revises the episodes that a difference
 * touches. False, with nothing changed, if a count is out of range or memory is short. */
bool mission_set_flow(mission *m, const mission_flow *cells, int patterns, mission_sheet sheet);

/* Replaces these three settings, and forgets the episodes. */
void mission_set_response(mission *m, float climb, float travel_carry, float velocity_carry);

/* Equally likely states that share a vehicle estimate; every prefix should be a fair sample. */
bool mission_set_belief(mission *m, const mission_state *states, int count);

/* From the next search on, it flies to this x, y and z and hovers; with NULL it looks for the target again.
 */
void mission_set_errand(mission *m, const float *place);

/* Searches for `episodes` or `budget_s`, whichever ends first; `committed` is the action being flown, or -1.
 */
void mission_search(mission *m, int committed, int64_t episodes, double budget_s);

/* The same in a thread of low priority, for when a late answer does no harm. */
void mission_search_gently(mission *m, int committed, int64_t episodes, double budget_s);

/* Keeps the work that fits the outcome of `action`. Follow it with mission_set_belief. */
void mission_advance(mission *m, int action, const mission_outcome *outcome);
void mission_forget(mission *m);
mission_report mission_read(const mission *m);

/* The model's parts that the belief filter needs. They change or read `count` states in place. */
void mission_move_targets(const mission *m, mission_state *states, int count);
void mission_in_view(const mission *m, const mission_state *states, int count, bool *in_view);
