import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.learning.covering import best_cover

WHOLE = st.integers(-6, 6)  # small whole numbers give many ties and touching edges


def weight_at(center, points, weights, size):
    return weights[(abs(points - center) <= np.divide(size, 2) + 1e-12).all(axis=1)].sum()


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(WHOLE, WHOLE, st.integers(0, 9)), max_size=25),
    st.tuples(st.integers(0, 4), st.integers(0, 4)),
    st.tuples(WHOLE, WHOLE),
    st.tuples(st.integers(0, 9), st.integers(0, 9)),
    st.sampled_from([None, 1.0, 2.0]),
)
def test_matches_brute_force_within_bounds(rows, half, low, reach, grid):
    rows = np.array(rows, float).reshape(-1, 3)
    points, weights, size, high = rows[:, :2], rows[:, 2], np.multiply(half, 2), np.add(low, reach)
    cover = best_cover(points, weights, size, low, high, grid)
    centers = list(
        itertools.product(*(range(a, b + 1, int(grid or 1)) for a, b in zip(low, high, strict=True)))
    )
    assert cover.weight == max(weight_at(center, points, weights, size) for center in centers)
    assert cover.weight == weight_at(cover.center_m, points, weights, size) == weights[cover.covered].sum()
    assert (low <= cover.center_m).all() and (cover.center_m <= high).all()
    assert grid is None or tuple(cover.center_m) in centers


@pytest.mark.parametrize("count", [1, 2, 33, 64])
def test_matches_brute_force_without_bounds(count):
    rng = np.random.default_rng(count)
    points, weights, size = rng.normal(size=(count, 2)), rng.random(count), np.array([0.9, 0.5])
    best = max(weight_at(c, points, weights, size) for c in itertools.product(*(points + size / 2).T))
    cover = best_cover(points, weights, size)
    assert cover.weight == pytest.approx(best)
    assert weight_at(cover.center_m, points, weights, size) == pytest.approx(best)


def test_leaves_the_most_margin():
    assert best_cover([[0, 0], [1, 0.5]], [1, 3], (4, 4)).center_m.tolist() == [0.5, 0.25]


def test_leans_towards_weight_that_is_out_of_reach():
    cover = best_cover([[9, 0.5], [-9, 0]], [2, 1], (1, 1), (-1, -1), (1, 1))
    assert (cover.center_m.tolist(), cover.weight) == ([1, 0.5], 0)


@pytest.mark.parametrize(("point", "weight"), [([0, np.nan], 1), ([0, 0], -1), ([0, 0], np.inf)])
def test_refuses_what_it_cannot_order(point, weight):
    with pytest.raises(ValueError, match="weight"):
        best_cover([point], [weight], (1, 1))
