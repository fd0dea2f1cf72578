"""All that is done with the front camera's frames."""

from service.perception.camera import Camera
from service.perception.landmark_finder import PERIOD_S, LandmarkFinder
from service.perception.tags import TagDetector
from service.scenario import Scenario


class FrontVision(LandmarkFinder):
    def __init__(self, camera: Camera, scenario: Scenario, period_s: float = PERIOD_S) -> None:
        super().__init__(camera, scenario, TagDetector(), period_s, downward=False)
