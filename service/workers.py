"""The slow jobs. Whoever runs a `Flight` runs these beside it and passes on their news."""

from service.config import Setup
from service.eye import Eye
from service.perception.down import DownVision
from service.perception.front import FrontVision
from service.planning.stepper import Stepper


class Eyes:
    def __init__(self, setup: Setup) -> None:
        self.down = Eye("down", DownVision(setup.down_camera, setup.scenario), shaded_at_rest=True)
        self.front = Eye("front", FrontVision(setup.front_camera, setup.scenario), shaded_at_rest=False)

    def revise(self, setup: Setup) -> None:
        """From any thread: a frame in progress finishes with the old map."""
        fresh = Eyes(setup)
        self.down.vision, self.front.vision = fresh.down.vision, fresh.front.vision


def stepper_for(setup: Setup) -> Stepper:
    cameras = setup.down_camera, setup.front_camera
    return Stepper(setup.config.planner, setup.scenario, *cameras, setup.clearance_m)
