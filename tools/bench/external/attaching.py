"""Finds the simulator at an address and boots its firmware."""

import contextlib
import ipaddress
from typing import Literal

import numpy as np

from service.errors import BadInputError
from service.geometry import Vec2
from tools.bench.external import ardupilot, px4
from tools.bench.external.autopilot import ExternalAutopilot
from tools.bench.external.instruments import Instruments
from tools.bench.external.quadrotor import Quadrotor
from tools.bench.sensors import DistanceFunction

_MAX_PORT_SHIFT = 2000


def attach(
    firmware: Literal["ardupilot", "px4"],
    address: str,
    position_m: Vec2,
    yaw_rad: float,
    distance_m: DistanceFunction,
    rng: np.random.Generator,
) -> tuple[Quadrotor, ExternalAutopilot]:
    """Waits for the simulator to speak first, and returns once its firmware can arm."""
    is_px4 = firmware == "px4"
    host, port = parse_address(address, px4.PHYSICS_PORT if is_px4 else ardupilot.PHYSICS_PORT)
    flying, sensing = rng.spawn(2)
    vehicle = Quadrotor(position_m, yaw_rad, flying)
    with contextlib.ExitStack() as unless_booted:
        cleanup = unless_booted.enter_context(contextlib.ExitStack())
        try:
            simulator = (px4.Px4Simulator if is_px4 else ardupilot.ArduPilotSimulator)(host, port, cleanup)
            autopilot = ExternalAutopilot(
                simulator, vehicle, Instruments(vehicle, distance_m, sensing), cleanup
            )
            autopilot.boot()
        except OSError as error:
            raise BadInputError(
                f"no {firmware} simulator answers at {host}:{port} ({error}): "
                "start one with external physics, as in docs/firmware.md"
            ) from None
        unless_booted.pop_all()
    return vehicle, autopilot


def parse_address(address: str, usual_port: int) -> tuple[str, int]:
    """Only loopback is accepted: the bench arms whatever answers."""
    host, colon, port = address.partition(":")
    with contextlib.suppress(ValueError):
        number = int(port) if colon else usual_port
        if ipaddress.IPv4Address(host).is_loopback and 0 <= number - usual_port <= _MAX_PORT_SHIFT:
            return host, number
    raise BadInputError(
        f"--simulator is {address!r}: allowed is a loopback address such as 127.0.0.1, with :PORT "
        f"({usual_port} to {usual_port + _MAX_PORT_SHIFT}) if its physics port is not {usual_port}"
    )
