"""Follows whatever the camera sees through short stretches of a recording."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from calibration.tag_pose import unit
from service.geometry import Array
from service.perception.camera import Frame, Image
from service.perception.optics import Optics

MIN_POINTS = 25
_STRETCH_S = 0.26  # long enough for a clear turn, short enough that most of the scene stays in view
_MAX_GAP_S = 0.15
_MAX_POINTS = 200
_TRACKING_WIDTH_PX = 640
_WINDOW_PX = 17
_MOST_DRIFT_PX = 3.0
_GOOD_SLOPE_GREY = 2.0  # for each pixel; steeper than this, noise no longer limits a match
_EDGE_SLIP = 0.3
_BORDER_PX = 12


@dataclass(frozen=True, eq=False)
class Stretch:
    """The same points in two frames."""

    stamps_s: tuple[float, float]
    rays: Array  # 2 x n x 3, of unit length
    skews: Array  # how each ray would move back if a second passed between the top row and the bottom one
    sharpness: Array  # n x 2 x 3: takes an error in a later ray to pixels, less along an edge than across


def stretches(frames: Iterable[Frame], optics: Optics) -> Iterator[Stretch | None]:
    """None for one in which too little could be followed."""
    shrink = max(1, int(optics.size_px[0]) // _TRACKING_WIDTH_PX)
    run: list[Frame] = []
    for frame in frames:
        optics.check(frame.image)
        if run and not 0 < frame.stamp_s - run[-1].stamp_s <= _MAX_GAP_S:
            run = []
        small = cv2.resize(frame.image, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
        run.append(Frame(frame.stamp_s, np.asarray(cv2.GaussianBlur(small, (0, 0), 1.0), np.uint8)))
        if len(run) >= 4 and run[-2].stamp_s - run[1].stamp_s >= _STRETCH_S:
            images, stamps_s = [each.image for each in run], np.array([each.stamp_s for each in run])
            tracks = _without_drift(images, _follow(images))
            sharpness = _sharpness(images[-2], tracks[-2]) / shrink
            yield stretch_of(stamps_s, (tracks + 0.5) * shrink - 0.5, sharpness, optics)
            run = run[-3:]


def stretch_of(stamps_s: Array, tracks_px: Array, sharpness: Array, optics: Optics) -> Stretch | None:
    """From the second frame to the last but one: their neighbours give each point's speed."""
    if tracks_px.shape[1] < MIN_POINTS:
        return None
    nudged_px = tracks_px[-2] + np.eye(2)[:, None]
    flat = optics.rays(np.concatenate((tracks_px, nudged_px))).reshape(len(tracks_px) + 2, -1, 3)
    sound = (np.hypot(flat[..., 0], flat[..., 1]) <= optics.max_slope).all(axis=0)
    if sound.sum() < MIN_POINTS:
        return None
    (rays, nudged), ends = np.split(unit(flat[:, sound]), [-2]), np.array((1, -2))
    speeds = (rays[ends + 1] - rays[ends - 1]) / (stamps_s[ends + 1] - stamps_s[ends - 1])[:, None, None]
    rows = tracks_px[ends][:, sound, 1:] / optics.size_px[1] - 0.5
    pixels_from_ray = np.linalg.pinv((nudged - rays[-2]).transpose(1, 2, 0))
    stamps = float(stamps_s[1]), float(stamps_s[-2])
    return Stretch(stamps, rays[ends], -rows * speeds, sharpness[sound] @ pixels_from_ray)


def _follow(images: list[Image]) -> Array:
    """Frames x points x 2, of those that lasted."""
    corners = cv2.goodFeaturesToTrack(images[0], _MAX_POINTS, 0.001, images[0].shape[1] / 30, blockSize=7)
    tracks = np.empty((1, 0, 2)) if corners is None else np.asarray(corners, float).reshape(1, -1, 2)
    last_px = np.subtract(images[0].shape[::-1], _BORDER_PX)
    for before, after in pairwise(images):
        if tracks.shape[1] < MIN_POINTS:
            return np.empty((len(images), 0, 2))
        there = _flow(before, after, tracks[-1], tracks[-1], levels=4)
        kept = ((there > _BORDER_PX) & (there < last_px)).all(axis=1)
        tracks = np.concatenate((tracks, there[None]))[:, kept]
    return tracks


def _without_drift(images: list[Image], tracks: Array) -> Array:
    """Matches each point again in one step, with the earlier frame turned to lie like the later."""
    if (
        tracks.shape[1] < MIN_POINTS
        or (warp := cv2.findHomography(tracks[1], tracks[-2], cv2.LMEDS)[0]) is None
    ):
        return tracks[:, :0]
    size = images[1].shape[1], images[1].shape[0]
    turned = cv2.warpPerspective(images[1], warp, size, borderMode=cv2.BORDER_REPLICATE)
    began = np.asarray(cv2.perspectiveTransform(tracks[1][None], warp), float)[0]
    drift = _flow(np.asarray(turned, np.uint8), images[-2], began, tracks[-2], levels=0) - tracks[-2]
    tracks[-3:] += drift
    kept: Array = tracks[:, np.linalg.norm(drift, axis=1) < _MOST_DRIFT_PX]
    return kept


def _flow(before: Image, after: Image, points: Array, guesses: Array, levels: int) -> Array:
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before,
        after,
        points.astype(np.float32),
        guesses.astype(np.float32),
        winSize=(_WINDOW_PX, _WINDOW_PX),
        maxLevel=levels,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    return np.where(found.reshape(-1, 1), moved.reshape(-1, 2), np.nan)


def _sharpness(image: Image, points: Array) -> Array:
    """For each point, weights of at most 1 that say how well its patch is pinned down in each direction."""
    side = _WINDOW_PX, _WINDOW_PX
    patches = [cv2.getRectSubPix(image, side, point, patchType=cv2.CV_32F) for point in points.tolist()]
    slopes = np.array(np.gradient(np.reshape(patches, (-1, *side)), axis=(2, 1)), float)
    strengths, directions = np.linalg.eigh(np.einsum("anyx,bnyx->nab", slopes, slopes) / _WINDOW_PX**2)
    weights = strengths / (strengths + _GOOD_SLOPE_GREY**2 + _EDGE_SLIP * strengths[:, 1:])
    return np.asarray(np.sqrt(weights.clip(0))[:, :, None] * directions.transpose(0, 2, 1), float)
