"""Places a rectangle of fixed size over the most weight, in O(n log n).

The centres that cover one point form a box. A line sweeps those boxes along x, over a segment tree of their
edges in y. The tree is built a level at a time for all moments of the sweep, which makes it whole-array work.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from service.learning.tracks import Array


class Cover(NamedTuple):
    center_m: Array
    weight: float
    covered: NDArray[np.bool_]  # for each point


def best_cover(
    points_m: ArrayLike,
    weights: ArrayLike,
    size_m: ArrayLike,
    low_m: ArrayLike = -np.inf,
    high_m: ArrayLike = np.inf,
    grid_m: float | None = None,
) -> Cover:
    """The best axis-aligned rectangle, edges included, whose centre lies from `low_m` to `high_m`.

    Weights must not be negative. Of the best centres, it gives the one with the most margin.
    With `grid_m`, centres are whole multiples of that from `low_m`, which must be finite. If no weight is in
    reach, the centre is the allowed one nearest to the heaviest point.
    """
    points, values = np.asarray(points_m, float).reshape(-1, 2), np.asarray(weights, float)
    half, low, high = np.asarray(size_m, float) / 2, np.asarray(low_m, float), np.asarray(high_m, float)
    if values.shape != (len(points),) or not (np.isfinite(points).all() and np.isfinite(values).all()):
        raise ValueError("each point needs finite coordinates and one finite weight")
    if not ((values >= 0).all() and (half >= 0).all() and (low <= high).all()):
        raise ValueError("weights and sizes must not be negative, nor the bounds crossed")
    if grid_m is not None:
        origin, points, half = low, (points - low) / grid_m, half / grid_m
        low, high = np.zeros(2), np.floor((high - low) / grid_m + 1e-9)
    starts, ends = np.maximum(points - half, low), np.minimum(points + half, high)
    if grid_m is not None:
        starts, ends = np.ceil(starts), np.floor(ends)
    useful = (starts <= ends).all(axis=1) & (values > 0)
    if useful.any():
        corner = _deepest_corner(starts[useful], ends[useful], values[useful])
        held = useful & ((starts <= corner) & (corner <= ends)).all(axis=1)
        center = (starts[held].max(axis=0) + ends[held].min(axis=0)) / 2
    else:
        center = np.clip(points[values.argmax()] if len(points) else np.zeros(2), low, high)
    if grid_m is not None:
        center = center.round()
    covered = ((starts <= center) & (center <= ends)).all(axis=1)
    return Cover(
        center if grid_m is None else origin + center * grid_m, float(values[covered].sum()), covered
    )


def _deepest_corner(starts: Array, ends: Array, weights: Array) -> Array:
    """A point in the heaviest overlap of closed boxes."""
    count = len(weights)
    edges = np.concatenate([starts, ends])
    x_order, y_order = np.argsort(edges.T, kind="stable")  # at a tie, boxes open before others close
    x_ranks, y_ranks = np.argsort(x_order), np.argsort(y_order)
    # A box puts +w on the leaf of its lower edge and -w on that of its upper, so depth is a prefix sum.
    # The -w comes first and goes last, so that no moment between the two looks deeper than it is.
    opens, closes = 2 * x_ranks[:count], 2 * x_ranks[count:]
    moments = np.concatenate([opens, opens + 1, closes, closes + 1])
    nodes = np.concatenate([y_ranks[count:], y_ranks[:count], y_ranks[:count], y_ranks[count:]])
    sums = np.concatenate([-weights, weights, np.zeros(2 * count)])
    peaks = np.maximum(sums, 0.0)
    places = np.arange(4 * count)
    for _ in range((2 * count - 1).bit_length()):
        order = np.argsort((nodes >> 1) * len(places) + moments, kind="stable")  # merges sorted runs
        nodes, moments, sums, peaks = nodes[order], moments[order], sums[order], peaks[order]
        # Each child's latest state. Every node ends empty, so reaching into another's run reads zeros.
        is_right = (nodes & 1).astype(bool)
        left = np.maximum.accumulate(np.where(is_right, -1, places))
        right = np.maximum.accumulate(np.where(is_right, places, -1))
        sums, peaks = sums[left] + sums[right], np.maximum(peaks[left], sums[left] + peaks[right])
        nodes >>= 1
    x = edges[x_order[moments[peaks.argmax()] // 2], 0]
    crossed = weights * ((starts[:, 0] <= x) & (x <= ends[:, 0]))
    depths = np.concatenate([crossed, -crossed])[y_order].cumsum()
    return np.array([x, edges[y_order[depths.argmax()], 1]])
