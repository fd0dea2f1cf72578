"""Bytes to MAVLink messages and back. pymavlink is the codec; finding frames in noise is done here."""

import re
from collections.abc import Collection
from typing import Any, TypeAlias

from pymavlink.dialects.v20 import ardupilotmega

mavlink: Any = ardupilotmega
Message: TypeAlias = Any  # pymavlink ships no type information

COMPANION_COMPONENT = 191
BITS_PER_BYTE = 10  # 8N1

_MARKER = re.compile(b"[\xfd\xfe]")
_V2_MARKER = 0xFD
_V1_HEADER_BYTES = 6
_V2_HEADER_BYTES = 10
_CRC_BYTES = 2
_SIGNATURE_BYTES = 13
_INCOMPLETE = -1
_NOT_A_FRAME = -2


def frame_bytes(message_id: int) -> int:
    """The most that one unsigned MAVLink 2 frame of this message takes."""
    return _V2_HEADER_BYTES + int(mavlink.mavlink_map[message_id].unpacker.size) + _CRC_BYTES


def printable(text: str) -> str:
    """Text from the line, made fit for a terminal and a log."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def _frame_at(data: bytes, start: int) -> tuple[int, int]:
    """The message id (or why there is none) and the end of the frame that begins at a marker."""
    is_v2 = data[start] == _V2_MARKER
    payload = start + (_V2_HEADER_BYTES if is_v2 else _V1_HEADER_BYTES)
    if payload > len(data):
        return _INCOMPLETE, 0
    message_id = int.from_bytes(data[payload - (3 if is_v2 else 1) : payload], "little")
    flags = data[start + 2] if is_v2 else 0
    kind = mavlink.mavlink_map.get(message_id)
    if kind is None or flags > mavlink.MAVLINK_IFLAG_SIGNED:
        return _NOT_A_FRAME, 0
    crc = payload + data[start + 1]
    end = crc + _CRC_BYTES + (_SIGNATURE_BYTES if flags else 0)
    if end > len(data):
        return _INCOMPLETE, 0
    expected = mavlink.x25crc(data[start + 1 : crc] + bytes((kind.crc_extra,))).crc
    if expected != int.from_bytes(data[crc : crc + _CRC_BYTES], "little"):
        return _NOT_A_FRAME, 0
    return message_id, end


class Decoder:
    """Finds every intact frame, as soon as its last byte is here.

    pymavlink's own parser trusts a false header's length and so swallows the good frames behind it.
    MAVLink 1 is read too, because autopilots may speak it until they hear version 2.
    """

    def __init__(self, wanted_ids: Collection[int]) -> None:
        self.frames = 0  # intact ones, wanted or not
        self._wanted_ids = frozenset(wanted_ids)
        self._codec = mavlink.MAVLink(None)
        self._tail = b""  # under one frame long

    def feed(self, data: bytes) -> list[Message]:
        data = self._tail + data
        messages = []
        position = 0
        keep_from = len(data)
        while marker := _MARKER.search(data, position):
            start = marker.start()
            message_id, end = _frame_at(data, start)
            if message_id < 0:
                if message_id == _INCOMPLETE:
                    keep_from = min(keep_from, start)
                position = start + 1
                continue
            self.frames += 1
            position = end
            keep_from = len(data)  # an unfinished header before a good frame was a false one
            if message_id in self._wanted_ids:
                messages.append(self._codec.decode(bytearray(data[start:end])))
        self._tail = data[keep_from:]
        return messages


class Encoder:
    """Numbers and frames messages as the companion of one vehicle."""

    def __init__(self, system: int) -> None:
        self._codec = mavlink.MAVLink(None, system, COMPANION_COMPONENT)

    def encode(self, message: Message) -> bytes:
        frame = bytes(message.pack(self._codec))
        self._codec.seq = (self._codec.seq + 1) % 256
        return frame
