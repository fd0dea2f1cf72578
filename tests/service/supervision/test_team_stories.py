"""Two whole daemons in lockstep, with 30% of their packets lost."""

import contextlib
import math
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from service.learning.motion_model import load_model
from service.orders import Order
from service.planning import Action
from service.recording.reader import Log
from service.recording.replay import replay
from service.scenario import Goal, load_scenario
from service.supervision.faults import Fault
from service.supervision.phase import Phase
from tests.service.supervision.stories import HALL, cause, phase, position_m
from tools.bench.sensors import BATTERY_CAPACITY_MAH
from tools.bench.team_flight import TeamLockstep
from tools.bench.team_trial import Outage, TeamTrial, side_by_side
from tools.bench.trial import Trial

LONG = structs.replace(HALL, goal=Goal(max_steps=600))


class Story(TeamLockstep):
    """All through it, no cell has two holders and each drone that tiercel flies keeps to its own."""

    def __init__(self, scenario=LONG, hidden=True, **options):
        roster = structs.replace(side_by_side(scenario, 2), lease_s=100.0)
        super().__init__(TeamTrial(Trial(scenario, seed=3, episodes=1000, **options), roster))
        self.hide(hidden)

    def hide(self, hidden):
        for drone in self.drones:
            drone.world.target_hidden = hidden

    def until(self, done, within_s):
        deadline_s = self.now_s + within_s
        while not done():
            assert self.now_s < deadline_s, [each.flight.status() for each in self.drones]
            for _ in range(10):
                self.tick()
            flown = [each for each in self.drones if each.answers and each.flight.mission.in_control]
            assert all(fence(each).room_m(position_m(each)[:2]) >= 0 for each in flown)
            assert len(flown) < 2 or not (fence(flown[0]).mine & fence(flown[1]).mine).any()

    def run(self, seconds):
        end_s = self.now_s + seconds
        self.until(lambda: self.now_s >= end_s, seconds + 1)

    def take_off(self):
        def searching():
            for drone in self.drones:
                drone.flight.obey(Order("start"))
            return all(phase(each) is Phase.SEARCH for each in self.drones)

        self.until(searching, 30)
        return self.drones

    def land(self, drone, within_s):
        self.until(lambda: phase(drone) is Phase.WAIT, within_s)
        assert drone.world.vehicle.truth.on_ground
        assert drone.world.judge.contact is None


def fence(drone):
    return drone.flight.health.fence


def test_nobody_arms_until_the_teammate_has_answered():
    story = Story()
    story.outages.append(Outage(1, 0.0, 3.0))
    story.run(3)
    flight = story.drones[0].flight
    assert flight.obey(Order("start")).startswith("team: waiting for drone-2")
    assert [each.state for each in flight.status().team.teammates] == ["awaited"]
    story.until(lambda: flight.status().not_ready is None, 15)
    assert next(each for each in flight.preflight().findings if each.name == "team").level == "ok"


@pytest.mark.slow
def test_a_minutes_silence_disturbs_nothing_and_the_logs_replay(tmp_path):
    with contextlib.closing(Story(log=tmp_path / "team.mcap")) as story:
        drones = story.take_off()
        story.outages.append(Outage(1, story.now_s, 60.0))
        story.run(60)
        for status in (each.flight.status() for each in drones):
            assert (status.phase, status.faults) == ("search", [])
            assert status.team.teammates[0].silent_s > 58
        story.hide(False)
        for drone in drones:
            story.land(drone, 150)
            (found,) = drone.flight.status().team.finds
            assert found.picture.startswith(b"\xff\xd8")
            assert math.dist(position_m(drone)[:2], drone.flight.setup.scenario.start.position[:2]) < 1
    for log in (Log(tmp_path / f"team-drone-{number}.mcap") for number in (1, 2)):
        comparison = replay(log, log.setup)
        assert comparison.mismatches == 0 < comparison.commands


@pytest.mark.slow
def test_a_drone_that_cannot_renew_is_down_before_its_cells_are_taken():
    story = Story()
    first, second = story.take_off()
    story.outages.append(Outage(1, story.now_s, 125.0))
    story.land(second, 100)
    assert second.flight.status().faults == [Fault.LEASE_ENDING.value]
    assert second.flight.health.now_s < fence(second).ends_s
    assert not fence(first).mine[fence(first).cells.index(position_m(second))]
    story.until(lambda: fence(first).mine.all(), 40)
    assert second.flight.health.now_s > fence(second).ends_s + 10
    assert second.flight.obey(Order("start", on_mark=True)).startswith("team: ")
    story.until(lambda: second.flight.status().not_ready is None, 60)  # the link is back


@pytest.mark.slow
def test_the_survivor_finds_a_target_in_a_dead_teammates_cells():
    parked = structs.replace(
        HALL.target, motion="escape", starts=((2.6, 2.4),), speed_mps=0, speed_spread_mps=0
    )
    story = Story(structs.replace(LONG, target=parked))
    first, second = story.take_off()
    story.outages.append(Outage(1, story.now_s))
    cause(second, "daemon-killed")
    assert not fence(first).mine[fence(first).cells.index((2.6, 2.4))]
    story.until(lambda: fence(first).mine.all(), 120)
    assert story.now_s > 115
    story.hide(False)
    story.land(first, 150)
    assert math.dist(first.flight.status().team.finds[0].position_m, (2.6, 2.4)) < 0.3


@pytest.mark.slow
def test_planners_that_fly_at_each_other_are_kept_apart():
    story = Story()
    for drone, action in zip(story.drones, (Action.LEFT, Action.RIGHT), strict=True):
        decide = drone.stepper.decide

        def ram(decide=decide, action=action, **budget):
            decision = decide(**budget)
            errand = structs.replace(decision.team, keep=(), wanted=tuple(range(72)))
            return replace(decision, action=action, team=errand)

        drone.stepper.decide = ram
    drones, gaps_m = story.take_off(), []
    for _ in range(150):
        story.run(0.1)
        gaps_m.append(math.dist(*(position_m(each)[:2] for each in drones)))
    assert 1 <= min(gaps_m) < 1.6


@pytest.mark.slow
def test_a_low_battery_lands_where_it_is_if_the_way_home_is_not_ours():
    story = Story()
    drones = story.take_off()

    def cut_off():
        ways = ((each, each.flight.mission.briefing.routes.way_home(position_m(each))) for each in drones)
        return next((each for each, way_m in ways if fence(each).room_m(way_m[:, :2]).min() < -0.4), None)

    story.until(cut_off, 150)
    drone = cut_off()
    story.outages.append(Outage(1, story.now_s))
    drone.world.autopilot.sensors.battery.consumed_mah = 0.78 * BATTERY_CAPACITY_MAH
    story.until(lambda: phase(drone) is not Phase.SEARCH, 3)
    assert drone.flight.mission.headline == "land: battery low, and a teammate holds the way home"
    story.land(drone, 20)


@pytest.mark.slow
def test_they_share_out_the_targets_and_what_they_learn():
    settings = {"mission": {"keep_following": True}}
    story = Story(load_scenario("two-targets"), hidden=False, assume="learned", settings=settings)
    with contextlib.closing(story):
        drones = story.take_off()
        story.until(lambda: all(len(each.flight.status().team.finds) == 2 for each in drones), 90)
        story.run(10)
        hunts, shared_out = [each.flight.mission.sortie.hunt for each in drones], []
        before = hunts[0].counts + hunts[1].counts
        for _ in range(60):
            story.run(1)
            shared_out.append(sorted(each.flight.status().team.watching for each in drones) == [(0,), (10,)])
        assert np.mean(shared_out) > 0.7
        sightings = hunts[0].counts + hunts[1].counts - before
        assert min(sightings[0], sightings[10]) > 10, sightings
        for drone in drones:
            assert any(name.startswith("teammate's") for name in load_model(drone.model).samples_by_track)
