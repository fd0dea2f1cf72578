import numpy as np
import pytest

from service.height.dynamics import Dynamics, Kernel

KERNEL = Kernel(0.3, (1.0, 2.0), 1e-4)


def feed(model, count, offset=0.0, spread=1.0, seed=0):
    rng = np.random.default_rng(seed)
    for climb, command in rng.uniform(-spread, spread, (count, 2)) * (0.4, 1):
        model.add(climb, command, 0.2 * command - 0.1 * climb + offset + rng.normal(0, 0.01))
    return model


def change(model, climb=0.0, command=0.0):
    return float(model.predict(climb, command)[0])


def test_predictions_are_those_of_a_gp_with_each_samples_noise():
    model, rng = Dynamics(KERNEL), np.random.default_rng(1)
    points = rng.uniform(-1, 1, (30, 2))
    points[28:] = points[27]
    changes = 0.2 * points[:, 1] + 0.035 * (np.arange(30) == 27)
    for point, each in zip(points, changes, strict=True):
        model.add(*point, each)
    assert len(model) == 30 and model.noises_mps2.max() > KERNEL.noise_mps2
    inverse = np.linalg.inv(KERNEL.between(points, points) + np.diag(model.noises_mps2[::-1]))
    cross = KERNEL.between(np.array([[0.1, 0.3]]), points)[0]
    expected = cross @ inverse @ changes, 0.09 - cross @ inverse @ cross
    assert model.predict(0.1, 0.3) == pytest.approx(expected, rel=1e-5)


def test_outdated_samples_are_retired_where_a_plain_gp_stays_wrong():
    model, plain = Dynamics(KERNEL), Dynamics(KERNEL, 1000, retires=False)
    for each in (model, plain):
        feed(feed(each, 100), 25, offset=-0.1, seed=1)
    assert change(model) == pytest.approx(-0.1, abs=0.01)
    assert len(model) < 40
    assert change(plain) > -0.04


def test_a_change_also_retires_samples_that_nothing_newer_contradicts():
    model = Dynamics(KERNEL)
    for command in (-0.3, 0.5) * 40:
        model.add(0.0, command, 0.2 * command)
    for _ in range(12):
        model.add(0.0, 0.5, 0.02)
    assert len(model) <= 13
    assert model.predict(0.0, -0.3)[1] > 0.05**2


def test_an_unchanged_vehicle_keeps_its_samples_up_to_the_capacity():
    assert len(feed(Dynamics(KERNEL, 60), 200)) in (59, 60)


def test_a_long_hover_does_not_push_out_what_is_known_of_climbing():
    model = feed(feed(Dynamics(KERNEL, 40), 40), 150, spread=0.01, seed=1)
    mean, variance = model.predict(0.3, 0.8)
    assert mean == pytest.approx(0.13, abs=0.02)
    assert variance < 0.015**2


@pytest.mark.parametrize("spike", [0.5, -3.0, np.nan, np.inf])
def test_a_spike_in_the_climb_rate_is_not_learnt(spike):
    model = feed(Dynamics(KERNEL), 60)
    before, count = change(model), len(model)
    model.add(0.0, 0.0, spike)
    assert change(model) == before
    model.add(spike, 0.0, -spike)
    feed(model, 6, seed=2)
    assert change(model) == pytest.approx(before, abs=0.005)
    assert model.glitches >= 1
    assert len(model) >= count
