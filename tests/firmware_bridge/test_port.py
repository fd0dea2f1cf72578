import errno
import os
import select
import time

import pytest
import serial

from firmware_bridge.port import SerialPort


class Cable:
    """A pseudo-terminal behind a symlink, as udev would name an adapter."""

    def __init__(self, path):
        self.path, self.far_end = path, None

    def plug(self):
        self.far_end, near_end = os.openpty()
        self.path.symlink_to(os.ttyname(near_end))
        os.close(near_end)

    def unplug(self):
        if self.far_end is not None:
            os.close(self.far_end)
            self.path.unlink()
            self.far_end = None

    def drain(self):
        data = b""
        while select.select([self.far_end], [], [], 0.1)[0]:
            data += os.read(self.far_end, 65536)
        return data


@pytest.fixture
def cable(tmp_path):
    cable = Cable(tmp_path / "autopilot")
    yield cable
    cable.unplug()


@pytest.fixture
def port(cable):
    port = SerialPort(str(cable.path), 921600)
    yield port
    port.close()


def assert_carries_every_byte(cable, port, now_s):
    assert port.read(now_s) == b"" and port.problem is None
    everything = bytes(range(256))
    port.write(everything)
    os.write(cable.far_end, everything)
    assert cable.drain() == everything
    received, deadline_s = b"", time.monotonic() + 5
    while len(received) < 256 and time.monotonic() < deadline_s:
        received += port.read(now_s)
    assert received == everything


@pytest.mark.parametrize("noticed_by", ["read", "write"])
def test_appears_late_vanishes_and_returns(cable, port, noticed_by):
    assert port.read(0) == b"" and "does not exist" in port.problem
    port.write(b"lost")
    cable.plug()
    assert_carries_every_byte(cable, port, 20)
    cable.unplug()
    port.read(21) if noticed_by == "read" else port.write(b"lost")
    assert "disconnected" in port.problem
    cable.plug()
    assert_carries_every_byte(cable, port, 22)


def test_is_exclusive_until_closed(cable, port):
    cable.plug()
    first = SerialPort(str(cable.path), 921600)
    first.read(0)
    port.read(0)
    assert "in use" in port.problem
    first.close()
    first.read(1)
    assert_carries_every_byte(cable, port, 1)


def test_no_permission(port, monkeypatch):
    def refuse(*_, **__):  # file modes would not stop root
        raise serial.SerialException(errno.EACCES, "could not open port")

    monkeypatch.setattr(serial.Serial, "open", refuse)
    port.read(0)
    assert "dialout" in port.problem


def test_a_plain_file_is_not_a_port(cable, port):
    cable.path.touch()
    assert port.read(0) == b"" and "cannot be used as a serial port" in port.problem


def test_a_stalled_port_drops_data_and_recovers(cable, port):
    cable.plug()
    port.read(0)
    for _ in range(2000):
        port.write(bytes(500))
    assert "dropped" in port.problem
    assert len(cable.drain()) < 100_000  # no more than the kernel's own buffers
    assert_carries_every_byte(cable, port, 2)


def test_nothing_joins_a_long_queue_in_the_driver(cable, port, monkeypatch):
    cable.plug()
    port.read(0)
    monkeypatch.setattr(serial.Serial, "out_waiting", 3000)  # a pseudo-terminal always reports 0
    port.write(b"late")
    assert cable.drain() == b"" and "dropped" in port.problem
