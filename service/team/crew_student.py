"""The learner in a team: it shares what it measures along each track, and learns from teammates' too."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from service.learning.motion_model import MotionModel
from service.learning.tracks import Samples, Track
from service.study.lesson import Lesson
from service.study.notes import Notes
from service.study.process import say, serve, teach, write
from service.study.student import Student
from service.team.messages import SharedTrack, encode

TRACK = b"t"  # begins a line of the child's
_LEAST_VARIANCE = 1e-4  # of a teammate's velocity, which must not outweigh all the others


class TeamNotes(Notes, frozen=True):
    shared: tuple[SharedTrack, ...] = ()


class _Measured(Track):
    """A teammate's track, which came as velocities."""

    _rows: np.ndarray

    def __init__(self, shared: SharedTrack) -> None:
        rows = np.array(sorted(shared.rows))
        super().__init__(f"teammate's {shared.id:x}", rows[:, 0], rows[:, 1:3])
        object.__setattr__(self, "_rows", rows)

    def samples(self, step_s: float, noise_mps: float) -> Samples:
        return Samples(
            self.times_s, self.positions_m, self._rows[:, 3:5], self._rows[:, 5].clip(_LEAST_VARIANCE)
        )


class TeamStudent(Student):
    def __init__(
        self,
        path: Path,
        teach: Callable[[Lesson], None],
        say: Callable[[str, bool], None],
        share: Callable[[SharedTrack], None],
    ) -> None:
        super().__init__(path, teach, say)
        self._share, self._theirs = share, list[Track]()

    def take(self, notes: Notes) -> None:
        if isinstance(notes, TeamNotes):
            self._theirs += (_Measured(each) for each in notes.shared if each.rows)
        super().take(notes)

    def _closed(self, now_s: float) -> list[Track]:
        assert self._scenario is not None
        ours, region = super()._closed(now_s), self._scenario.region
        for track in ours:
            rows = np.column_stack(MotionModel.empty(region.min[:2], region.max[:2]).samples_of(track))
            number = int.from_bytes(hashlib.blake2s(track.id.encode(), digest_size=7).digest())
            if len(rows):
                self._share(SharedTrack(number, tuple(map(tuple, rows.tolist()))))
        theirs, self._theirs = self._theirs, []
        return ours + theirs


if __name__ == "__main__":
    serve(TeamStudent(Path(sys.argv[1]), teach, say, lambda track: write(TRACK, encode(track))), TeamNotes)
