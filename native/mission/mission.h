/* Finding and following a ground target: include this for api.h. */
#include "shared.h"
