/* The ISRS planners under the sanitizers, at the limits of size, with readings that mean nothing. */
#include <math.h>

#include "benchmarks/isrs_route.h"
#include "check.h"

static isrs_layout scattered(int size, int rocks, uint32_t seed)
{
    isrs_layout layout = {.size = size, .rocks = rocks, .half_efficiency_distance = 2, .discount = 0.99f};
    for (int i = 0; i < rocks; i++) {
        layout.rock_x[i] = i % size, layout.rock_y[i] = size - 1 - i / size;
        layout.beacon_x[i] = (int)(next_bits(&seed) >> 1) % size;
        layout.beacon_y[i] = (int)(next_bits(&seed) >> 1) % size;
    }
    return layout;
}

static void every_action_is_legal(void)
{
    const int sizes[] = {1, 3, ISRS_MAX_SIZE}, rocks[] = {1, 4, ISRS_MAX_ROCKS};
    uint32_t seed = 1;
    for (int i = 0; i < 3; i++)
        for (int planner = ISRS_PUMA; planner <= ISRS_NAIVE; planner++) {
            isrs_layout layout = scattered(sizes[i], rocks[i], seed);
            isrs *rover = isrs_create(&layout, planner, i < 2, seed);
            for (int step = 0, x = 0; step < 20; step++) {
                isrs_think(rover, 20);
                int action = isrs_action(rover);
                x += (action == ROVER_EAST) - (action == ROVER_WEST);
                if (x == layout.size)
                    break;
                CHECK(isrs_update(rover, action, next_bits(&seed)));
            }
            isrs_destroy(rover);
        }
}

/* Walks the route as the policy that it stands for. */
static float walked(const isrs_map *map, const isrs_belief *b, uint32_t good)
{
    int x = b->x, y = b->y, steps = 0;
    uint32_t checked = 0;
    float total = 0;
    for (int i = 0; i < b->route.count; i++) {
        int stop = b->route.stops[i];
        if (stop < ISRS_BEACON && (checked & ~good) >> stop & 1)
            continue;
        steps += abs(map->x[stop] - x) + abs(map->y[stop] - y);
        x = map->x[stop], y = map->y[stop];
        if (stop >= ISRS_BEACON)
            checked |= 1u << (stop - ISRS_BEACON);
        else
            total += powf(0.99f, (float)steps++) * (good >> stop & 1 ? 10 : -10);
    }
    return total + 5 * powf(0.99f, (float)(steps + map->size - 1 - x));
}

static void the_leaf_value_is_what_its_route_earns(void)
{
    enum { ROCKS = 10 };
    static isrs_map map;
    for (uint32_t trial = 0; trial < 6; trial++) {
        uint32_t seed = trial;
        isrs_layout layout = scattered(7, ROCKS, seed);
        isrs_belief b = {0};
        for (int i = 0; i < ROCKS; i++)
            b.chance[i] = i < 2 ? (float)i : next_unit(&seed);
        isrs_map_fill(&map, &layout, true);
        isrs_route_improve(&map, &b, 3, &seed);
        double mean = 0;
        for (uint32_t good = 0; good < 1 << ROCKS; good++) {
            double chance = 1;
            for (int i = 0; i < ROCKS; i++)
                chance *= good >> i & 1 ? b.chance[i] : 1 - b.chance[i];
            mean += chance * walked(&map, &b, good);
        }
        CHECK(b.route.count > 8 && fabs(mean - b.value) < 1e-3);
    }
}

int main(void)
{
    RUN(every_action_is_legal);
    RUN(the_leaf_value_is_what_its_route_earns);
}
