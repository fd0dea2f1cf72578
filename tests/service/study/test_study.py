import math
import os
import queue
import signal

import numpy as np
import pytest
from click.testing import CliRunner

from service.errors import BadInputError
from service.eye import Glance
from service.flight import Output
from service.gimbal.values import GimbalResult, Look
from service.learning.motion_model import MotionModel, Track, load_model, save_model
from service.perception.down import DownResult
from service.perception.estimate import Sighting
from service.planning import Action, Observation, Planner
from service.planning.stepper import NewFlight, PlannerSettings, Stepper, StepReport
from service.runtime.learner import Learner
from service.scenario import load_scenario
from service.study.notebook import Notebook
from service.study.notes import Notes
from service.study.student import Student, lesson_of, open_model
from service.supervision.phase import Phase
from tools.bench.cameras import DOWN_CAMERA, FRONT_CAMERA
from tools.cli.main import main

HALL = load_scenario("small-loop")


def lap(seconds, start_rad=0.0):
    """Notes of a target that circles (1.5, 0)."""
    for second in range(seconds):
        times_s = (second + np.arange(10) / 10).tolist()
        turns = [start_rad + t / 3 for t in times_s]
        rows = [
            (0, t, 1.5 + 1.5 * math.cos(a), 1.5 * math.sin(a)) for t, a in zip(times_s, turns, strict=True)
        ]
        yield Notes(second + 1.0, rows, last=second == seconds - 1)


def student(path):
    lessons, warnings = [], []
    made = Student(path, lessons.append, lambda text, warning: warning and warnings.append(text))
    made.take(Notes(0.0, scenario=HALL))
    return made, lessons, warnings


def test_it_saves_in_flight_and_each_flight_builds_on_the_last(tmp_path):
    path = tmp_path / "logs" / "model"
    first, lessons, _ = student(path)
    *aloft, last = lap(22)
    assert not path.exists()
    for notes in aloft:
        first.take(notes)
    assert load_model(path).track_count == 1
    first.take(last)
    second, later, warnings = student(path)
    for notes in lap(6, 1.0):
        second.take(notes)
    assert (load_model(path).track_count, warnings) == (3, [])
    assert 0 == lessons[0].flow.share < later[0].flow.share
    on_route, elsewhere = later[0].variances_at(np.array([(3.0, 0.0), (-3.0, 2.0)]))
    assert on_route < elsewhere / 4


def test_a_file_that_is_replaced_in_flight_is_left_alone_and_nothing_is_lost(tmp_path):
    made, _, warnings = student(path := tmp_path / "model")
    path.write_text("my notes")
    for notes in lap(40):
        made.take(notes)
    assert (path.read_text(), len(warnings)) == ("my notes", 1)
    path.unlink()
    made.take(Notes(50.0, last=True))
    assert load_model(path).track_count == 3


def written(path, low_m, high_m, of_region=True, end_m=(2, 2)):
    model = MotionModel.empty(low_m, high_m)
    model.of_region = of_region
    model.add_track(Track("a", np.arange(9), np.linspace((0, 0), end_m, 9)))
    save_model(model, path)
    return path.read_bytes()


def test_a_model_from_a_table_of_tracks_inside_the_region_is_taken(tmp_path):
    written(tmp_path / "model", (-3, -3), (2, 2), of_region=False)
    assert open_model(tmp_path / "model", HALL).high_m.tolist() == [3.5, 3.0]
    written(tmp_path / "model", (0, 0), (2, 2), of_region=False, end_m=(6, 0))
    with pytest.raises(BadInputError, match="outside the scenario's region"):
        open_model(tmp_path / "model", HALL)


@pytest.mark.parametrize(
    ("spoil", "high_m", "words"),
    [
        (lambda data: data[:-9], (3.5, 3), "damaged"),
        (lambda data: b"", (3.5, 3), "not a motion model"),
        (lambda data: data.replace(b"format 1", b"format 2"), (3.5, 3), "newer"),
        (lambda data: data, (9, 9), "region"),
        (lambda data: data, (2, 2), "region"),
    ],
)
def test_the_bench_and_the_daemon_refuse_a_bad_model_and_keep_it(tmp_path, spoil, high_m, words):
    path = tmp_path / "model"
    path.write_bytes(data := spoil(written(path, (-3.5, -3), high_m)))
    result = CliRunner().invoke(main, ["bench", "small-loop", "--assume", "learned", "--model", str(path)])
    assert (result.exit_code, words in result.output) == (2, True)
    with pytest.raises(BadInputError, match=words):
        Learner(path, HALL, print)
    assert path.read_bytes() == data


def test_the_notebook_prefers_the_downward_camera_and_ends_with_the_landing():
    handed = []
    notebook, look = Notebook(handed.append), Look(0, (0, 0, 2), 0, 0, 1)

    def note(time_s, camera, sigma_m=0.1, phase=Phase.SEARCH):
        seen = Sighting(time_s, (1, 1), (0, 0), 0, sigma_m)
        result = DownResult(None, seen) if camera == "down" else GimbalResult(look, (seen,))
        notebook.tick(time_s, Output(b"", [], [Glance(camera, time_s, result)]), phase)

    note(0, "down", phase=Phase.TAKEOFF)
    note(1, "down")
    note(1.2, "gimbal")
    note(2, "gimbal")
    note(3, "gimbal", sigma_m=0.5)
    note(3.1, "down", phase=Phase.LAND)
    note(5, "down", phase=Phase.LAND)
    assert [row[1] for notes in handed for row in notes.sightings] == [1, 2]
    assert [notes.last for notes in handed] == [False, False, True]


def test_a_lesson_reaches_the_planner_after_a_decision_and_lasts_into_the_next_flight(tmp_path, monkeypatch):
    made, _, _ = student(tmp_path / "model")
    for notes in lap(60):
        made.take(notes)
    stepper = Stepper(PlannerSettings("learned", threads=1), HALL, DOWN_CAMERA, FRONT_CAMERA, 0.3)

    revised, revise = [], Planner.revise_flow
    monkeypatch.setattr(Planner, "revise_flow", lambda *both: revised.append(revise(*both)))

    def decided(index):
        here = Observation((-2.9, 0, 1), position_sigma_m=(0.05, 0.05))
        stepper.observe(StepReport(index, index, Action.HOVER if index else None, here))
        decision = stepper.decide(episodes=128)
        assert len(revised) == min(index, 1)
        stepper.ponder(decision, episodes=128)
        radii_m = np.hypot(*(np.array(decision.belief.target_particles_m) - (1.5, 0)).T)
        return np.mean(abs(radii_m - 1.5) < 0.4)

    stepper.teach(lesson_of(load_model(tmp_path / "model"), HALL))
    before = decided(0)
    decided(1)
    decided(2)
    revised.clear()
    stepper.observe(NewFlight())
    assert before < 0.35 < 0.6 < decided(0)


def test_the_child_is_started_again_and_saves_what_is_open_when_the_daemon_stops(tmp_path):
    lessons = queue.SimpleQueue()
    learner = Learner(tmp_path / "model", HALL, lessons.put)
    assert lessons.get_nowait().flow.share == 0
    learner.start()
    try:
        lessons.get(timeout=60)
        os.kill(learner.pid, signal.SIGKILL)
        lessons.get(timeout=60)
        for notes in list(lap(8))[:-1]:
            learner.put(notes)
    finally:
        learner.stop()
    assert lessons.get(timeout=60).flow.share > 0
    learner.join(60)
    assert load_model(tmp_path / "model").track_count == 1
