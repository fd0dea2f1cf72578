/* Points, moves and boxes in vector lanes, and look-ups in the atlas. */
#include "../lanes.h"
#include "model.h"

typedef struct {
    vfloat x, y;
} vpoint;

typedef struct {
    vpoint at, half;
    vfloat top;
} vbox;

typedef struct {
    vpoint middle, half;
} vsegment;

LANE_FN vpoint plus(vpoint a, vpoint b) { return (vpoint){a.x + b.x, a.y + b.y}; }
LANE_FN vpoint minus(vpoint a, vpoint b) { return (vpoint){a.x - b.x, a.y - b.y}; }
LANE_FN vpoint times(vpoint a, vfloat k) { return (vpoint){a.x * k, a.y * k}; }
LANE_FN vpoint pick_point(vint m, vpoint a, vpoint b)
{
    return (vpoint){pick(m, a.x, b.x), pick(m, a.y, b.y)};
}
LANE_FN vfloat inverse_length(vpoint a) { return 1 / vsqrt(a.x * a.x + a.y * a.y + 1e-12f); }

/* x ahead, y to the left. */
LANE_FN vpoint to_body(const mission_settings *s, vpoint a)
{
    return (vpoint){a.x * s->forward_x + a.y * s->forward_y, a.y * s->forward_x - a.x * s->forward_y};
}

LANE_FN vsegment segment_from(vpoint from, vpoint move)
{
    vpoint half = times(move, all(0.5f));
    return (vsegment){plus(from, half), half};
}

LANE_FN vbox all_box(const mission_box *box)
{
    return (vbox){{all(box->x), all(box->y)}, {all(box->half_x), all(box->half_y)}, all(box->top)};
}

LANE_FN vbox grown(vbox box, vfloat by)
{
    return (vbox){box.at, {box.half.x + by, box.half.y + by}, box.top + by};
}

/* How far the box could be grown before it covered the point. */
LANE_FN vfloat room_at(vbox box, vpoint at)
{
    return vmax(vabs(at.x - box.at.x) - box.half.x, vabs(at.y - box.at.y) - box.half.y);
}

/* The gaps on the three separating axes; `across` is scaled by the length of the segment's half. */
typedef struct {
    vfloat x, y, across;
} vgaps;

LANE_FN vgaps gaps_between(vbox box, vsegment line)
{
    vpoint offset = minus(line.middle, box.at), span = {vabs(line.half.x), vabs(line.half.y)};
    return (vgaps){vabs(offset.x) - span.x - box.half.x, vabs(offset.y) - span.y - box.half.y,
                   vabs(offset.x * line.half.y - offset.y * line.half.x) - box.half.x * span.y -
                       box.half.y * span.x};
}

LANE_FN vint crosses(vbox box, vsegment line)
{
    vgaps gaps = gaps_between(box, line);
    return vmax(vmax(gaps.x, gaps.y), gaps.across) <= 0;
}

typedef struct {
    vint column, row, index;
} vcell;

LANE_FN vcell cell_at(const grid *g, vpoint at)
{
    vint column = to_index((at.x - g->low[0]) * g->per_m[0], g->count[0]);
    vint row = to_index((at.y - g->low[1]) * g->per_m[1], g->count[1]);
    return (vcell){column, row, row * g->count[0] + column};
}

/* The one way into the atlas, so that `trace` misses nothing that the `reading` lanes read. */
LANE_FN vint atlas_index(const mission_model *model, vint plane, vpoint at, vint reading, vuint *trace)
{
    const atlas *a = &model->atlas;
    vcell cell = cell_at(&a->cells, at);
    if (model->settings.indexed)
        *trace |=
            (vuint)reading & ((vuint)all_int(1) << (vuint)(cell.column >> a->strip_shift[0]) |
                              (vuint)all_int(1 << TRACE_STRIPS) << (vuint)(cell.row >> a->strip_shift[1]));
    return plane * (a->cells.count[0] * a->cells.count[1]) + cell.index;
}

LANE_FN vbox box_at(const mission_model *model, const vint *index)
{
    vquad row = load_rows(model->atlas.boxes, true, model->atlas.rows, index);
    vint half_x = (vint)row.c & 0xffff, half_y = (vint)((vuint)row.c >> 16);
    return (vbox){{row.a, row.b}, {to_float(half_x) * ATLAS_UNIT, to_float(half_y) * ATLAS_UNIT}, row.d};
}

LANE_FN vbox nearest_box(const mission_model *model, vint plane, vpoint at, vint reading, vuint *trace)
{
    vint index = atlas_index(model, plane, at, reading, trace);
    return box_at(model, &index);
}

LANE_FN vint plane_at(const atlas *a, vfloat z)
{
    return to_index((z - a->lowest_z) * a->planes_per_m, a->planes);
}
