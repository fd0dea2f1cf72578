import numpy as np
import pytest

from tools.benchmarks import spats, team_cameras
from tools.benchmarks._rsi import Rsi
from tools.benchmarks._team_camera import Knowledge, Look
from tools.benchmarks._three_fields import ZOOMS, World
from tools.benchmarks.team_cameras import REACHES, Game

ENTRY = np.array([1.0, 2.0])


def test_the_looks_are_all_rectangles_at_equal_power():
    weights = spats.rectangles(spats.SHAPE).weights.toarray()
    assert len(np.unique(weights, axis=0)) == 4896
    np.testing.assert_allclose((weights**2).sum(axis=1), 1)


def test_recovery_needs_every_target_and_nothing_else():
    truth = np.array([16.0, 0, 15, 0])
    estimates = [15, 1, 12, -2], [15, 1, 7, 0], [15, 9, 15, 0], [0, 0, 0, 0]
    assert [spats.is_recovered(np.array(each), truth) for each in estimates] == [True, False, False, False]


def test_looks_needed_is_where_enough_trials_are_right_at_once():
    recovered = np.array([[0, 1, 0, 1], [0, 0, 1, 1], [0, 0, 0, 0]], bool)
    assert [spats.looks_needed(recovered, share) for share in (0.3, 0.6, 0.9)] == [1, 3, None]


def test_rsi_finds_one_clear_target_by_halving():
    looks = spats.rectangles((4, 4))
    searcher, truth = Rsi(looks, 100.0, 1), 100.0 * np.eye(16)[6]
    for number in range(4):
        look = searcher.choose().look
        searcher.add(number, look, (looks.weights @ truth)[look], 1)
    np.testing.assert_array_equal(searcher.choose().estimate, truth)


def test_a_team_decides_without_the_looks_that_are_under_way():
    score = spats.play(spats.Trial("spats", 4, seed=1))
    known = score.decisions - 4  # at the last decision
    assert score.recovered[known - spats.SETTLED_LOOKS :][:2] == [False, True]


def test_a_track_joins_the_model_once_when_its_late_half_has_come():
    mind, reading = Knowledge(2, np.random.default_rng(0)), {"0": (ENTRY, np.array([2.0, 0.0]))}
    ours, theirs = (Look(camera, 1, ENTRY, 0, reading) for camera in range(2))
    mind.advance({"0": ENTRY})
    mind.absorb([ours], live=[])
    assert mind.model.track_count == 0
    for _ in range(2):
        mind.absorb([ours, theirs], live=[])
        assert [len(samples.times_s) for samples in mind.model.samples_by_track.values()] == [2]


@pytest.mark.parametrize("reach", REACHES["limited"])
def test_the_best_view_in_a_cameras_table_is_the_one_that_the_sweep_finds(reach):
    mind, entries = Knowledge(2, np.random.default_rng(0)), {t.id: t.path[0] for t in World(1, 8).targets}
    for _ in range(4):
        ahead = mind.advance(entries)
        assert ahead.table(reach).sum(axis=1).max() == pytest.approx(ahead.view(reach, ahead.values).value)


def test_cameras_know_only_what_messages_carried(monkeypatch):
    sightings, absorb = {}, Knowledge.absorb

    def spy(mind, looks, live):
        sightings.setdefault(mind, set()).update(look.camera for look in looks)
        absorb(mind, looks, live)

    monkeypatch.setattr(Knowledge, "absorb", spy)
    team_cameras.observe(Game("decentralised", "free", 1, steps=10, loss=1.0))
    assert list(sightings.values()) == [{0}, {1}]
    first, second = (mind.model for mind in team_cameras.observe(Game("decentralised", "free", 1, steps=40)))
    shared = first.samples_by_track.keys() & second.samples_by_track.keys()
    assert len(shared) >= 3
    for name in shared:
        ours, theirs = (np.sort(m.samples_by_track[name].velocities_mps, axis=0) for m in (first, second))
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("kind", [team_cameras.Decentralised, team_cameras.Centralised, team_cameras.Fixed])
def test_two_cameras_take_one_each_of_two_distant_targets(kind):
    team, entries = (
        kind(Game("", "free", 1, loss=0.0)),
        {"0": np.array([1.3, 1.3]), "1": np.array([2.7, 2.7])},
    )
    views = team.aim([mind.advance(entries) for mind in team.minds])
    for entry in entries.values():
        assert sum((abs(view.center_m - entry) < ZOOMS[view.zoom].size_m[0] / 2).all() for view in views) == 1
