"""A scripted autopilot on the other end of a link, with a stepped clock. It parses with stock pymavlink."""

from pymavlink.dialects.v20 import ardupilotmega as mav

from firmware_bridge.link import Link

TICK_S = 0.01
SAFE_PARAMETERS = {
    "GUID_OPTIONS": 0,
    "WPNAV_SPEED_UP": 250,
    "WPNAV_SPEED_DN": 150,
    "GUID_TIMEOUT": 0.5,
    "FS_GCS_ENABLE": 5,
    "FS_GCS_TIMEOUT": 2,
    "WPNAV_ACCEL_Z": 250,
    "PSC_JERK_Z": 20,
    "MAV_GCS_SYSID": 7,
    "FS_THR_ENABLE": 3,
    "FS_OPTIONS": 16,
}


def frame(message, system=7, component=1, **options):
    return bytes(message.pack(mav.MAVLink(None, system, component), **options))


def heartbeat(armed=False, mode=0, autopilot=3, vehicle=2):
    return mav.MAVLink_heartbeat_message(vehicle, autopilot, 129 if armed else 1, mode, 3, 3)


GROUND_STATION = frame(heartbeat(autopilot=8, vehicle=6), 255, 190)


def distance(time_ms, centimetres=150, orientation=25, quality=0):
    return mav.MAVLink_distance_sensor_message(
        time_ms, 20, 800, centimetres, 0, 0, orientation, 0, signal_quality=quality
    )


class Rig:
    def __init__(self, baud=921600, **parameters):
        self.link = Link(baud)
        self.now_s = 1000.0
        self.booted_s = 950.0
        self.drift = 0.0
        self.parameters = {k: v for k, v in (SAFE_PARAMETERS | parameters).items() if v is not None}
        self.armed, self.mode = False, 0
        self.deaf = False
        self.obeys = True
        self.delay_s = 0.0  # on the way to the companion
        self.max_rate_hz = 100
        self.mangle = lambda data: data
        self.periods = {0: 100}  # in ticks, by message id
        self.sent, self.samples, self.written = [], [], b""
        self._ticks = 0
        self._line = []
        self._parser = mav.MAVLink(None)

    @property
    def uptime_s(self):
        return (self.now_s - self.booted_s) * (1 + self.drift)

    @property
    def uptime_ms(self):
        return round(self.uptime_s * 1000)

    def say(self, message, **source):
        self._line.append((self.now_s + self.delay_s, frame(message, **source)))

    def reboot(self):
        self.booted_s, self.periods, self.armed, self.mode = self.now_s, {0: 100}, False, 0

    def ready(self):
        self.run(1.5)
        assert self.link.status.not_ready is None
        self.sent.clear()
        self.samples.clear()
        return self

    def of(self, kind):
        return [message for message in self.sent if message.get_type() == kind]

    def commands(self):
        """All but stream requests."""
        return [message for message in self.of("COMMAND_LONG") if message.command != 511]

    def run(self, seconds, each_tick=lambda: None):
        for _ in range(round(seconds / TICK_S)):
            self.now_s += TICK_S
            for message_id, period in self.periods.items():
                if self._ticks % period == 0:
                    self.say(self._streamed(message_id))
            self._ticks += 1
            data = b""
            while self._line and self._line[0][0] <= self.now_s:
                data += self._line.pop(0)[1]
            self.samples += [(self.now_s, s) for s in self.link.receive(self.mangle(data), self.now_s)]
            each_tick()
            self.written = self.link.transmit(self.now_s)
            for message in self._parser.parse_buffer(self.written) or []:
                self.sent.append(message)
                if not self.deaf:
                    self._answer(message)

    def _streamed(self, message_id):
        ms = self.uptime_ms
        return {
            0: lambda: heartbeat(self.armed, self.mode),
            1: lambda: mav.MAVLink_sys_status_message(0, 0, 0, 0, 15800, -1, 80, 0, 0, 0, 0, 0, 0),
            26: lambda: mav.MAVLink_scaled_imu_message(ms, 100, 200, -1000, 0, 0, 0, 0, 0, 0),
            29: lambda: mav.MAVLink_scaled_pressure_message(ms, 1001.29, 0, 2000),
            30: lambda: mav.MAVLink_attitude_message(ms, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6),
            65: lambda: mav.MAVLink_rc_channels_message(ms, 8, *[1500] * 18, 255),
            132: lambda: distance(ms),
            245: lambda: mav.MAVLink_extended_sys_state_message(0, 2 if self.armed else 1),
        }[message_id]()

    def _answer(self, message):
        kind = message.get_type()
        if kind == "TIMESYNC" and message.tc1 == 0:
            self.say(mav.MAVLink_timesync_message(round(self.uptime_s * 1e9), message.ts1))
        elif kind == "PARAM_REQUEST_READ" and message.param_id in self.parameters:
            value = self.parameters[message.param_id]
            self.say(mav.MAVLink_param_value_message(message.param_id.encode(), value, 9, 1000, 65535))
        elif kind == "COMMAND_LONG" and message.command == 511:
            self.periods[int(message.param1)] = round(
                max(message.param2 / 1e6, 1 / self.max_rate_hz) / TICK_S
            )
        elif kind == "COMMAND_LONG" and self.obeys:
            if message.command == 400:
                self.armed = message.param1 == 1
            else:
                self.mode = int(message.param2)
            self.say(mav.MAVLink_command_ack_message(message.command, 0))
