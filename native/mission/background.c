/* Searches in a thread of low priority. It never takes Python's lock, so starving it delays nothing else. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "mission.h"

enum { NICENESS = 10 };

typedef struct {
    mission *m;
    int committed;
    int64_t episodes;
    double budget_s;
} job;

static void *work(void *argument)
{
    const job *j = argument;
    id_t thread = (id_t)gettid(); /* on Linux, a priority belongs to one thread */
    setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + NICENESS);
    mission_search(j->m, j->committed, j->episodes, j->budget_s);
    return NULL;
}

void mission_search_gently(mission *m, int committed, int64_t episodes, double budget_s)
{
    job j = {m, committed, episodes, budget_s};
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, &j) == 0)
        pthread_join(thread, NULL);
    else
        mission_search(m, committed, episodes, budget_s);
}
