/* Vector lanes from one source: 8 where LANES_AVX2 is defined, otherwise 4 in SSE2 or NEON.
 * Only exactly rounded operations are used, so every width gives the same bits. A mask lane is -1 or 0. */
#ifndef TIERCEL_LANES_H
#define TIERCEL_LANES_H

#include <stdbool.h>
#include <stdint.h>

#if defined(LANES_AVX2)
#include <immintrin.h>
#define LANES 8
#define LANES_MIN _mm256_min_ps
#define LANES_MAX _mm256_max_ps
#define LANES_SQRT _mm256_sqrt_ps
#define LANES_ANY(mask) _mm256_movemask_ps((vfloat)(mask))
#elif defined(__x86_64__)
#include <emmintrin.h>
#define LANES 4
#define LANES_MIN _mm_min_ps
#define LANES_MAX _mm_max_ps
#define LANES_SQRT _mm_sqrt_ps
#define LANES_ANY(mask) _mm_movemask_ps((vfloat)(mask))
#elif defined(__aarch64__)
#include <arm_neon.h>
#define LANES 4
#define LANES_MIN vminnmq_f32
#define LANES_MAX vmaxnmq_f32
#define LANES_SQRT vsqrtq_f32
#define LANES_ANY(mask) vmaxvq_u32((uint32x4_t)(mask))
#else
#error "tiercel needs x86-64 or arm64"
#endif

#define LANE_FN static inline __attribute__((always_inline))

typedef float vfloat __attribute__((vector_size(4 * LANES), may_alias, aligned(4)));
typedef int32_t vint __attribute__((vector_size(4 * LANES), may_alias, aligned(4)));
typedef uint32_t vuint __attribute__((vector_size(4 * LANES), may_alias, aligned(4)));

LANE_FN vfloat all(float value) { return value - (vfloat){0}; }
LANE_FN vint all_int(int32_t value) { return value + (vint){0}; }
LANE_FN bool any(vint mask) { return LANES_ANY(mask) != 0; }
LANE_FN vfloat vmin(vfloat a, vfloat b) { return LANES_MIN(a, b); }
LANE_FN vfloat vmax(vfloat a, vfloat b) { return LANES_MAX(a, b); }
LANE_FN vfloat vsqrt(vfloat a) { return LANES_SQRT(a); }
LANE_FN vfloat vabs(vfloat a) { return (vfloat)((vint)a & 0x7fffffff); }
LANE_FN vint pick_int(vint mask, vint yes, vint no) { return (mask & yes) | (~mask & no); }
LANE_FN vfloat pick(vint mask, vfloat yes, vfloat no) { return (vfloat)pick_int(mask, (vint)yes, (vint)no); }
LANE_FN vfloat only(vint mask, vfloat value) { return (vfloat)(mask & (vint)value); }
LANE_FN vfloat to_float(vint a) { return __builtin_convertvector(a, vfloat); }

/* A valid index below `count` whatever the value, NaN included. */
LANE_FN vint to_index(vfloat a, int count)
{
    return __builtin_convertvector(vmin(vmax(a, all(0)), all((float)(count - 1))), vint);
}

LANE_FN vuint mix(vuint x)
{
    x = (x ^ x >> 16) * 0x7feb352du;
    x = (x ^ x >> 15) * 0x846ca68bu;
    return x ^ x >> 16;
}

/* One byte of random bits as a uniform number in (-1, 1). */
LANE_FN vfloat signed_unit(vuint bits, int byte)
{
    return (to_float((vint)(bits >> 8 * byte & 255)) - 127.5f) * (1 / 128.0f);
}

/* Two bytes as a triangular stand-in for N(0, 1). */
LANE_FN vfloat bell(vuint bits, int half)
{
    return (signed_unit(bits, 2 * half) + signed_unit(bits, 2 * half + 1)) * 1.2247f;
}

/* sin(pi x) on [-1, 1], to 0.001. */
LANE_FN vfloat sin_pi(vfloat x)
{
    vfloat y = 4 * x * (1 - vabs(x));
    return y * (0.775f + 0.225f * vabs(y));
}

/* exp(x) for x <= 0, to 6%. */
LANE_FN vfloat rough_exp(vfloat x)
{
    return (vfloat) __builtin_convertvector(vmax(x, all(-60)) * 12102203.0f + 1065353216.0f, vint);
}

#endif
