"""Real thrust on the bench's airframe, with the real estimator fed by the bench's sensors."""

import math
from collections import deque
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.values import AttitudeSample, BaroSample, ImuSample, RangeSample
from service.control.loops import ControlSettings, Loops
from service.control.motion import Motion
from service.control.thrust import MAX_THRUST, MIN_FLIGHT_THRUST, Stage, ThrustLoop
from service.perception.estimator import Estimator
from tests.service.builders import estimate, hall
from tests.tools.bench.autopilot.rig import distance_to_floor_m
from tools.bench.sensors import Sensors
from tools.bench.vehicle import Multirotor

TICK_S = 0.01
LIFT = Motion(None, 1000.0, 0.0, 0.5, floor_allowed=True)
LAND = Motion(None, -10.0, 0.0, 0.4, floor_allowed=True)
PX4_LANDED_THRUST = 0.09
STANDING = estimate(position_m=(0.0, 0.0, 0.1), range_time_s=-math.inf)


def hold(height_m):
    return Motion(None, height_m, 0.0)


class Rig:
    def __init__(self, seed=1, hover=0.39, setting=0.5, delay_ticks=1):
        rng = np.random.default_rng(seed)
        self.vehicle = Multirotor((-3.0, 0.0), 0.0, rng)
        self.vehicle.hover_throttle = hover
        self.sensors = Sensors(self.vehicle, distance_to_floor_m, rng)
        self.estimator = Estimator(hall())
        self.ticks, self.lean_rad = 0, 0.0
        self.ranging = self.telemetry = True
        self.distort = lambda state: state
        self.sent = deque([0.0] * delay_ticks)
        for _ in range(100):
            self._step(0.0)
        self.estimator.set_grounded(False)
        self.loops = Loops(ControlSettings(), self.estimator.estimate(self.now_s), setting)

    @property
    def now_s(self):
        return self.ticks * TICK_S

    @property
    def height_m(self):
        return self.vehicle.position_m[2]

    def fly(self, motion, seconds, until=lambda: False, each_tick=lambda: None):
        """Returns height, climb rate and thrust at each tick."""
        rows = []
        while len(rows) < round(seconds / TICK_S) and not until():
            state = self.distort(self.estimator.estimate(self.now_s))
            self.sent.append(self.loops.update(motion, state, TICK_S).thrust)
            self._step(self.sent.popleft())
            each_tick()
            rows.append((self.height_m, self.vehicle.velocity_mps[2], self.sent[-1]))
        return np.array(rows).T

    def hover(self, height_m=1.0):
        self.fly(LIFT, 8, until=lambda: self.height_m > 0.4)
        self.fly(hold(height_m), 2 * height_m + 1.5)
        return self

    def knowing_the_truth(self):
        """With no flow here, the estimator cannot learn the range's offset, which is not the loop's fault."""
        self.distort = lambda state: replace(
            state, position_m=tuple(self.vehicle.position_m), velocity_mps=tuple(self.vehicle.velocity_mps)
        )
        return self

    def pin(self):
        """For `each_tick`: something holds the vehicle where it is now."""
        place_m = self.vehicle.position_m
        state = estimate(position_m=place_m)
        self.distort = lambda _: state

        def keep():
            self.vehicle.position_m, self.vehicle.velocity_mps = place_m, (0.0, 0.0, 0.0)

        return keep

    def see_truth(self):
        vehicle = self.vehicle
        self.distort = lambda _: estimate(position_m=vehicle.position_m, velocity_mps=vehicle.velocity_mps)

    def _step(self, thrust):
        sensors, add = self.sensors, self.estimator.add
        for _ in range(4):
            self.vehicle.step(thrust, self.lean_rad, 0.0, 0.0)
            sensors.update()
        self.ticks += 1
        if not self.telemetry:
            return
        add(AttitudeSample(self.now_s, *sensors.attitude.roll_pitch_yaw_rad, sensors.gyro.reading))
        add(ImuSample(self.now_s, sensors.accelerometer.reading))
        if self.ticks % 4 == 0 and self.ranging and sensors.rangefinder.valid:
            add(RangeSample(self.now_s, sensors.rangefinder.range_cm / 100))
        if self.ticks % 5 == 0:
            add(BaroSample(self.now_s, sensors.barometer.altitude_m))


def assert_lands_gently(rig):
    _, _, airborne_thrust = rig.fly(LAND, 15, until=lambda: rig.vehicle.on_ground)
    assert rig.vehicle.on_ground
    assert airborne_thrust.min() > PX4_LANDED_THRUST
    height_m, _, thrust = rig.fly(LAND, 3)
    assert rig.vehicle.touchdown_speed_mps < 0.6
    assert height_m.max() < 0.11
    assert not thrust[round(1.8 / TICK_S) :].any()  # PX4 needs another second to believe it


@pytest.mark.parametrize(
    ("hover", "setting", "delay_ticks"),
    [(0.39, 0.5, 1), (0.39, 0.234, 1), (0.3, 0.5, 1), (0.7, 0.5, 1), (0.2, 0.28, 1), (0.39, 0.5, 5)],
)
def test_a_whole_flight_whatever_the_hover_setting(hover, setting, delay_ticks):
    rig = Rig(round(100 * (hover + setting)), hover, setting, delay_ticks)
    height_m, climb_mps, _ = rig.fly(LIFT, 8, until=lambda: rig.height_m > 0.4)
    assert np.argmax(height_m > 0.12) * TICK_S < 5  # the daemon may hear of arming a second late
    assert height_m[-1] > 0.4
    assert climb_mps.max() < 0.7
    height_m, _, _ = rig.fly(hold(1.0), 4)
    assert np.abs(height_m[-100:] - 1.0).max() < 0.05
    assert rig.loops.thrust.hover.steady_thrust == pytest.approx(hover, rel=0.05)
    assert_lands_gently(rig)


def test_steps_settle_within_a_second():
    """As in the benchmark, the mean is held to 10%: a gust alone can move one step by that much."""
    rig = Rig().hover()
    steps_m = ((1.0, 1.3), (1.3, 1.0)) * 2
    errors = np.array([(rig.fly(hold(to), 2)[0][99:] - to) / (to - was) for was, to in steps_m])
    assert np.abs(errors.mean(axis=0)).max() < 0.1
    assert np.sqrt((errors**2).mean()) < 0.1


def test_a_lean_costs_no_height():
    rig = Rig().knowing_the_truth().hover()
    rig.lean_rad = math.radians(25)
    _, climb_mps, _ = rig.fly(hold(1.0), 0.7)
    assert np.abs(climb_mps).max() < 0.05


def test_height_is_held_while_the_battery_sags():
    rig = Rig().knowing_the_truth().hover()

    def sag():
        rig.vehicle.hover_throttle *= 1 + 0.008 * TICK_S

    height_m, _, _ = rig.fly(hold(1.0), 30, each_tick=sag)
    assert rig.vehicle.hover_throttle > 1.25 * 0.39
    assert np.abs(height_m - 1.0).max() < 0.05
    assert_lands_gently(rig)


@pytest.mark.parametrize("seed", range(3))
def test_it_holds_and_lands_on_barometer_and_inertia_alone(seed):
    rig = Rig(seed).hover(1.5)
    rig.ranging = False
    height_m, _, _ = rig.fly(hold(1.5), 4)
    assert np.abs(height_m - 1.5).max() < 0.4
    assert_lands_gently(rig)


@pytest.mark.parametrize("share", [0.0, 0.5, 0.97])
def test_a_landing_ordered_before_lift_off_does_not_lift(share):
    rig = Rig()
    rig.fly(LIFT, 8, until=lambda: rig.sent[-1] >= share * 0.39)
    height_m, _, thrust = rig.fly(LAND, 2)
    assert height_m.max() < 0.105
    assert not thrust[40:].any()


def test_a_landing_ordered_just_after_lift_off_comes_straight_down():
    rig = Rig()
    rig.fly(LIFT, 8, until=lambda: rig.height_m > 0.13)
    assert_lands_gently(rig)


def test_a_vehicle_that_cannot_lift_gives_up_for_good():
    _, _, thrust = Rig(hover=2.0, setting=0.3).fly(LIFT, 8)
    assert thrust.max() < 0.6
    assert not thrust[round(5 / TICK_S) :].any()


def test_tipping_over_a_caught_leg_stops_the_ramp():
    loop = ThrustLoop(0.5, STANDING)
    for _ in range(200):
        loop.update(0.5, True, STANDING, TICK_S)
    thrust = [loop.update(0.5, True, replace(STANDING, roll_rad=0.3), TICK_S) for _ in range(50)]
    thrust += [loop.update(0.5, True, STANDING, TICK_S) for _ in range(50)]
    assert thrust[0] > 0.3
    assert not any(thrust[40:])


def test_a_knock_taken_for_lift_off_does_not_make_it_jump():
    rig = Rig()
    rig.fly(LIFT, 8, until=lambda: rig.sent[-1] > 0.25)
    rig.distort = lambda state: replace(state, velocity_mps=(0.0, 0.0, 0.3))
    rig.fly(LIFT, 0.05)
    rig.distort = lambda state: state
    height_m, climb_mps, _ = rig.fly(LIFT, 5)
    assert height_m[-1] > 0.3
    assert climb_mps.max() < 0.8


def test_held_down_and_then_released_it_does_not_shoot_up():
    rig = Rig().hover()
    _, _, thrust = rig.fly(hold(2.0), 10, each_tick=rig.pin())
    assert thrust.max() < 1.65 * 0.39
    rig.see_truth()
    height_m, climb_mps, _ = rig.fly(hold(2.0), 4)
    assert climb_mps.max() < 1.0
    assert height_m.max() < 2.15


@pytest.mark.parametrize(("height_m", "motion"), [(1.5, LAND), (0.45, hold(0.0))])
def test_held_up_it_keeps_its_motors_running_unless_landing_near_the_floor(height_m, motion):
    rig = Rig().hover(height_m)
    _, _, thrust = rig.fly(motion, 5, each_tick=rig.pin())
    assert thrust.min() > 0.5 * 0.39


def test_it_catches_itself_when_what_it_landed_on_gives_way():
    rig = Rig().hover(0.5)
    rig.vehicle.position_m = (0.0, 0.0, 0.48)
    rig.fly(LAND, 3, until=lambda: rig.loops.thrust.stage is Stage.TOUCHDOWN, each_tick=rig.pin())
    assert rig.loops.thrust.stage is Stage.TOUCHDOWN
    rig.see_truth()
    rig.fly(LAND, 3)
    assert 0 < rig.vehicle.touchdown_speed_mps < 0.7


def test_it_stops_even_if_the_estimate_misses_the_touchdown():
    rig = Rig().hover()
    rig.fly(LAND, 8, until=lambda: rig.vehicle.on_ground)
    touched_s = rig.now_s
    rig.distort = lambda _: estimate(
        position_m=(0.0, 0.0, 0.1 - 0.4 * (rig.now_s - touched_s)), velocity_mps=(0.0, 0.0, -0.4)
    )
    height_m, _, thrust = rig.fly(LAND, 2)
    assert height_m.max() < 0.13
    assert thrust[-1] == 0


def test_once_landed_nothing_restarts_the_motors():
    rig = Rig().hover()
    assert_lands_gently(rig)
    rig.distort = lambda state: replace(state, velocity_mps=(0.0, 0.0, -2.0))
    assert not rig.fly(LIFT, 1)[2].any()


@pytest.mark.parametrize("motion", [LIFT, LAND, hold(1.5)])
def test_with_telemetry_lost_it_neither_shoots_up_nor_drops(motion):
    rig = Rig().hover(1.5)
    rig.fly(motion, 0.7)
    rig.telemetry = False
    _, climb_mps, _ = rig.fly(motion, 1.5)
    assert np.abs(climb_mps).max() < 1.0


@pytest.mark.parametrize("jump_mps", [-1.0, 1.0])
def test_a_glitch_in_the_climb_rate_is_not_learnt(jump_mps):
    rig = Rig().hover()
    rig.distort = lambda state: replace(state, velocity_mps=(0.0, 0.0, jump_mps))
    rig.fly(hold(1.0), 0.1)
    rig.distort = lambda state: state
    height_m, _, _ = rig.fly(hold(1.0), 2)
    assert np.abs(height_m - 1.0).max() < 0.12


def test_a_capsized_vehicle_gets_the_least_thrust():
    assert ThrustLoop(0.5, estimate()).update(0.5, False, estimate(roll_rad=2.0), TICK_S) == MIN_FLIGHT_THRUST


def test_started_in_the_air_it_does_not_drop_the_vehicle():
    assert ThrustLoop(0.5, estimate()).update(0.0, False, estimate(), TICK_S) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("setting", [0.0, 1.0, -0.5, math.nan])
def test_an_impossible_setting_is_refused(setting):
    with pytest.raises(ValueError, match="between 0 and 1"):
        ThrustLoop(setting, STANDING)


wild = st.floats(-3, 3) | st.floats()


@given(st.floats(0.05, 0.95), st.booleans(), st.lists(st.tuples(wild, wild, wild, wild, st.booleans())))
def test_thrust_is_bounded_whatever_it_is_told(setting, flying, inputs):
    loop = ThrustLoop(setting, estimate() if flying else STANDING)
    for demand_mps, height_m, climb_mps, roll_rad, may_land in inputs:
        state = estimate(position_m=(0, 0, height_m), velocity_mps=(0, 0, climb_mps), roll_rad=roll_rad)
        for _ in range(15):
            thrust = loop.update(demand_mps, may_land, state, 0.05)
            assert (MIN_FLIGHT_THRUST if loop.stage is Stage.FLIGHT else 0) <= thrust <= MAX_THRUST
