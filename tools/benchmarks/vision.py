"""The daemon's vision against the plain pipeline, in CPU time, on the same frames of whole missions.

The plain pipeline finds and follows corners in every downward frame, and searches the whole of every frame
for tags at full resolution. For `speedup` and `recall_ratio` the daemon's vision is given every one of those
frames too. In flight it leaves most of them out, which only `speedup_as_flown` counts.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from service.eye import Eye, Glance, Vision
from service.perception.camera import Frame, Image
from service.perception.down import DownResult, DownVision
from service.perception.flow import MIN_HEIGHT_M
from service.perception.front import FrontVision
from service.perception.history import History
from service.perception.measurements import LandmarkView
from service.perception.tags import LibraryDetector
from tools.batch import run_batch
from tools.bench.cameras import FRAME_RATE_HZ
from tools.benchmarks._missions import Mission, fly

# The plain pipeline is too slow to run throughout, so they are compared for a part of each cycle.
CYCLE_S, COMPARED_S = 2.5, 0.4
_PLAIN_CORNERS = 100

Result = DownResult | LandmarkView | None


@dataclass
class Tally:
    """Of one camera."""

    frames: int = 0
    flown_s: float = 0.0
    compared: int = 0
    plain_s: float = 0.0
    ours_s: float = 0.0
    plain_tags: int = 0
    our_tags: int = 0
    missed_tags: int = 0


class Plain:
    def __init__(self, flow: bool) -> None:
        self._detector, self._flow = LibraryDetector(families="tag36h11", quad_decimate=1.0), flow
        self.before: Image | None = None

    def tags(self, image: Image) -> set[int]:
        if self._flow and self.before is not None:
            corners = cv2.goodFeaturesToTrack(self.before, _PLAIN_CORNERS, 0.01, 10)
            if corners is not None:
                cv2.calcOpticalFlowPyrLK(self.before, image, corners, corners.copy())
        return {tag.tag_id for tag in self._detector.detect(image)}


class Rivals(Eye[Result]):
    """Stands in for an eye. The flight goes by that eye alone."""

    def __init__(self, eye: Eye[Result], tireless: Vision[Result], ids: set[int]) -> None:
        super().__init__(eye.name, tireless, shaded_at_rest=True)
        self._eye, self._ids, self._plain = eye, ids, Plain(flow=eye.name == "down")
        self.tally = Tally()

    def look(self, stamp_s: float, picture: Callable[[], Image], history: History) -> Glance[Result]:
        rendering_s = 0.0

        @cache
        def image() -> Image:
            nonlocal rendering_s
            began_s, result = time.thread_time(), picture()
            rendering_s = time.thread_time() - began_s
            return result

        began_s, glance = time.thread_time(), self._eye.look(stamp_s, image, history)
        spent_s, pose = time.thread_time() - began_s - rendering_s, history.pose_at(stamp_s)
        if pose and pose.position_m[2] > MIN_HEIGHT_M:
            self.tally.frames += 1
            self.tally.flown_s += spent_s
            if (phase_s := stamp_s % CYCLE_S) < COMPARED_S:
                self._compare(Frame(stamp_s, image()), history)
            elif glance.result or phase_s > CYCLE_S - 1.5 / FRAME_RATE_HZ:  # so that neither starts cold
                self._our_tags(Frame(stamp_s, image()), history)
                self._plain.before = image()
        return glance

    def _compare(self, frame: Frame, history: History) -> None:
        began_s, ours = time.thread_time(), self._our_tags(frame, history)
        between_s, plain = time.thread_time(), self._plain.tags(frame.image) & self._ids
        tally, self._plain.before = self.tally, frame.image
        tally.plain_s += time.thread_time() - between_s
        tally.ours_s += between_s - began_s
        tally.compared += 1
        tally.plain_tags += len(plain)
        tally.our_tags += len(ours)
        tally.missed_tags += len(plain - ours)

    def _our_tags(self, frame: Frame, history: History) -> set[int]:
        match super().look(frame.stamp_s, lambda: frame.image, history).result:
            case DownResult(sighting=sighting) if sighting:
                return self._ids
            case LandmarkView(landmarks=landmarks):
                return {seen.id for seen in landmarks}
            case _:
                return set()


def measure(mission: Mission) -> list[Tally]:
    with mission.bench() as bench:
        setup, eyes = bench.flight.setup, bench.eyes
        scenario = setup.scenario
        down = Rivals(eyes.down, DownVision(setup.down_camera, scenario, 0.0), {scenario.target.tag_id})
        landmarks = {tag.id for tag in scenario.tags}
        front = Rivals(eyes.front, FrontVision(setup.front_camera, scenario, 0.0), landmarks)
        vars(eyes).update(down=down, front=front)
        fly(bench)
    return [down.tally, front.tally]


def run(full: bool) -> dict[str, object]:
    missions = [Mission(seed) for seed in range(1, 10 if full else 4)]
    flights = run_batch("vision", measure, missions, list[Tally], resume=full)

    def total(name: str) -> np.ndarray:
        """For each camera."""
        return np.asarray(np.sum([[getattr(tally, name) for tally in flight] for flight in flights], axis=0))

    plain_ms, ours_ms = (
        float(1e3 * (total(name) / total("compared")).sum()) for name in ("plain_s", "ours_s")
    )
    flown_ms = float(1e3 * (total("flown_s") / total("frames")).sum())
    return {
        "speedup": plain_ms / ours_ms,
        "recall_ratio": float(total("our_tags").sum() / total("plain_tags").sum()),
        "shared_recall": float(1 - total("missed_tags").sum() / total("plain_tags").sum()),
        "speedup_as_flown": plain_ms / flown_ms,
        "core_percent_as_flown": flown_ms * FRAME_RATE_HZ / 10,
        "plain_ms_per_pair": plain_ms,
        "ms_per_pair": ours_ms,
        "frames_compared": int(total("compared").sum()),
        "plain_tags": int(total("plain_tags").sum()),
        "plain_tags_missed": int(total("missed_tags").sum()),  # a ratio above one could hide these
    }
