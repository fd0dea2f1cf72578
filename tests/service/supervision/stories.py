"""Helps a test to fly the whole daemon in lockstep."""

from msgspec.structs import replace

from service.scenario import Goal, load_scenario
from tools.bench.lockstep import Lockstep
from tools.bench.mishaps import MISHAPS
from tools.bench.trial import Trial

HALL = load_scenario("small-loop")
SHORT = replace(HALL, goal=Goal(sightings=3))


def bench_for(scenario=HALL, **options):
    return Lockstep(Trial(scenario, seed=3, episodes=2000, **options))


def run(bench, seconds):
    for _ in range(round(seconds * 100)):
        bench.tick()


def cause(bench, name):
    MISHAPS[name].cause(bench)


def phase(bench):
    return bench.flight.mission.phase


def position_m(bench):
    return bench.world.vehicle.truth.position_m


def assert_lands(bench, within_s):
    bench.run_until(lambda: not bench.world.autopilot.armed, within_s)
    assert bench.world.vehicle.truth.on_ground
    assert bench.world.judge.contact is None
    assert bench.world.vehicle.touchdown_speed_mps < 0.8
    assert not bench.world.referee.fouls


def overhear(bench):
    """A list that fills with the messages that the daemon sends from now on."""
    heard, hear = [], bench.world.referee.hear

    def tap(message, now_s):
        heard.append(message)
        hear(message, now_s)

    bench.world.referee.hear = tap
    return heard


def kinds(messages):
    return {message.get_type() for message in messages}
