"""The daemon's configuration file, and the files that it names."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, json
from msgspec.structs import replace

from service.control.guard import GuardSettings
from service.control.loops import ControlSettings
from service.control.motion import LOWEST_FLIGHT_M
from service.errors import BadInputError
from service.geometry import GRAVITY_MPS2
from service.gimbal.values import Reach
from service.live.settings import LiveSettings
from service.perception.camera import Camera, Lens, Mount, Side, check_lens, load_camera
from service.planning.stepper import PlannerSettings
from service.runtime.operator import DEFAULT_SOCKET
from service.scenario import Scenario, check_start_clear, load_scenario, shipped_scenarios
from service.team.crew_values import TeamSettings
from service.team.roster import Roster, check_roster, load_roster
from service.toml_file import Table, read_toml, refuse


class LinkSettings(Table, frozen=True):
    device: Annotated[str, Meta(min_length=1)]
    baud: Annotated[int, Meta(ge=9600, le=4_000_000)] = 921_600


DEFAULT_MODEL = "target-motion.model"
SOURCE_KEYS = ("device", "csi", "command", "pipe", "file")
_ONLY_FOR = {
    "frame_rate_hz": ("device", "csi", "file"),
    "exposure_ms": ("device", "csi"),
    "sensor": ("csi",),
    "sensor_size": ("csi",),
    "pixel_format": ("command",),
}


class SourceSettings(Table, frozen=True, kw_only=True):
    """Frames come from exactly one of `SOURCE_KEYS`."""

    device: str | None = None
    csi: Literal["pi", "jetson"] | None = None
    command: tuple[str, ...] | None = None
    pipe: str | None = None
    file: str | None = None  # a video, or a folder of images
    frame_rate_hz: Annotated[float, Meta(ge=1, le=90)] = 30.0
    exposure_ms: Annotated[float, Meta(gt=0, le=30)] | None = None  # for `device` and `csi`
    sensor: Annotated[int, Meta(ge=0, le=15)] = 0  # for `csi`: which camera
    sensor_size: tuple[Side, Side] | None = None  # for `csi`: the mode that frames are scaled from
    pixel_format: Literal["grey", "yuv420"] = "grey"  # for `command`


class CameraSettings(SourceSettings, frozen=True):
    calibration: str


class GimbalSettings(CameraSettings, frozen=True):
    reach: Reach = Reach()


class Cameras(Table, frozen=True):
    down: CameraSettings
    front: CameraSettings
    gimbal: GimbalSettings | None = None

    def fitted(self) -> dict[str, CameraSettings]:
        return {"down": self.down, "front": self.front} | ({"gimbal": self.gimbal} if self.gimbal else {})


class VehicleSettings(Table, frozen=True):
    radius_m: Annotated[float, Meta(ge=0.05, le=1)] = 0.25  # to the propellers' tips
    rest_height_m: Annotated[float, Meta(ge=0.01, le=0.3)] = 0.1  # of the centre, standing on the floor


MissionKind = Literal["search", "hover", "record", "response"]


class MissionSettings(Table, frozen=True):
    kind: MissionKind = "search"  # "record" only listens while the pilot flies
    keep_following: bool = False
    hover_s: Annotated[float, Meta(ge=1, le=600)] = 10.0


class OperatorSettings(Table, frozen=True):
    socket: str = str(DEFAULT_SOCKET)
    start_channel: Annotated[int, Meta(ge=5, le=18)] | None = None  # of the radio; 1 to 4 are the sticks


class RecordingSettings(Table, frozen=True):
    folder: Annotated[str, Meta(min_length=1)] = "logs"
    quota_mb: Annotated[float, Meta(ge=50, le=10_000_000)] = 4000.0
    frames: bool | None = None  # left out: only when mission.kind is "record"


class Config(Table, frozen=True):
    scenario: str
    link: LinkSettings
    cameras: Cameras
    vehicle: VehicleSettings = VehicleSettings()
    mission: MissionSettings = MissionSettings()
    planner: PlannerSettings = PlannerSettings()
    control: ControlSettings = ControlSettings()
    guard: GuardSettings = GuardSettings()
    operator: OperatorSettings = OperatorSettings()
    recording: RecordingSettings = RecordingSettings()
    live: LiveSettings = LiveSettings()
    team: TeamSettings | None = None


class CameraFile(Table, frozen=True):
    """A camera's file, which has no mount until that has been measured."""

    format_version: Literal[1]
    lens: Lens
    mount: Mount | None = None


@dataclass(frozen=True)
class Setup:
    """Everything that a flight is configured by."""

    folder: Path  # relative paths in the configuration start here
    config: Config
    scenario: Scenario
    down_camera: Camera
    front_camera: Camera
    gimbal_camera: Camera | None = None
    team: Roster | None = None

    @property
    def member(self) -> int:
        """Our place in the team file."""
        assert self.team is not None
        assert self.config.team is not None
        return self.team.names.index(self.config.team.name)

    @property
    def cameras(self) -> dict[str, Camera]:
        fixed = {"down": self.down_camera, "front": self.front_camera}
        return fixed | ({"gimbal": self.gimbal_camera} if self.gimbal_camera else {})

    @property
    def model_path(self) -> Path | None:
        """Of how targets move. None unless that is learned."""
        planner, logs = self.config.planner, self.folder / self.config.recording.folder
        if planner.assume != "learned":
            return None
        return self.folder / planner.model if planner.model else logs / DEFAULT_MODEL

    @property
    def clearance_m(self) -> float:
        """How near the vehicle's centre may come to a box when its position is certain."""
        return self.config.vehicle.radius_m + self.config.guard.margin_m

    def digest(self) -> str:
        parts = self.config, self.scenario, *self.cameras.values(), self.team
        return hashlib.sha256(json.encode(parts)).hexdigest()


def load_config(path: Path) -> Config:
    _check(config := read_toml(path, Config), path)
    return config


def load_setup(path: Path, kind: MissionKind | None = None) -> Setup:
    """`kind` takes the place of the file's mission.kind."""
    config, folder = load_config(path), path.absolute().parent
    config = replace(config, mission=replace(config.mission, kind=kind or config.mission.kind))
    shipped = shipped_scenarios()
    scenario_path = shipped.get(config.scenario, folder / config.scenario)
    scenario = load_scenario(scenario_path)
    team = None
    if config.team:
        team = load_roster(scenario_path := folder / config.team.file)
        if config.team.name not in team.names:
            raise refuse(path, "team.name", config.team.name, f"one of {', '.join(team.names)}")
        if team.separation_m < (least_m := 2 * (config.vehicle.radius_m + config.guard.margin_m)):
            allowed = f"at least {least_m:g}, twice vehicle.radius_m and guard.margin_m"
            raise refuse(scenario_path, "separation_m", team.separation_m, allowed)
        check_team(team, scenario, scenario_path)
        scenario = as_member(scenario, team, team.names.index(config.team.name))
    check_flyable(scenario, config.vehicle, config.guard, scenario_path)
    if config.planner.assume == "known" and (key := missing_motion(scenario)):
        raise refuse(path, "planner.assume", "known", f"'unknown' when the scenario gives no {key}")
    flying = config.mission.kind != "record"
    down = _load_mounted(folder / config.cameras.down.calibration, "down", flying)
    front = _load_mounted(folder / config.cameras.front.calibration, "forward", flying)
    gimbal = _load_gimballed(folder / config.cameras.gimbal.calibration) if config.cameras.gimbal else None
    return Setup(folder, config, scenario, down, front, gimbal, team)


def as_member(scenario: Scenario, team: Roster, member: int) -> Scenario:
    return replace(scenario, start=replace(scenario.start, position=team.members[member].start))


def start_reach_m(team: Roster, scenario: Scenario) -> float:
    """A member must hold the cells this near its start to take off."""
    return max(team.home_reach_m, team.separation_m / 2 + 2 * scenario.start.sigma_m)


def check_team(team: Roster, scenario: Scenario, source: Path | str) -> None:
    """Starts that are less sure must be further apart."""
    extra_m = 2 * (start_reach_m(team, scenario) - team.home_reach_m)
    check_roster(replace(team, separation_m=team.separation_m + extra_m), scenario, source)


def missing_motion(scenario: Scenario) -> str | None:
    """The key of the first target's motion that is not given."""
    for index, target in enumerate(scenario.targets):
        if target.motion is None:
            return f"other_targets[{index - 1}].motion" if index else "target.motion"
    return None


def check_flyable(
    scenario: Scenario, vehicle: VehicleSettings, guard: GuardSettings, source: Path | str
) -> None:
    """What a real take-off needs beyond the planner's model: it begins blind, and not quite on the start."""
    if not scenario.takeoff_height_m >= LOWEST_FLIGHT_M:
        allowed = f"at least {LOWEST_FLIGHT_M} m up, with room above it: flow and range fail near the floor"
        raise refuse(source, "start.position", scenario.start.position, allowed)
    clearance_m = vehicle.radius_m + guard.margin_m + 2 * scenario.start.sigma_m
    check_start_clear(scenario, clearance_m, source, " (vehicle.radius_m + guard.margin_m + 2 start.sigma_m)")


def _check(config: Config, path: Path) -> None:
    for key, value in (
        ("recording.folder", config.recording.folder),
        ("operator.socket", config.operator.socket),
        ("planner.model", config.planner.model or ""),
        ("team.file", config.team.file if config.team else ""),
        ("team.certificates", config.team.certificates if config.team else ""),
    ):
        if value.startswith("~"):
            raise refuse(path, key, value, "a path without ~, since the daemon may run as another user")
    if config.planner.model and config.planner.assume != "learned":
        raise refuse(
            path, "planner.model", config.planner.model, "left out unless planner.assume is 'learned'"
        )
    reach = config.cameras.gimbal.reach if config.cameras.gimbal else Reach()
    for key, limits in (("pitch_deg", reach.pitch_deg), ("yaw_deg", reach.yaw_deg)):
        if limits[0] > limits[1]:
            raise refuse(
                path, f"cameras.gimbal.reach.{key}", limits, "the least angle, and then the greatest"
            )
    for name, camera in config.cameras.fitted().items():
        given = [key for key in SOURCE_KEYS if getattr(camera, key)]
        if len(given) != 1:
            raise refuse(
                path, f"the source of cameras.{name}", given, f"exactly one of {', '.join(SOURCE_KEYS)}"
            )
        for key, sources in _ONLY_FOR.items():
            if given[0] not in sources and getattr(camera, key) != getattr(SourceSettings(), key):
                allowed = f"left out with {given[0]}: it only works with {' or '.join(sources)}"
                raise refuse(path, f"cameras.{name}.{key}", getattr(camera, key), allowed)
    if (speed_mps := config.planner.response.speed_mps) > config.guard.max_speed_mps:
        allowed = f"at most guard.max_speed_mps ({config.guard.max_speed_mps})"
        raise refuse(path, "planner.response.speed_mps", speed_mps, allowed)
    most_mps2 = GRAVITY_MPS2 * math.tan(math.radians(config.control.max_tilt_deg))
    if config.guard.braking_mps2 > most_mps2:
        allowed = f"at most {most_mps2:.2f}, which is all that control.max_tilt_deg allows"
        raise refuse(path, "guard.braking_mps2", config.guard.braking_mps2, allowed)


def looks(mount: Mount, way: Literal["down", "forward"]) -> bool:
    x, _, z = mount.body_from_camera()[:, 2]
    return bool((-z if way == "down" else x) > math.cos(math.radians(50)))


def _load_gimballed(path: Path) -> Camera:
    """Without a mount, the camera is at the vehicle's centre and looks along the gimbal's axis."""
    file = read_toml(path, CameraFile)
    check_lens(file.lens, path)
    mount = file.mount or Mount((0.0, 0.0, 0.0))
    if not max(map(abs, mount.roll_pitch_yaw_deg)) <= 10:
        allowed = "within 10 degrees of zero: it is the camera's error on the gimbal, with an upright picture"
        raise refuse(path, "mount.roll_pitch_yaw_deg", mount.roll_pitch_yaw_deg, allowed)
    return Camera(1, file.lens, mount)


def _load_mounted(path: Path, name: Literal["down", "forward"], flying: bool) -> Camera:
    """Catches the two calibration files being swapped. The recording that finds a mount needs none."""
    if (file := read_toml(path, CameraFile)).mount is None:
        if flying:
            raise BadInputError(f"{path}: mount is missing; measure it with `tiercel calibrate mount`")
        return Camera(1, file.lens, Mount((0.0, 90.0 if name == "down" else 0.0, 0.0)))
    camera = load_camera(path)
    if flying and not looks(camera.mount, name):
        allowed = f"a camera that looks within 50 degrees of {name}"
        raise refuse(path, "mount.roll_pitch_yaw_deg", camera.mount.roll_pitch_yaw_deg, allowed)
    return camera
