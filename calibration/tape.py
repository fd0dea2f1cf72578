"""The tape-measure check: does a tag's size, through a lens, give the range that a tape does?"""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from calibration import sketch
from calibration.lens.model import optics_of
from calibration.tag_image import BLACK_CELLS, CELLS
from calibration.tag_pose import SeenTag, see_tags
from service.errors import BadInputError
from service.perception.camera import Image, Lens
from service.perception.tags import TagDetector

MAX_SCALE_ERROR = 0.03
_MIN_WIDTH_PX = 25.0  # an edge is found to about a third of a pixel
_ENOUGH_SIGHTINGS = 15


@dataclass(frozen=True, eq=False)
class TapeCheck:
    tag_id: int
    range_m: float
    weaknesses: list[str]
    picture: Image


def size_complaint(given_m: float, true_m: float) -> str:
    """Names the likely slip."""
    ratio = given_m / true_m
    if abs(ratio / (CELLS / BLACK_CELLS) - 1) < 0.05:
        cause = "the white border was measured too: measure only the black square"
    elif abs(ratio / ((BLACK_CELLS - 2) / BLACK_CELLS) - 1) < 0.05:
        cause = "only the pattern was measured: measure to the outside of the black square"
    else:
        cause = "measure the black square again, since printers rescale; then suspect the tape or the lens"
    return f"a size of {true_m * 1000:.0f} mm would fit, not {given_m * 1000:g}; {cause}"


def check_by_tape(
    images: Iterable[Image], lens: Lens, size_m: float, tape_m: float, tag_id: int | None, source: str
) -> TapeCheck:
    optics, detector = optics_of(lens), TagDetector()
    sightings: list[SeenTag] = []
    shown = None
    for image in images:
        tags = [tag for tag in see_tags(image, detector, optics) if tag_id in (None, tag.id)]
        sightings += tags
        shown = image if tags else shown
        if len(sightings) >= _ENOUGH_SIGHTINGS:
            break
    if shown is None:
        wanted = "tag36h11 marker" if tag_id is None else f"tag {tag_id}"
        raise BadInputError(f"{source}: shows no whole {wanted}; face it from about a metre, in good light")
    if len(ids := sorted({tag.id for tag in sightings})) > 1:
        raise BadInputError(f"{source}: shows tags {', '.join(map(str, ids))}; say which with --id")
    ranges_m = size_m * np.linalg.norm([tag.offset for tag in sightings], axis=1)
    range_m, last, weaknesses = float(np.median(ranges_m)), sightings[-1], []
    if last.width_px < _MIN_WIDTH_PX:
        weaknesses.append(f"the tag is only {last.width_px:.0f} px wide, too few to judge by: come nearer")
    elif np.ptp(np.percentile(ranges_m, (10, 90))) > MAX_SCALE_ERROR * range_m:
        weaknesses.append("the range differs between the pictures: keep camera and tag still")
    elif not abs(range_m / tape_m - 1) <= MAX_SCALE_ERROR:
        complaint = size_complaint(size_m, size_m * tape_m / range_m)
        weaknesses.append(f"the camera makes it {range_m:.3f} m and the tape {tape_m:g} m: {complaint}")
    picture = np.asarray(cv2.cvtColor(shown, cv2.COLOR_GRAY2BGR), np.uint8)
    cv2.polylines(picture, [last.corners_px.round().astype(np.int32)], True, sketch.ORANGE, 2, cv2.LINE_AA)
    return TapeCheck(ids[0], range_m, weaknesses, picture)
