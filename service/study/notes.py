"""What the flight tells the learner."""

from msgspec import Struct

from service.scenario import Scenario


class Notes(Struct, frozen=True):
    time_s: float
    sightings: list[tuple[int | None, float, float, float]] = []  # tag, time, x and y
    last: bool = False  # of this flight
    scenario: Scenario | None = None  # a new map
