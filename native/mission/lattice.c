#include "lattice.h"

#include <stdlib.h>

#include "geometry.h"
#include "vehicle.h"

enum { MOST_NODES_ALONG = 640 };     /* in a larger region, the lattice covers the part around the vehicle */
static const float TIGHT_STEPS = 30; /* for a gap that needs a landmark first */
static const float LEAST_GAP_SIGMAS = 3;
static const float SIGHT_DISCOUNT = 0.3f, FULL_SIGHT = 0.02f; /* ways bend towards the belief */

/* Where the region's corners lie on one of the body's axes. */
static void span_of(const mission_settings *s, int axis, float *low, float *high)
{
    float along_x = axis ? -s->forward_y : s->forward_x, along_y = axis ? s->forward_x : s->forward_y;
    *low =
        fminf(s->low[0] * along_x, s->high[0] * along_x) + fminf(s->low[1] * along_y, s->high[1] * along_y);
    *high =
        fmaxf(s->low[0] * along_x, s->high[0] * along_x) + fmaxf(s->low[1] * along_y, s->high[1] * along_y);
}

bool lattice_init(lattice *l, const mission_model *model, const mission_kernels *kernels)
{
    int counts[2];
    for (int axis = 0; axis < 2; axis++) {
        float low, high;
        span_of(&model->settings, axis, &low, &high);
        counts[axis] = (int)clamp((high - low) / model->settings.speed + 3, 1, MOST_NODES_ALONG);
        counts[axis] += -counts[axis] & (TILE - 1);
    }
    *l = (lattice){.model = model, .kernels = kernels, .columns = counts[0], .rows = counts[1]};
    size_t nodes = (size_t)counts[0] * (size_t)counts[1];
    l->tiles[0] = calloc(nodes / SQUAD, sizeof(lattice_tile));
    l->tiles[1] = calloc(nodes / SQUAD, sizeof(lattice_tile));
    l->labels = calloc(nodes, sizeof *l->labels);
    l->heap = malloc((4 * nodes + 2) * sizeof *l->heap);
    l->settled = malloc(nodes * sizeof *l->settled);
    l->sights = calloc(nodes, sizeof *l->sights);
    return l->tiles[0] && l->tiles[1] && l->labels && l->heap && l->settled && l->sights;
}

void lattice_free(lattice *l)
{
    free(l->tiles[0]), free(l->tiles[1]), free(l->labels), free(l->heap), free(l->settled), free(l->sights);
}

static void resting_place(const mission_settings *s, const guide_vehicle *v, float place[2])
{
    float coast_s = s->travel_carry / (1 - s->velocity_carry);
    place[0] = v->x + coast_s * v->velocity_x, place[1] = v->y + coast_s * v->velocity_y;
}

static float on_axis(const mission_settings *s, int axis, float x, float y)
{
    return axis ? y * s->forward_x - x * s->forward_y : x * s->forward_x + y * s->forward_y;
}

void lattice_lay(lattice *l, const guide_vehicle *vehicle, float fix_precision)
{
    const mission_settings *s = &l->model->settings;
    float rest[2];
    resting_place(s, vehicle, rest);
    for (int axis = 0; axis < 2; axis++) {
        float low, high, at = on_axis(s, axis, rest[0], rest[1]),
                         last = (float)(axis ? l->rows : l->columns) - 1;
        span_of(s, axis, &low, &high);
        float before = ceilf((at - low) / s->speed), after = ceilf((high - at) / s->speed);
        l->first[axis] = at - s->speed * clamp(fminf(before, fmaxf(floorf(last / 2), last - after)), 0, last);
    }
    l->z = vehicle->z, l->fix_precision = fix_precision, l->laid++;
    l->top = (int)floorf(clamp((s->high[2] - l->z) / s->climb, -64, 64));
    l->bottom = (int)ceilf(clamp((s->low[2] - l->z) / s->climb, -64, (float)l->top));
}

int lattice_node(const lattice *l, float x, float y)
{
    const mission_settings *s = &l->model->settings;
    int column = (int)clamp((on_axis(s, 0, x, y) - l->first[0]) / s->speed + 0.5f, 0, (float)l->columns - 1);
    int row = (int)clamp((on_axis(s, 1, x, y) - l->first[1]) / s->speed + 0.5f, 0, (float)l->rows - 1);
    return row * l->columns + column;
}

int lattice_resting_node(const lattice *l, const guide_vehicle *vehicle)
{
    float rest[2];
    resting_place(&l->model->settings, vehicle, rest);
    return lattice_node(l, rest[0], rest[1]);
}

int lattice_level(const lattice *l, float z)
{
    return (int)floorf(clamp((z - l->z) / l->model->settings.climb + 0.5f, -64, 64));
}

void lattice_place(const lattice *l, int node, float place[2])
{
    const mission_settings *s = &l->model->settings;
    float ahead = l->first[0] + s->speed * (float)(node % l->columns);
    float left = l->first[1] + s->speed * (float)(node / l->columns);
    place[0] = ahead * s->forward_x - left * s->forward_y,
    place[1] = ahead * s->forward_y + left * s->forward_x;
}

int lattice_strides_between(const lattice *l, int one, int other)
{
    return abs(one % l->columns - other % l->columns) + abs(one / l->columns - other / l->columns);
}

static int stride_of(const lattice *l, int action)
{
    return (action < LEFT ? 1 : l->columns) * (action == FORWARD || action == LEFT ? 1 : -1);
}

static bool stays_inside(const lattice *l, int column, int row, int action)
{
    return action == FORWARD ? column + 1 < l->columns
           : action == LEFT  ? row + 1 < l->rows
                             : (action == BACKWARD ? column : row) > 0;
}

int lattice_neighbour(const lattice *l, int node, int action)
{
    return stays_inside(l, node % l->columns, node / l->columns, action) ? node + stride_of(l, action)
                                                                         : NO_NODE;
}

static const lattice_tile *tile_at(lattice *l, int column, int row, int level)
{
    lattice_tile *tile = &l->tiles[level != l->top][row / TILE * (l->columns / TILE) + column / TILE];
    if (tile->laid != l->laid || tile->level != level) {
        float corner[2];
        lattice_place(l, (row & -TILE) * l->columns + (column & -TILE), corner);
        l->kernels->gauge(l->model, corner, l->z + (float)level * l->model->settings.climb, tile);
        tile->laid = l->laid, tile->level = level;
    }
    return tile;
}

static int place_in_tile(int column, int row) { return (row & (TILE - 1)) * TILE + (column & (TILE - 1)); }

static inline float gap_from(lattice *l, int column, int row, int action, int level)
{
    if (!stays_inside(l, column, row, action))
        return -1e3f;
    column -= action == BACKWARD, row -= action == RIGHT;
    return tile_at(l, column, row, level)->gaps[action >= LEFT][place_in_tile(column, row)];
}

float lattice_gap(lattice *l, int node, int action, int level)
{
    return gap_from(l, node % l->columns, node / l->columns, action, level);
}

static void push(open_node *heap, int *size, open_node item)
{
    int at = ++*size;
    for (; at > 1 && heap[at / 2].cost > item.cost; at /= 2)
        heap[at] = heap[at / 2];
    heap[at] = item;
}

static int pop(open_node *heap, int *size)
{
    int node = heap[1].node, at = 1;
    open_node last = heap[(*size)--];
    for (int child; (child = 2 * at) <= *size; at = child) {
        child += heap[child + 1].cost < heap[child].cost;
        if (!(heap[child].cost < last.cost))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return node;
}

/* Dijkstra's search. Each node keeps the position variance of its cheapest way, which prices the next gap. */
void lattice_flood(lattice *l, flood_request request)
{
    const mission_settings *s = &l->model->settings;
    float least_variance = l->model->landmark_count ? s->landmark_variance : INFINITY;
    float least_gap = LEAST_GAP_SIGMAS * sqrtf(fminf(request.variance, least_variance)), sights = 0;
    int open = 0;
    l->labels[request.start] = (label){.flood = ++l->flooded, .variance = request.variance};
    l->settled_count = 0;
    for (push(l->heap, &open, (open_node){0, request.start}); open;) {
        int node = pop(l->heap, &open), column = node % l->columns, row = node / l->columns;
        label *from = &l->labels[node];
        if (from->settled)
            continue;
        from->settled = true, l->settled[l->settled_count++] = node;
        sights += l->sights[node];
        if (node == request.goal || (l->settled_count >= request.nodes && sights >= request.least_sights))
            return;
        vint fixed = all_int(tile_at(l, column, row, request.level)->fixed[place_in_tile(column, row)]);
        vfloat variance =
            variance_after_move(s, variance_after_fix(s, all(from->variance), all(l->fix_precision), fixed));
        vfloat gaps;
        for (int action = FORWARD; action <= RIGHT; action++)
            gaps[action - FORWARD] = gap_from(l, column, row, action, request.level);
        vfloat risks = vmin(risk_cost(s, gaps, vsqrt(variance)), all(TIGHT_STEPS));
        for (int action = FORWARD; action <= RIGHT && from->steps < UINT16_MAX; action++) {
            if (!(gaps[action - FORWARD] > least_gap))
                continue;
            int next = node + stride_of(l, action);
            label *to = &l->labels[next];
            float risk = risks[action - FORWARD], sight = l->sights[next];
            float cost = from->cost + 1 + risk - SIGHT_DISCOUNT * sight / (sight + FULL_SIGHT);
            if (to->flood == l->flooded && (to->settled || !(cost < to->cost)))
                continue;
            *to = (label){l->flooded,         cost,
                          from->risk + risk,  variance[0],
                          from->gain + sight, (uint16_t)(from->steps + 1),
                          (uint8_t)action,    false};
            push(l->heap, &open, (open_node){cost, next});
        }
    }
}

const label *lattice_label(const lattice *l, int node)
{
    const label *found = &l->labels[node];
    return found->flood == l->flooded && found->settled ? found : NULL;
}

void lattice_trace(const lattice *l, int node, uint8_t *actions)
{
    for (int step = l->labels[node].steps - 1; step >= 0; step--) {
        actions[step] = l->labels[node].arrival;
        node -= stride_of(l, actions[step]);
    }
}
