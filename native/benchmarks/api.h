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
