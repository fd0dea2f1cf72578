"""The team file, which every member has a copy of."""

import hashlib
import re
from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Meta

from service.geometry import Vec2
from service.scenario import CLEARANCE_M, Point3, Scenario, box_set
from service.team.address import split_address
from service.team.cells import Cells
from service.team.leases import MAX_MEMBERS
from service.toml_file import Table, read_toml, refuse

DIGEST_BYTES = 4  # against mistakes; strangers are kept out by the certificates
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}")  # it names a folder, a certificate and a topic
_HOME_SLACK_M = 0.3  # for a take-off that is not quite at the start


class Member(Table, frozen=True):
    name: str
    address: str  # host:port, where it listens
    start: Point3


class Roster(Table, frozen=True):
    """A member's number is its place in `members`."""

    members: Annotated[tuple[Member, ...], Meta(max_length=MAX_MEMBERS)]
    lease_s: Annotated[float, Meta(ge=100, le=3600)] = 120.0
    separation_m: Annotated[float, Meta(ge=1, le=20)] = 1.0

    @property
    def names(self) -> list[str]:
        return [member.name for member in self.members]

    @property
    def homes_m(self) -> list[Vec2]:
        return [member.start[:2] for member in self.members]

    @property
    def home_reach_m(self) -> float:
        """The cells this near a member's start are its own at first."""
        return self.separation_m / 2 + _HOME_SLACK_M


def load_roster(path: Path) -> Roster:
    roster = read_toml(path, Roster)
    if len(roster.members) < 2:
        raise refuse(path, "members", roster.names, f"2 to {MAX_MEMBERS} [[members]] tables")
    users: dict[object, int] = {}
    for index, member in enumerate(roster.members):
        if not _NAME.fullmatch(member.name):
            allowed = (
                "1 to 32 of the letters A to Z or a to z, digits, - and _, beginning with a letter or digit"
            )
            raise refuse(path, f"members[{index}].name", member.name, allowed)
        try:
            place = split_address(member.address)
        except ValueError:
            allowed = (
                'where the others reach this drone, with a port: "192.168.4.11:7447" or "alpha.local:7447"'
            )
            raise refuse(path, f"members[{index}].address", member.address, allowed) from None
        for key, meaning in (("name", member.name.lower()), ("address", place)):
            if (first := users.setdefault(meaning, index)) != index:
                allowed = f"different from members[{first}].{key}"
                raise refuse(path, f"members[{index}].{key}", getattr(member, key), allowed)
    return roster


def check_roster(roster: Roster, scenario: Scenario, source: Path | str = "the team file") -> None:
    region, cells = scenario.region, Cells(scenario.region)
    boxes = box_set(scenario.obstacles, CLEARANCE_M)
    homes = [cells.around(home_m, roster.home_reach_m) for home_m in roster.homes_m]
    for index, member in enumerate(roster.members):
        key, start = f"members[{index}].start", member.start
        if not region.holds(start):
            raise refuse(source, key, start, f"within the region, {list(region.min)} to {list(region.max)}")
        if (hit := boxes.first_hit(start[:2], start[:2])) is not None:
            box = list(scenario.obstacles[hit].center)
            raise refuse(source, key, start, f"more than {CLEARANCE_M} m to the side of the box at {box}")
        for other, home in zip(roster.members[:index], homes, strict=False):
            if (home & homes[index]).any():
                enough_m = np.ceil(10 * (2 * roster.home_reach_m + cells.size_m.max()) + 0.01) / 10
                allowed = f"further from the start of {other.name}; {enough_m:g} m along x or y is enough"
                raise refuse(source, key, start, allowed)


def roster_digest(roster: Roster) -> bytes:
    """Without the addresses: a wrong one shows as silence, and has no bearing on who flies where."""
    starts_m = [member.start for member in roster.members]
    return _digest(roster.names, _thousandths(starts_m), _thousandths([roster.lease_s, roster.separation_m]))


def map_digest(scenario: Scenario) -> bytes:
    """The order of boxes and landmarks makes no difference, nor does the start or how targets move."""
    boxes = [(*box.center, *box.size) for box in scenario.obstacles]
    tags = [(t.id, t.size_m, *t.position, t.facing_deg, t.tilt_deg, t.roll_deg) for t in scenario.tags]
    return _digest(
        (
            np.array([scenario.region.min, scenario.region.max], float) + 0.0
        ).tolist(),  # exact: it sets the cells
        sorted(_thousandths(boxes)),
        sorted(_thousandths(tags)),
        _thousandths([(target.tag_id, target.size_m) for target in scenario.targets]),
    )


def _thousandths(values: object) -> list[list[int]]:
    rounded: list[list[int]] = np.rint(1000 * np.array(values, float) + 1e-3).astype(np.int64).tolist()
    return rounded


def _digest(*parts: object) -> bytes:
    return hashlib.blake2s(repr(parts).encode(), digest_size=DIGEST_BYTES).digest()
