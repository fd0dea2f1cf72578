"""Textured rectangles drawn through an ideal pinhole, with a depth buffer."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from service.geometry import Array
from tools.bench.scenery import Faces
from tools.bench.texture import Texture

NEAR_M = 0.01
_BAND_DEPTH_RATIO = 2.0  # a receding face is drawn in bands, each with texels that suit its far side
_SUBPIXEL_BITS = 4
_FIRST_BATCH = 32  # of faces; after each batch, twice the last, those that it hides are dropped
_TILE_PX = 4

Polygon = list[list[float]]  # corners as (x, y, w)
Window = tuple[int, int, int, int]  # left, top, right, bottom; the last two are outside it


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.image = np.zeros((height, width), np.uint8)
        self._nearness = np.zeros((height, width), np.float32)  # 1 / depth of the solids drawn so far
        self._scratch = np.zeros_like(self.image)
        self._counting = np.arange(max(width, height), dtype=np.float32)
        # What is in view has a x + b y + c depth + d >= 0 for each of these, in homogeneous pixels.
        self._limits = (
            (0.0, 0.0, 1.0, -NEAR_M),
            (1.0, 0.0, 0.0, 0.0),
            (0.0, 1.0, 0.0, 0.0),
            (-1.0, 0.0, width - 1.0, 0.0),
            (0.0, -1.0, height - 1.0, 0.0),
        )
        self._limit_rows = np.array(self._limits)

    def clear(self) -> None:
        self.image.fill(0)
        self._nearness.fill(0)

    def draw(self, faces: Faces, canvas_from_parent: Array, eye_m: Array) -> None:
        """`canvas_from_parent` is the 3 x 4 projection, and `eye_m` the homogeneous point it looks from."""
        heights_m = faces.planes @ eye_m
        corners = faces.corners_m.reshape(-1, 4) @ canvas_from_parent.T
        outside = self._limit_rows[:, :3] @ corners.T < -self._limit_rows[:, 3:]
        outside = outside.reshape(len(self._limits), -1, 4)
        shown = np.flatnonzero((heights_m > NEAR_M) & ~outside.all(axis=2).any(axis=0))
        corners = corners.reshape(-1, 4, 3)
        # The room goes first; then near before far, so that hidden faces are dropped early.
        depths = np.where(faces.is_room[shown], -np.inf, corners[shown, :, 2].min(axis=1))
        waiting, count = shown[np.argsort(depths, kind="stable")], _FIRST_BATCH
        while len(waiting):
            shown, waiting, count = waiting[:count], waiting[count:], 2 * count
            self._draw_batch(faces, shown, canvas_from_parent, corners, outside, heights_m)
            if len(waiting) > _FIRST_BATCH:
                waiting = waiting[~self._hidden(corners[waiting]) | faces.is_lifted[waiting]]

    def _hidden(self, corners: Array) -> NDArray[np.bool_]:
        """Whether what has been drawn is nearer than each face, all over the rectangle round it."""
        depths = corners[..., 2].min(axis=1)
        pixels = corners[..., :2] / np.maximum(corners[..., 2:], NEAR_M)
        last_px = np.array(self.image.shape[::-1]) - 1
        first, last = (
            (edge.clip(0, last_px) // _TILE_PX).astype(int).T
            for edge in (pixels.min(axis=1) - 1, pixels.max(axis=1) + 1)
        )
        # Entry [i, j] has the least nearness in the 2^i by 2^j tiles from each; four cover any rectangle.
        tiles = cv2.erode(self._nearness, np.ones((_TILE_PX, _TILE_PX), np.uint8), anchor=(0, 0))
        tiles = tiles[::_TILE_PX, ::_TILE_PX]
        across, down = levels = np.log2(last - first + 1).astype(int)
        least = np.empty((across.max() + 1, down.max() + 1, *tiles.shape), np.float32)
        least[0] = tiles
        for j in range(1, least.shape[1]):
            least[0, j], half = least[0, j - 1], 1 << (j - 1)
            np.minimum(least[0, j, :-half], least[0, j - 1, half:], out=least[0, j, :-half])
        for i in range(1, least.shape[0]):
            least[i], half = least[i - 1], 1 << (i - 1)
            np.minimum(least[i, ..., :-half], least[i - 1, ..., half:], out=least[i, ..., :-half])
        xs, ys = zip(first, last + 1 - (1 << levels), strict=True)
        cover = np.min([least[across, down, y, x] for x in xs for y in ys], axis=0)
        return np.asarray((depths > NEAR_M) & (cover * depths > 1.0001))

    def _draw_batch(
        self,
        faces: Faces,
        shown: NDArray[np.intp],
        canvas_from_parent: Array,
        corners: Array,
        outside: NDArray[np.bool_],
        heights_m: Array,
    ) -> None:
        face_from_canvas = np.linalg.inv(canvas_from_parent @ faces.parent_from_face[shown])
        rows = zip(
            shown.tolist(),
            corners[shown].tolist(),
            np.asarray(outside[:, shown].any(axis=2)).T.tolist(),
            face_from_canvas.reshape(-1, 9).tolist(),
            strict=True,
        )
        for index, polygon, crossed, homography in rows:
            for limit, crosses in zip(self._limits, crossed, strict=True):
                if crosses:
                    polygon = _clip(polygon, *limit)
            if len(polygon) >= 3:
                lift_m = faces.lifts_m[index]
                bias = None if lift_m is None else float(heights_m[index] / (heights_m[index] - lift_m))
                outline = [[x / depth, y / depth, 1 / depth] for x, y, depth in polygon]
                self._draw_face(outline, homography, faces.textures[index], bias)

    def _draw_face(
        self, outline: Polygon, homography: Sequence[float], texture: Texture, bias: float | None
    ) -> None:
        """`outline` holds pixels and their nearness, which `bias` scales for the depth test."""
        left, top, right, bottom = self._window(outline)
        area = np.s_[top:bottom, left:right]
        mask = np.zeros((bottom - top, right - left), np.uint8)
        scale = 1 << _SUBPIXEL_BITS
        points = np.array([(round((x - left) * scale), round((y - top) * scale)) for x, y, _ in outline])
        cv2.fillConvexPoly(mask, points, 1, cv2.LINE_8, _SUBPIXEL_BITS)
        if bias is not None:
            per_x, per_y, at_origin = (bias * part for part in homography[6:])
            across = per_x * self._counting[left:right]
            nearness = across + (per_y * self._counting[top:bottom, None] + at_origin)
            # Pixels on the outline lie a little off the face, where an edge-on plane runs away.
            np.minimum(nearness, bias * max(corner[2] for corner in outline), out=nearness)
            mask &= nearness > self._nearness[area]
            if not cv2.hasNonZero(mask):
                return
            cv2.copyTo(nearness, mask, self._nearness[area])
        for band in _bands(outline, homography):
            self._paint(band, homography, texture)
        cv2.copyTo(self._scratch[area], mask, self.image[area])

    def _paint(self, band: Polygon, homography: Sequence[float], texture: Texture) -> None:
        ux, uy, u1, vx, vy, v1, wx, wy, w1 = homography
        pixel_u_m = pixel_v_m = 0.0
        least_u_m = least_v_m = math.inf
        for x, y, w in band:
            u_m, v_m = (ux * x + uy * y + u1) / w, (vx * x + vy * y + v1) / w
            pixel_u_m = max(pixel_u_m, math.hypot(ux - u_m * wx, uy - u_m * wy) / w)
            pixel_v_m = max(pixel_v_m, math.hypot(vx - v_m * wx, vy - v_m * wy) / w)
            least_u_m, least_v_m = min(least_u_m, u_m), min(least_v_m, v_m)
        image, per_m_u, per_m_v, period_m = texture.texels(pixel_u_m, pixel_v_m)
        shift_u = shift_v = 0.5  # a texel's centre is at its whole coordinates
        if period_m:
            shift_u += least_u_m // period_m[0] * period_m[0] * per_m_u
            shift_v += least_v_m // period_m[1] * period_m[1] * per_m_v
        left, top, right, bottom = self._window(band, margin=1)
        u1, v1, w1 = u1 + ux * left + uy * top, v1 + vx * left + vy * top, w1 + wx * left + wy * top
        texel_from_window = (
            (per_m_u * ux - shift_u * wx, per_m_u * uy - shift_u * wy, per_m_u * u1 - shift_u * w1),
            (per_m_v * vx - shift_v * wx, per_m_v * vy - shift_v * wy, per_m_v * v1 - shift_v * w1),
            (wx, wy, w1),
        )
        cv2.warpPerspective(
            image,
            np.array(texel_from_window),
            (right - left, bottom - top),
            self._scratch[top:bottom, left:right],
            cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            cv2.BORDER_WRAP if period_m else cv2.BORDER_REPLICATE,
        )

    def _window(self, polygon: Polygon, margin: int = 0) -> Window:
        xs, ys, _ = zip(*polygon, strict=True)
        height, width = self.image.shape
        left, top = max(0, round(min(xs)) - margin), max(0, round(min(ys)) - margin)
        return left, top, min(width, round(max(xs)) + 1 + margin), min(height, round(max(ys)) + 1 + margin)


def _bands(outline: Polygon, homography: Sequence[float]) -> Iterator[Polygon]:
    """The outline cut into rows or columns, whichever follow its lines of equal depth better."""
    far, near = min(outline, key=lambda corner: corner[2]), max(outline, key=lambda corner: corner[2])
    ratio = near[2] / far[2]
    count = math.ceil(math.log(ratio, _BAND_DEPTH_RATIO))
    if count <= 1:
        yield outline
        return
    axis = 0 if abs(homography[6]) > abs(homography[7]) else 1
    shares = ((ratio ** (step / count) - 1) / (ratio - 1) for step in range(1, count))
    cuts = sorted(far[axis] + share * (near[axis] - far[axis]) for share in shares)
    for cut in cuts:
        if band := _clip(outline, axis - 1.0, -axis, 0.0, cut):
            yield band
        outline = _clip(outline, 1.0 - axis, axis, 0.0, -cut)
    if outline:
        yield outline


def _clip(polygon: Polygon, a: float, b: float, c: float, d: float) -> Polygon:
    """The part of a convex polygon where a x + b y + c w + d >= 0."""
    kept = []
    margins = [(a * corner[0] + b * corner[1] + c * corner[2] + d, corner) for corner in polygon]
    for (before, p), (after, q) in pairwise(margins + margins[:1]):
        if before >= 0:
            kept.append(p)
        if (before >= 0) != (after >= 0):
            t = before / (before - after)
            kept.append([p[0] + t * (q[0] - p[0]), p[1] + t * (q[1] - p[1]), p[2] + t * (q[2] - p[2])])
    return kept
