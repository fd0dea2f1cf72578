"""A survey's outcome, and how it goes into the scenario."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
from scipy.spatial.transform import Rotation

from calibration.attitude import roll_pitch_yaw_deg
from calibration.files import update_toml
from service.geometry import Array, Vec3
from service.scenario import Landmark, Scenario, check_tags
from service.toml_file import convert

MAX_TAPE_MISS_M = 0.03


@dataclass
class Survey:
    landmarks: list[Landmark]
    figures: dict[str, object] = field(default_factory=dict)
    path_m: Array | None = None  # of the camera
    weaknesses: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def landmark_at(tag_id: int, size_m: float, position_m: Array, arena_from_tag: Array) -> Landmark:
    angles = roll_pitch_yaw_deg(Rotation.from_matrix(arena_from_tag))
    (roll, pitch, facing), (x, y, z) = (angles.round(1) + 0.0).tolist(), (position_m.round(3) + 0.0).tolist()
    return Landmark(tag_id, size_m, (x, y, z), facing, 0.0 - pitch, roll)


def tape_misses(landmarks: Sequence[Landmark], known_m: Mapping[int, Vec3], most_m: float) -> list[str]:
    return [
        f"tag {tag.id} comes out at {list(tag.position)}, {miss_m * 100:.0f} cm from where --known puts it: "
        "measure the known tags again, to their centres"
        for tag in landmarks
        if tag.id in known_m
        and (miss_m := np.linalg.norm(np.subtract(tag.position, known_m[tag.id]))) > most_m
    ]


def with_landmarks(scenario: Scenario, landmarks: Sequence[Landmark], source: str) -> Scenario:
    """Those of other ids stay. It is checked as the daemon will check it."""
    tags = {tag.id: tag for tag in (*scenario.tags, *landmarks)}
    document = msgspec.to_builtins(scenario) | {"tags": [msgspec.to_builtins(tags[n]) for n in sorted(tags)]}
    check_tags(revised := convert(document, Scenario, source), source)
    return revised


def save_landmarks(scenario: Scenario, path: Path) -> None:
    update_toml(path, {"tags": [msgspec.to_builtins(tag) for tag in scenario.tags]})
