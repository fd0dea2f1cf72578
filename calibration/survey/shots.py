"""The pictures of a survey, reduced to the tags in them."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from calibration.lens.album import listed
from calibration.tag_pose import SeenTag, see_tags
from service.geometry import Array
from service.perception.camera import Image
from service.perception.optics import Optics
from service.perception.tags import TagDetector

MIN_SIGHTINGS = 3
MAX_SHOTS = 500
_MIN_WIDTH_PX = 12.0
_SAME_VIEW_PX = 3.0


@dataclass(frozen=True, eq=False)
class Shot:
    tags: list[SeenTag]
    level_from_camera: Array | None  # by the autopilot, whose north means nothing


@dataclass(frozen=True)
class Shots:
    shots: list[Shot]
    weaknesses: list[str]
    notes: list[str]


def gather(pictures: Iterable[tuple[Image, Array | None]], optics: Optics, ignored: Collection[int]) -> Shots:
    detector, shots, doubled = TagDetector(), list[Shot](), set[int]()
    for image, level_from_camera in pictures:
        tags = [t for t in see_tags(image, detector, optics) if t.width_px >= _MIN_WIDTH_PX]
        counts = Counter(tag.id for tag in tags if tag.id not in ignored)
        doubled |= {tag_id for tag_id, count in counts.items() if count > 1}
        shot = Shot([tag for tag in tags if counts[tag.id] == 1], level_from_camera)
        if shot.tags and not (shots and _alike(shot, shots[-1])):  # standing still only repeats an error
            shots.append(shot)
    sightings = Counter(tag.id for shot in shots for tag in shot.tags)
    rare = {tag_id for tag_id, count in sightings.items() if count < MIN_SIGHTINGS}
    weaknesses = [f"two tags have id {tag_id}: take one down, or --skip it" for tag_id in sorted(doubled)]
    notes = [f"seen fewer than {MIN_SIGHTINGS} times, and left out: {named(rare)}"] if rare else []
    return Shots(_thinned(only(shots, sightings.keys() - rare - doubled)), weaknesses, notes)


def only(shots: list[Shot], ids: Collection[int]) -> list[Shot]:
    kept = (replace(shot, tags=[tag for tag in shot.tags if tag.id in ids]) for shot in shots)
    return [shot for shot in kept if shot.tags]


def linked_to(shots: list[Shot], tag_id: int) -> set[int]:
    """The tags that a chain of shared pictures leads to."""
    groups, linked = {frozenset(tag.id for tag in shot.tags) for shot in shots}, {tag_id}
    while joining := [group for group in groups if group & linked and group - linked]:
        linked.update(*joining)
    return linked


def named(ids: Collection[int]) -> str:
    return f"tag{'s' * (len(ids) > 1)} {listed([str(each) for each in sorted(ids)], most=12)}"


def _alike(a: Shot, b: Shot) -> bool:
    before = {tag.id: tag.corners_px for tag in b.tags}
    return all(t.id in before and np.abs(t.corners_px - before[t.id]).max() < _SAME_VIEW_PX for t in a.tags)


def _thinned(shots: list[Shot]) -> list[Shot]:
    """Each set of tags keeps an even sample of its pictures, so that a rare link between two survives."""
    groups: dict[frozenset[int], list[int]] = {}
    for index, shot in enumerate(shots):
        groups.setdefault(frozenset(tag.id for tag in shot.tags), []).append(index)
    most = MAX_SHOTS
    while most > 1 and sum(min(len(group), most) for group in groups.values()) > MAX_SHOTS:
        most -= 1
    places = ((g, np.linspace(0, len(g) - 1, min(len(g), most)).astype(int)) for g in groups.values())
    return [shots[index] for index in sorted(group[place] for group, chosen in places for place in chosen)]
