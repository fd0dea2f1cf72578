/* What the beliefs are expected to become along a flight, before any sighting is known. */
#ifndef TIERCEL_WATCH_FORECAST_H
#define TIERCEL_WATCH_FORECAST_H

#include "model.h"

void watch_copy_outlook(const watch *w, outlook *to, const outlook *from);
float watch_steps_between(const watch *w, watch_point from, watch_point to);

/* The mean of the modes that may still be confused; returns their weight. */
float watch_open_mean(const mixture *belief, watch_point *mean);
float watch_expected_trace(const watch *w, int target, const mixture *belief);

/* One step towards `aim`. Returns its cost. */
float watch_forecast_step(const watch *w, outlook *o, watch_point aim);

/* The beliefs that a forecast may end in: each target is seen in one of its modes, or is not seen. */
int watch_count_outcomes(const watch *w, const outlook *forecast);
float watch_draw_outcome(const watch *w, const outlook *forecast, int index, uint32_t seed, outlook *drawn);

#endif
