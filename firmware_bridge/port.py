"""The serial device. It never waits and never raises: what is wrong is told in `problem`."""

import contextlib
import errno
import math
import os
import termios

import serial

from firmware_bridge.wire import BITS_PER_BYTE

_REOPEN_S = 0.5
_READ_BYTES = 4096  # bounds a tick's parsing, and still drains a backlog faster than any line fills it
_MAX_QUEUED_S = 0.03
_MIN_QUEUE_BYTES = 512
_STALL_SHOWN_S = 1.0
_PORT_ERRORS = (OSError, termios.error)  # SerialException is an OSError


def _diagnose_open(device: str, baud: int, error: Exception) -> str:
    code = error.errno if isinstance(error, OSError) else None
    if code in (errno.ENOENT, errno.ENODEV, errno.ENXIO):
        return f"{device} does not exist: check the cable and the name, and that the UART is enabled"
    if code in (errno.EBUSY, errno.EAGAIN):
        return f"{device} is in use: stop the other program, such as a second tiercel or a MAVLink router"
    if code in (errno.EACCES, errno.EPERM):
        return (
            f"no permission to open {device}: add this user to its group (usually dialout) and log in again"
        )
    return f"{device} cannot be used as a serial port at {baud} baud ({error}): check the name and the rate"


class SerialPort:
    """Opens on the first `read`, and again whenever the device has gone and come back."""

    def __init__(self, device: str, baud: int) -> None:
        self.problem: str | None = f"{device} is not open yet"
        self._device = device
        self._baud = baud
        self._max_queued_bytes = max(_MAX_QUEUED_S * baud / BITS_PER_BYTE, _MIN_QUEUE_BYTES)
        self._serial: serial.Serial | None = None
        self._open_at_s = -math.inf
        self._now_s = -math.inf
        self._stalled_s = -math.inf

    def read(self, now_s: float) -> bytes:
        self._now_s = now_s
        if self._serial is None and now_s >= self._open_at_s:
            self._open()
        if self._serial is None:
            return b""
        if now_s - self._stalled_s > _STALL_SHOWN_S:
            self.problem = None
        try:
            return self._serial.read(_READ_BYTES)
        except _PORT_ERRORS:
            self._lose()
            return b""

    def write(self, data: bytes) -> None:
        if self._serial is None or not data:
            return
        try:
            if not self._write_whole(self._serial, data):
                # Queued setpoints would be flown late, and would keep the firmware's time-out from firing.
                self._serial.reset_output_buffer()
                self._stalled_s = self._now_s
                self.problem = (
                    f"{self._device} is not sending, so data is dropped: check the cable and adapter"
                )
        except _PORT_ERRORS:
            self._lose()

    def close(self) -> None:
        """For good. What is still unsent is dropped."""
        self._release()
        self._open_at_s = math.inf
        self.problem = f"{self._device} is closed"

    def _write_whole(self, port: serial.Serial, data: bytes) -> bool:
        if port.out_waiting > self._max_queued_bytes:
            return False
        try:
            return os.write(port.fileno(), data) == len(data)  # pyserial's write spins on a full port
        except BlockingIOError:
            return False

    def _open(self) -> None:
        self._open_at_s = self._now_s + _REOPEN_S
        try:
            self._serial = serial.Serial(self._device, self._baud, timeout=0, exclusive=True)
        except (*_PORT_ERRORS, ValueError, OverflowError) as error:
            self.problem = _diagnose_open(self._device, self._baud, error)
        else:
            self.problem = None

    def _lose(self) -> None:
        self._release()
        self._open_at_s = self._now_s + _REOPEN_S
        self.problem = f"{self._device} was disconnected: check the cable"

    def _release(self) -> None:
        port, self._serial = self._serial, None
        if port is not None:
            with contextlib.suppress(*_PORT_ERRORS):
                if port.out_waiting:  # closing would wait for these bytes
                    port.reset_output_buffer()
            with contextlib.suppress(*_PORT_ERRORS):
                port.close()
