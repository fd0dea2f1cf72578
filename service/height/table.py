"""Moves the planner's step-response table towards what has been learnt, slowly and never far."""

import math

from msgspec.structs import replace

from service.control.learned import HeightLesson
from service.geometry import clamp
from service.planning import StepResponse

_EVERY_S = 3.0
_DEAD_BAND, _MOST_AT_ONCE = 0.01, 0.02
_ACCURACY = 0.03  # of what is learnt, in metres or as a carry: a smaller difference is no reason to move
_CLIMB_SHARES = 0.5, 1.1  # of the climb that is commanded
_CARRY_REACH = 0.15


class TableKeeper:
    """The vehicle is still commanded `configured`; only the planner is told otherwise."""

    def __init__(self, configured: StepResponse) -> None:
        self._configured = self._table = configured
        self._revised_s = -math.inf

    def revision(self, lesson: HeightLesson | None, now_s: float) -> StepResponse | None:
        if not (lesson and lesson.is_fresh(now_s)) or now_s - self._revised_s < _EVERY_S:
            return None
        table, base = self._table, self._configured
        travel, velocity = lesson.carries or (None, None)
        low_m, high_m = (clamp(share * base.climb_m, 0.05, 1.0) for share in _CLIMB_SHARES)
        revised = replace(
            table,
            climb_m=_moved(table.climb_m, base.climb_m, lesson.climb_m, low_m, high_m),
            travel_carry=_moved(
                table.travel_carry, base.travel_carry, travel, *_around(base.travel_carry, 0.0)
            ),
            velocity_carry=_moved(
                table.velocity_carry, base.velocity_carry, velocity, *_around(base.velocity_carry, -0.5)
            ),
        )
        if revised == table:
            return None
        self._table, self._revised_s = revised, now_s
        return revised


def _around(carry: float, least: float) -> tuple[float, float]:
    return max(carry - _CARRY_REACH, least), min(carry + _CARRY_REACH, 0.9)


def _moved(value: float, configured: float, learnt: float | None, low: float, high: float) -> float:
    if (
        learnt is None
        or not math.isfinite(learnt)
        or (value == configured and abs(learnt - value) < _ACCURACY)
    ):
        return value
    gap = clamp(learnt, low, high) - value
    return (
        value
        if abs(gap) < _DEAD_BAND
        else clamp(value + clamp(gap, -_MOST_AT_ONCE, _MOST_AT_ONCE), low, high)
    )
