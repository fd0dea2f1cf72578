/* The kernels in AVX2. Nothing here runs unless the CPU has it. */
#include "kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#else
#pragma GCC target("avx2")
#endif

#define LANES_AVX2
#define KERNELS mission_kernels_avx2
#include "kernels_body.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
