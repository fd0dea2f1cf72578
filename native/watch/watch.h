/* MMPBD (He, Bachrach and Roy, 2010): a Gaussian mixture for each of several targets, and a search over
 * macro-actions for the flight that keeps them least uncertain. One thread may use a watch at a time. */
#ifndef TIERCEL_WATCH_H
#define TIERCEL_WATCH_H

#include <stdbool.h>
#include <stdint.h>

#include "api.h"

#endif
