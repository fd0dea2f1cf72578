"""The daemon's end of learning. `put` never waits: if the learner falls far behind, old notes are dropped."""

import base64
import logging
import pickle
import time
from collections import deque
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec

from service.runtime.child import Child
from service.scenario import Scenario
from service.study import process
from service.study.lesson import Lesson
from service.study.notes import Notes
from service.study.student import lesson_of, open_model
from service.team import crew_student
from service.team.messages import SharedTrack

log = logging.getLogger(__name__)

_SEND_S = 0.2
_MAX_WAITING = 600  # ten minutes of notes
_NICENESS = 19


class Learner(Child):
    def __init__(
        self,
        path: Path,
        scenario: Scenario,
        teach: Callable[[Lesson], None],
        share: Callable[[SharedTrack], None] | None = None,
    ) -> None:
        """Raises BadInputError if the file at `path` cannot be built on. `share` is for a team."""
        super().__init__("learner", _NICENESS, (crew_student if share else process).__name__, path)
        self._share = share
        teach(lesson_of(open_model(path, scenario), scenario))  # a flight may begin before the child is up
        self._scenario, self._teach = scenario, teach
        self._waiting: deque[Notes] = deque(maxlen=_MAX_WAITING)
        self._parts: list[bytes] = []

    def put(self, notes: Notes) -> None:
        self._scenario = notes.scenario or self._scenario
        self._waiting.append(notes)

    def _greet(self, pipe: Connection) -> None:
        self._parts = []
        pipe.send_bytes(msgspec.msgpack.encode(Notes(time.monotonic(), scenario=self._scenario)))

    def _feed(self, pipe: Connection) -> None:
        while self._waiting:
            pipe.send_bytes(msgspec.msgpack.encode(self._waiting.popleft()))
        self._stopping.wait(_SEND_S)

    def _hear(self, line: bytes) -> None:
        if not line.endswith(b"\n"):  # it died in mid-sentence
            return
        kind, data = line[:1], base64.b64decode(line[1:])
        if kind == process.PART:
            self._parts.append(data)
        elif kind == crew_student.TRACK and self._share:
            self._share(msgspec.msgpack.decode(data, type=SharedTrack))
        elif kind == process.WHOLE:
            parts, self._parts = self._parts, []
            self._teach(pickle.loads(b"".join(parts)))  # from our own child, on a pipe that only we hold
        else:
            log.log(logging.WARNING if kind == process.WARNING else logging.INFO, "%s", data.decode())
