/* The declarations of watch.h. cffi reads this file too: include watch.h instead. Lengths are in metres and
 * times in steps. */

enum { WATCH_MAX_TARGETS = 8, WATCH_MAX_MODES = 16 };
enum { WATCH_ROAMS = -1, WATCH_PARKED = -2 }; /* in place of a road */
enum { WATCH_NO_ROAD = -1 };

/* One way only. At its end a target takes any of roads `first_next` to `first_next + next_count - 1` of the
 * list of turnings, with equal chance. `previous` is the road that leads to it, if only one does. */
typedef struct {
    float x0, y0, x1, y1;
    int32_t first_next, next_count, previous;
} watch_road;

typedef struct {
    int32_t first_road, road_count; /* those that it may be on */
    float speed, speed_sigma;       /* along a road, before any sighting */
    float stride_sigma, pace_sigma; /* what a step on a road adds to its place and to its speed */
    float lateral_sigma;            /* from the middle of a road */
    float roaming_speed;            /* off the roads; 0 if it never leaves them */
} watch_habits;

typedef struct {
    float speed;  /* of the vehicle */
    bool on_axes; /* it flies only along and across `forward` */
    float forward_x, forward_y;
    float height; /* that it watches from; 0 in a flat world, where the view is always the same */
    float view_ahead, view_aside; /* from `height`; equal if the view is round */
    bool view_is_round;
    float detection_probability;
    float near_sigma, sigma_per_m; /* of a sighting, with its range */
    float distance_cost;           /* of a metre, beside a step's cost of 1 for each square metre of trace */
    float discount;
    int32_t horizon, max_beliefs;
    bool single_steps; /* search moves of one step in place of macro-actions, for comparison */
} watch_settings;

/* On a road the state is (arc, speed), and the place and velocity follow from it. Off them it is (x, vx) and
 * (y, vy), with one covariance for both. */
typedef struct {
    float weight, x, y, vx, vy;
    int32_t road, came_from;
    float arc, speed;
    float covariance[3]; /* place with place, place with speed, speed with speed */
} watch_mode;

typedef struct {
    float x, y;
} watch_point;

typedef struct watch watch;

/* Copies its arguments. NULL if an index or a size is out of range, or memory is short. */
watch *watch_create(const watch_settings *settings, const watch_habits *habits, int targets,
                    const watch_road *roads, int road_count, const int32_t *turnings, int turning_count);
void watch_destroy(watch *w);

/* The height of what stands on each cell, with y varying fastest. Targets off the roads stay on cells of
 * height 0. Until this is called the floor is open and endless. */
bool watch_set_floor(watch *w, const float *heights, int columns, int rows, watch_point low, float cell);

/* Both return the number of modes, or -1 for a bad argument. A target without modes is left out of the
 * search. `modes` has room for WATCH_MAX_MODES when they are read. */
int watch_set_modes(watch *w, int target, const watch_mode *modes, int count);
int watch_get_modes(const watch *w, int target, watch_mode *modes);

/* A step is watch_move, then watch_hit or watch_miss for each target. */
void watch_move(watch *w, watch_point vehicle, float height);
void watch_hit(watch *w, int target, watch_point seen, float sigma, float age);
float watch_miss(watch *w, int target); /* returns the chance that the belief gave a miss */
float watch_trace(const watch *w, int target);

/* Begins a search from the present beliefs. For each target, its trace counts `importance` times and a
 * sighting earns `prize`. */
void watch_begin(watch *w, watch_point vehicle, const float *importance, const float *prize, uint32_t seed);
int64_t watch_refine(watch *w, int64_t refinements, double budget_s);
/* Where the best macro-action leads. */
watch_point watch_aim(const watch *w);
