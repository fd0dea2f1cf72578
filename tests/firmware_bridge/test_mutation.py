"""A million mutated bytes for each firmware, made from the frames of a real exchange."""

import random

import pytest

from tests.firmware_bridge.pair import STAND_INS, Pair
from tests.firmware_bridge.rig import mav

BYTES = 1_000_000
BYTES_PER_TICK = 2000
HEADER_BYTES = 10


def frames_of_a_start(stand_in):
    """By kind, so that the rare ones are mutated as often as the streams."""
    pair, heard = Pair(stand_in), bytearray()
    pair.mangle = lambda data: heard.extend(data) or data
    pair.ready()
    pair.ask(pair.link.request_control)
    pair.ask(pair.link.arm)
    frames = {}
    for message in mav.MAVLink(None).parse_buffer(bytes(heard)) + pair.sent():
        frames.setdefault((message.get_srcComponent(), message.get_msgId()), []).append(message.get_msgbuf())
    return list(frames.items())


def mutated(frame, message_id, generator):
    """Half get a valid checksum again, and so reach the code behind the framing."""
    data = bytearray(frame)
    if generator.random() < 0.5:
        for _ in range(generator.randint(1, 6)):
            data[generator.randrange(HEADER_BYTES, len(data) - 2)] = generator.choice(
                (0, 0x7F, 0xFF, generator.randrange(256))
            )
        extra = bytes((mav.mavlink_map[message_id].crc_extra,))
        data[-2:] = mav.x25crc(bytes(data[1:-2]) + extra).crc.to_bytes(2, "little")
    else:
        start = generator.randrange(len(data))
        data[start : start + generator.randint(0, 4)] = generator.randbytes(generator.randint(0, 4))
        data[generator.randrange(len(data))] ^= generator.randint(1, 255)
    return data


@pytest.mark.parametrize("stand_in", STAND_INS)
def test_a_million_mutated_bytes_cause_no_crash_and_no_command(stand_in):
    kinds, generator = frames_of_a_start(stand_in), random.Random(7)
    pair = Pair(stand_in).ready()
    link = pair.link

    def flood(data):
        noise = bytearray()
        while len(noise) < BYTES_PER_TICK:
            (_, message_id), frames = generator.choice(kinds)
            noise += mutated(generator.choice(frames), message_id, generator)
        return data + noise

    pair.mangle = flood
    for _ in range(BYTES // BYTES_PER_TICK):
        pair.run(0.01)
        link.findings()
        link.parameter_file(link.parameter_fixes())
    assert not pair.commands() and not pair.autopilot.armed
    assert pair.kinds_sent() <= {"HEARTBEAT", "TIMESYNC", "COMMAND_LONG", "PARAM_REQUEST_READ"}

    pair.mangle = lambda data: data
    pair.run(6)
    assert link.status.not_ready is None
