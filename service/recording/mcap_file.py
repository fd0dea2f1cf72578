"""Reads an MCAP file as far as it is intact, and mends one that was cut short."""

import contextlib
import os
import struct
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path

from mcap.exceptions import McapError
from mcap.records import Channel, Header, McapRecord, Message, Metadata, Schema
from mcap.stream_reader import StreamReader
from mcap.writer import MCAP0_MAGIC, Writer
from zstandard import ZstdError

LIBRARY = "tiercel"
DAMAGED_SUFFIX = ".damaged"
_LAST_CHUNK_BYTES, _LAST_CHUNK_SHARE = (
    100_000,
    0.01,
)  # what a power cut leaves unreadable is under one of these
_MAX_RECORD_BYTES = 256_000_000
# What a file ends in after a power cut: nothing, half a record, zeros or stale blocks.
_DAMAGE = (McapError, ZstdError, struct.error, ValueError, MemoryError, OverflowError)


def intact_records(path: Path) -> Iterator[McapRecord]:
    with path.open("rb") as file:
        yield from _records(file)


def _records(file: BufferedReader) -> Iterator[McapRecord]:
    with contextlib.suppress(*_DAMAGE):
        yield from StreamReader(file, validate_crcs=True, record_size_limit=_MAX_RECORD_BYTES).records


def is_ours(path: Path) -> bool:
    """Also true of a file cut off before its header was whole."""
    first = next(intact_records(path), None)
    if isinstance(first, Header):
        return first.library == LIBRARY
    with path.open("rb") as file:
        start = file.read(64)
    return len(start) < 64 and MCAP0_MAGIC.startswith(start[: len(MCAP0_MAGIC)])


def is_finished(path: Path) -> bool:
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - len(MCAP0_MAGIC)))
        return size > len(MCAP0_MAGIC) and file.read() == MCAP0_MAGIC


def mend(path: Path) -> int:
    """Gives the file the index and footer that readers need. Returns how many messages it holds.

    If more is unreadable than a power cut explains, the original is kept under `DAMAGED_SUFFIX`.
    """
    draft = path.with_suffix(".mending")
    try:
        with path.open("rb") as source, draft.open("wb") as file:
            count, read_bytes = _copy(source, Writer(file))
            file.flush()
            os.fsync(file.fileno())
        if (size := path.stat().st_size) - read_bytes > max(_LAST_CHUNK_BYTES, _LAST_CHUNK_SHARE * size):
            path.replace(path.with_suffix(DAMAGED_SUFFIX))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return count


def _copy(source: BufferedReader, writer: Writer) -> tuple[int, int]:
    """Returns the number of messages, and where the last of them ended."""
    schemas: dict[int, int] = {}
    channels: dict[int, int] = {}
    count = read_bytes = 0
    writer.start(library=LIBRARY)
    for record in _records(source):
        match record:  # the summary repeats schemas and channels
            case Message() if record.channel_id in channels:
                writer.add_message(
                    channels[record.channel_id], record.log_time, record.data, record.publish_time
                )
                count, read_bytes = count + 1, source.tell()
            case Schema() if record.id not in schemas:
                schemas[record.id] = writer.register_schema(record.name, record.encoding, record.data)
            case Channel() if record.id not in channels and record.schema_id in schemas:
                schema_id = schemas[record.schema_id]
                channels[record.id] = writer.register_channel(
                    record.topic, record.message_encoding, schema_id
                )
            case Metadata():
                writer.add_metadata(record.name, record.metadata)
    writer.finish()  # type: ignore[no-untyped-call]
    return count, read_bytes
