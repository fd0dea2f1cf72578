"""MAVSDK, a client that we did not write, flies each stand-in over a pseudo-terminal. No socket is opened."""

import contextlib
import math
import os
import threading
import time
import tty

import numpy as np
import pytest
from mavsdk import Autopilot, ComponentType, Configuration, ConnectionResult, Mavsdk
from mavsdk.plugins.action import Action, ActionError
from mavsdk.plugins.offboard import Attitude, Offboard
from mavsdk.plugins.param import Param
from mavsdk.plugins.telemetry import FlightMode, Telemetry

from service.geometry import wrap_rad
from tests.tools.bench.autopilot.rig import distance_to_floor_m
from tools.bench.autopilot import PX4, ArduCopter
from tools.bench.vehicle import Multirotor

STEP_S = 0.01
PAUSE_S = 0.004  # between steps; a busy machine only slows the vehicle down
# The time-outs are long, because MAVSDK repeats setpoints by the wall clock.
SET_UPS = {PX4: {"COM_OF_LOSS_T": 30}, ArduCopter: {"GUID_TIMEOUT": 30}}


def eventually(condition, within_s=60):
    deadline_s = time.monotonic() + within_s
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.01)


class Board:
    """A stand-in that runs in a thread, behind `device`."""

    def __init__(self, stand_in):
        rng = np.random.default_rng(1)
        self.vehicle = Multirotor((0.0, 0.0), 0.0, rng)
        self.autopilot = stand_in(self.vehicle, distance_to_floor_m, rng, parameters=SET_UPS[stand_in])
        self.now_s = 0.0
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._wire, self._far_end = os.openpty()
        tty.setraw(self._far_end)
        os.set_blocking(self._wire, False)
        self.device = os.ttyname(self._far_end)
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def select(self, mode_name):
        with self._lock:
            self.autopilot.pilot_selects(mode_name, self.now_s)

    def close(self):
        self._stopping.set()
        self._thread.join()
        os.close(self._wire)
        os.close(self._far_end)

    def _run(self):
        while not self._stopping.wait(PAUSE_S):
            with self._lock:
                with contextlib.suppress(BlockingIOError):
                    self.autopilot.receive(os.read(self._wire, 4096), self.now_s)
                self.now_s += STEP_S
                self.autopilot.step(self.now_s)
                with contextlib.suppress(BlockingIOError):
                    os.write(self._wire, self.autopilot.transmit(self.now_s))


@pytest.mark.parametrize(
    ("stand_in", "kind", "integer", "default", "climb"),
    [
        (ArduCopter, Autopilot.ARDUPILOT, "LAND_SPEED", 50, 0.7),
        (PX4, Autopilot.PX4, "NAV_RCL_ACT", 2, 0.45),
    ],
)
def test_mavsdk_reads_configures_flies_and_lands_it(stand_in, kind, integer, default, climb):
    configuration = Configuration.create_with_component_type(ComponentType.COMPANION_COMPUTER)
    with contextlib.closing(Board(stand_in)) as board, Mavsdk(configuration) as client:
        assert client.add_any_connection(f"serial://{board.device}:921600") == ConnectionResult.SUCCESS
        system = client.first_autopilot(60)
        assert system.autopilot_type() == kind
        parameters, telemetry, action = Param(system), Telemetry(system), Action(system)
        offboard = Offboard(system)

        assert parameters.get_param_int(integer) == default
        parameters.set_param_int(integer, default + 1)
        assert parameters.get_param_int(integer) == default + 1
        assert parameters.get_param_float(next(iter(SET_UPS[stand_in]))) == 30

        telemetry.set_rate_attitude_euler(50)
        telemetry.set_rate_distance_sensor(20)
        telemetry.set_rate_landed_state(10)
        telemetry.set_rate_battery(5)
        eventually(lambda: board.now_s > 2.1 and telemetry.battery().voltage_v > 0)
        assert telemetry.battery().voltage_v == pytest.approx(
            board.autopilot.sensors.battery.voltage_v, abs=0.2
        )
        heading_deg = telemetry.attitude_euler().yaw_deg

        offboard.set_attitude(Attitude(0, 0, heading_deg, 0))
        if stand_in is PX4:
            offboard.start()
            eventually(lambda: telemetry.flight_mode() == FlightMode.OFFBOARD)
        else:  # MAVSDK knows only GUIDED, which needs a position
            board.select("GUIDED_NOGPS")
        action.arm()
        eventually(telemetry.armed)
        offboard.set_attitude(Attitude(0, 0, heading_deg, climb))
        eventually(lambda: telemetry.in_air() and telemetry.distance_sensor().current_distance_m > 0.4)
        with pytest.raises(ActionError):
            action.disarm()

        # Right side down, nose down and a clockwise turn, as the truth's forward-left-up axes see them.
        offboard.set_attitude(Attitude(5, -5, heading_deg + 20, 0.39 if stand_in is PX4 else 0.5))
        wanted_rad = np.radians((5, 5, -20))
        eventually(lambda: np.allclose(board.vehicle.roll_pitch_yaw_rad, wanted_rad, atol=0.02))
        seen = telemetry.attitude_euler()
        turn_deg = math.degrees(wrap_rad(math.radians(seen.yaw_deg - heading_deg)))
        assert (seen.roll_deg, seen.pitch_deg, turn_deg) == pytest.approx((5, -5, 20), abs=2.5)

        action.land()
        eventually(
            lambda: telemetry.flight_mode() == FlightMode.LAND and board.vehicle.velocity_mps[2] < -0.3
        )
