import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from service.scenario import load_scenario, shipped_scenarios
from service.team.crew_values import Found, Teammate, TeamStatus
from tools.bench.team_judge import TeamJudge, summarise_team
from tools.bench.team_trial import Outage, TeamTrial, check_starts, side_by_side
from tools.bench.trial import Strike, Trial
from tools.cli.main import main

HALL = load_scenario("small-loop")
TEAM = TeamTrial(Trial(HALL, 1), side_by_side(HALL, 2))
TIMES_S = np.arange(0, 10, 0.05)


def bench(*arguments):
    return CliRunner().invoke(main, ["bench", *map(str, arguments), "--json"])


def judged(other_m, finds=(), mate_state="flying"):
    """One drone crosses the origin at a height of 2 m, the other stays put, and the target drives along x."""
    judge, still = TeamJudge(TEAM), np.ones_like(TIMES_S)[:, None]
    told = TeamStatus("drone-1", None, 1, (Teammate("drone-2", mate_state, 0, None, None),), finds, ())
    judge.hear([SimpleNamespace(team=told), None], 4.0)
    target_m = np.column_stack((TIMES_S, TIMES_S, 0 * still))
    flights = [
        SimpleNamespace(
            traces=SimpleNamespace(true_m=np.column_stack((TIMES_S, path_m)), target_m=target_m),
            hazards=[],
            faults=(),
            contact=None,
            landed=True,
            missed_deadlines=0,
        )
        for path_m in (np.column_stack((TIMES_S - 5, still * (0, 2))), still * other_m)
    ]
    return summarise_team([judge.verdict(flights, 1.0)])


def test_height_is_no_separation():
    figures = judged((0, 0.3, 0.8))
    assert figures["min_separation_m"] == pytest.approx(0.3)
    assert (figures["above_another"], figures["unsafe"], figures["successes"]) == (1, 1, 0)


def test_a_drone_that_never_flew_is_a_failure():
    figures = judged((0, 2, 0.1), (Found("drone-1", 0, (3.5, 0.0), 0.05, 0.99, b""),))
    assert figures["failures"] == ["seed 1: drone-2 did not take off"]


def test_a_drone_on_the_floor_counts_until_it_is_given_up():
    assert judged((0, 0.3, 0.1))["above_another"] == 1
    figures = judged((0, 0.3, 0.1), mate_state="given up")
    assert (figures["above_another"], figures["above_a_lost_drone"]) == (0, 1)


@pytest.mark.parametrize(
    ("place_m", "is_true"), [((3.5, 0.1), True), ((3.5, 0.6), False), ((0.2, 0.0), False)]
)
def test_a_find_must_be_where_the_target_has_just_been(place_m, is_true):
    figures = judged((0, 2, 1), (Found("drone-1", 0, place_m, 0.05, 0.99, b""),))
    assert (figures["successes"], figures["unfinished"], figures["false_finds"]) == (
        is_true,
        not is_true,
        not is_true,
    )
    assert figures["mean_search_s"] == (3.0 if is_true else None)


@pytest.mark.parametrize("name", shipped_scenarios())
def test_three_fit_in_every_shipped_hall(name):
    scenario = load_scenario(name)
    check_starts(roster := side_by_side(scenario, 3), scenario, name)
    assert roster.members[0].start == scenario.start.position
    assert max(math.dist(each.start, scenario.start.position) for each in roster.members) < 6


def test_a_fault_strikes_the_last_drone_or_the_one_named():
    team = TEAM.with_fault("link-down@5+60", False).with_fault("drone-1:daemon-killed@9", False)
    assert team.outages == (Outage(1, 5, 60),)
    assert [each.strikes for each in team.members()] == [(Strike("daemon-killed", 9),), ()]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--drones 30", "fit beside this scenario's start"),
        ("--drones 2 --fault bravo:gust@3", "one of drone-1, drone-2"),
        ("--drones 2 --fault link-down@soon", "link-down@SECONDS+SECONDS"),
        ("--drones 2 --realtime --fault link-down@3", "needs lockstep"),
        ("--drones 2 --loss nan", "--loss"),
        ("--loss 0.5", "only used by a team"),
        ("--team missing.toml", "missing.toml"),
    ],
)
def test_bad_options_are_refused(options, complaint):
    result = bench("small-loop", *options.split())
    assert result.exit_code == 2
    assert complaint in result.stderr


@pytest.mark.slow
def test_two_real_daemons_complete_a_mission_over_zenoh(tmp_path):
    result = bench("two-targets", "--drones", 2, "--realtime", "--log", tmp_path / "team.mcap")
    figures = json.loads(result.stdout)
    assert (figures["failures"], figures["landed"], figures["false_finds"]) == ([], 2, 0), result.stderr
    assert figures["min_separation_m"] >= 1
    for name in TEAM.roster.names:
        assert f"{name}  return: every target found" in result.stderr
        replayed = CliRunner().invoke(main, ["replay", str(tmp_path / f"team-{name}.mcap"), "--json"])
        assert json.loads(replayed.stdout)["mismatches"] == 0
