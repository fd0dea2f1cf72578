"""Gathers tracks from flight logs and CSV files."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from service.errors import BadInputError
from service.learning.motion_model import Track, tracks_of
from service.learning.tracks import Array
from service.perception.estimate import Sighting
from service.recording.reader import Log
from tools.learn.table import read_table

MOST_POINTS = 1_000_000
MOST_TRACKS = 20_000


class _Result(msgspec.Struct):
    sighting: Sighting | None = None
    other_sightings: tuple[Sighting, ...] = ()


class _Glance(msgspec.Struct):
    result: _Result | None = None


@dataclass
class Inputs:
    tracks: list[Track] = field(default_factory=list)  # file by file, and by first time within a file
    regions_m: list[Array] = field(default_factory=list)  # the corners of each flight's
    warnings: list[str] = field(default_factory=list)

    def bounds_m(self) -> tuple[Array, Array]:
        points_m = np.vstack(self.regions_m or [track.positions_m for track in self.tracks])
        return points_m.min(axis=0), points_m.max(axis=0)


def read_inputs(paths: Sequence[Path]) -> Inputs:
    inputs, by_id = Inputs(), dict[str, Track]()
    for path in paths:
        tracks = _logged(path, inputs) if path.suffix.lower() == ".mcap" else _tabled(path)
        by_id |= {track.id: track for track in sorted(tracks, key=lambda track: track.times_s[0])}
        points = sum(len(track.times_s) for track in by_id.values())
        if len(by_id) > MOST_TRACKS or points > MOST_POINTS:
            raise BadInputError(
                f"{path}: brings the input to {len(by_id):,} tracks and {points:,} points; "
                f"the limits are {MOST_TRACKS:,} and {MOST_POINTS:,}"
            )
    inputs.tracks = list(by_id.values())
    if any(not np.array_equal(region_m, inputs.regions_m[0]) for region_m in inputs.regions_m):
        inputs.warnings.append("The logs' regions differ. One model suits only flights in one arena frame.")
    return inputs


def _tabled(path: Path) -> list[Track]:
    """A track is named by its numbers: two files may both have a track 1, and one file may come twice."""
    table = read_table(path)
    if len(table) > MOST_TRACKS:
        raise BadInputError(f"{path}: has {len(table):,} tracks; the limit is {MOST_TRACKS:,}")
    in_order = (table[name] + 0.0 for name in sorted(table, key=lambda name: (len(name), name)))  # no -0.0
    return [
        Track(hashlib.sha256(rows.tobytes()).hexdigest()[:16], rows[:, 0], rows[:, 1:])
        for rows in in_order
        if len(rows) > 1
    ]


def _logged(path: Path, inputs: Inputs) -> list[Track]:
    log, sightings = Log(path), defaultdict[int, list[tuple[float, float, float]]](list)
    scenario = log.setup.scenario
    for _, json in log.messages({"/vision/down"}):
        if result := log.decode(json, _Glance).result:
            for seen in filter(None, (result.sighting, *result.other_sightings)):
                tag_id = scenario.target.tag_id if seen.tag_id is None else seen.tag_id
                sightings[tag_id].append((seen.time_s, *seen.position_m))
    inputs.regions_m.append(np.array([scenario.region.min[:2], scenario.region.max[:2]]))
    if (condition := log.condition(gaps=False)) != "whole":
        inputs.warnings.append(f"{path}: is {condition}.")
    tracks = []
    for tag_id, rows in sightings.items():
        # A companion's clock starts again at each boot, so the first sighting's place tells flights apart.
        tracks += tracks_of(rows, f"tag {tag_id} from {rows[0][1]:.6f},{rows[0][2]:.6f}")
    if not tracks:
        inputs.warnings.append(f"{path}: no target stayed in view for long enough to make a track.")
    return tracks
