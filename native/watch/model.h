/* How one mode moves and how much of it is in view. The filter and the search share this. */
#ifndef TIERCEL_WATCH_MODEL_H
#define TIERCEL_WATCH_MODEL_H

#include <math.h>

#include "../puma/pbd.h"
#include "../puma/puma.h"
#include "watch.h"

enum { ON_ROAD, ROAMING, PARKED, KINDS };
enum { MAX_PIECES = 24, MAX_LOOSE_MODES = 1280, COASTS = 64 };

typedef struct {
    watch_road ends;
    float length, ux, uy;
} lane;

/* The part of a mode that lies on one road, from `low` to `high` along it. */
typedef struct {
    int road, came_from;
    float mean, low, high, share;
} piece;

/* The last three matter only along a macro-action. */
typedef struct {
    watch_mode mode;
    float spread[3]; /* the covariance of its future mean */
    float open;      /* the share that no sighting will have told from the other modes */
    float unseen;    /* the share that will have had no sighting at all */
} component;

typedef struct {
    int count;
    component at[WATCH_MAX_MODES];
} mixture;

/* Searches store only as many mixtures as there are targets. */
typedef struct {
    watch_point vehicle;
    int step;
    mixture targets[WATCH_MAX_TARGETS];
} outlook;

/* Modes before they are merged and pruned. */
typedef struct {
    int count;
    watch_mode at[MAX_LOOSE_MODES];
} loose_modes;

struct watch {
    watch_settings settings;
    int targets, road_count;
    watch_habits habits[WATCH_MAX_TARGETS];
    pbd_motion motions[WATCH_MAX_TARGETS][KINDS];
    pbd_transfer coasts[WATCH_MAX_TARGETS][KINDS][COASTS]; /* 1, 2, ... steps without a sighting */
    lane *lanes;
    int32_t *turnings;
    float *heights, cell;
    int columns, rows;
    watch_point low;
    outlook now, root;
    float height, importance[WATCH_MAX_TARGETS], prize[WATCH_MAX_TARGETS];
    loose_modes loose;
    puma *search;
    double deadline_s;
    bool has_flown; /* a macro-action, since the search began */
};

static inline float squared(float x) { return x * x; }

static inline float length_of(float x, float y) { return sqrtf(x * x + y * y); }

static inline float least(float a, float b) { return a < b ? a : b; }

static inline float most(float a, float b) { return a > b ? a : b; }

/* Of a standard normal. */
static inline float mass_between(float low, float high)
{
    if (high <= low)
        return 0;
    float above_low = low < -4 ? 2 : erfcf(low * 0.70710678f);
    return (above_low - (high > 4 && low < 3 ? 0 : erfcf(high * 0.70710678f))) / 2;
}

static inline int kind_of(const watch_mode *m)
{
    return m->road >= 0 ? ON_ROAD : m->road == WATCH_ROAMS ? ROAMING : PARKED;
}

static inline pbd_matrix matrix_of(const float *three)
{
    return (pbd_matrix){{{three[0], three[1]}, {three[1], three[2]}}};
}

static inline void store_matrix(float *three, const pbd_matrix *matrix)
{
    three[0] = (float)matrix->at[0][0], three[1] = (float)matrix->at[0][1],
    three[2] = (float)matrix->at[1][1];
}

/* Of a place, `age` steps ago. */
static inline pbd_sensor place_sensor(float sigma, float age)
{
    return (pbd_sensor){.size = 1, .measure = {{{1, -age}}}, .noise = {{{sigma * sigma}}}};
}

void watch_describe_motions(watch *w);
bool watch_search_create(watch *w);

float watch_height_at(const watch *w, float x, float y); /* infinite beyond the floor */
float watch_mode_trace(const watch *w, int target, const watch_mode *m);

/* Sets the place and velocity of a mode on a road. */
void watch_place(const watch *w, watch_mode *m);
/* Moves the mean one step, as far as the next junction that offers a choice. */
void watch_drive(const watch *w, watch_mode *m);
/* Whether a mode has come past the end of its road, and `m` as it is after taking one of the turnings. */
bool watch_at_junction(const watch *w, const watch_mode *m);
watch_mode watch_turned(const watch *w, const watch_mode *m, int turning);
/* One step's growth of the covariance and the spread. */
void watch_diffuse(const watch *w, int target, component *c);

int watch_pieces(const watch *w, const watch_mode *m, piece *pieces);
/* Narrows `low` to `high`, along a road, to what is in view. */
void watch_clip_to_view(const watch *w, int road, watch_point vehicle, float height, float *low, float *high);
float watch_view_reach(const watch *w); /* the least, in any direction */
float watch_chance_seen(const watch *w, const watch_mode *m, watch_point vehicle, float height);

#endif
