"""Reads a flight log, whole or cut short."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TypeVar

import cv2
import msgspec
import numpy as np
from mcap.records import Channel, Footer, Message

from service.config import Setup
from service.errors import BadInputError
from service.perception.camera import Frame
from service.recording.entries import FORMAT_VERSION
from service.recording.mcap_file import intact_records, is_finished
from service.recording.records import Header

T = TypeVar("T")


class _Version(msgspec.Struct):
    format_version: int


class _Picture(msgspec.Struct):
    stamp_s: float
    data: bytes


class Log:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._read_to_end = False
        try:
            _, first = next(self.messages({"/setup"}), ("", b""))
        except OSError as error:
            raise BadInputError(f"{path}: cannot be read: {error.strerror}") from None
        if not first:
            raise BadInputError(f"{path}: holds no flight; it must be a .mcap log that tiercel wrote")
        if (version := self.decode(first, _Version).format_version) != FORMAT_VERSION:
            raise BadInputError(f"{path}: format_version is {version}; this tiercel reads {FORMAT_VERSION}")
        self.header = header = self.decode(first, Header)
        self.setup = Setup(
            path.parent,
            header.config,
            header.scenario,
            header.down_camera,
            header.front_camera,
            header.gimbal_camera,
            header.team,
        )

    def messages(self, topics: Collection[str] | None = None) -> Iterator[tuple[str, bytes]]:
        """Topics and JSON, in the order of writing."""
        wanted: dict[int, str] = {}
        for record in intact_records(self.path):
            if type(record) is Message:
                if topic := wanted.get(record.channel_id):
                    yield topic, record.data
            elif isinstance(record, Channel) and (topics is None or record.topic in topics):
                wanted[record.id] = record.topic
            elif isinstance(record, Footer):
                self._read_to_end = True

    def condition(self, gaps: bool) -> str:
        """Ask once `messages` has been read through."""
        if not self._read_to_end:
            return "damaged: only its first part can be read" if is_finished(self.path) else "cut short"
        return "has gaps" if gaps else "whole"

    def decode(self, json: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(json, type=kind)
        except msgspec.DecodeError as error:
            raise BadInputError(f"{self.path}: holds a message that tiercel did not write: {error}") from None

    def frames(self, camera: str) -> Iterator[Frame]:
        return (self._frame(json) for _, json in self.messages({f"/camera/{camera}"}))

    def _frame(self, json: bytes) -> Frame:
        picture = self.decode(json, _Picture)
        image = cv2.imdecode(np.frombuffer(picture.data, np.uint8), cv2.IMREAD_GRAYSCALE)
        if image is None:
            raise BadInputError(f"{self.path}: holds a frame that is not a JPEG picture")
        return Frame(picture.stamp_s, np.asarray(image, np.uint8))
