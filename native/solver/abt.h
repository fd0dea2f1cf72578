/* Adaptive Belief Tree search (Kurniawati and Yadav, 2013) for any problem that can step a batch.
 *
 * Every value in the tree is the mean return of episodes that are still stored, so any episode can be
 * taken back out. Each episode explores at one depth, is greedy elsewhere, and counts only from that
 * depth down: trying a disastrous action never taints the values above it.
 * One thread may use a solver at a time. */
#ifndef TIERCEL_ABT_H
#define TIERCEL_ABT_H

#include <stdbool.h>
#include <stdint.h>

enum {
    ABT_BATCH = 128, /* episodes that run side by side */
    ABT_MAX_EPISODES = 1 << 20,
    ABT_MAX_RETURN = 16000, /* returns are clipped to this size */
    ABT_MAX_ACTIONS = 16,
    ABT_MAX_WORDS = 20,
    ABT_TRACE_WORDS = 2,
    ABT_MAX_STEPS = 256,
    ABT_OWN_POLICY = -1,
};

/* One column per episode. Word 0 of a state is its random seed, so a state and its actions replay exactly. */
typedef struct {
    _Alignas(64) uint32_t state[ABT_MAX_WORDS][ABT_BATCH];
    int32_t running[ABT_BATCH];     /* -1 or 0; a step clears it when the episode ends */
    int32_t action[ABT_BATCH];      /* in: an action or ABT_OWN_POLICY; out: the action taken */
    int32_t observation[ABT_BATCH]; /* 0 to 255; equal codes share a node */
    float reward[ABT_BATCH]; /* 0 if not running; an episode that is cut short includes its leaf value */
    /* The index: a step sets bits, of the problem's choosing, for the parts of the model that it read. */
    uint32_t trace[ABT_TRACE_WORDS][ABT_BATCH];
    int depth; /* steps since the root */
} abt_batch;

typedef struct {
    const void *model; /* borrowed for the solver's life */
    void (*step)(const void *model, abt_batch *batch);
    /* Whether a state could have given the real observation `seen`. */
    bool (*matches)(const void *seen, const uint32_t *state);
    int actions, state_words;
    float discount;
    float return_spread; /* about the standard deviation of a return; more explores more */
} abt_problem;

typedef struct {
    int episodes, nodes, particles;
} abt_capacity;

typedef struct {
    double value[ABT_MAX_ACTIONS]; /* mean return at the root; 0 without visits */
    uint32_t visits[ABT_MAX_ACTIONS];
    uint64_t episodes_run, steps_run, episodes_revised;
    uint32_t episodes_stored, nodes_used;
} abt_report;

typedef struct abt abt;

/* Allocates all the memory that it will use. NULL if a size is out of range or memory is short. */
abt *abt_create(const abt_problem *problem, abt_capacity capacity, uint32_t seed);
void abt_destroy(abt *solver);

/* Copies `count` equally likely states. They are used in order, so every prefix should be a fair sample. */
bool abt_set_belief(abt *solver, const uint32_t *states, int count);

/* Runs `episodes`, rounded up to a batch, or until abt_clock_s() passes `deadline_s`; at least one batch.
 * `allowed` has a bit for each root action. With only one, the work goes to the decision after it.
 * When memory is full the oldest episodes make room. */
void abt_search(abt *solver, uint32_t allowed, int64_t episodes, double deadline_s);

/* Moves the root on by one step, keeping up to `keep` of the newest episodes that took `action` and
 * match `seen`. Those that explored at the new root are kept only with `explorers`. */
void abt_advance(abt *solver, int action, const void *seen, int keep, bool explorers);

/* Call it when the model has changed. Each episode whose trace `touches` the change is taken out of the
 * values, replayed with the choices that it made in the tree, and backed up again. The rest stay. */
void abt_revise(abt *solver, bool (*touches)(const void *change, const uint32_t *trace), const void *change);

void abt_forget(abt *solver);
abt_report abt_read(const abt *solver);
double abt_clock_s(void);

#endif
