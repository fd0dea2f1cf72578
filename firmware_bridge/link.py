"""The daemon's whole view of the autopilot. Logic only: bytes and time come in as arguments."""

import math
from collections.abc import Callable, Iterator, Mapping

from firmware_bridge import gimbal, outgoing
from firmware_bridge.ardupilot import ArduCopter
from firmware_bridge.autopilot import MESSAGE_IDS, Autopilot
from firmware_bridge.commands import Goal
from firmware_bridge.diagnosis import LineDiagnosis
from firmware_bridge.firmware import Firmware
from firmware_bridge.parameters import Parameters
from firmware_bridge.px4 import PX4
from firmware_bridge.values import (
    Finding,
    Level,
    Odometry,
    Outcome,
    Request,
    Sample,
    Setpoint,
    Vec3,
    VehicleStatus,
)
from firmware_bridge.wire import COMPANION_COMPONENT, Decoder, Message, mavlink

_FIRMWARES: tuple[Callable[[], Firmware], ...] = (ArduCopter, PX4)
_HEARTBEAT_LASTS_S = 2.5
_BLOCKING = (Level.FAIL, Level.WAIT)
_MULTIROTORS = (
    mavlink.MAV_TYPE_QUADROTOR,
    mavlink.MAV_TYPE_HEXAROTOR,
    mavlink.MAV_TYPE_OCTOROTOR,
    mavlink.MAV_TYPE_TRICOPTER,
    mavlink.MAV_TYPE_COAXIAL,
    mavlink.MAV_TYPE_DECAROTOR,
    mavlink.MAV_TYPE_DODECAROTOR,
)
# Some of these name an autopilot in their heartbeats all the same.
_NOT_VEHICLES = (
    mavlink.MAV_TYPE_GCS,
    mavlink.MAV_TYPE_ONBOARD_CONTROLLER,
    mavlink.MAV_TYPE_ANTENNA_TRACKER,
    mavlink.MAV_TYPE_GIMBAL,
    mavlink.MAV_TYPE_ADSB,
    mavlink.MAV_TYPE_CAMERA,
)


class Link:
    """Each tick, from one thread: `receive`, then any requests and `send_*` calls, then `transmit`.

    A `passive` link only listens, while the pilot flies. It asks for streams and keeps the clocks together,
    but sends no heartbeat, setpoint, odometry, mode or arming command.
    """

    def __init__(self, baud: int, passive: bool = False) -> None:
        if not baud > 0:
            raise ValueError(f"baud is {baud}: it must be above 0")
        self.status = VehicleStatus()  # as of the last `receive`
        self.parameters = Parameters()
        self.gimbal: gimbal.GimbalLink | None = None  # set by a caller whose vehicle has one
        self._baud = baud
        self._passive = passive
        self._started_s = math.inf
        self._firmwares = [make() for make in _FIRMWARES]
        self._supported = " or ".join(firmware.name for firmware in self._firmwares)
        self._decoder = Decoder((*MESSAGE_IDS, *gimbal.MESSAGE_IDS))
        self._line = LineDiagnosis(baud)
        self._autopilot: Autopilot | None = None
        self._now_s = -math.inf
        self._texts = 0

    @property
    def rates_hz(self) -> dict[str, float]:
        """What arrived of each requested stream in the last second, by message name."""
        return self._autopilot.streams.rates_hz(self._now_s) if self._autopilot else {}

    def receive(self, data: bytes, now_s: float) -> list[Sample]:
        self._now_s = now_s
        self._started_s = min(self._started_s, now_s)
        samples = []
        if data:
            frames_before = self._decoder.frames
            for message in self._decoder.feed(data):
                if (sample := self._route(message, now_s)) is not None:
                    samples.append(sample)
            self._line.bytes_s = now_s
            if self._decoder.frames > frames_before:
                self._line.frame_s = now_s
        if self._autopilot:
            self._autopilot.expire(now_s)
        self.status = self._status(now_s)
        return samples

    def findings(self) -> list[Finding]:
        """The link's share of preflight. `status.not_ready` is the first that is FAIL or WAIT."""
        return list(self._findings(self._now_s))

    def parameter_fixes(self) -> dict[str, float]:
        """The values that would mend every parameter with a failure or a warning."""
        return self._autopilot.requirements.fixes() if self._autopilot else {}

    def parameter_file(self, values: Mapping[str, float]) -> str:
        """For Mission Planner (ArduCopter) or QGroundControl (PX4). The names must have been read."""
        if self._autopilot is None:
            raise ValueError("no autopilot has been heard, so the format of its parameter file is unknown")
        return self._autopilot.firmware.parameter_file(values, self.parameters.types, self._autopilot.system)

    def set_parameter(self, name: str, value: float, now_s: float) -> Request:
        """Accepted once the autopilot echoes the value. Refused unless it is known to be disarmed."""
        if self._autopilot is None or now_s - self._autopilot.heard_s > _HEARTBEAT_LASTS_S:
            return Request(Outcome.REFUSED, f"{name} not set: {self._line.explain(self._supported, now_s)}")
        if self._autopilot.armed:
            return Request(Outcome.REFUSED, f"{name} not set: the vehicle is armed")
        return self.parameters.write(name, value, now_s)

    def request_control(self, now_s: float) -> Request:
        """Asks for the mode that follows our setpoints. Refused here while `status.not_ready` is set.

        PX4 wants setpoints first. While it is disarmed the link streams zero thrust for up to 8 s, until
        `send_setpoint` takes over, and holds this command and `arm` back for the first 1.5 s.
        """
        return self._request(Goal.CONTROL, now_s)

    def arm(self, now_s: float) -> Request:
        """Refused here while `status.not_ready` is set."""
        return self._request(Goal.ARM, now_s)

    def disarm(self, now_s: float) -> Request:
        return self._request(Goal.DISARM, now_s)

    def land(self, now_s: float) -> Request:
        return self._request(Goal.LAND, now_s)

    def cancel_requests(self) -> None:
        """Ends every pending request as refused, with no further retry."""
        if self._autopilot:
            self._autopilot.cancel("no longer wanted")

    def send_setpoint(self, setpoint: Setpoint, now_s: float) -> None:
        """Sent at most once, and not at all if it is not finite or the meaning of thrust is in doubt."""
        if self._autopilot and not self._passive:
            self._autopilot.send_setpoint(setpoint, now_s)

    def send_odometry(self, odometry: Odometry) -> None:
        if self._autopilot and self._autopilot.neighbours.admit_odometry(self._now_s):
            self._report(outgoing.odometry(odometry))

    def send_target(self, time_s: float, offset_m: Vec3) -> None:
        """`offset_m` is target minus vehicle on the arena's axes; it is turned onto ODOMETRY's here."""
        self._report(outgoing.target(time_s, offset_m))

    def send_text(self, text: str, warning: bool = False) -> None:
        if self._autopilot and self._autopilot.may_send:
            self._texts += 1
            self._autopilot.outbox.put_text(outgoing.text_chunks(text, warning, self._texts % 0xFFFF + 1))

    def transmit(self, now_s: float, heartbeats: bool = True) -> bytes:
        """Without `heartbeats` or setpoints, the firmware's failsafe takes the companion for dead."""
        self._now_s = now_s
        if (autopilot := self._autopilot) is None:
            return b""
        if self.gimbal and heartbeats and autopilot.may_send:
            system, manager = autopilot.system, autopilot.component
            camera = autopilot.firmware.camera_component or manager
            if message := self.gimbal.next_message(system, manager, camera, now_s):
                autopilot.outbox.put_report(message, now_s)  # which yields to all that the flight needs
        return autopilot.transmit(now_s, heartbeats)

    def _report(self, message: Message | None) -> None:
        if self._autopilot and message is not None and not self._passive:
            self._autopilot.outbox.put_report(message, self._now_s)

    def _request(self, goal: Goal, now_s: float) -> Request:
        if self._passive:
            return Request(Outcome.REFUSED, f"{goal.value} not requested: this link only records")
        autopilot = self._autopilot
        unfit = goal in (Goal.CONTROL, Goal.ARM) and self.status.not_ready is not None
        if autopilot is None or not autopilot.may_send or unfit:
            return Request(Outcome.REFUSED, f"{goal.value} not requested: {self.status.not_ready}")
        return autopilot.request(goal, now_s)

    def _route(self, message: Message, now_s: float) -> Sample | None:
        system, component = message.get_srcSystem(), message.get_srcComponent()
        if component == COMPANION_COMPONENT:
            self._line.echo_s = now_s
            return None
        if self._autopilot is None and message.get_msgId() == mavlink.MAVLINK_MSG_ID_HEARTBEAT:
            self._lock_on(message, now_s)
        autopilot = self._autopilot
        if message.get_msgId() in gimbal.MESSAGE_IDS:
            if self.gimbal and autopilot and system == autopilot.system:
                self.gimbal.on_message(message, autopilot.telemetry.attitude, now_s)
            return None
        if autopilot and system == autopilot.system and component == autopilot.component:
            return autopilot.on_message(message, now_s)
        if autopilot and message.get_msgId() == mavlink.MAVLINK_MSG_ID_HEARTBEAT:
            autopilot.neighbours.on_heartbeat(message, now_s)
        return None

    def _lock_on(self, heartbeat: Message, now_s: float) -> None:
        if heartbeat.autopilot == mavlink.MAV_AUTOPILOT_INVALID or heartbeat.type in _NOT_VEHICLES:
            return
        for firmware in self._firmwares:
            if heartbeat.autopilot == firmware.autopilot_id and heartbeat.type in _MULTIROTORS:
                system, component = heartbeat.get_srcSystem(), heartbeat.get_srcComponent()
                self._autopilot = Autopilot(
                    firmware, system, component, self._baud, self.parameters, self._passive
                )
                return
        self._line.on_unsupported(heartbeat, now_s)

    def _findings(self, now_s: float) -> Iterator[Finding]:
        autopilot = self._autopilot
        if autopilot is None or now_s - autopilot.heard_s > _HEARTBEAT_LASTS_S:
            level = Level.FAIL if now_s - self._started_s > _HEARTBEAT_LASTS_S else Level.WAIT
            yield Finding("autopilot", level, self._line.explain(self._supported, now_s))
        elif not autopilot.may_send:
            text = "the vehicle was already armed: nothing is sent to it until it has landed and disarmed"
            yield Finding("autopilot", Level.FAIL, text)
        else:
            text = f"{autopilot.firmware.name}, system {autopilot.system}, in {autopilot.mode_name}"
            yield Finding("autopilot", Level.OK, text)
            yield from autopilot.findings(now_s)

    def _status(self, now_s: float) -> VehicleStatus:
        not_ready = next((found.text for found in self._findings(now_s) if found.level in _BLOCKING), None)
        autopilot = self._autopilot
        if autopilot is None:
            return VehicleStatus(not_ready=not_ready)
        return VehicleStatus(
            heard_s=autopilot.heard_s,
            attitude_s=autopilot.telemetry.attitude_s,
            not_ready=not_ready,
            firmware=autopilot.firmware.name,
            armed=autopilot.armed,
            mode=autopilot.mode,
            mode_name=autopilot.mode_name,
            on_ground=autopilot.telemetry.on_ground,
            battery_v=autopilot.telemetry.battery_v,
            battery_fraction=autopilot.telemetry.battery_fraction,
            reboots=autopilot.reboots,
            heeded=autopilot.heeds(now_s),
            setpoints_dropped=autopilot.setpoints_dropped,
            hover_thrust=autopilot.firmware.hover_thrust(self.parameters.values),
            range_limits_m=autopilot.telemetry.range_limits_m,
            radio_us=autopilot.telemetry.radio_us,
        )
