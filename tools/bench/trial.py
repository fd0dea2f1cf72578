"""What one bench run is, and how it came out."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from service.geometry import Array
from service.scenario import Scenario


@dataclass(frozen=True)
class Trial:
    scenario: Scenario
    seed: int
    assume: Literal["known", "unknown"] = "known"
    floor: Path | None = None
    episodes: int = 20_000  # of search in each lockstep step, in place of a budget in time


@dataclass(frozen=True)
class Traces:
    """Rows of time, x, y and, for the vehicle, z."""

    true_m: Array
    estimated_m: Array
    target_m: Array
    sightings_m: Array


@dataclass(frozen=True)
class Verdict:
    seed: int
    failure: str | None  # None for a success
    contact: str | None
    landed: bool
    mission_s: float | None
    sightings: int
    false_sightings: int
    touchdown_mps: float
    errors_m: Array = field(repr=False)  # of the position sent as odometry, while airborne
    fixed_errors_m: Array = field(repr=False)  # the part of them from the first landmark fix on
    traces: Traces = field(repr=False)
    missed_deadlines: int
    control_late_p99_ms: float | None
    peak_rss_mb: float | None
