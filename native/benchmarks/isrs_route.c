#include "isrs_route.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MENDED_STOPS = 3, MENDING_REACH = 8, SHAKEN_ROCKS = 3 };
static const float LEAST_GAIN = 1.00001f; /* as a ratio, and above rounding, so that improving ends */

static inline int rock_of(int stop) { return stop % ISRS_BEACON; }

void isrs_map_fill(isrs_map *m, const isrs_layout *layout, bool visits_beacons)
{
    *m = (isrs_map){.size = layout->size, .rocks = layout->rocks, .visits_beacons = visits_beacons};
    for (int i = 0; i < m->rocks; i++) {
        m->x[i] = layout->rock_x[i], m->x[ISRS_BEACON + i] = layout->beacon_x[i];
        m->y[i] = layout->rock_y[i], m->y[ISRS_BEACON + i] = layout->beacon_y[i];
    }
    for (int steps = 0; steps <= 2 * ISRS_MAX_SIZE; steps++)
        m->discount[steps] = powf(layout->discount, (float)steps);
    for (int a = 0; a < ISRS_STOPS; a++)
        for (int b = 0; b < ISRS_STOPS; b++)
            m->leg_discount[a][b] = m->discount[abs(m->x[a] - m->x[b]) + abs(m->y[a] - m->y[b])];
}

static inline float exit_value(const isrs_map *m, int x)
{
    return ISRS_EXIT_PRIZE * m->discount[m->size - 1 - x];
}

static float value_of(const isrs_map *m, const isrs_belief *b, const isrs_route *r)
{
    float made[ISRS_ROUTE_STOPS], worth[ISRS_ROUTE_STOPS]; /* a stop's chance, and the value on reaching it */
    uint64_t passed = 0;
    for (int i = 0; i < r->count; i++) {
        int stop = r->stops[i];
        bool beacon = stop >= ISRS_BEACON, checked = !beacon && passed >> (ISRS_BEACON + stop) & 1;
        made[i] = checked ? b->chance[stop] : 1;
        worth[i] = beacon ? 0 : checked ? ISRS_PRIZE : ISRS_PRIZE * (2 * b->chance[stop] - 1);
        passed |= (uint64_t)1 << stop;
    }
    for (int i = r->count - 1; i >= 0; i--) {
        int stop = r->stops[i];
        float onward = 0, all_skipped = 1;
        for (int next = i + 1; next < r->count && all_skipped > 0; next++) {
            onward += all_skipped * made[next] * m->leg_discount[stop][r->stops[next]] * worth[next];
            all_skipped *= 1 - made[next];
        }
        onward += all_skipped * exit_value(m, m->x[stop]);
        worth[i] += stop < ISRS_BEACON ? m->discount[1] * onward : onward;
    }
    if (r->count == 0)
        return exit_value(m, b->x);
    return m->discount[abs(m->x[r->stops[0]] - b->x) + abs(m->y[r->stops[0]] - b->y)] * worth[0];
}

/* A full route loses its last stop. */
static isrs_route with_stop(isrs_route r, int at, int stop)
{
    if (at >= ISRS_ROUTE_STOPS)
        return r;
    r.count += r.count < ISRS_ROUTE_STOPS;
    memmove(r.stops + at + 1, r.stops + at, (size_t)(r.count - 1 - at));
    r.stops[at] = (uint8_t)stop;
    return r;
}

static inline uint64_t bit(int stop) { return (uint64_t)1 << stop; }
static inline uint64_t both_stops(int rock) { return bit(rock) | bit(ISRS_BEACON + rock); }

static isrs_route without(isrs_route r, uint64_t stops)
{
    isrs_route kept = {0};
    for (int i = 0; i < r.count; i++)
        if (!(stops & bit(r.stops[i])))
            kept.stops[kept.count++] = r.stops[i];
    return kept;
}

static void consider(const isrs_map *m, isrs_belief *b, isrs_route r)
{
    float value = value_of(m, b, &r);
    if (value > b->value * (b->value > 0 ? LEAST_GAIN : 1))
        b->route = r, b->value = value;
}

static void adopt(const isrs_map *m, isrs_belief *b, isrs_route r)
{
    b->route = r;
    b->value = value_of(m, b, &r);
}

/* Tries a rock everywhere: left out, sampled on trust, and after its beacon. */
static void place_rock(const isrs_map *m, isrs_belief *b, int rock, bool with_beacon)
{
    isrs_route rest = without(b->route, both_stops(rock));
    if (rest.count < b->route.count)
        consider(m, b, rest);
    for (int at = 0; at <= rest.count; at++) {
        isrs_route visited = with_stop(rest, at, rock);
        if (b->chance[rock] > 0.5f)
            consider(m, b, visited);
        for (int before = 0; with_beacon && isrs_in_doubt(b->chance[rock]) && before <= at; before++)
            consider(m, b, with_stop(visited, before, ISRS_BEACON + rock));
    }
}

static void move_stop(const isrs_map *m, isrs_belief *b, int from)
{
    int stop = b->route.stops[from];
    isrs_route rest = without(b->route, bit(stop));
    for (int at = 0; at <= rest.count && at < MENDING_REACH; at++) {
        if (at != from)
            consider(m, b, with_stop(rest, at, stop));
        if (at < rest.count && rest.stops[at] == stop - ISRS_BEACON)
            break; /* a beacon is no use after its rock */
    }
}

void isrs_route_mend(const isrs_map *m, isrs_belief *b)
{
    uint64_t pointless = 0, on_route = 0;
    for (int i = 0; i < b->route.count; i++) {
        int rock = rock_of(b->route.stops[i]);
        on_route |= bit(b->route.stops[i]);
        if (!isrs_in_doubt(b->chance[rock]))
            pointless |= b->chance[rock] > 0.5f ? bit(ISRS_BEACON + rock) : both_stops(rock);
    }
    adopt(m, b, without(b->route, pointless));
    for (int rock = 0; rock < m->rocks; rock++) {
        bool likely = b->chance[rock] > 0.55f, on_trust = (on_route & both_stops(rock)) == bit(rock);
        if (on_route & bit(rock) && b->chance[rock] < 0.5f && isrs_in_doubt(b->chance[rock]))
            place_rock(m, b, rock, on_trust && m->visits_beacons);
        else if (likely && !on_trust)
            place_rock(m, b, rock, false);
    }
    for (int i = 0; i < b->route.count && i < MENDED_STOPS; i++)
        move_stop(m, b, i);
}

static void descend(const isrs_map *m, isrs_belief *b, uint32_t *seed)
{
    int first = (int)(next_bits(seed) >> 1) % m->rocks;
    for (int turn = 0, unchanged = 0; unchanged < m->rocks; turn++) {
        float before = b->value;
        place_rock(m, b, (first + turn) % m->rocks, m->visits_beacons);
        unchanged = b->value > before ? 1 : unchanged + 1;
    }
}

/* Takes some rocks out and puts one in near the front, where the discount makes it matter. */
static isrs_route shaken(const isrs_map *m, const isrs_belief *b, uint32_t *seed)
{
    isrs_route r = b->route;
    for (int i = 0; i < SHAKEN_ROCKS && r.count > 0; i++)
        r = without(r, both_stops(rock_of(r.stops[next_bits(seed) % r.count])));
    int rock = (int)(next_bits(seed) >> 1) % m->rocks;
    r = without(r, both_stops(rock));
    bool check = m->visits_beacons && isrs_in_doubt(b->chance[rock]);
    if (check || b->chance[rock] > 0.5f)
        r = with_stop(r, (int)(next_bits(seed) % (r.count / 2u + 1)), rock);
    return check ? with_stop(r, 0, ISRS_BEACON + rock) : r;
}

void isrs_route_improve(const isrs_map *m, isrs_belief *b, int shakes, uint32_t *seed)
{
    isrs_route_mend(m, b);
    if (m->rocks == 0)
        return;
    descend(m, b, seed);
    for (int i = 0; i < shakes; i++) {
        isrs_belief other = *b;
        adopt(m, &other, shaken(m, b, seed));
        descend(m, &other, seed);
        consider(m, b, other.route);
    }
}
