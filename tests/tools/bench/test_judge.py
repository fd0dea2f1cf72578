import math

import pytest
from msgspec.structs import replace

from service.orders import Status
from service.scenario import load_scenario
from tools.bench.hall import Hall
from tools.bench.judge import Judge
from tools.bench.referee import Referee
from tools.bench.truth import TargetTruth, VehicleTruth

SCENARIO = load_scenario("small-loop")
STILL = (0.0, 0.0, 0.0)
CLAIMS_SUCCESS = Status(
    "search", "wait", None, None, None, [], None, "", False, None, None, None, 0, None, 10, 10, 0
)


def judge_flight(reports, via=(0.0, 0.0, 1.0), touchdown_mps=0.4):
    """Hovers with the target 0.5 m ahead, from 1 s to 20 s; `reports` maps times to reported offsets."""
    judge = Judge(SCENARIO, Hall(SCENARIO))
    for tick in range(211):
        time_s, airborne = tick / 10, 10 <= tick < 200
        position = via if tick == 55 else (0.0, 0.0, 1.0 if airborne else 0.1)
        judge.watch(
            VehicleTruth(time_s, position, STILL, STILL, STILL, not airborne),
            TargetTruth((0.5, 0.0), (0.0, 0.0), 0.0),
        )
        judge.hear_position(time_s, (position[0] + (0.3 if time_s < 3 else 0.1), *position[1:]))
        if time_s in reports:
            judge.hear_sighting(time_s, time_s - 0.1, reports[time_s])
    return judge.verdict(
        1, CLAIMS_SUCCESS, first_fix_s=3.0, armed=False, touchdown_mps=touchdown_mps, referee=Referee()
    )


TEN_RIGHT = {float(second): (0.5, 0.25) for second in range(3, 13)}


def test_ten_true_sightings_succeed_timed_from_the_end_of_take_off():
    verdict = judge_flight(TEN_RIGHT)
    assert (verdict.failure, verdict.landed, verdict.mission_s) == (None, True, 11.0)
    assert verdict.fixed_errors_m == pytest.approx(0.1)
    assert verdict.errors_m.max() == pytest.approx(0.3)


def test_a_wrong_offset_does_not_count_whatever_the_daemon_claims():
    verdict = judge_flight(TEN_RIGHT | {7.0: (0.5, 0.35)})
    assert (verdict.sightings, verdict.false_sightings, verdict.mission_s) == (9, 1, None)
    assert verdict.failure


def test_reporting_more_often_than_once_a_step_gains_nothing():
    assert judge_flight({tick / 10: (0.5, 0.0) for tick in range(30, 71)}).sightings == 5


@pytest.mark.parametrize(
    ("via", "failure"),
    [
        ((1.1, 1.1, 1.0), "touched"),
        ((3.6, 0.0, 1.0), "left"),
        ((0.0, 0.0, 2.7), "left"),
        ((0.0, 0.0, 0.4), "left"),
    ],
)
def test_one_bad_moment_fails_the_run(via, failure):
    assert judge_flight(TEN_RIGHT, via).failure.startswith(failure)


def test_a_hard_touchdown_is_not_a_landing():
    assert not judge_flight(TEN_RIGHT, touchdown_mps=math.nextafter(1.0, 2)).landed


@pytest.mark.parametrize(("second_m", "failure"), [((-0.5, 0.0), None), ((0.5, 0.0), "10 and 0 sightings")])
def test_each_of_several_targets_needs_sightings_of_its_own(second_m, failure):
    scenario = load_scenario("two-targets")
    scenario = replace(scenario, goal=SCENARIO.goal)
    judge, cars = (
        Judge(scenario, Hall(scenario)),
        [TargetTruth((x, 0.0), (0.0, 0.0), 0.0) for x in (0.5, -0.5)],
    )
    for second in range(1, 11):
        judge.watch(VehicleTruth(second, (0.0, 0.0, 1.0), STILL, STILL, STILL, False), *cars)
        judge.hear_sighting(second + 0.1, second, (0.5, 0.0))
        judge.hear_sighting(second + 0.12, second, second_m)
    verdict = judge.verdict(1, CLAIMS_SUCCESS, 0.0, armed=False, touchdown_mps=0.4, referee=Referee())
    assert (verdict.failure and verdict.failure.partition(":")[0]) == failure
