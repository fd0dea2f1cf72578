import math

import pytest

from service.scenario import Goal, Landmark, Obstacle, Region, Scenario, Start, Target
from tests.service.supervision.stories import bench_for


@pytest.mark.slow
def test_the_daemon_looks_back_at_a_landmark_before_a_door():
    scenario = Scenario(
        Region((0.0, -4.0, 0.5), (20.0, 4.0, 2.6)),
        Start((1.2, 0.0, 1.0), 0.0, 0.1),
        Target(0, 0.2, "escape", starts=((17.0, 0.0),), speed_mps=0.0, speed_spread_mps=0.0),
        tuple(Obstacle((13.0, y), (0.2, 5.0, 3.0)) for y in (-3.3, 3.3)),
        (Landmark(1, 0.16, (9.6, 1.0, 1.3), 0.0), Landmark(2, 0.16, (2.6, 1.0, 1.3), 200.0)),
        Goal(2, 60),
    )
    bench = bench_for(scenario, settings={"planner": {"turns": True, "assume": "known"}})
    bench.take_off()
    bench.run_until(lambda: abs(bench.flight.health.estimate.yaw_rad) > math.radians(80), 35)
    assert bench.flight.health.estimate.position_sigma_m[1] > 0.06
    bench.run_until(lambda: bench.flight.status().sightings, 25)
    assert bench.flight.health.estimate.position_sigma_m[1] < 0.05
    assert bench.world.judge.contact is None
