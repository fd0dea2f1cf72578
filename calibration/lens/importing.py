"""Takes over a lens from a ROS camera_info, OpenCV or Kalibr file."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import asdict, replace

from calibration.foreign import number, numbers, read_document, tables
from calibration.lens.album import Size
from calibration.lens.fit import Model
from calibration.lens.model import check_coefficients, folds_over
from service.errors import BadInputError
from service.perception.camera import Lens
from service.toml_file import convert, refuse

# Keys are compared in lower case, without separators.
_MATRIX = ("cameramatrix", "intrinsics", "k", "intrinsicmatrix", "intrinsic", "cameramat", "mtx", "m")
_DISTORTION = (
    *("distortioncoefficients", "distortioncoeffs", "distcoeffs", "distcoeff", "distcoefs"),
    *("distortion", "d", "dist"),
)
_SIZE = ("resolution", "imagesize", "cameraresolution", "size")
_MODELS: dict[str, Literal["pinhole", "fisheye"]] = {
    **dict.fromkeys(("plumb_bob", "rational_polynomial", "radtan", "radial-tangential", "none"), "pinhole"),
    **dict.fromkeys(("equidistant", "equi", "fisheye", "kannala_brandt"), "fisheye"),
}
_OFF_CENTRE = 0.09  # of the side; real lenses are within about 0.08
_MOST_ASPECT_ERROR = 0.05
_MOST_COEFFICIENT = 1e4
_SOUND_SHARE = 0.7  # of the way to the corners; many a usable calibration folds over beyond that
_USUAL_SIZES = (
    *((320, 240), (640, 360), (640, 400), (640, 480), (752, 480), (800, 600), (848, 480), (960, 540)),
    *((1024, 768), (1280, 720), (1280, 800), (1280, 960), (1280, 1024), (1456, 1088), (1600, 1200)),
    *((1640, 1232), (1920, 1080), (1920, 1200), (2592, 1944), (3280, 2464), (3840, 2160), (4056, 3040)),
)
_MOST_SKEW = 0.001  # of the focal length


@dataclass
class Imported:
    lens: Lens
    camera: str  # its name in the file, if it has one
    doubts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class _Entry:
    """One camera's keys."""

    def __init__(self, path: Path, name: str, table: dict[str, Any], suffix: str = "") -> None:
        self.path, self._prefix, self._table, self._suffix = path, f"{name}." if name else "", table, suffix
        self._keys = {re.sub(r"[\s_-]", "", key.lower()): key for key in table}

    def find(self, *spellings: str) -> tuple[str, Any] | None:
        """The key as the file has it, and its value."""
        for spelling in spellings:
            if key := self._keys.get(spelling + self._suffix) or self._keys.get(spelling):
                return self._prefix + key, self._table[key]
        return None

    def numbers(self, *spellings: str) -> tuple[str, list[float]] | None:
        found = self.find(*spellings)
        return (found[0], numbers(found[1], self.path, found[0])) if found else None


def import_lens(path: Path, camera: str | None, model: Model, size: Size | None) -> Imported:
    """`size` is the resolution that the numbers were measured at, in place of what the file says."""
    entries = _cameras(path)
    name = next(iter(entries)) if camera is None else camera
    if name not in entries:
        allowed = f"one of {', '.join(entries)}" if any(entries) else "left out: the file holds one camera"
        raise refuse(path, "--camera", camera, allowed)
    entry = entries[name]
    fx, fy, cx, cy, skew = _intrinsics(entry)
    kind, distortion = _distortion(entry, model)
    stated = size or _size(entry)
    width, height = stated or min(_USUAL_SIZES, key=lambda each: math.dist(each, (2 * cx, 2 * cy)))
    values = asdict(Lens(width, height, fx, fy, cx, cy, kind, distortion))
    result = Imported(convert(values, Lens, path), name)
    if camera is None and len(entries) > 1:
        result.notes.append(f"the file holds {', '.join(entries)}; this is {name}. --camera takes another")
    if abs(skew) > _MOST_SKEW * fx:
        result.doubts.append(f"the skew of {skew:g} px is dropped, since tiercel's lenses have none")
    if not stated:
        result.doubts.append(
            f"the file gives no resolution, so {width}x{height} is a guess: give it with --size"
        )
    if abs(fx / fy - 1) > _MOST_ASPECT_ERROR:
        result.doubts.append(f"fx is {fx:g} and fy {fy:g}, though pixels are nearly always square")
    _check_centre(result, path)
    if folds_over(result.lens, _SOUND_SHARE):
        result.doubts.append("the distortion turns back well inside the image: calibrate this camera again")
    elif folds_over(result.lens):
        result.notes.append(
            "the distortion turns back inside the image, so its corners are not calibrated; "
            "`tiercel calibrate camera` would do better"
        )
    return result


def scaled(lens: Lens, size: Size) -> Lens:
    """For the same field of view at another resolution."""
    across, down = size[0] / lens.width, size[1] / lens.height
    if abs(across / down - 1) > 0.01:
        raise BadInputError(
            f"--scale-to is {size[0]}x{size[1]}; it must have the shape of {lens.width}x{lens.height}, "
            "since a mode of another shape is cropped. Calibrate that mode itself"
        )
    cx, cy = (lens.cx + 0.5) * across - 0.5, (lens.cy + 0.5) * down - 0.5
    lens = replace(lens, width=size[0], height=size[1], fx=lens.fx * across, fy=lens.fy * down, cx=cx, cy=cy)
    return convert(asdict(lens), Lens, "--scale-to")


def _cameras(path: Path) -> dict[str, _Entry]:
    entries = {}
    for name, table in tables(read_document(path)):
        entry = _Entry(path, name, table)
        if entry.find(*_MATRIX):
            entries[name] = entry
            continue
        for suffix in ("1", "2", "left", "right"):  # a stereo pair: M1, D1, M2, D2
            if (half := _Entry(path, name, table, suffix)).find(*_MATRIX):
                entries[f"{name}.{suffix}".lstrip(".")] = half
    if not entries:
        raise BadInputError(
            f"{path}: has no camera_matrix, K or intrinsics; it must be a ROS camera_info, OpenCV or Kalibr "
            "calibration in YAML, JSON or XML"
        )
    return entries


def _intrinsics(entry: _Entry) -> tuple[float, float, float, float, float]:
    if (found := entry.find("cameramodel")) and str(found[1]).strip().lower() not in ("pinhole", "fisheye"):
        raise refuse(entry.path, *found, "pinhole; measure this lens with `tiercel calibrate camera`")
    key, k = entry.numbers(*_MATRIX) or ("", [])
    if len(k) == 4:
        k = [k[0], 0, k[2], 0, k[1], k[3], 0, 0, 1]
    if len(k) == 9 and k[2] == k[5] == 0:  # written by columns, as MATLAB does
        k = k[0::3] + k[1::3] + k[2::3]
    if not (len(k) == 9 and k[3] == 0 and k[6:] == [0, 0, 1] and min(k[0], k[4], k[2], k[5]) > 1):
        allowed = "fx 0 cx, 0 fy cy, 0 0 1 in pixels, or fx fy cx cy; a camera never calibrated has zeros"
        raise refuse(entry.path, key, k, allowed)
    return k[0], k[4], k[2], k[5], k[1]


def _distortion(entry: _Entry, model: Model) -> tuple[Literal["pinhole", "fisheye"], tuple[float, ...]]:
    stated = _stated_model(entry)
    if (found := entry.numbers(*_DISTORTION)) is None:
        raise BadInputError(
            f"{entry.path}: has no distortion_coefficients, distortion_coeffs or D; give [] for none"
        )
    key, values = found
    if model == "auto" and stated is None and len(values) == 4 and any(values):
        raise BadInputError(
            f"{entry.path}: {key} has four numbers and no model is named; add --model fisheye if "
            "cv2.fisheye made them, or --model pinhole if they are k1, k2, p1, p2"
        )
    kind = (stated or "pinhole") if model == "auto" else model
    if kind == "fisheye" and not any(values[4:]):
        values = values[:4]  # ROS pads them to five
    check_coefficients(entry.path, key, kind, values)
    if any(abs(value) > _MOST_COEFFICIENT for value in values):
        raise refuse(entry.path, key, values, f"numbers within ±{_MOST_COEFFICIENT:g}")
    return kind, tuple(values)


def _stated_model(entry: _Entry) -> Literal["pinhole", "fisheye"] | None:
    if (found := entry.find("distortionmodel")) and (name := str(found[1]).strip().lower()):
        if name not in _MODELS:
            raise refuse(entry.path, *found, f"one of {', '.join(_MODELS)}")
        return _MODELS[name]
    if found := entry.find("fisheyemodel", "fisheye", "cameramodel"):
        return "fisheye" if str(found[1]).strip().lower() in ("1", "true", "fisheye") else "pinhole"
    return None


def _size(entry: _Entry) -> Size | None:
    width, height = entry.find("imagewidth", "width"), entry.find("imageheight", "height")
    if width and height:
        key, sides = f"{width[0]} x {height[0]}", [number(v, entry.path, k) for k, v in (width, height)]
    elif found := entry.numbers(*_SIZE):
        key, sides = found
    else:
        return None
    if not (len(sides) == 2 and all(side.is_integer() and 64 <= side <= 8192 for side in sides)):
        raise refuse(entry.path, key, sides, "a width and a height, whole numbers from 64 to 8192")
    return int(sides[0]), int(sides[1])


def _check_centre(result: Imported, path: Path) -> None:
    lens = result.lens
    off = lens.cx / lens.width - 0.5, lens.cy / lens.height - 0.5
    if max(map(abs, off)) <= _OFF_CENTRE:
        return
    text = (
        f"the centre ({lens.cx:.0f}, {lens.cy:.0f}) is far from the middle of {lens.width}x{lens.height}: "
        f"the matrix looks copied from another resolution, of about {2 * lens.cx:.0f}x{2 * lens.cy:.0f}, and "
        "every range would be wrong. Give that resolution with --size, and the camera's own with --scale-to"
    )
    if max(off) >= 0.5:
        raise BadInputError(f"{path}: {text}")
    result.doubts.append(text)
