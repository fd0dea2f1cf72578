"""How soon each loop settles after a step, with the whole daemon flying on the bench, judged on the truth."""

import math
import statistics
from dataclasses import replace
from unittest import mock

from service.control.motion import Motion
from service.flight import TICK_S
from service.geometry import rotate, wrap_rad
from service.planning import StepResponse
from service.scenario import Goal, Region, Scenario, Start, Target
from tools.bench.lockstep import Lockstep
from tools.bench.trial import Trial
from tools.bench.truth import VehicleTruth

BAND = 0.1
_WATCH_S = 2.0  # it has settled when it stays inside the band until then
_YAW_STEP_RAD = math.radians(30)
_HEIGHT_M = 1.5
_HALL = Scenario(
    region=Region((-5.0, -5.0, 0.5), (5.0, 5.0, 3.0)),
    start=Start((0.0, 0.0, _HEIGHT_M)),
    target=Target(0, 0.2, "loop", route=((4.0, 4.0), (4.0, -4.0))),
    goal=Goal(max_steps=1000),
)


def run(full: bool) -> dict[str, object]:
    flights = [settling_times_s(seed) for seed in range(1, 21 if full else 5)]
    result: dict[str, object] = {"steps_per_loop": sum(len(flight["yaw"]) for flight in flights)}
    for loop in flights[0]:
        times_s = [time_s for flight in flights for time_s in flight[loop]]
        result |= {f"{loop}_median_s": statistics.median(times_s), f"{loop}_worst_s": max(times_s)}
    return result


def settling_times_s(seed: int) -> dict[str, list[float]]:
    """One flight, with two steps each way on each loop."""
    bench = Lockstep(Trial(_HALL, seed, episodes=2))
    hunt = bench.take_off().hunt
    action, hover = StepResponse(), Motion((0.0, 0.0), _HEIGHT_M, 0.0)
    steps = {
        "forward": (action.speed_mps, lambda size: replace(hover, velocity_mps=(size, 0.0))),
        "lateral": (action.speed_mps, lambda size: replace(hover, velocity_mps=(0.0, size))),
        "yaw": (_YAW_STEP_RAD, lambda size: replace(hover, yaw_rad=size)),
        "altitude": (action.climb_m, lambda size: replace(hover, height_m=_HEIGHT_M + size)),
    }

    def fly(motion: Motion) -> list[VehicleTruth]:
        states = []
        with mock.patch.object(hunt, "motion", lambda: motion):
            for _ in range(round(_WATCH_S / TICK_S)):
                bench.tick()
                states.append(bench.world.vehicle.truth)
        return states

    times_s: dict[str, list[float]] = {loop: [] for loop in steps}
    for loop, (size, demand) in steps.items():
        rest = fly(hover)[-1]
        for level in (size, 0.0, -size, 0.0):
            states = fly(demand(level))
            outside = [
                tick
                for tick, each in enumerate(states, 1)
                if abs(_change(loop, each, rest) - level) > BAND * size
            ]
            times_s[loop].append(max(outside, default=0) * TICK_S)
    return times_s


def _change(loop: str, state: VehicleTruth, rest: VehicleTruth) -> float:
    """Heading and height count from where they rested: with no landmark, their zero is not known."""
    yaw_rad = rest.roll_pitch_yaw_rad[2]
    forward_mps, left_mps = rotate(state.velocity_mps, -yaw_rad)
    return {
        "forward": forward_mps,
        "lateral": left_mps,
        "yaw": wrap_rad(state.roll_pitch_yaw_rad[2] - yaw_rad),
        "altitude": state.position_m[2] - rest.position_m[2],
    }[loop]
