"""Random buildings, for judging a search that is longer than any one plan."""

import random
from collections.abc import Callable
from itertools import pairwise

from msgspec.structs import replace

from service.geometry import Vec2
from service.scenario import CLEARANCE_M, Obstacle, Region, Scenario, Start, Target
from tools.sim.floor_plan import FloorPlan
from tools.sim.furnishing import Motion, with_landmarks, with_target

_TALL_M = 3.0
_WALL_M = 0.2
_OPENING_M = (1.8, 3.0)
_START_ROOM_M = 0.95


def _box(x0: float, x1: float, y0: float, y1: float, top_m: float = _TALL_M) -> Obstacle:
    centre = round((x0 + x1) / 2, 3), round((y0 + y1) / 2, 3)
    return Obstacle(centre, (round(x1 - x0, 3), round(y1 - y0, 3), top_m))


def _mirrored(box: Obstacle) -> Obstacle:
    return Obstacle(box.center[::-1], (box.size[1], box.size[0], box.size[2]))


def _draw_m(dice: random.Random, low_m: float, high_m: float) -> float:
    return round(dice.uniform(low_m, high_m), 1)


def _cuts_m(dice: random.Random, low_m: float, high_m: float, about_m: float) -> list[float]:
    """Both ends, and places between them that are roughly `about_m` apart."""
    parts = max(round((high_m - low_m) / about_m), 1)
    pitch_m = (high_m - low_m) / parts
    inner = (round(low_m + pitch_m * (part + dice.uniform(-0.12, 0.12)), 1) for part in range(1, parts))
    return [low_m, *inner, high_m]


def _warehouse(dice: random.Random, long_m: float, wide_m: float) -> list[Obstacle]:
    """Rows of racks between cross aisles. One rack in four is low enough to fly over."""
    cuts_m = _cuts_m(dice, 0, long_m, dice.uniform(9, 14))
    halves_m = [_draw_m(dice, 2.2, 3.0) / (1 if cut in (0, long_m) else 2) for cut in cuts_m]
    bays = [
        (a + before, b - after) for (a, before), (b, after) in pairwise(zip(cuts_m, halves_m, strict=True))
    ]
    boxes, y = [], _draw_m(dice, *_OPENING_M)
    while y + (depth_m := _draw_m(dice, 0.8, 1.3)) + _OPENING_M[0] <= wide_m:
        boxes += [_box(*bay, y, y + depth_m, dice.choice((1.2, _TALL_M, _TALL_M, _TALL_M))) for bay in bays]
        y += depth_m + _draw_m(dice, *_OPENING_M)
    return boxes


def _wall(dice: random.Random, x0: float, x1: float, y: float, door: bool) -> list[Obstacle]:
    """Along x."""
    spans = [(x0, x1)]
    if door:
        width_m = min(_draw_m(dice, *_OPENING_M), x1 - x0 - 0.6)
        side_m = _draw_m(dice, x0 + 0.3, x1 - 0.3 - width_m)
        spans = [(x0, side_m), (side_m + width_m, x1)]
    return [_box(*span, y - _WALL_M / 2, y + _WALL_M / 2) for span in spans]


def _rooms(dice: random.Random, long_m: float, wide_m: float) -> list[Obstacle]:
    """Corridors with a row of rooms on each side. Every room opens on one, and some on their neighbours."""
    boxes: list[Obstacle] = []
    wings_m = _cuts_m(dice, 0, wide_m, 16.0)
    lobby_m = _draw_m(dice, 2.4, 3.0) if len(wings_m) > 2 else 0.0  # it joins the corridors
    for low_m, high_m in pairwise(wings_m):
        middle_m = round((low_m + high_m) / 2 + dice.uniform(-1, 1), 1)
        half_m = (_draw_m(dice, 2.0, 3.0) + _WALL_M) / 2
        if low_m:
            boxes += _wall(dice, lobby_m, long_m, low_m, False)
        for front_m, back_m in ((middle_m - half_m, low_m), (middle_m + half_m, high_m)):
            for x0, x1 in pairwise(_cuts_m(dice, lobby_m, long_m, dice.uniform(5.5, 8))):
                boxes += _wall(dice, x0, x1, front_m, True)
                if x0:
                    y0, y1 = sorted((front_m, back_m))
                    boxes += map(_mirrored, _wall(dice, y0, y1, x0, dice.random() < 0.4))
    return boxes


def _hall(dice: random.Random, long_m: float, wide_m: float) -> list[Obstacle]:
    """A grid of pillars, with partitions and stacks wherever they leave an opening all round."""
    pitch_m = dice.uniform(5.5, 7.5)
    xs, ys = (_cuts_m(dice, 0, extent_m, pitch_m)[1:-1] for extent_m in (long_m, wide_m))
    boxes = [_box(x - 0.25, x + 0.25, y - 0.25, y + 0.25) for x in xs for y in ys]
    for _ in range(round(long_m * wide_m / 6)):
        if dice.random() < 0.7:
            (a, b), top_m = dice.sample((_draw_m(dice, 3, 8), _WALL_M), 2), dice.choice((1.8, _TALL_M))
        else:
            a, b, top_m = _draw_m(dice, 1, 2.5), _draw_m(dice, 1, 2.5), _draw_m(dice, 0.8, 1.6)
        gap_m = _OPENING_M[0]
        if a + 2 * gap_m > long_m or b + 2 * gap_m > wide_m:
            continue
        x, y = _draw_m(dice, gap_m, long_m - gap_m - a), _draw_m(dice, gap_m, wide_m - gap_m - b)
        new = _box(x, x + a, y, y + b, top_m)
        if all(_gap_m(new, box) >= gap_m for box in boxes):
            boxes.append(new)
    return boxes


def _gap_m(one: Obstacle, other: Obstacle) -> float:
    return max(abs(one.center[i] - other.center[i]) - (one.size[i] + other.size[i]) / 2 for i in (0, 1))


_LAYOUTS: dict[str, Callable[[random.Random, float, float], list[Obstacle]]] = {
    "warehouse": _warehouse,
    "rooms": _rooms,
    "hall": _hall,
}
KINDS = tuple(_LAYOUTS)


def building(
    seed: int, kind: str | None = None, motion: Motion | None = None, size_m: Vec2 = (30.0, 20.0)
) -> Scenario:
    """Unless they are given, any six seeds in a row have each kind with each motion."""
    kind, motion = kind or KINDS[seed % len(KINDS)], motion or ("escape" if seed % 2 else "loop")
    dice, (long_m, wide_m) = random.Random(f"{kind} {seed}"), size_m
    if dice.random() < 0.5:
        boxes = _LAYOUTS[kind](dice, long_m, wide_m)
    else:
        boxes = [_mirrored(box) for box in _LAYOUTS[kind](dice, wide_m, long_m)]
    shell = (
        _box(-_WALL_M, 0, 0, wide_m),
        _box(long_m, long_m + _WALL_M, 0, wide_m),
        _box(-_WALL_M, long_m + _WALL_M, -_WALL_M, 0),
        _box(-_WALL_M, long_m + _WALL_M, wide_m, wide_m + _WALL_M),
    )
    region = Region((CLEARANCE_M, CLEARANCE_M, 0.5), (long_m - CLEARANCE_M, wide_m - CLEARANCE_M, 2.6))
    entrance = Start((0.0, dice.uniform(0, wide_m), 1.0))
    scenario = Scenario(region, entrance, Target(0, 0.2), (*shell, *boxes))
    places_m = FloorPlan(scenario, _START_ROOM_M).places_m
    x, y = places_m[((places_m - entrance.position[:2]) ** 2).sum(axis=1).argmin()].round(2).tolist()
    scenario = replace(scenario, start=Start((x, y, 1.0)))
    # A large building would use up the tags' ids at the usual spacing.
    spacing_m = max(3.0, (long_m * wide_m / 600) ** 0.5 * 1.2)
    return with_target(with_landmarks(scenario, seed, spacing_m), seed, motion)
