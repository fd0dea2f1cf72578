#include "atlas.h"

#include <stdlib.h>
#include <string.h>

/* Cells are fine in a hall, and grow to the coarse size before there are more than the usual number. */
static const float CELL_M = 0.06f, COARSE_CELL_M = 0.15f, USUAL_CELLS_ALONG = 400, MAX_CELLS_ALONG = 1400;
static const float HEIGHT_SLACK_M = 0.02f; /* a vehicle this far below a level still reads its plane */

static int cell_count(const atlas *a) { return a->cells.count[0] * a->cells.count[1]; }

bool atlas_init(atlas *a, const mission_settings *s)
{
    float length = fmaxf(s->high[0] - s->low[0], s->high[1] - s->low[1]);
    a->cells = grid_over(s, CELL_M, (int)clamp(length / COARSE_CELL_M, USUAL_CELLS_ALONG, MAX_CELLS_ALONG));
    for (int axis = 0; axis < 2; axis++)
        for (a->strip_shift[axis] = 0; (a->cells.count[axis] - 1) >> a->strip_shift[axis] >= TRACE_STRIPS;)
            a->strip_shift[axis]++;
    /* Planes begin at the heights that the vehicle flies at, so that each has just the boxes in its way. */
    float range = s->high[2] - s->low[2],
          spacing = s->climb * ceilf(range / s->climb / (ATLAS_MAX_PLANES - 1));
    a->lowest_z = s->level_z - spacing * ceilf((s->level_z - s->low[2]) / spacing) - HEIGHT_SLACK_M;
    a->planes_per_m = 1 / spacing;
    a->planes = 1 + (int)clamp((s->high[2] - a->lowest_z) / spacing, 0, ATLAS_MAX_PLANES - 1);
    a->boxes[0] = (atlas_box){.x = 1e6f, .top = -1e3f};
    a->landmarks[0][2] = 1e6f;
    a->rows = calloc((size_t)cell_count(a) * (ATLAS_LANDMARKS + 1), sizeof *a->rows);
    a->distances = calloc((size_t)cell_count(a), sizeof *a->distances);
    return a->rows && a->distances;
}

void atlas_free(atlas *a)
{
    free(a->rows);
    free(a->distances);
}

static cell_span box_cells(const atlas *a, const mission_settings *s, const mission_box *box)
{
    return cells_under(&a->cells, box, s->clearance + RISK_REACH_M);
}

static cell_span landmark_cells(const atlas *a, const mission_settings *s, const mission_landmark *tag)
{
    float depth = s->landmark_range / 2, aside = s->landmark_range * s->landmark_aside;
    float along_x = fabsf(s->forward_x), along_y = fabsf(s->forward_y);
    mission_box seen_from = {tag->x - depth * s->forward_x, tag->y - depth * s->forward_y,
                             depth * along_x + aside * along_y, depth * along_y + aside * along_x, 0};
    return cells_under(&a->cells, &seen_from, 0);
}

static void draw_box(atlas *a, const mission_settings *s, const mission_box *box, uint16_t row,
                     uint16_t *plane)
{
    const grid g = a->cells;
    const mission_box b = *box;
    cell_span span = box_cells(a, s, box);
    for (int y = span.first[1]; y <= span.last[1]; y++) {
        float dy = fabsf(cell_centre(&g, 1, y) - b.y) - b.half_y, *distances = a->distances + y * g.count[0];
        uint16_t *rows = plane + y * g.count[0];
        for (int x = span.first[0]; x <= span.last[0]; x++) {
            /* Boxes are grown with square corners, so the larger gap counts; the other breaks ties. */
            float dx = fabsf(cell_centre(&g, 0, x) - b.x) - b.half_x;
            float least = dx < dy ? dx : dy, distance = (dx < dy ? dy : dx) + 0.1f * (least + fabsf(least));
            rows[x] = distance < distances[x] ? row : rows[x];
            distances[x] = distance < distances[x] ? distance : distances[x];
        }
    }
}

/* Of the landmarks in view, the furthest: it is seen from the most heights. */
static void draw_landmark(atlas *a, const mission_settings *s, const mission_landmark *tag, uint16_t row,
                          uint16_t *plane)
{
    cell_span span = landmark_cells(a, s, tag);
    for (int y = span.first[1]; y <= span.last[1]; y++)
        for (int x = span.first[0]; x <= span.last[0]; x++) {
            int cell = y * a->cells.count[0] + x;
            float dx = tag->x - cell_centre(&a->cells, 0, x), dy = tag->y - cell_centre(&a->cells, 1, y);
            float depth = dx * s->forward_x + dy * s->forward_y,
                  aside = dy * s->forward_x - dx * s->forward_y;
            if (dx * tag->facing_x + dy * tag->facing_y < 0 && depth <= s->landmark_range &&
                fabsf(aside) < s->landmark_aside * depth && depth > a->distances[cell])
                plane[cell] = row, a->distances[cell] = depth;
        }
}

static uint16_t in_units(float length) { return (uint16_t)clamp(length / ATLAS_UNIT + 0.5f, 0, UINT16_MAX); }

void atlas_draw(atlas *a, const mission_settings *s, const mission_box *boxes, int box_count,
                const mission_landmark *landmarks, int landmark_count)
{
    size_t cells = (size_t)cell_count(a), plane_bytes = cells * sizeof *a->rows;
    for (size_t cell = 0; cell < cells; cell++)
        a->distances[cell] = INFINITY;
    for (int level = a->planes - 1, i = 0; level >= 0; level--) {
        uint16_t *plane = a->rows + (size_t)level * cells;
        if (level == a->planes - 1)
            memset(plane, 0, plane_bytes);
        else
            memcpy(plane, plane + cells, plane_bytes);
        float lowest_top = a->lowest_z + (float)level / a->planes_per_m - s->clearance - HEIGHT_SLACK_M;
        for (; i < box_count && (level == ATLAS_FLOOR || boxes[i].top >= lowest_top); i++) {
            const mission_box *box = &boxes[i];
            a->boxes[i + 1] =
                (atlas_box){box->x, box->y, in_units(box->half_x), in_units(box->half_y), box->top};
            draw_box(a, s, box, (uint16_t)(ROW_PITCH * (i + 1)), plane);
        }
    }

    uint16_t *plane = memset(a->rows + ATLAS_LANDMARKS * cells, 0, plane_bytes);
    memset(a->distances, 0, cells * sizeof *a->distances);
    a->landmarks_low_z = INFINITY, a->landmarks_high_z = -INFINITY;
    for (int i = 0; i < landmark_count; i++) {
        float reach = s->landmark_range * s->landmark_vertical + HEIGHT_SLACK_M;
        a->landmarks_low_z = fminf(a->landmarks_low_z, landmarks[i].z - reach);
        a->landmarks_high_z = fmaxf(a->landmarks_high_z, landmarks[i].z + reach);
        memcpy(a->landmarks[i + 1], &landmarks[i], sizeof *a->landmarks);
        draw_landmark(a, s, &landmarks[i], (uint16_t)(ROW_PITCH * (i + 1)), plane);
    }
}

static uint32_t strips_of(const atlas *a, cell_span span)
{
    uint32_t strips = 0;
    for (int axis = 0; axis < 2; axis++)
        for (int cell = span.first[axis]; cell <= span.last[axis]; cell++)
            strips |= 1u << (axis * TRACE_STRIPS + (cell >> a->strip_shift[axis]));
    return strips;
}

void atlas_trace_box(const atlas *a, const mission_settings *s, const mission_box *box, uint32_t *trace)
{
    uint32_t strips = strips_of(a, box_cells(a, s, box));
    trace[TRACE_AIR] |= strips, trace[TRACE_FLOOR] |= strips;
}

void atlas_trace_floor(const atlas *a, const mission_box *area, uint32_t *trace)
{
    trace[TRACE_FLOOR] |= strips_of(a, cells_under(&a->cells, area, 0));
}

void atlas_trace_landmark(const atlas *a, const mission_settings *s, const mission_landmark *tag,
                          uint32_t *trace)
{
    trace[TRACE_AIR] |= strips_of(a, landmark_cells(a, s, tag));
}

bool atlas_traces_meet(const void *one, const uint32_t *other)
{
    bool meet = false;
    for (int word = 0; word < ABT_TRACE_WORDS; word++) {
        uint32_t common = ((const uint32_t *)one)[word] & other[word];
        meet |= ((uint16_t)common != 0) & (common >> TRACE_STRIPS != 0);
    }
    return meet;
}
