/* The kernels in the vectors that every CPU of the architecture has: SSE2 or NEON. */
#define KERNELS mission_kernels_base
#include "kernels_body.h"
