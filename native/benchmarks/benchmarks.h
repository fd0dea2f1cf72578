#ifndef TIERCEL_BENCHMARKS_H
#define TIERCEL_BENCHMARKS_H

#include "../mission/mission.h"
#include "../puma/pbd.h"
#include "api.h"

/* Advances `state` and returns 32 well-mixed bits. */
static inline uint32_t next_bits(uint32_t *state)
{
    uint32_t x = *state += 0x9e3779b9u;
    x = (x ^ x >> 16) * 0x7feb352du;
    x = (x ^ x >> 15) * 0x846ca68bu;
    return x ^ x >> 16;
}

static inline float next_unit(uint32_t *state) { return (float)(next_bits(state) >> 8) * 0x1p-24f; }

#endif
