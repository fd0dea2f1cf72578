"""Small arenas for the planner's tests."""

from service.scenario import Obstacle, Region, Scenario, Start, Target

SQUARE = ((1.5, -3.0), (3.5, -3.0), (3.5, 0.0), (1.5, 0.0))
WALL = Obstacle((0.0, -1.0), (0.3, 6.0, 3.0))


def hall(obstacles=(), start=(-2.0, -2.0, 1.0), yaw_deg=0.0, **target):
    target = target or {"motion": "loop", "route": SQUARE}
    region = Region((-4.0, -4.0, 0.5), (4.5, 4.0, 2.6))
    return Scenario(region, Start(start, yaw_deg), Target(0, 0.2, **target), tuple(obstacles))
