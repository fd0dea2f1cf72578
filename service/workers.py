"""The slow jobs. Whoever runs a `Flight` runs these beside it and passes on their news."""

from service.config import Setup
from service.eye import Eye
from service.flight import Seen
from service.gimbal.lookout import GimbalCamera
from service.gimbal.vision import GimbalVision, Readings
from service.perception.down import DownVision
from service.perception.front import FrontVision
from service.planning.stepper import Stepper
from service.team.crew_album import Album


class Eyes:
    def __init__(self, setup: Setup, readings: Readings | None = None) -> None:
        """The gimbal's camera needs its `readings`."""
        self.down = Eye("down", DownVision(setup.down_camera, setup.scenario), shaded_at_rest=True)
        self.front = Eye("front", FrontVision(setup.front_camera, setup.scenario), shaded_at_rest=False)
        self.named: dict[str, Eye[Seen]] = {"down": self.down, "front": self.front}
        if readings and setup.gimbal_camera and (gimbal := setup.config.cameras.gimbal):
            vision = GimbalVision(setup.gimbal_camera, gimbal.reach, setup.scenario.targets, readings)
            self.named["gimbal"] = Eye("gimbal", vision, shaded_at_rest=True)

    def revise(self, setup: Setup) -> None:
        """From any thread: a frame in progress finishes with the old map."""
        fresh = Eyes(setup)
        self.down.vision, self.front.vision = fresh.down.vision, fresh.front.vision


def stepper_for(setup: Setup) -> Stepper:
    cameras = setup.down_camera, setup.front_camera
    settings, camera = setup.config.cameras.gimbal, setup.gimbal_camera
    gimbal = GimbalCamera(camera.lens, settings.reach) if settings and camera else None
    team = None
    if setup.team and setup.config.team:
        from service.team.crew_navigator import Membership  # a lone drone does without SciPy's graphs

        method = setup.config.team.method
        team = Membership(setup.team, setup.member, setup.config.mission.keep_following, Album(), method)
    return Stepper(setup.config.planner, setup.scenario, *cameras, setup.clearance_m, gimbal, team)
