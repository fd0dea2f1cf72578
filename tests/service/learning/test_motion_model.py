import zlib
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from service.errors import BadInputError
from service.learning import motion_model, velocity_field
from service.learning.motion_model import MotionModel, Track, load_model, save_model, tracks_of
from tests.service.learning.laps import HALL, along, hall_model, piece

SAMPLE = Path(__file__).with_name("format-1.model")  # never written again: every release must open it


@pytest.mark.parametrize(("rate_hz", "noise_m"), [(30, 0.05), (1, 0.05), (1, 0.01)])
def test_pieces_of_a_lap_are_one_pattern_for_each_direction(rate_hz, noise_m):
    model = hall_model(8, 4, seed=1, rate_hz=rate_hz, noise_m=noise_m)
    assert [pattern.track_count for pattern in model.patterns] == [8, 4]
    assert sum(pattern.weight for pattern in model.patterns) + model.new_share == pytest.approx(1)
    (on_route, far_off), (known, unknown) = model.patterns[0].predict([[2.8, 0], [-3, 0]])
    assert on_route == pytest.approx([0, -0.5], abs=0.12) and far_off == pytest.approx([0, 0], abs=0.01)
    assert known < 0.05 * unknown


def test_a_track_is_told_from_its_reverse_and_from_something_new():
    model, rng = hall_model(6, 4), np.random.default_rng(2)
    assert model.probabilities(piece("a", rng, seconds=5)).argmax() == 0
    assert model.probabilities(piece("b", rng, HALL[::-1], seconds=5)).argmax() == 1
    across = Track("c", range(8), [(-0.5 + 0.5 * t, 0) for t in range(8)])
    assert model.probabilities(across).argmax() == 2


@pytest.mark.parametrize("speed_mps", [0.35, 0.65])
def test_a_forecast_turns_the_corner_at_the_targets_own_pace(speed_mps):
    seen = piece("a", np.random.default_rng(3), seconds=1.8 / speed_mps, start_m=0, speed_mps=speed_mps)
    times_s = np.array([4.0]) / speed_mps
    truth_m = along(HALL, times_s * speed_mps)
    assert np.linalg.norm(hall_model().forecast(seen, times_s) - truth_m) < 0.5
    assert np.linalg.norm(MotionModel.empty((0, 0), (7, 7)).forecast(seen, times_s) - truth_m) > 1.5


def test_a_corner_keeps_its_shape_in_a_large_building():
    route, rng = np.array([[5, 5], [195, 5], [195, 60], [5, 60.0]]), np.random.default_rng(4)
    model = MotionModel.empty((0, 0), (200, 70))
    for number in range(4):
        model.add_track(piece(str(number), rng, route, 60, start_m=160 + 10 * number, speed_mps=0.5))
    (pattern,) = model.patterns
    assert pattern.predict([[193.5, 5], [195, 6.5]])[0] == pytest.approx(0.5 * np.eye(2), abs=0.1)


def test_it_is_bounded_and_counts_even_a_forgotten_track_once(monkeypatch):
    monkeypatch.setattr(motion_model, "MOST_TRACKS", 5)
    monkeypatch.setattr(velocity_field, "MOST_CELLS", 20)
    model, rng = hall_model(9), np.random.default_rng(5)
    assert model.track_count == 5 and all(len(pattern.samples_m) <= 20 for pattern in model.patterns)
    assert not model.add_track(piece("lap 0", rng)) and not model.add_track(piece("lap 8", rng))
    assert model.add_track(piece("lap 9", rng))


def test_sightings_are_split_at_gaps_and_by_length():
    times = [*range(10), *range(20, 100), 200]
    tracks = tracks_of([(t, t, 0) for t in reversed(times)], "tag")
    assert [(t.id, t.times_s[-1]) for t in tracks] == [
        ("tag@0.000", 9),
        ("tag@20.000", 79),
        ("tag@80.000", 99),
    ]
    assert tracks_of([]) == []


def test_a_saved_model_comes_back_whole_and_survives_a_failed_save(tmp_path):
    model, path = hall_model(3, 2), tmp_path / "hall.model"
    save_model(model, path)
    full = mock.patch("os.fsync", side_effect=OSError(28, "No space left on device"))
    with full, pytest.raises(BadInputError, match="No space"):
        save_model(hall_model(1), path)
    assert list(tmp_path.iterdir()) == [path]
    loaded = load_model(path)
    assert loaded.to_record() == model.to_record()
    assert loaded.patterns[1].predict(HALL)[0] == pytest.approx(model.patterns[1].predict(HALL)[0])


def test_the_first_format_still_opens():
    model = load_model(SAMPLE)
    assert [pattern.track_count for pattern in model.patterns] == [3, 2] and model.knows("lap 4")
    assert model.patterns[0].predict([[2.8, 0]])[0][0] == pytest.approx([0, -0.5], abs=0.2)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda data: data[:-2], "damaged"),
        (lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:], "damaged"),
        (lambda data: data.split(b"\n")[0] + b"\n" + zlib.compress(b'{"low_m": 1}'), "damaged"),
        (lambda data: data.replace(b"format 1", b"format 2"), "format 2, from a newer"),
        (lambda data: b"track_id,t_s\n", "not a motion model"),
    ],
)
def test_a_bad_file_is_named_for_what_it_is(tmp_path, spoil, complaint):
    (tmp_path / "bad").write_bytes(spoil(SAMPLE.read_bytes()))
    with pytest.raises(BadInputError, match=complaint):
        load_model(tmp_path / "bad")
