"""PBD in C against a plain Kalman filter, Monte Carlo and Bayes; and where the talk's formulas go wrong."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.linalg import inv, norm
from pytest import approx

from native._kernels import ffi, lib
from tests.native.kalman import (
    System,
    factored_covariance,
    filtered_means,
    kalman_covariance,
    kalman_step,
    planar_target,
    random_covariance,
    random_system,
)

examples = settings(max_examples=40, deadline=None, derandomize=True)
rngs, sizes = st.integers(0, 2**32).map(np.random.default_rng), st.integers(1, 4)
UNEQUAL = planar_target((0.05, 0.5))


def packed(matrix):
    """NaN fills the part that must not be read."""
    full = np.full((4, 4), np.nan)
    full[: len(matrix), : np.shape(matrix)[1]] = matrix
    return [full.tolist()]


def unpacked(matrix, size):
    return np.array([list(row) for row in matrix.at])[:size, :size]


def belief_of(mean, covariance):
    return ffi.new("pbd_belief *", [len(mean), list(mean), packed(covariance)])


def moments(belief):
    size = belief.size
    return (
        np.array(list(belief.mean))[:size],
        unpacked(belief.covariance, size),
        unpacked(belief.spread, size),
    )


def motion_of(s):
    return ffi.new("pbd_motion *", [packed(s.G), packed(s.R), list(s.shift)])


def sensor_of(s):
    return ffi.new("pbd_sensor *", [len(s.Q), packed(s.H), packed(s.Q)])


def forecast(systems, mean, covariance):
    belief = belief_of(mean, covariance)
    for system in systems:
        lib.pbd_move(belief, motion_of(system))
        lib.pbd_expect(belief, sensor_of(system))
    return belief


def composed_covariance(systems, covariance):
    steps = [lib.pbd_transfer_step(len(s.G), motion_of(s), sensor_of(s)) for s in systems]
    whole = reduce(
        lambda first, then: lib.pbd_transfer_join(ffi.addressof(first), ffi.addressof(then)), steps
    )
    result = lib.pbd_transfer_apply(ffi.addressof(whole), ffi.new("pbd_matrix *", packed(covariance)))
    return unpacked(result, len(covariance))


def error(found, right):
    return norm(found - right) / norm(right)


@examples
@given(rngs, sizes, st.lists(st.integers(0, 4), min_size=1, max_size=3))
def test_every_form_gives_the_kalman_covariance(rng, size, readings):
    systems, start = [random_system(rng, size, count) for count in readings], random_covariance(rng, size)
    right = kalman_covariance(systems, start)
    _, covariance, spread = moments(forecast(systems, np.zeros(size), start))
    assert error(covariance, right) < 1e-10
    assert error(composed_covariance(systems, start), right) < 1e-10
    assert error(factored_covariance(systems, start), right) < 1e-6
    unseen = reduce(lambda before, s: s.G @ before @ s.G.T + s.R, systems, start)
    assert error(spread + covariance, unseen) < 1e-10


@examples
@given(rngs, sizes, st.integers(0, 4), st.integers(0, 13))
def test_repeating_is_the_same_as_stepping(rng, size, readings, count):
    system, mean, start = random_system(rng, size, readings), rng.normal(size=size), np.eye(size)
    belief = forecast([system], mean, start)
    lib.pbd_repeat(belief, motion_of(system), sensor_of(system), count)
    for found, right in zip(
        moments(belief), moments(forecast([system] * (count + 1), mean, start)), strict=True
    ):
        assert norm(found - right) < 1e-8 * (norm(right) + norm(moments(belief)[1]))


@examples
@given(rngs, sizes, sizes)
def test_a_reading_gives_the_kalman_mean_and_its_density(rng, size, readings):
    s = replace(random_system(rng, size, readings), G=np.eye(size), R=np.zeros((size, size)))
    mean, start, reading = rng.normal(size=size), random_covariance(rng, size), rng.normal(size=readings)
    belief = belief_of(mean, start)
    log_density = lib.pbd_observe(belief, sensor_of(s), list(reading))
    covariance, gain = kalman_step(s, start)
    miss, scatter = reading - s.H @ mean, s.H @ start @ s.H.T + s.Q
    assert moments(belief)[0] == approx(mean + gain @ miss)
    assert moments(belief)[1] == approx(covariance)
    assert -2 * log_density == approx(miss @ inv(scatter) @ miss + np.log(np.linalg.det(2 * np.pi * scatter)))


def test_future_means_are_spread_as_in_monte_carlo_and_the_talks_recursion_is_not():
    systems, mean = [replace(UNEQUAL, shift=np.array([0.5, 0, 0, 0.1]))] * 5, np.array([1, 2, 0.3, -0.2])
    means = filtered_means(np.random.default_rng(1), systems, mean, np.eye(4), 40000)
    centre, _, spread = moments(forecast(systems, mean, np.eye(4)))
    assert centre == approx(means.mean(axis=0), abs=0.08)
    assert error(spread, np.cov(means.T)) < 0.02

    talks, covariance = np.zeros((4, 4)), np.eye(4)
    for s in systems:  # it leaves out G and its transpose around the old S
        moved = s.G @ covariance @ s.G.T + s.R
        covariance, gain = kalman_step(s, covariance)
        talks += gain @ s.H @ moved
    assert error(talks, np.cov(means.T)) > 0.5


@examples
@given(rngs, sizes, st.integers(0, 4))
def test_draws_have_the_spread_even_when_it_is_singular(rng, size, readings):
    belief = forecast([random_system(rng, size, readings)], rng.normal(size=size), np.eye(size))
    mean, covariance, spread = moments(belief)
    draws = [moments(lib.pbd_draw(belief, list(axis))) for axis in np.eye(size)]
    root = np.array([draw[0] - mean for draw in draws])
    assert root.T @ root == approx(spread, abs=1e-7)
    assert all((draw[1] == covariance).all() and not draw[2].any() for draw in draws)


def test_the_talks_product_needs_its_order_and_one_factor_a_step():
    rng = np.random.default_rng(2)
    systems = [random_system(rng, 3, 2) for _ in range(3)]
    right = kalman_covariance(systems, np.eye(3))
    assert error(factored_covariance(systems, np.eye(3)), right) < 1e-11
    assert error(factored_covariance(systems[::-1], np.eye(3)), right) > 0.3
    once = kalman_covariance([UNEQUAL], np.eye(4))
    assert error(factored_covariance([UNEQUAL] * 2, np.eye(4)), once) > 0.3


def test_the_talks_information_matrix_is_transposed():
    s = random_system(np.random.default_rng(3), 2, 2)
    right = kalman_covariance([s], np.eye(2))
    assert error(factored_covariance([replace(s, H=s.H.T)], np.eye(2)), right) > 0.1


@pytest.mark.parametrize(
    ("dtype", "sound_steps", "ruined_steps"), [(np.float64, 15, 40), (np.float32, 3, 16)]
)
def test_the_factorisation_fails_when_directions_are_sensed_unequally(dtype, sound_steps, ruined_steps):
    def error_after(steps, system=UNEQUAL):
        right = kalman_covariance([system] * steps, np.eye(4))
        try:
            return error(factored_covariance([system] * steps, np.eye(4), dtype), right)
        except np.linalg.LinAlgError:
            return np.inf

    assert error_after(sound_steps) < 1e-3
    assert error_after(ruined_steps) > 0.01
    assert error_after(ruined_steps, planar_target((0.05, 0.05))) < 1e-3


def test_resetting_every_ten_steps_saves_the_factorisation():
    covariance = reduce(lambda before, _: factored_covariance([UNEQUAL] * 10, before), range(20), np.eye(4))
    assert error(covariance, kalman_covariance([UNEQUAL] * 200, np.eye(4))) < 1e-8


@pytest.mark.parametrize("system", [UNEQUAL, planar_target((0.05, 0.5), 0.1), planar_target((0.05, 0.05))])
def test_the_stable_form_holds_for_a_thousand_steps(system):
    right, belief = kalman_covariance([system] * 1000, np.eye(4)), belief_of(np.zeros(4), np.eye(4))
    lib.pbd_repeat(belief, motion_of(system), sensor_of(system), 1000)
    assert error(composed_covariance([system] * 1000, np.eye(4)), right) < 1e-12
    assert error(moments(belief)[1], right) < 1e-12


def test_the_stable_form_needs_no_inverse_of_the_transition():
    s = System(np.array([[1.0, 1], [0, 0]]), np.diag([0.0, 1]), np.eye(1, 2), np.eye(1), np.zeros(2))
    assert composed_covariance([s] * 4, np.eye(2)) == approx(kalman_covariance([s] * 4, np.eye(2)))
    with pytest.raises(np.linalg.LinAlgError):
        factored_covariance([s], np.eye(2))


def bit_family(mean, efficiency):
    chance = 0.5 + (mean - 0.5) * efficiency
    curvature = chance * (1 - chance)
    return ffi.new("pbd_family *", [1, packed([[efficiency / curvature]]), [chance], packed([[curvature]])])


@pytest.mark.parametrize(("bit", "right", "talks"), [(1, 0.75, 0.625), (0, 0.25, 0.5)])
def test_the_family_update_moves_both_ways_and_the_talks_does_not(bit, right, talks):
    belief = belief_of([0.5], [[0.25]])
    lib.pbd_family_observe(belief, bit_family(0.5, 1), [bit])
    assert (belief.mean[0], belief.covariance.at[0][0]) == approx((right, 0.125))

    belief = belief_of([0.5], [[0.25]])  # the talk takes the bit itself as a reading of theta = Y (x - 1/2)
    sensor = lib.pbd_family_sensor(bit_family(0.5, 1))
    lib.pbd_observe(belief, ffi.addressof(sensor), [bit + sensor.measure.at[0][0] * 0.5])
    assert belief.mean[0] == approx(talks)


@examples
@given(rngs, sizes, sizes)
def test_a_gaussian_family_is_the_kalman_filter(rng, size, readings):
    s, mean, reading = random_system(rng, size, readings), rng.normal(size=size), rng.normal(size=readings)
    family = ffi.new("pbd_family *", [readings, packed(inv(s.Q) @ s.H), list(s.H @ mean), packed(s.Q)])
    by_family, by_kalman = belief_of(mean, s.R), belief_of(mean, s.R)
    lib.pbd_family_observe(by_family, family, list(reading))
    lib.pbd_observe(by_kalman, sensor_of(s), list(reading))
    assert moments(by_family)[0] == approx(moments(by_kalman)[0])
    assert moments(by_family)[1] == approx(inv(inv(s.R) + s.H.T @ inv(s.Q) @ s.H))


@examples
@given(st.floats(0.01, 0.99), st.floats(0, 1), st.booleans())
def test_a_bit_about_a_binary_state_can_give_the_bayes_mean(mean, efficiency, bit):
    def mean_after(noise):
        belief = belief_of([mean], [[variance]])
        sensor = ffi.new("pbd_sensor *", [1, packed([[efficiency]]), packed([[noise]])])
        lib.pbd_observe(belief, sensor, [bit - (1 - efficiency) / 2])
        return belief.mean[0]

    variance, if_good = mean * (1 - mean), 0.5 + (bit - 0.5) * efficiency
    bayes = mean * if_good / (mean * if_good + (1 - mean) * (1 - if_good))
    assert mean_after(lib.pbd_bit_noise(mean, variance, efficiency)) == approx(bayes, abs=1e-6)
    by_family = belief_of([mean], [[variance]])
    lib.pbd_family_observe(by_family, bit_family(mean, efficiency), [bit])
    assert mean_after(lib.pbd_bit_noise(mean, 0, efficiency)) == approx(by_family.mean[0])
