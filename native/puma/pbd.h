/* Posterior belief distributions (He, Brunskill and Roy, 2011) for x' = Gx + shift + N(0, R), z = Hx + N(0,
 * Q).
 *
 * The covariance after a run of readings does not depend on what they say, and the mean is itself Gaussian,
 * so a search can draw the belief at the end of a macro-action without drawing any readings. Nothing here
 * allocates or keeps state. */
#ifndef TIERCEL_PBD_H
#define TIERCEL_PBD_H

#include "api.h"

#endif
