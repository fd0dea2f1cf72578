"""Turns sightings into finds, once there are enough of them to rule out a false one."""

import math
from dataclasses import dataclass

from service.geometry import Vec2
from service.planning import Sensing
from service.scenario import Scenario
from service.team.messages import Find, Look, Seen

ENOUGH = 0.95  # confidence
_HOPELESS_ODDS = 0.02
_SUREST = 0.999
_GATE_SIGMAS = 3.0
_FORGOTTEN_S = 30.0
_FIRST_ODDS = 0.2  # against a false sighting, of one on its own


@dataclass
class _Lead:
    seen: Seen
    time_s: float
    odds: float


class Finds:
    """`found` has the first find of each target, by anyone."""

    def __init__(self, scenario: Scenario, sensing: Sensing) -> None:
        self._sensing, self._targets = sensing, {each.tag_id: each for each in scenario.targets}
        self._leads: dict[int, _Lead] = {}
        self.found: dict[int, Find] = {}

    @property
    def complete(self) -> bool:
        return len(self.found) == len(self._targets)

    @property
    def speed_mps(self) -> float:
        """Of the fastest target that is still to be found."""
        return max(
            (each.speed_mps for tag, each in self._targets.items() if tag not in self.found), default=0
        )

    @property
    def lead_m(self) -> Vec2 | None:
        """The place of the likeliest sighting that needs another look."""
        best = max(self._leads.values(), key=lambda lead: lead.odds, default=None)
        return best.seen.position_m[:2] if best else None

    def hear(self, find: Find) -> None:
        if find.tag_id in self._targets and find.confidence >= ENOUGH:
            self.found.setdefault(find.tag_id, find)
            self._leads.pop(find.tag_id, None)

    def see(self, look: Look, now_s: float) -> tuple[Find, ...]:
        """Takes in a look of our own, and returns the finds that it makes."""
        sightings = {each.tag_id: each for each in look.seen}
        for tag_id, lead in list(self._leads.items()):
            if tag_id not in sightings and self._is_below(lead.seen, look):
                lead.odds *= max(1 - self._sensing.detection_probability, 0.3)
            if lead.odds < _HOPELESS_ODDS or now_s - lead.time_s > _FORGOTTEN_S:
                del self._leads[tag_id]
        finds = []
        for tag_id in sorted(sightings.keys() & self._targets.keys() - self.found.keys()):
            seen, odds = sightings[tag_id], self._odds(sightings[tag_id], look, now_s)
            self._leads[tag_id], confidence = _Lead(seen, now_s, odds), min(1 - 1 / (1 + odds), _SUREST)
            if confidence >= ENOUGH:
                finds.append(Find(tag_id, seen.position_m, seen.sigma_m, confidence))
                self.hear(finds[-1])
        return tuple(finds)

    def _odds(self, seen: Seen, look: Look, now_s: float) -> float:
        """A false sighting falls anywhere in view, and a true one near the last."""
        false_chance, lead = self._sensing.false_detection_probability, self._leads.get(seen.tag_id)
        if not false_chance:
            return math.inf
        first = _FIRST_ODDS * 0.01 / false_chance
        if lead is None:
            return max(first, 2 * _HOPELESS_ODDS)
        target = self._targets[seen.tag_id]
        gate_m = _GATE_SIGMAS * math.hypot(seen.sigma_m, lead.seen.sigma_m)
        gate_m += (target.speed_mps + target.speed_spread_mps) * (now_s - lead.time_s)
        if math.dist(seen.position_m[:2], lead.seen.position_m[:2]) > gate_m:
            return max(first, 2 * _HOPELESS_ODDS)
        view_m2 = 4 * look.ahead * look.aside * look.position_m[2] ** 2
        by_chance = false_chance * min(math.pi * gate_m**2 / max(view_m2, 1e-6), 1)
        return lead.odds * self._sensing.detection_probability / max(by_chance, 1e-9)

    def _is_below(self, seen: Seen, look: Look) -> bool:
        reach_m = min(look.ahead, look.aside) * look.position_m[2]
        return math.dist(seen.position_m[:2], look.position_m[:2]) < reach_m
