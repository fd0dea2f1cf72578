"""Random arenas of several kinds, so that the planner is tuned and judged on more than the shipped hall."""

import random
from collections.abc import Callable

from msgspec.structs import replace

from service.geometry import Vec2, segment_hits_box
from service.scenario import Landmark, Obstacle, Region, Scenario, Start, Target

TALL_M = 3.0
_ROUTE_ROOM_M = 0.55
_START_ROOM_M = 1.0
_PILLAR_GAP_M = 1.7


def _box(x0: float, x1: float, y0: float, y1: float, top_m: float = TALL_M) -> Obstacle:
    return Obstacle(((x0 + x1) / 2, (y0 + y1) / 2), (x1 - x0, y1 - y0, top_m))


def _pillars(dice: random.Random, half_x: float, half_y: float) -> list[Obstacle]:
    boxes: list[Obstacle] = []
    for _ in range(dice.randint(8, 60)):
        x, y = dice.uniform(2.0 - half_x, half_x - 1.5), dice.uniform(1.5 - half_y, half_y - 1.5)
        size = dice.uniform(0.3, 0.7), dice.uniform(0.3, 0.7), dice.choice((1.0, 1.8, TALL_M, TALL_M))
        if all(max(abs(x - b.center[0]), abs(y - b.center[1])) > _PILLAR_GAP_M + 0.5 for b in boxes):
            boxes.append(Obstacle((x, y), size))
    return boxes


def _shelves(dice: random.Random, half_x: float, half_y: float) -> list[Obstacle]:
    """Rows along or across the hall, with aisles between them and round their ends."""
    across, aisle_m, depth_m = dice.random() < 0.5, dice.uniform(2.0, 2.5), dice.uniform(0.4, 0.7)
    reach_m, spread_m = (half_y - 2.0, half_x) if across else (half_x - 2.2, half_y)
    rows = max(int((2 * spread_m - aisle_m) / (aisle_m + depth_m)), 1)
    places = [(row - (rows - 1) / 2) * (aisle_m + depth_m) for row in range(rows)]
    spans = [(place - depth_m / 2, place + depth_m / 2) for place in places]
    return [_box(*span, -reach_m, reach_m) if across else _box(-reach_m, reach_m, *span) for span in spans]


def _wall(dice: random.Random, half_x: float, half_y: float) -> list[Obstacle]:
    x, gap_m = dice.uniform(-1.5, 0.0), dice.uniform(1.9, 2.6)
    ends = (-half_y, half_y - gap_m) if dice.random() < 0.5 else (gap_m - half_y, half_y)
    return [_box(x - 0.15, x + 0.15, *ends)]


def _doorway(dice: random.Random, half_x: float, half_y: float) -> list[Obstacle]:
    x, y, half_m = dice.uniform(-1.5, 0.0), dice.uniform(2 - half_y, half_y - 2), dice.uniform(0.85, 1.1)
    return [_box(x - 0.1, x + 0.1, -half_y, y - half_m), _box(x - 0.1, x + 0.1, y + half_m, half_y)]


_LAYOUTS: dict[str, Callable[[random.Random, float, float], list[Obstacle]]] = {
    "pillars": _pillars,
    "shelves": _shelves,
    "wall": _wall,
    "doorway": _doorway,
}
KINDS = tuple(_LAYOUTS)


def _is_clear(start: Vec2, end: Vec2, boxes: list[Obstacle], room_m: float) -> bool:
    return not any(segment_hits_box(start, end, *box.corners(room_m)) for box in boxes)


def _route(dice: random.Random, half_x: float, half_y: float, boxes: list[Obstacle]) -> tuple[Vec2, ...]:
    """A rectangle that reaches the far end of the hall, or nothing if the one drawn is blocked."""
    x0, x1 = dice.uniform(0.7 - half_x, half_x - 3), half_x - dice.uniform(0.7, 1.3)
    y0 = dice.uniform(0.7 - half_y, half_y - 3.2)
    y1 = dice.uniform(y0 + 2.5, half_y - 0.7)
    route = ((x0, y0), (x1, y0), (x1, y1), (x0, y1))[:: dice.choice((1, -1))]
    clear = all(_is_clear(route[leg - 1], route[leg], boxes, _ROUTE_ROOM_M) for leg in range(4))
    return route if clear else ()


def generate(kind: str, seed: int, escaping: bool = False) -> Scenario:
    """A hall of 7 x 6 to 12 x 9 m. The target loops, or flees from a corner of the same route."""
    dice = random.Random(f"{kind} {seed}")
    while True:
        half_x, half_y = dice.uniform(3.5, 6.0), dice.uniform(3.0, 4.5)
        boxes = _LAYOUTS[kind](dice, half_x, half_y)
        start = 0.8 - half_x, dice.uniform(1 - half_y, half_y - 1)
        route = next(filter(None, (_route(dice, half_x, half_y, boxes) for _ in range(50))), ())
        if route and _is_clear(start, start, boxes, _START_ROOM_M):
            break
    tags = tuple(
        Landmark(index + 1, 0.16, (box.center[0] - box.size[0] / 2, box.center[1], 1.3), 180.0)
        for index, box in enumerate(boxes[:4])
        if box.size[2] > 1.5
    )
    return Scenario(
        Region((-half_x, -half_y, 0.5), (half_x, half_y, 2.6)),
        Start((*start, 1.0)),
        Target(0, 0.2, "escape", starts=route) if escaping else Target(0, 0.2, "loop", route),
        tuple(boxes),
        tags,
    )


def cluttered(scenario: Scenario, boxes: int) -> Scenario:
    """Much the same mission among more boxes: posts along the walls, and pebbles all over the floor."""
    dice, (low, high) = random.Random(boxes), (scenario.region.min, scenario.region.max)
    route, obstacles = scenario.target.route, list(scenario.obstacles)
    while len(obstacles) < boxes:
        x, y = dice.uniform(low[0] - 0.6, high[0] + 0.6), dice.uniform(low[1] - 0.6, high[1] + 0.6)
        box = Obstacle((x, y), (0.03, 0.03, 0.02 if scenario.region.holds((x, y), 0.35) else TALL_M))
        if all(_is_clear(route[leg - 1], route[leg], [box], 0.05) for leg in range(len(route))):
            obstacles.append(box)
    return replace(scenario, obstacles=tuple(obstacles))
