/* What the benchmarks need from C; nothing here flies. cffi reads this file too: include benchmarks.h
 * instead. */

enum { ROCKSAMPLE_MAX_ROCKS = 11, ROCKSAMPLE_MAX_SIZE = 16 };
enum {
    ROVER_NORTH,
    ROVER_SOUTH,
    ROVER_EAST,
    ROVER_WEST,
    ROVER_SAMPLE,
    ROVER_CHECK /* plus the rock's number */
};

typedef struct {
    int size, rocks;
    int rock_x[11], rock_y[11];
    int start_x, start_y;
    float half_efficiency_distance, discount;
} rocksample_layout;

typedef struct rocksample rocksample;

/* RockSample (Smith and Simmons, 2004) on the ABT solver. NULL if the layout is out of range. */
rocksample *rocksample_create(const rocksample_layout *layout, uint32_t seed);
void rocksample_destroy(rocksample *r);
int rocksample_plan(rocksample *r, int64_t episodes, double budget_s);
/* `looks_good` matters only after a check. False if the action could not have been taken. */
bool rocksample_update(rocksample *r, int action, bool looks_good);

typedef struct {
    int action;
    uint64_t steps_run;
} pomcp_result;

/* One decision by plain POMCP (Silver and Veness, 2010) in scalar code, on the mission's model.
 * The action is -1 if a count is out of range or memory is short. */
pomcp_result pomcp_plan(const mission_settings *settings, const mission_box *boxes, int box_count,
                        const mission_landmark *landmarks, int landmark_count, const mission_waypoint *route,
                        int route_count, const mission_state *states, int count, int64_t episodes,
                        double budget_s, uint32_t seed);

enum { ISRS_MAX_ROCKS = 31, ISRS_MAX_SIZE = 255 };
enum {
    ISRS_PUMA,  /* macro-actions drawn from the belief, and halved */
    ISRS_FIXED, /* one macro-action to each rock and beacon, and to the exit */
    ISRS_NAIVE  /* single actions */
};

typedef struct {
    int size, rocks;
    int rock_x[31], rock_y[31], beacon_x[31], beacon_y[31];
    int start_x, start_y;
    float half_efficiency_distance, discount;
} isrs_layout;

typedef struct isrs isrs;

/* Information Search RockSample (He, Brunskill and Roy, 2010) on the macro-action search. Without
 * `leaf_senses` the leaf value is a plain tour of the likely rocks. NULL if an argument is out of range. */
isrs *isrs_create(const isrs_layout *layout, int planner, bool leaf_senses, uint32_t seed);
void isrs_destroy(isrs *rover);
/* Works on this step's decision. False once more would change nothing. */
bool isrs_think(isrs *rover, int refinements);
int isrs_action(isrs *rover);
/* `looks_good` has a bit for each rock. False if the action could not have been taken, or left the grid. */
bool isrs_update(isrs *rover, int action, uint32_t looks_good);
/* That a rock is good; -1 if there is no such rock. */
double isrs_chance(const isrs *rover, int rock);
