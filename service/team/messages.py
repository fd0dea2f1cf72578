"""What teammates tell each other: observations and intentions, never flight commands.

Every number has bounds, which NaN and infinity fail. They are checked when bytes are decoded.
"""

import struct
import zlib
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct, msgpack

from service.scenario import MAX_TARGETS, TagId
from service.team.leases import Beat, Count, Member
from service.team.radio_config import MAX_PACKET_BYTES
from service.team.roster import DIGEST_BYTES

VERSION = 1
MAX_PICTURE_BYTES = 16_384
MAX_TRACK_ROWS = 256
MAX_BIDS = 1024
MAX_ITEM_BYTES = MAX_PICTURE_BYTES + 100
MAX_ENTRIES = 256
MAX_WANTS = 32
MAX_AGE_MS = 2**32 - 1
WINDOW = 4096  # an author's latest items are the ones that can be caught up on

_HEADER = struct.Struct(f"!BB{DIGEST_BYTES}s{DIGEST_BYTES}s")  # the same in every version, as is the checksum
_CHECKSUM_BYTES = 4

Number = Annotated[float, Meta(ge=-1e12, le=1e12)]
Metres = Annotated[float, Meta(ge=-1e4, le=1e4)]
Size = Annotated[float, Meta(ge=0, le=1e4)]
Place = tuple[Metres, Metres, Metres]
TrackRow = tuple[Number, Metres, Metres, Metres, Metres, Size]


class Seen(Struct, frozen=True, array_like=True):
    tag_id: TagId
    position_m: Place
    sigma_m: Size


class Look(Struct, frozen=True, array_like=True, tag=0):
    """One step's view. `ahead` and `aside` are the footprint's ratios to the height."""

    position_m: Place
    yaw_rad: Annotated[float, Meta(ge=-1e4, le=1e4)]
    ahead: Size
    aside: Size
    seen: Annotated[tuple[Seen, ...], Meta(max_length=4 * MAX_TARGETS)] = ()


class Find(Struct, frozen=True, array_like=True, tag=1):
    tag_id: TagId
    position_m: Place
    sigma_m: Size
    confidence: Annotated[float, Meta(ge=0, le=1)]
    picture: Annotated[bytes, Meta(max_length=MAX_PICTURE_BYTES)] = b""  # a JPEG


class SharedTrack(Struct, frozen=True, array_like=True, tag=2):
    """Rows of t, x, y, vx, vy and noise variance. Only differences of t mean anything to a teammate."""

    id: Annotated[int, Meta(ge=0)]
    rows: Annotated[tuple[TrackRow, ...], Meta(max_length=MAX_TRACK_ROWS)]


Item = Look | Find | SharedTrack


class Intent(Struct, frozen=True, array_like=True):
    position_m: Place
    goal_m: Place | None = None
    airborne: bool = False
    searching: bool = False
    bids: Annotated[tuple[Number, ...], Meta(max_length=MAX_BIDS)] = ()  # for agreeing who watches what


class Entry(Struct, frozen=True, array_like=True):
    """An item on its way, from its author or from anyone who has it."""

    author: Member
    life: Count
    number: Annotated[int, Meta(ge=0, lt=2**32 - 1)]  # so that an offer can count it
    age_ms: Annotated[int, Meta(ge=0, le=MAX_AGE_MS)]
    item: Annotated[bytes, Meta(max_length=MAX_ITEM_BYTES)]


class Offer(Struct, frozen=True, array_like=True):
    author: Member
    life: Count
    count: Count
    gaps: Count  # a hash of which ones the sender lacks itself


class Want(Struct, frozen=True, array_like=True):
    helper: Member
    author: Member
    life: Count
    first: Count
    bits: Annotated[bytes, Meta(max_length=WINDOW // 8)]  # little-endian, counting from `first`


class Exchange(Struct, frozen=True, array_like=True):
    entries: Annotated[tuple[Entry, ...], Meta(max_length=MAX_ENTRIES)]
    offers: Annotated[tuple[Offer, ...], Meta(max_length=MAX_WANTS)]
    wants: Annotated[tuple[Want, ...], Meta(max_length=MAX_WANTS)]


class Body(Struct, frozen=True, array_like=True):
    beat: Beat
    intent: Intent | None
    exchange: Exchange


class Header(NamedTuple):
    version: int
    sender: int
    roster_digest: bytes
    map_digest: bytes


def _plain(value: np.generic) -> object:
    return value.tolist()


encode = msgpack.Encoder(enc_hook=_plain).encode
decode_item = msgpack.Decoder[Item](Item).decode
decode_intent = msgpack.Decoder(Intent).decode
decode_body = msgpack.Decoder(Body).decode


def seal(header: Header, body: bytes) -> bytes:
    content = _HEADER.pack(*header) + body
    return content + zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def unseal(packet: bytes) -> tuple[Header, bytes] | None:
    """None if it is damaged or too large."""
    if not _HEADER.size + _CHECKSUM_BYTES <= len(packet) <= MAX_PACKET_BYTES:
        return None
    content = packet[:-_CHECKSUM_BYTES]
    if zlib.crc32(content) != int.from_bytes(packet[-_CHECKSUM_BYTES:]):
        return None
    return Header(*_HEADER.unpack_from(content)), content[_HEADER.size :]


def attributed(packet: bytes, sender: int) -> bytes | None:
    """With the sender that its certificate shows in the header, whoever it claimed to be."""
    if (opened := unseal(packet)) is None:
        return None
    header, body = opened
    return packet if header.sender == sender else seal(header._replace(sender=sender), body)
