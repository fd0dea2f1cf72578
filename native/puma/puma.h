/* PUMA (He, Brunskill and Roy, 2010): an anytime forward search over macro-actions, for any problem.
 *
 * A macro-action is flown open loop, and the search branches only at its end, on beliefs drawn from the
 * distribution that the problem forecasts. Each refinement adds a macro-action, halves a long one, or draws
 * another belief, so the search can be stopped at any time. One thread may use a search at a time. */
#ifndef TIERCEL_PUMA_H
#define TIERCEL_PUMA_H

#include <stdbool.h>
#include <stdint.h>

enum { PUMA_MAX_MACROS = 64, PUMA_MAX_DEPTH = 256, PUMA_WHOLE = 1 << 30 };

/* Towards `goal`, which is the problem's to define, for at most `steps`. */
typedef struct {
    int32_t goal, steps;
} puma_macro;

typedef struct {
    float reward;  /* expected along the macro-action, discounted to its start */
    int32_t steps; /* really flown; negative if it cannot be flown */
    int32_t draws; /* the most beliefs worth drawing at its end: 0 if the episode ends, 1 if it is certain */
} puma_flight;

/* Beliefs and forecasts are plain bytes, aligned to 16, that may be copied. */
typedef struct {
    void *model; /* borrowed for the search's life */
    /* Lists up to PUMA_MAX_MACROS macro-actions, the most promising first. Called once for a belief. */
    int (*propose)(void *model, const void *belief, uint32_t seed, puma_macro *macros);
    puma_flight (*fly)(void *model, const void *belief, puma_macro macro, void *forecast);
    /* Draws belief number `index` from a forecast, and returns its weight among the others; 0 discards it.
     * `seed` differs with `index` but not between the macro-actions of one belief, so they meet the same
     * luck. */
    float (*draw)(void *model, const void *forecast, int index, uint32_t seed, void *belief);
    /* The value of a belief that has not been searched. */
    float (*leaf)(void *model, const void *belief);
    int belief_bytes, forecast_bytes;
    float discount;
    float value_spread; /* about how far a good macro-action's value is from a middling one's */
    int max_depth;      /* in macro-actions */
    int least_halved;   /* macro-actions of fewer steps are never halved; PUMA_WHOLE turns halving off */
    /* Each of the rest may be left at 0. */
    int first_macros;   /* tried as soon as a belief is searched (4); the root tries all */
    int first_draws;    /* drawn as soon as a macro-action is tried (8); list no more outcomes than this */
    bool leaf_is_floor; /* a leaf value is what some policy really earns, so searching never lowers it */
} puma_problem;

typedef struct {
    puma_macro macro; /* with the steps that are really flown */
    float value;
} puma_choice;

typedef struct puma puma;

/* Allocates all the memory that it will use. NULL if that is short or `problem` is out of range. */
puma *puma_create(const puma_problem *problem, int max_beliefs);
void puma_destroy(puma *search);

/* Begins afresh from a copy of `belief`. */
void puma_begin(puma *search, const void *belief, uint32_t seed);

/* Makes `refinements`, or stops when abt_clock_s() passes `deadline_s`, memory is full or nothing is left to
 * refine; at least one. Returns how many it made. */
int64_t puma_refine(puma *search, int64_t refinements, double deadline_s);

/* Lists up to `most` macro-actions: the best at the root, then the best at its weightiest belief, and so on.
 */
int puma_best_line(const puma *search, int most, puma_choice *line);

#endif
