from dataclasses import replace
from itertools import cycle, pairwise
from types import SimpleNamespace
from unittest import mock

import pytest
from msgspec import structs

from service.control.loops import ControlSettings
from service.planning import Action, Planner
from service.recording.reader import Log
from service.recording.replay import replay
from tests.service.builders import hall
from tests.service.supervision.stories import bench_for
from tools.benchmarks._height_bench import is_breach

HALL = hall(start=(-3.0, 0.0, 1.2), route=((3.0, 2.0), (3.0, -2.0)))
TALL_M = 0.6  # more than a second at the highest climb rate


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    path = tmp_path_factory.mktemp("learnt") / "flight.mcap"
    settings = {"control": {"height": "learned"}, "planner": {"response": {"climb_m": TALL_M}}}
    bench, ticks, told = bench_for(HALL, autopilot="px4", log=path, settings=settings), [], []
    actions, revise = cycle((Action.UP, Action.HOVER, Action.DOWN, Action.HOVER)), Planner.revise_response
    with (
        mock.patch.object(Planner, "plan", lambda *_, **__: next(actions)),
        mock.patch.object(
            Planner, "revise_response", lambda self, new: (told.append(new), revise(self, new))
        ),
    ):
        bench.take_off()
        for _ in range(950):
            bench.tick()
            ticks.append((bench.last_tick, bench.world.vehicle.truth))
    bench.close()
    return SimpleNamespace(path=path, ticks=ticks, told=told)


def test_pid_flies_until_the_learner_is_sure(flight):
    learned = [tick.control.learned_height for tick, _ in flight.ticks]
    assert not any(learned[:350])
    assert sum(learned) > 200


def test_the_planner_is_told_what_a_step_achieves_and_the_command_stays(flight):
    assert [each.climb_m for each in flight.told] == pytest.approx([TALL_M - 0.02, TALL_M - 0.04])
    wanted_m = [tick.control.wanted.height_m for tick, _ in flight.ticks[-200:]]
    assert max(now - was for was, now in pairwise(wanted_m)) == pytest.approx(TALL_M)


def test_a_learnt_flight_replays_without_a_mismatch_and_not_as_pid(flight):
    log = Log(flight.path)
    assert replay(log, log.setup).mismatches == 0
    plain = replace(log.setup, config=structs.replace(log.setup.config, control=ControlSettings()))
    assert replay(log, plain).mismatches > 100


def test_the_benchmark_would_notice_a_breach(flight):
    def breaches(tick, truth):
        return is_breach(tick, truth, HALL.region, ControlSettings())

    assert not any(breaches(*each) for each in flight.ticks)
    tick, truth = next(each for each in flight.ticks if each[0].control.learned_height)
    hasty = replace(tick.control, setpoint=replace(tick.control.setpoint, climb_rate_mps=0.51))
    assert breaches(replace(tick, control=hasty), truth)
    assert breaches(replace(tick, phase="land"), truth)
    assert breaches(tick, replace(truth, position_m=(0, 0, 2.61)))
    assert breaches(tick, replace(truth, velocity_mps=(0, 0, -0.8)))
