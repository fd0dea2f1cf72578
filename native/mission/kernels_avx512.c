/* The kernels in AVX-512. Nothing here runs unless the CPU has it. */
#include "kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,avx512bw,avx512vl"))),                  \
                             apply_to = function)
#else
#pragma GCC target("avx512f,avx512dq,avx512bw,avx512vl")
#endif

#define LANES_AVX512
#define KERNELS mission_kernels_avx512
#include "kernels_body.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
