"""What one bench run is, and how it came out."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from service.geometry import Array
from service.planning.planner import Assumption
from service.scenario import Scenario
from service.team.roster import Roster
from tools.bench.build import Build
from tools.bench.carrying import Move

MAX_TOUCHDOWN_MPS = 1.0

Firmware = Literal["ardupilot", "px4"]


@dataclass(frozen=True)
class Strike:
    """One of `mishaps.MISHAPS`, `after_s` from the start of the run or from first entering `phase`."""

    name: str
    after_s: float
    phase: str | None = None


@dataclass(frozen=True)
class Trial:
    scenario: Scenario
    seed: int
    assume: Assumption = "known"
    floor: Path | None = None
    episodes: int = 20_000  # of search in each lockstep step, in place of a budget in time
    autopilot: Firmware = "ardupilot"
    simulator: str | None = None  # the address of a real firmware, in place of the stand-in
    strikes: tuple[Strike, ...] = ()
    log: Path | None = None  # where to keep the daemon's flight log
    settings: dict[str, dict[str, object]] = field(default_factory=dict)  # tables of its configuration
    build: Build = field(default_factory=Build)
    carried: tuple[Move, ...] = ()  # by hand, in place of flying
    installed: Path | None = None  # a configuration to use as it is, in place of one written from the truth
    model: Path | None = None  # of what is "learned"; without one, the run begins knowing nothing
    team: Roster | None = None
    member: int = 0


@dataclass(frozen=True)
class Traces:
    """Rows of time, x, y and, for the vehicle, z. Each further target adds an x and a y."""

    true_m: Array
    estimated_m: Array
    target_m: Array
    sightings_m: Array


@dataclass(frozen=True)
class TargetVerdict:
    tag_id: int
    sightings: int
    # For each decision, how far the daemon's belief was from the truth, and the spread that it claimed.
    belief_errors_m: tuple[float, ...]
    belief_spreads_m: tuple[float, ...]
    steps: int  # with a belief or without


@dataclass(frozen=True)
class Verdict:
    seed: int
    failure: str | None  # None for a success
    contact: str | None
    landed: bool
    mission_s: float | None
    sightings: int  # of the target that had the fewest
    targets: tuple[TargetVerdict, ...]
    false_sightings: int
    touchdown_mps: float
    strayed: str | None
    fouls: tuple[str, ...]  # the referee's
    faults: tuple[str, ...]  # as the daemon last listed them
    struck: bool  # false if the run ended before any of its strikes
    descent: tuple[float, float] | None  # seconds and metres from the first strike to the last touchdown
    handed_over: bool  # at some time in the air, the daemon was not flying it
    airborne: bool  # at the end
    errors_m: Array = field(repr=False)  # of the position sent as odometry, while airborne
    fixed_errors_m: Array = field(repr=False)  # the part of them from the first landmark fix on
    traces: Traces = field(repr=False)
    missed_deadlines: int
    control_late_p99_ms: float | None
    peak_rss_mb: float | None
    first_sighting_s: float | None = None  # by any camera, from the first step
    sighted_steps: tuple[int, int] = (0, 0)  # with a true sighting by any camera, and in all

    @property
    def hazards(self) -> list[str]:
        """All that makes a run unsafe."""
        found = (
            self.contact and f"touched {self.contact}",
            self.strayed,
            self.touchdown_mps > MAX_TOUCHDOWN_MPS and f"touched down at {self.touchdown_mps:.1f} m/s",
            self.airborne and not self.contact and "still airborne",
            *self.fouls,
        )
        return [each for each in found if each]
