"""The daemon's end of height learning. `watch` never waits: a learner that falls behind misses ticks."""

import contextlib
from collections import deque
from collections.abc import Callable
from multiprocessing.connection import Connection

import msgspec

from service.config import Config
from service.control.learned import HeightLesson
from service.height.sampler import Sampler
from service.height.samples import Sample
from service.recording.records import Tick
from service.runtime.child import Child

_SEND_S = 0.1
_MAX_WAITING = 200  # ticks
_NICENESS = 10


class HeightLearner(Child):
    def __init__(self, config: Config, tell: Callable[[HeightLesson], None]) -> None:
        control, climb_m = msgspec.json.encode(config.control).decode(), config.planner.response.climb_m
        super().__init__("height learner", _NICENESS, "service.height.process", control, climb_m)
        self._environment["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads would spin on control's cores
        self._tell, self._sampler = tell, Sampler()
        self._waiting: deque[Tick] = deque(maxlen=_MAX_WAITING)

    def watch(self, tick: Tick) -> None:
        self._waiting.append(tick)

    def _feed(self, pipe: Connection) -> None:
        samples: list[Sample] = []
        while self._waiting:
            samples += self._sampler.take(self._waiting.popleft())
        if samples:
            pipe.send_bytes(msgspec.msgpack.Encoder(enc_hook=float).encode(samples))  # for NumPy's scalars
        self._stopping.wait(_SEND_S)

    def _hear(self, line: bytes) -> None:
        with contextlib.suppress(msgspec.DecodeError):  # half a line, or NaN: the last lesson goes stale
            self._tell(msgspec.json.decode(line, type=HeightLesson))
