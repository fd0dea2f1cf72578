"""What is worked out from the map, away from the control loop, for every flight to use."""

from dataclasses import dataclass

from msgspec.structs import replace

from service.config import Setup, check_flyable
from service.control.guard import Guard
from service.errors import BadInputError
from service.planning.routes import Routes
from service.planning.stepper import sensing_of
from service.scenario import Scenario
from service.supervision.takeoff import heading_for_fix


@dataclass(frozen=True)
class Briefing:
    setup: Setup
    guard: Guard
    routes: Routes
    look_rad: float | None
    blocked: str | None  # why a map that was revised since loading allows no take-off

    @classmethod
    def of(cls, setup: Setup) -> "Briefing":
        config, scenario, blocked = setup.config, setup.scenario, None
        try:
            check_flyable(scenario, config.vehicle, config.guard, "as revised")
        except BadInputError as error:
            blocked = str(error)
        range_m = sensing_of(scenario, setup.down_camera, setup.front_camera).landmark_range_m
        guard = Guard(config.guard, scenario, config.vehicle.radius_m)
        routes = Routes(_with_one_route(scenario), setup.clearance_m)
        return cls(setup, guard, routes, heading_for_fix(scenario, range_m), blocked)


def _with_one_route(scenario: Scenario) -> Scenario:
    """All the targets' laps, one after another, so that home is clear of each."""
    route = tuple(point for each in scenario.targets for point in (*each.route, *each.route[:1]))
    return replace(scenario, target=replace(scenario.target, route=route))
