"""Whose turn it is. Least uncertainty alone would stay with one target and never look for a lost one."""

from collections.abc import Sequence

TURN_SIGHTINGS = 10  # the most that a target is followed for while another waits
REVISIT_STEPS = 30  # unseen for this long, a target is owed another look
REVISIT_SIGHTINGS = 3


class Rota:
    def __init__(self, targets: int, goal_sightings: int) -> None:
        self._wanted = [goal_sightings] * targets
        self._unseen_steps = [0] * targets
        self.owed = [min(goal_sightings, TURN_SIGHTINGS)] * targets  # sightings, in this round

    def update(self, seen: Sequence[bool]) -> None:
        for target, sighted in enumerate(seen):
            self._wanted[target] = max(self._wanted[target] - sighted, 0)
            self.owed[target] = max(self.owed[target] - sighted, 0)
            self._unseen_steps[target] = 0 if sighted else self._unseen_steps[target] + 1
            if self._unseen_steps[target] == REVISIT_STEPS:
                self.owed[target] = max(self.owed[target], REVISIT_SIGHTINGS)
        if not any(self.owed):
            self.owed = [min(wanted, TURN_SIGHTINGS) for wanted in self._wanted]

    def must_search(self, lost: Sequence[bool]) -> bool:
        """Once the targets that can be found have had their turn."""
        return any(lost) and not any(owed and not gone for owed, gone in zip(self.owed, lost, strict=True))
