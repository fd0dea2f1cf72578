"""PX4's simulator, through its MAVLink physics interface."""

import contextlib
import socket
from collections.abc import Sequence

from firmware_bridge.wire import Decoder, Encoder, Message, mavlink
from tools.bench.external.instruments import Readings
from tools.bench.external.simulator import ANSWERS_WITHIN_S, APPEARS_WITHIN_S
from tools.bench.sensors import RANGE_MAX_CM, RANGE_MIN_CM
from tools.bench.vehicle import STEP_S

PHYSICS_PORT = 4560
_COMPANION_PORT = 14540
_ONBOARD_PORT = 14580  # PX4's end of that link
_INERTIAL_FIELDS, _ALL_FIELDS = 0x3F, 0x1BFF
_MODES = {1: "MANUAL", 2: "ALTCTL", 3: "POSCTL", 5: "ACRO", 6: "OFFBOARD", 7: "STABILIZED"}
_AUTO = 4
_AUTO_MODES = {2: "TAKEOFF", 3: "LOITER", 4: "MISSION", 5: "RTL", 6: "LAND"}


class Px4Simulator:
    companion_mode = "OFFBOARD"
    landing_mode = "LAND"
    waiting_us = 1500  # moving it there in the air would take over
    descending_us = 1200
    leave_param1 = 2  # its simulator cannot reboot, nor take a second physics connection, so it exits

    def __init__(self, host: str, physics_port: int, cleanup: contextlib.ExitStack) -> None:
        shift = physics_port - PHYSICS_PORT  # a further instance moves all of its ports alike
        with socket.create_server((host, physics_port)) as server:
            server.settimeout(APPEARS_WITHIN_S)
            self._physics = cleanup.enter_context(server.accept()[0])
        self._physics.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._physics.settimeout(STEP_S)  # until its first answer, it runs without us waiting
        self._companion = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self._companion.bind((host, _COMPANION_PORT + shift))
        self._companion.setblocking(False)
        self._onboard_address = host, _ONBOARD_PORT + shift
        self._encoder = Encoder(system=1)
        self._decoder = Decoder([mavlink.MAVLINK_MSG_ID_HIL_ACTUATOR_CONTROLS])
        self._in_lockstep = False
        self._time_us = 0

    def exchange(self, readings: Readings, radio_us: Sequence[int]) -> Sequence[float]:
        self._time_us += round(STEP_S * 1e6)
        messages = self._slow_messages(readings, radio_us) if readings.slow_are_new else []
        self._physics.sendall(b"".join(map(self._encoder.encode, [*messages, self._sensors(readings)])))
        try:
            controls = self._next_controls()
        except TimeoutError:
            if self._in_lockstep:
                raise
            return [0.0] * 4
        if not self._in_lockstep:
            self._in_lockstep = True
            self._physics.settimeout(ANSWERS_WITHIN_S)
        return controls

    def write(self, data: bytes) -> None:
        self._companion.sendto(data, self._onboard_address)

    def read(self) -> bytes:
        data = b""
        with contextlib.suppress(BlockingIOError):
            while True:
                data += self._companion.recv(65536)
        return data

    def mode_name(self, custom_mode: int) -> str:
        main, sub = custom_mode >> 16 & 0xFF, custom_mode >> 24
        return (_AUTO_MODES.get(sub) if main == _AUTO else _MODES.get(main)) or f"mode {main}.{sub}"

    def _next_controls(self) -> Sequence[float]:
        while data := self._physics.recv(4096):
            if messages := self._decoder.feed(data):
                return list(messages[-1].controls[:4])
        raise ConnectionResetError("PX4 closed the connection")

    def _sensors(self, readings: Readings) -> Message:
        return mavlink.MAVLink_hil_sensor_message(
            self._time_us,
            *readings.specific_force_mps2,
            *readings.gyro_rps,
            *readings.field_gauss,
            abs_pressure=readings.pressure_hpa,
            diff_pressure=0.0,
            pressure_alt=0.0,
            temperature=20.0,
            fields_updated=_ALL_FIELDS if readings.slow_are_new else _INERTIAL_FIELDS,
        )

    def _slow_messages(self, readings: Readings, radio_us: Sequence[int]) -> list[Message]:
        time_ms = self._time_us // 1000
        return [
            mavlink.MAVLink_distance_sensor_message(
                time_ms,
                RANGE_MIN_CM,
                RANGE_MAX_CM,
                readings.range_cm,
                type=mavlink.MAV_DISTANCE_SENSOR_LASER,
                id=0,
                orientation=mavlink.MAV_SENSOR_ROTATION_PITCH_270,
                covariance=0,
            ),
            mavlink.MAVLink_rc_channels_message(time_ms, len(radio_us), *radio_us, *[0] * 10, rssi=100),
        ]
