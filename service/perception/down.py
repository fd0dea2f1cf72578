"""All that is done with the downward camera's frames."""

import math
from dataclasses import dataclass

from service.perception.camera import Camera, Frame
from service.perception.estimate import Sighting
from service.perception.flow import MIN_HEIGHT_M, Flow
from service.perception.history import History
from service.perception.landmark_finder import LandmarkFinder
from service.perception.measurements import LandmarkView, Motion
from service.perception.optics import Optics
from service.perception.tags import TagDetector
from service.perception.target import TargetFinder, sighting_sigma_m
from service.scenario import Scenario

PERIOD_S = 0.09  # every third frame at 30 frames/s
# Frames come sooner once the picture has changed by this much.
MAX_SHIFT_RAD = 0.07
MAX_WARP = 0.025  # turn in radians, or relative change of scale


@dataclass(frozen=True, slots=True)
class DownResult:
    motion: Motion | None
    sighting: Sighting | None
    view: LandmarkView | None = None  # of landmarks on the floor
    other_sightings: tuple[Sighting, ...] = ()  # of further targets in the same frame

    @property
    def sightings(self) -> tuple[Sighting, ...]:
        return (self.sighting, *self.other_sightings) if self.sighting else ()


class DownVision:
    """For one thread. It shares nothing with the estimator but the snapshots that it is given."""

    def __init__(self, camera: Camera, scenario: Scenario, period_s: float = PERIOD_S) -> None:
        self._delay_s, self._period_s = camera.mount.delay_s, period_s
        self._optics = Optics(camera)
        self._flow = Flow(self._optics, scenario)
        detector = TagDetector()
        self._target = TargetFinder(self._optics, scenario.targets, detector)
        self._landmarks = LandmarkFinder(camera, scenario, detector, 2 * period_s, downward=True)
        self._processed_s = self._searched_s = -math.inf

    def wants(self, stamp_s: float, history: History) -> bool:
        time_s = stamp_s - self._delay_s
        pose = history.pose_at(time_s)
        if pose is None or not pose.position_m[2] >= MIN_HEIGHT_M:
            return False
        since_s, depth_m = time_s - self._processed_s, max(pose.position_m[2] - history.surface_m, 0.1)
        shift_rps = math.hypot(*pose.velocity_mps[:2]) / depth_m
        warp_per_s = abs(pose.rates_rps[2]) + abs(pose.velocity_mps[2]) / depth_m
        changed = shift_rps * since_s > MAX_SHIFT_RAD or warp_per_s * since_s > MAX_WARP
        return changed or since_s >= self._period_s

    def process(self, frame: Frame, history: History) -> DownResult:
        self._optics.check(frame.image)
        time_s = frame.stamp_s - self._delay_s
        if (pose := history.pose_at(time_s)) is None:
            return DownResult(None, None)
        self._processed_s, sightings = time_s, []
        if time_s - self._searched_s >= self._period_s:
            self._searched_s = time_s
            for located in self._target.find(frame.image, time_s, pose):
                x, y, z = located.position_m.tolist()
                offset_m = x - pose.position_m[0], y - pose.position_m[1]
                sigma_m = sighting_sigma_m(math.dist((x, y, z), pose.position_m))
                sightings.append(Sighting(time_s, (x, y), offset_m, located.tag_id, sigma_m))
        motion = self._flow.measure(frame.image, time_s, pose, history, self._target.last.values())
        wanted = self._landmarks.wants(frame.stamp_s, history)
        view = self._landmarks.process(frame, history) if wanted else None
        return DownResult(motion, sightings[0] if sightings else None, view, tuple(sightings[1:]))
