"""Turns notes into tracks, and tracks into a better model on disk and a lesson for the planner."""

import math
import os
from collections import defaultdict, deque
from collections.abc import Callable
from pathlib import Path

import numpy as np

from service.errors import BadInputError
from service.learning.motion_model import MOST_TRACKS, MotionModel, Track, load_model, save_model, tracks_of
from service.learning.tracks import GAP_S, joined
from service.planning.flow_tables import flow_of
from service.scenario import ROUTE_OVERHANG_M, Scenario
from service.study.lesson import Lesson
from service.study.notes import Notes

_PIECE_S = 15.0  # a target that is followed for longer is learned from as it goes
_REST_S = 5.0  # between updates in flight
_SAME_REGION_M = 0.01
_CELLS = 48  # along each side of the grid of variances


def open_model(path: Path, scenario: Scenario) -> MotionModel:
    """A missing file is an empty model. Raises BadInputError for one that cannot be used in this region."""
    low_m, high_m = scenario.region.min[:2], scenario.region.max[:2]
    if not os.path.lexists(path):
        return MotionModel.empty(low_m, high_m)
    model = load_model(path)
    same = np.allclose((model.low_m, model.high_m), (low_m, high_m), rtol=0, atol=_SAME_REGION_M)
    if model.of_region and not same:
        raise BadInputError(
            f"{path}: was learned in the region from {model.low_m.tolist()} to {model.high_m.tolist()}, "
            f"and the scenario's is from {list(low_m)} to {list(high_m)}; give each region its own model file"
        )
    if not model.of_region:
        for place_m in joined(model.samples_by_track.values()).positions_m.tolist():
            if not scenario.region.holds(place_m, ROUTE_OVERHANG_M):
                raise BadInputError(
                    f"{path}: has a track at ({place_m[0]:.1f}, {place_m[1]:.1f}), outside the scenario's "
                    f"region from {list(low_m)} to {list(high_m)}; tracks must be in the arena's frame"
                )
    model.low_m, model.high_m, model.of_region = np.array(low_m), np.array(high_m), True
    return model


def lesson_of(model: MotionModel, scenario: Scenario) -> Lesson:
    """Each variance is that of a single field from which a measurement would teach as much."""
    flow, noise = flow_of(model, scenario), model.settings.noise_mps**2
    shares = (np.arange(_CELLS) + 0.5) / _CELLS
    points_m = flow.low_m + np.dstack(np.meshgrid(shares, shares)) * (flow.high_m - flow.low_m)
    fields = [(model.prior, model.new_share), *((each.field, each.weight) for each in model.patterns)]
    gains = sum(weight * np.log1p(field.predict(points_m)[1] / noise) for field, weight in fields)
    return Lesson(flow, noise * np.expm1(gains).reshape(_CELLS, _CELLS))


class Student:
    """The file is read again for each update: what another program has put there is built on, or left be."""

    def __init__(self, path: Path, teach: Callable[[Lesson], None], say: Callable[[str, bool], None]) -> None:
        self._path, self._teach, self._say = path, teach, say
        self._scenario: Scenario | None = None
        self._names: dict[int | None, str] = {}  # by first sighting, since times recur after a reboot
        self._open: defaultdict[int | None, list[list[float]]] = defaultdict(list)
        self._unsaved: deque[Track] = deque(maxlen=MOST_TRACKS)
        self._updated_s = -math.inf
        self._trouble: str | None = None

    def take(self, notes: Notes) -> None:
        """The first notes must have the scenario."""
        self._scenario = notes.scenario or self._scenario
        for tag_id, *row in notes.sightings:
            self._open[tag_id].append(row)
            self._names.setdefault(tag_id, f"tag {tag_id} from {row[1]:.6f},{row[2]:.6f}")
        if notes.scenario or notes.last or notes.time_s - self._updated_s >= _REST_S:
            tracks = self._closed(math.inf if notes.last else notes.time_s)
            self._unsaved += tracks
            if tracks or notes.scenario or (notes.last and self._unsaved):
                self._updated_s = notes.time_s
                self._update()
        if notes.last:
            self._names.clear()

    def _closed(self, now_s: float) -> list[Track]:
        tracks = []
        for tag_id, rows in list(self._open.items()):
            if now_s - rows[-1][0] > GAP_S or now_s - rows[0][0] > _PIECE_S:
                tracks += tracks_of(self._open.pop(tag_id), self._names[tag_id])
        return tracks

    def _update(self) -> None:
        assert self._scenario is not None
        try:
            model = open_model(self._path, self._scenario)
            learned = [model.add_track(track) for track in self._unsaved]
            self._teach(lesson_of(model, self._scenario))
            if any(learned):
                self._save(model)
            self._unsaved.clear()
            self._trouble = None
        except BadInputError as error:
            if str(error) != self._trouble:
                self._say(f"{error}. The flight goes on, but what it learns is not kept", True)
            self._trouble = str(error)

    def _save(self, model: MotionModel) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInputError(f"{self._path}: its folder cannot be made: {error.strerror}") from None
        save_model(model, self._path)
        self._say(f"{self._path} now has {model.track_count} tracks in {len(model.patterns)} patterns", False)
