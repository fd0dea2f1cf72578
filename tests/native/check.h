#ifndef TIERCEL_CHECK_H
#define TIERCEL_CHECK_H

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                                                     \
    ((condition) ? (void)0                                                                                   \
                 : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), exit(1)))

#define RUN(test) (test(), printf("ok %s\n", #test))

#endif
