"""The hall's floor: worn concrete, wood, pebbles, or a photograph."""

from pathlib import Path

import cv2
import numpy as np

from service.errors import BadInputError
from service.limited_read import read_at_most
from tools.bench.texture import TiledTexture, doubled, mottle, to_grey

Floor = TiledTexture

_TEXEL_M = 0.002
_SIDE = 2048
_MEAN_GREY, _SPREAD_GREY = 120.0, 20.0
_MAX_FILE_MIB = 32
_MIN_PHOTO_SIDE, _MAX_PHOTO_SIDE = 16, 8192


def generated_floor(rng: np.random.Generator) -> Floor:
    """Stains, grain and pits from a quarter of a metre down to 2 mm, with patches worn smoother.

    Its fine contrast is below that of photographs of marble, tiles or brick with the same spread.
    """
    wear = doubled(mottle(rng, _SIDE // 2, coarsest=256, roughness=0.4))
    pits = doubled(-np.maximum(mottle(rng, _SIDE // 2, coarsest=2, roughness=1.0) - 1.5, 0))
    field = mottle(rng, _SIDE, coarsest=128, roughness=0.85) + pits * np.clip(1.5 + 0.35 * wear, 0.7, 2.0)
    field -= field.mean()
    return Floor(to_grey(_MEAN_GREY + _SPREAD_GREY / field.std() * field), _TEXEL_M)


def grained_floor(rng: np.random.Generator) -> Floor:
    """Pale wood without joints: faint, and nearly all of it in one direction."""
    streaks = mottle(rng, _SIDE // 2, coarsest=32, roughness=1.0)[: _SIDE // 32]
    grain = cv2.resize(streaks, (_SIDE // 2,) * 2, interpolation=cv2.INTER_CUBIC).astype(np.float32)
    tile = to_grey(150 + 7 * grain + 1.5 * mottle(rng, _SIDE // 2, coarsest=16, roughness=1.0))
    return Floor(np.vstack((tile, tile[::-1])), _TEXEL_M)


def pebbled_floor(rng: np.random.Generator) -> Floor:
    """Bold blotches the size of a tag's cells, which are the most work for a tag detector."""
    blotches = np.tanh(1.5 * mottle(rng, _SIDE // 2, coarsest=16, roughness=0.7))
    return Floor(to_grey(_MEAN_GREY + 50 * blotches), _TEXEL_M)


def load_floor(path: Path) -> Floor:
    """A photograph at 2 mm a pixel (shrunk to 2 m if larger), mirrored at its edges to leave no seams."""
    data = read_at_most(path, _MAX_FILE_MIB)
    try:
        photo = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE)
    except cv2.error:
        photo = None
    if photo is None:
        raise BadInputError(f"{path}: not a readable image; the floor must be a PNG, JPEG or the like")
    height, width = photo.shape
    if not all(_MIN_PHOTO_SIDE <= side <= _MAX_PHOTO_SIDE for side in photo.shape):
        allowed = f"{_MIN_PHOTO_SIDE} to {_MAX_PHOTO_SIDE} pixels"
        raise BadInputError(f"{path}: the floor image is {width}x{height}; each side must be {allowed}")
    scale = _SIDE / 2 / max(width, height)
    if scale < 1:
        photo = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    tile = np.pad(np.asarray(photo, np.uint8), [(0, side) for side in photo.shape], mode="symmetric")
    return Floor(tile, _TEXEL_M)
