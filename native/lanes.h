/* Vector lanes from one source: 16 with LANES_AVX512, 8 with LANES_AVX2, otherwise 4 in SSE2 or NEON.
 * Only exactly rounded operations are used, so every width gives the same bits. A mask lane is -1 or 0. */
#ifndef TIERCEL_LANES_H
#define TIERCEL_LANES_H

#include <stdbool.h>
#include <stdint.h>

/* LANES_QUADS(quad, i) joins quad(i), quad(i + 4) and so on; the ZIPs interleave within each four lanes. */
#if defined(LANES_AVX512)
#include <immintrin.h>
#define LANES 16
#define LANES_MIN _mm512_min_ps
#define LANES_MAX _mm512_max_ps
#define LANES_SQRT _mm512_sqrt_ps
#define LANES_ANY(mask) _mm512_movepi32_mask((__m512i)(mask))
#define LANES_QUADS(quad, i)                                                                                 \
    _mm512_insertf32x4(                                                                                      \
        _mm512_insertf32x4(_mm512_insertf32x4(_mm512_castps128_ps512(quad(i)), quad(i + 4), 1), quad(i + 8), \
                           2),                                                                               \
        quad(i + 12), 3)
#define LANES_ZIP_LOW _mm512_unpacklo_ps
#define LANES_ZIP_HIGH _mm512_unpackhi_ps
#elif defined(LANES_AVX2)
#include <immintrin.h>
#define LANES 8
#define LANES_MIN _mm256_min_ps
#define LANES_MAX _mm256_max_ps
#define LANES_SQRT _mm256_sqrt_ps
#define LANES_ANY(mask) _mm256_movemask_ps((vfloat)(mask))
#define LANES_QUADS(quad, i) _mm256_set_m128(quad(i + 4), quad(i))
#define LANES_ZIP_LOW _mm256_unpacklo_ps
#define LANES_ZIP_HIGH _mm256_unpackhi_ps
#elif defined(__x86_64__)
#include <emmintrin.h>
#define LANES 4
#define LANES_MIN _mm_min_ps
#define LANES_MAX _mm_max_ps
#define LANES_SQRT _mm_sqrt_ps
#define LANES_ANY(mask) _mm_movemask_ps((vfloat)(mask))
#define LANES_QUADS(quad, i) quad(i)
#define LANES_ZIP_LOW _mm_unpacklo_ps
#define LANES_ZIP_HIGH _mm_unpackhi_ps
#elif defined(__aarch64__)
#include <arm_neon.h>
#define LANES 4
#define LANES_MIN vminnmq_f32
#define LANES_MAX vmaxnmq_f32
#define LANES_SQRT vsqrtq_f32
#define LANES_ANY(mask) vmaxvq_u32((uint32x4_t)(mask))
#define LANES_QUADS(quad, i) quad(i)
#define LANES_ZIP_LOW vzip1q_f32
#define LANES_ZIP_HIGH vzip2q_f32
#else
#error "tiercel needs x86-64 or arm64"
#endif

#define LANE_FN static inline __attribute__((always_inline))

typedef float vfloat __attribute__((vector_size(4 * LANES), may_alias));
typedef int32_t vint __attribute__((vector_size(4 * LANES), may_alias));
typedef uint32_t vuint __attribute__((vector_size(4 * LANES), may_alias));

LANE_FN vfloat all(float value) { return value - (vfloat){0}; }
LANE_FN vint all_int(int32_t value) { return value + (vint){0}; }
LANE_FN bool any(vint mask) { return LANES_ANY(mask) != 0; }
LANE_FN vfloat vmin(vfloat a, vfloat b) { return LANES_MIN(a, b); }
LANE_FN vfloat vmax(vfloat a, vfloat b) { return LANES_MAX(a, b); }
LANE_FN vfloat vsqrt(vfloat a) { return LANES_SQRT(a); }
LANE_FN vfloat vabs(vfloat a) { return (vfloat)((vint)a & 0x7fffffff); }
LANE_FN vfloat with_sign(float size, vfloat of) { return (vfloat)((vint)all(size) | ((vint)of & INT32_MIN)); }
LANE_FN vint pick_int(vint mask, vint yes, vint no) { return (mask & yes) | (~mask & no); }
LANE_FN vfloat pick(vint mask, vfloat yes, vfloat no) { return (vfloat)pick_int(mask, (vint)yes, (vint)no); }
LANE_FN vfloat only(vint mask, vfloat value) { return (vfloat)(mask & (vint)value); }
LANE_FN vfloat to_float(vint a) { return __builtin_convertvector(a, vfloat); }

/* A valid index below `count` whatever the value, NaN included. */
LANE_FN vint to_index(vfloat a, int count)
{
    return __builtin_convertvector(vmin(vmax(a, all(0)), all((float)(count - 1))), vint);
}

typedef float quad __attribute__((vector_size(16), may_alias, aligned(4)));

typedef struct {
    vfloat a, b, c, d;
} vquad;

/* Each lane's row of a table of four floats. `index`, or `rows[index]` if `indirect`, is the row's number
 * times ROW_PITCH, which suits x86's addressing. Rows and a transpose beat gathers, which NEON lacks anyway.
 */
LANE_FN vquad load_rows(const void *table, bool indirect, const uint16_t *rows, const vint *index)
{
    /* Volatile, or the compiler takes each lane out with shuffles rather than a load. */
    const volatile uint32_t *at = (const volatile uint32_t *)index;
#define ROW(i) *(const quad *)((const uint64_t *)table + (indirect ? rows[at[i]] : at[i]))
    vfloat r0 = LANES_QUADS(ROW, 0), r1 = LANES_QUADS(ROW, 1), r2 = LANES_QUADS(ROW, 2),
           r3 = LANES_QUADS(ROW, 3);
#undef ROW
    vfloat low02 = LANES_ZIP_LOW(r0, r2), low13 = LANES_ZIP_LOW(r1, r3);
    vfloat high02 = LANES_ZIP_HIGH(r0, r2), high13 = LANES_ZIP_HIGH(r1, r3);
    return (vquad){LANES_ZIP_LOW(low02, low13), LANES_ZIP_HIGH(low02, low13), LANES_ZIP_LOW(high02, high13),
                   LANES_ZIP_HIGH(high02, high13)};
}

/* The table must have three spare bytes at its end. */
LANE_FN vint load_bytes(const uint8_t *table, vint index)
{
#if defined(LANES_AVX512)
    return (vint)_mm512_i32gather_epi32((__m512i)index, table, 1) & 255;
#elif defined(LANES_AVX2)
    return (vint)_mm256_i32gather_epi32((const int *)table, (__m256i)index, 1) & 255;
#else
    return (vint){table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
#endif
}

LANE_FN uint32_t sum_lanes(vuint a)
{
    uint32_t sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += a[lane];
    return sum;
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
