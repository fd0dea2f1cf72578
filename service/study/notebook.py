"""The control loop's share of learning: it notes the sightings, and hands them on once a second."""

import math
from collections.abc import Callable

from service.eye import Glance
from service.flight import Output
from service.gimbal.values import GimbalResult
from service.perception.down import DownResult
from service.perception.estimate import Sighting
from service.planning.stepper import MapChange
from service.study.notes import Notes
from service.supervision.phase import Phase

_PERIOD_S = 1.0
_WORST_SIGMA_M = 0.25
_ONE_CAMERA_S = 0.5  # the two cameras' errors differ, and a change from one to the other looks like motion
_ALOFT = (Phase.SEARCH, Phase.FOLLOW, Phase.REACQUIRE, Phase.HOLD, Phase.HOVER, Phase.RETURN)


class Notebook:
    def __init__(self, hand_on: Callable[[Notes], None]) -> None:
        self._hand_on = hand_on
        self._rows: list[tuple[int | None, float, float, float]] = []
        self._below_s: dict[int | None, float] = {}  # when the downward camera last saw each tag
        self._handed_s = -math.inf
        self._aloft = False

    def tick(self, now_s: float, output: Output, phase: Phase) -> None:
        """The last notes go as the landing begins, so the model is saved before anyone pulls the battery."""
        for report in output.reports:
            if isinstance(report, MapChange):
                self._hand_on(Notes(now_s, scenario=report.scenario))
        was_aloft, self._aloft = self._aloft, phase in _ALOFT
        for record in output.records if self._aloft else ():
            if isinstance(record, Glance) and isinstance(record.result, DownResult | GimbalResult):
                for sighting in record.result.sightings:
                    self._note(sighting, below=isinstance(record.result, DownResult))
        if was_aloft and (not self._aloft or now_s - self._handed_s >= _PERIOD_S):
            self._hand_on(Notes(now_s, self._rows, last=not self._aloft))
            self._rows, self._handed_s = [], now_s

    def _note(self, sighting: Sighting, below: bool) -> None:
        tag_id, time_s = sighting.tag_id, float(sighting.time_s)
        if below:
            self._below_s[tag_id] = time_s
        elif (
            sighting.sigma_m > _WORST_SIGMA_M or time_s - self._below_s.get(tag_id, -math.inf) < _ONE_CAMERA_S
        ):
            return
        self._rows.append((tag_id, time_s, *sighting.position_m))
