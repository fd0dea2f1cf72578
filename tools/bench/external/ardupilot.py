"""ArduCopter's simulator, through its JSON physics interface."""

import contextlib
import socket
import struct
from collections.abc import Sequence

import msgspec

from firmware_bridge.wire import mavlink
from tools.bench.external.instruments import Readings
from tools.bench.external.simulator import ANSWERS_WITHIN_S, APPEARS_WITHIN_S
from tools.bench.vehicle import STEP_S

PHYSICS_PORT = 9002
_COMPANION_PORT = 5760
_RADIO_PORT = 5501
_SERVOS = struct.Struct("<HHI4H")  # magic, frame rate, frame count, the first four outputs
_FRAMES_PER_STEP = 2  # it will not arm unless the gyro runs at 1.8 times its 400 Hz loop
_FRAME_S = STEP_S / _FRAMES_PER_STEP + 1e-9  # it rounds each frame down to whole microseconds


class ArduPilotSimulator:
    companion_mode = "GUIDED_NOGPS"
    landing_mode = "LAND"
    waiting_us = 1000  # it arms at no other
    descending_us = 1320
    leave_param1 = 1  # it starts again by itself

    def __init__(self, host: str, physics_port: int, cleanup: contextlib.ExitStack) -> None:
        shift = physics_port - PHYSICS_PORT  # a further instance moves all of its ports alike
        self._radio_address = host, _RADIO_PORT + shift
        self._companion_address = host, _COMPANION_PORT + shift
        self._radio = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self._cleanup = cleanup
        self._companion: socket.socket | None = None
        self._frames = 0
        self._physics = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self._physics.bind((host, physics_port))
        self._physics.settimeout(APPEARS_WITHIN_S)
        packet, peer = self._physics.recvfrom(256)
        if len(packet) < _SERVOS.size:
            raise ConnectionError("what arrives is not ArduPilot's servo packet")
        self._count = _SERVOS.unpack_from(packet)[2]
        self._physics.connect(peer)  # a restarted simulator is another one
        self._physics.settimeout(ANSWERS_WITHIN_S)

    def exchange(self, readings: Readings, radio_us: Sequence[int]) -> Sequence[float]:
        if readings.slow_are_new:
            self._radio.sendto(struct.pack("<8H", *radio_us), self._radio_address)
        state = {
            "timestamp": 0.0,
            "imu": {"gyro": readings.gyro_rps, "accel_body": readings.specific_force_mps2},
            "position": readings.position_m,
            "attitude": readings.roll_pitch_yaw_rad,
            "velocity": readings.velocity_mps,
            "rng_1": readings.range_cm / 100 + 1e-4,  # it rounds down to centimetres
            "no_time_sync": 1,
        }
        for _ in range(_FRAMES_PER_STEP):
            self._frames += 1
            state["timestamp"] = self._frames * _FRAME_S
            self._physics.send(b"\n" + msgspec.json.encode(state) + b"\n")
            pulses_us = self._next_pulses_us()
        return [(pulse_us - 1000) / 1000 for pulse_us in pulses_us]

    def write(self, data: bytes) -> None:
        with contextlib.suppress(BlockingIOError):  # like a UART, it loses what it cannot take
            self._companion_socket().send(data)

    def read(self) -> bytes:
        try:
            return self._companion_socket().recv(65536)
        except BlockingIOError:
            return b""

    def mode_name(self, custom_mode: int) -> str:
        known = mavlink.enums["COPTER_MODE"].get(custom_mode)
        return str(known.name).removeprefix("COPTER_MODE_") if known else f"mode {custom_mode}"

    def _next_pulses_us(self) -> list[int]:
        while True:  # it repeats a frame that has waited a second
            _, _, count, *pulses_us = _SERVOS.unpack_from(self._physics.recv(256))
            if count != self._count:
                self._count = count
                return pulses_us

    def _companion_socket(self) -> socket.socket:
        """The port opens only once the firmware has run for a moment."""
        if self._companion is None:
            line = socket.create_connection(self._companion_address, ANSWERS_WITHIN_S)
            self._companion = self._cleanup.enter_context(line)
            line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            line.setblocking(False)
        return self._companion
