"""Takes over a tag bundle from apriltag_ros's tags.yaml."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from calibration.foreign import number, read_document, tables
from calibration.survey.landmarks import MAX_TAPE_MISS_M, Survey, landmark_at, tape_misses
from calibration.survey.shots import named
from service.errors import BadInputError
from service.geometry import Array, Vec3
from service.scenario import Landmark
from service.toml_file import refuse

_DEFAULTS = {"x": 0.0, "y": 0.0, "z": 0.0, "qx": 0.0, "qy": 0.0, "qz": 0.0, "qw": 1.0}
_KEYS = ("id", "size", *_DEFAULTS, "name")
# Its tags' axes are right, up and out of the face.
_THEIRS_FROM_OURS = np.array(((0.0, 1.0, 0.0), (0.0, 0.0, 1.0), (1.0, 0.0, 0.0)))


@dataclass(frozen=True, eq=False)
class _Member:
    size_m: float
    position_m: Array
    bundle_from_tag: Array


def import_bundle(
    path: Path,
    name: str | None,
    known_m: Mapping[int, Vec3],
    angles_deg: Vec3 | None,
    skipped: Collection[int],
    target_ids: set[int],
) -> Survey:
    """The first known tag places it, with `angles_deg` (facing, tilt and roll). The others check it."""
    table = next(
        (t for _, t in tables(read_document(path)) if {"tag_bundles", "standalone_tags"} & t.keys()), None
    )
    if table is None:
        raise BadInputError(f"{path}: has no tag_bundles; it must be a tags.yaml of apriltag_ros")
    standalone = _standalone_sizes(table, path)
    members = _members(*_chosen(table, name, standalone, path), path)
    if not (known_m and angles_deg and known_m.keys() <= members.keys()):
        raise BadInputError(
            f"{path}: a bundle does not say where in the arena it is. Place one of its {named(members)} with "
            f"--known {next(iter(members))} X Y Z --facing-deg D, and --tilt-deg 90 if it lies on the floor"
        )
    if clashes := target_ids & members.keys() - set(skipped):
        target_id = min(clashes)
        raise BadInputError(
            f"{path}: holds tag {target_id}, which is the scenario's target.tag_id; change that, or take "
            f"the tag down and add --skip {target_id}"
        )
    first_id, first_m = next(iter(known_m.items()))
    first = members[first_id]
    turn = Landmark(first_id, first.size_m, first_m, *angles_deg).arena_from_tag() @ first.bundle_from_tag.T
    landmarks = [
        landmark_at(
            tag_id, m.size_m, first_m + turn @ (m.position_m - first.position_m), turn @ m.bundle_from_tag
        )
        for tag_id, m in members.items()
    ]
    survey = Survey([tag for tag in landmarks if tag.id not in skipped])
    survey.weaknesses += tape_misses(landmarks, known_m, MAX_TAPE_MISS_M)
    if sunk := [tag.id for tag in survey.landmarks if tag.position[2] < -0.1]:
        survey.weaknesses.append(f"{named(sunk)} would be under the floor: check --known and --tilt-deg")
    if other := [n for n, member in members.items() if standalone.get(n, member.size_m) != member.size_m]:
        survey.notes.append(
            f"standalone_tags gives {named(other)} another size ({standalone[other[0]]:g} m for "
            f"{members[other[0]].size_m:g} m). The bundle's is used: check it with `tiercel calibrate tape`"
        )
    if loose := standalone.keys() - members.keys():
        survey.notes.append(f"left out, having no pose in this bundle: {named(loose)}")
    return survey


def _items(table: Any, key: str, path: Path, within: str = "") -> list[tuple[str, dict[str, Any]]]:
    value = table.get(key) or []
    if not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise refuse(path, within + key, value, "a list of tables, as in [{...}, {...}]")
    return [(f"{within}{key}[{index}]", item) for index, item in enumerate(value)]


def _id_and_size(key: str, item: dict[str, Any], path: Path) -> tuple[int, float]:
    if unknown := [each for each in item if each not in _KEYS]:
        raise BadInputError(f"{path}: unknown key {key}.{unknown[0]}; allowed here: {', '.join(_KEYS)}")
    tag_id, size_m = (number(item.get(each), path, f"{key}.{each}") for each in ("id", "size"))
    if not (tag_id.is_integer() and 0 <= tag_id <= 586):
        raise refuse(path, f"{key}.id", tag_id, "a whole number from 0 to 586, as tag36h11 has")
    if not 0.02 <= size_m <= 2:
        raise refuse(path, f"{key}.size", size_m, "the black square's edge in metres, from 0.02 to 2")
    return int(tag_id), size_m


def _standalone_sizes(table: dict[str, Any], path: Path) -> dict[int, float]:
    sizes_m: dict[int, float] = {}
    for key, item in _items(table, "standalone_tags", path):
        tag_id, size_m = _id_and_size(key, item, path)
        if sizes_m.setdefault(tag_id, size_m) != size_m:
            allowed = f"{sizes_m[tag_id]:g}, as id {tag_id} has before: one id cannot have two sizes"
            raise refuse(path, f"{key}.size", size_m, allowed)
    return sizes_m


def _chosen(
    table: dict[str, Any], name: str | None, standalone: Collection[int], path: Path
) -> tuple[str, dict[str, Any]]:
    bundles = _items(table, "tag_bundles", path)
    if not bundles:
        why = f"only standalone {named(standalone)}, with no pose" if standalone else "no tags at all"
        raise BadInputError(f"{path}: has no bundle, {why}; measure them by carrying the camera instead")
    names = [str(bundle.get("name", f"bundle_{index}")).strip() for index, (_, bundle) in enumerate(bundles)]
    if name is None and len(bundles) == 1:
        return bundles[0]
    if name is None or names.count(name) != 1:
        raise BadInputError(
            f"{path}: holds the bundles {', '.join(names)}; --bundle must name just one of them"
        )
    return bundles[names.index(name)]


def _members(name: str, bundle: dict[str, Any], path: Path) -> dict[int, _Member]:
    members: dict[int, _Member] = {}
    for key, item in _items(bundle, "layout", path, f"{name}."):
        tag_id, size_m = _id_and_size(key, item, path)
        if tag_id in members:
            raise refuse(path, f"{key}.id", tag_id, "used once in a bundle")
        pose = [number(item[k], path, f"{key}.{k}") if k in item else value for k, value in _DEFAULTS.items()]
        if not abs(np.linalg.norm(pose[3:]) - 1) < 0.02:
            raise refuse(path, f"{key}'s qx, qy, qz, qw", pose[3:], "of unit length; a qw left out is 1")
        rotation = Rotation.from_quat(pose[3:]).as_matrix() @ _THEIRS_FROM_OURS
        members[tag_id] = _Member(size_m, np.array(pose[:3]), rotation)
    if not members:
        raise refuse(path, f"{name}.layout", [], "a list of one or more tags")
    return members
