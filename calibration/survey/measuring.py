"""From pictures of tags and two tape measurements to landmarks, and how far to trust them."""

import math
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from calibration.survey.adjustment import Adjusted, adjust
from calibration.survey.first_guess import first_guess
from calibration.survey.landmarks import MAX_TAPE_MISS_M, Survey, landmark_at, tape_misses
from calibration.survey.shots import Shots, linked_to, named, only
from calibration.tape import MAX_SCALE_ERROR, size_complaint
from service.errors import BadInputError
from service.geometry import Vec3
from service.perception.optics import Optics

MAX_POSITION_SIGMA_M = 0.02
MAX_ANGLE_SIGMA_DEG = 3.0
MAX_ERROR_PX = 1.5  # at 640 px across, and in proportion above that
MIN_BASELINE_M = 0.5
MAX_TAGS = 150


def check_known(known_m: Mapping[int, Vec3]) -> None:
    pairs = combinations(known_m.values(), 2)
    if not max((math.dist(a[:2], b[:2]) for a, b in pairs), default=0) >= MIN_BASELINE_M:
        raise BadInputError(
            f"--known gives {named(known_m) if known_m else 'no tag'}; it must give two or more, at least "
            f"{MIN_BASELINE_M} m apart across the floor and better at opposite ends, as in "
            "--known 1 -1.65 1.1 1.3 --known 4 1.25 -1.1 1.3. They tie the survey to the room"
        )


def measure(
    gathered: Shots, optics: Optics, sizes_m: Mapping[int, float], known_m: Mapping[int, Vec3], source: str
) -> Survey:
    seen = {tag.id for shot in gathered.shots for tag in shot.tags}
    if unseen := known_m.keys() - seen:
        found = "; ".join([f"it shows {named(seen) if seen else 'no tag36h11 marker'}", *gathered.weaknesses])
        raise BadInputError(f"{source}: does not show {named(unseen)} of --known well enough; {found}")
    linked = linked_to(gathered.shots, next(iter(known_m)))
    remedy = "step back until both are in one picture, or hang spare tags between them"
    if apart := known_m.keys() - linked:
        raise BadInputError(
            f"{source}: no chain of pictures links {named(apart)} to {named(linked)}; {remedy}"
        )
    if len(linked) > MAX_TAGS:
        raise BadInputError(
            f"{source}: shows {len(linked)} tags; a survey takes at most {MAX_TAGS} at a time"
        )
    shots = only(gathered.shots, linked)
    fit = adjust(shots, first_guess(shots, sizes_m, known_m), optics, sizes_m, known_m)
    layout = fit.layout
    poses = zip(layout.ids, layout.tag_positions_m, layout.tag_rotations, strict=True)
    landmarks = [landmark_at(tag_id, sizes_m[tag_id], *pose) for tag_id, *pose in poses]
    weaknesses = gathered.weaknesses + _weaknesses(fit, sizes_m, optics)
    # Where a known tag and the pictures disagree, the adjustment has gone halfway.
    weaknesses += tape_misses(landmarks, known_m, MAX_TAPE_MISS_M / 2)
    if seen - linked:
        weaknesses.append(f"no chain of pictures links {named(seen - linked)} to the others: {remedy}")
    notes = list(gathered.notes)
    if shots[0].level_from_camera is None:
        notes.append("with no autopilot in the recording, level was taken from the tags, as upright or flat")
    figures: dict[str, object] = {
        "pictures": len(shots),
        "rms_px": round(float(np.median(fit.errors_px)), 2),
        "worst_sigma_m": round(float(fit.position_sigmas_m.max()), 3),
        "size_error_percent": round(100 * (1 / layout.scale - 1), 1),
    }
    return Survey(landmarks, figures, layout.camera_positions_m, weaknesses, notes)


def _weaknesses(fit: Adjusted, sizes_m: Mapping[int, float], optics: Optics) -> list[str]:
    ids, scale, found = np.array(fit.layout.ids), fit.layout.scale, []
    if not abs(scale - 1) <= MAX_SCALE_ERROR:
        given_m = float(np.median([sizes_m[tag_id] for tag_id in fit.layout.ids]))
        found.append(f"the tags' size disagrees with the tape: {size_complaint(given_m, given_m * scale)}")
    for tag_id, size in zip(fit.layout.ids, fit.sizes.tolist(), strict=True):
        if not abs(size / scale - 1) <= MAX_SCALE_ERROR:
            found.append(
                f"tag {tag_id} looks {sizes_m[tag_id] * size * 1000:.0f} mm wide, unlike the others: "
                "measure it, and give it with --size-of"
            )
    if (unfit := ~(fit.errors_px <= MAX_ERROR_PX * max(1, optics.size_px.max() / 640))).any():
        found.append(
            f"the pictures of {named(ids[unfit])} disagree by up to {fit.errors_px.max():.1f} px: look for "
            "a tag that is bent, was moved or hangs twice, or a wrong lens; and walk slowly"
        )
    sure = (fit.position_sigmas_m <= MAX_POSITION_SIGMA_M) & (fit.angle_sigmas_deg <= MAX_ANGLE_SIGMA_DEG)
    if not sure.all():
        found.append(
            f"the pose of {named(ids[~sure])} is uncertain by up to {fit.position_sigmas_m.max() * 100:.1f} "
            f"cm and {fit.angle_sigmas_deg.max():.1f} degrees: show each nearer, from both sides and "
            "together with others, or measure one of them for --known"
        )
    return found
