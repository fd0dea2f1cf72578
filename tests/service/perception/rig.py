"""Scripted flights: a smooth path, the telemetry it would give, and either rendered or ideal vision."""

import heapq
import itertools
import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter1d

from firmware_bridge.values import AttitudeSample, BaroSample, ImuSample, RangeSample
from service.geometry import GRAVITY_MPS2, rotate, rotation_matrix, wrap_rad
from service.perception.camera import Frame
from service.perception.down import DownVision
from service.perception.estimator import Estimator
from service.perception.front import FrontVision
from service.perception.landmarks import landmark_corners
from service.perception.measurements import LandmarkView, Motion, SeenLandmark
from service.scenario import load_scenario
from tools.bench.cameras import DOWN_CAMERA, FRONT_CAMERA
from tools.bench.floor import generated_floor
from tools.bench.hall import Hall
from tools.bench.render import CameraRenderer
from tools.bench.truth import REST_HEIGHT_M, VehicleTruth

TICK_S = 0.01
ARM_S, LIFT_S = 2.0, 4.0


class Route:
    """Rises from `start` = (x, y, yaw in degrees) at LIFT_S, through legs of (seconds, x, y, z, yaw).

    It leans as its acceleration needs. `rock_rad` adds a wobble in roll and pitch.
    """

    def __init__(self, start, legs, rock_rad=0.0):
        knots = np.array([(LIFT_S + 0.5, start[0], start[1], REST_HEIGHT_M, start[2]), *legs], dtype=float)
        knot_times = np.cumsum(knots[:, 0])
        self.end_s = knot_times[-1]
        times = np.arange(-1, self.end_s + 2, TICK_S)
        track = np.column_stack([np.interp(times, knot_times, column) for column in knots[:, 1:].T])
        track = gaussian_filter1d(track, 20, axis=0, mode="nearest", truncate=6)
        self._position = make_interp_spline(times, track[:, :3], k=5)
        yaw = np.radians(track[:, 3])
        ax, ay, az = (self._position(times, 2) + np.array((0, 0, GRAVITY_MPS2))).T
        ahead, left = np.cos(yaw) * ax + np.sin(yaw) * ay, np.cos(yaw) * ay - np.sin(yaw) * ax
        rock = rock_rad * np.clip(track[:, 2] - 0.3, 0, 0.3) / 0.3
        roll = np.arctan2(-left, np.hypot(ahead, az)) + rock * np.sin(5 * times)
        pitch = np.arctan2(ahead, az) + rock * np.sin(3.7 * times)
        self._angles = make_interp_spline(times, np.column_stack((roll, pitch, yaw)), k=3)

    def at(self, time_s):
        (roll, pitch, yaw), (droll, dpitch, dyaw) = self._angles(time_s).tolist(), self._angles(time_s, 1)
        rates = (
            droll - dyaw * math.sin(pitch),
            dpitch * math.cos(roll) + dyaw * math.sin(roll) * math.cos(pitch),
            dyaw * math.cos(roll) * math.cos(pitch) - dpitch * math.sin(roll),
        )
        position, velocity = tuple(self._position(time_s).tolist()), tuple(self._position(time_s, 1).tolist())
        return VehicleTruth(time_s, position, velocity, (roll, pitch, yaw), rates, time_s < LIFT_S)

    def force(self, truth):
        lift = self._position(truth.time_s, 2) + np.array((0, 0, GRAVITY_MPS2))
        return lift @ rotation_matrix(*truth.roll_pitch_yaw_rad)


@dataclass
class Record:
    estimates: list = field(default_factory=list)
    truths: list = field(default_factory=list)
    motions: list = field(default_factory=list)
    views: list = field(default_factory=list)
    sightings: list = field(default_factory=list)

    def column(self, name, since_s=0.0):
        return np.array([getattr(each, name) for each in self.estimates if each.time_s >= since_s])

    def errors(self, name, since_s=0.0):
        true = np.array([getattr(each, name) for each in self.truths if each.time_s >= since_s])
        return self.column(name, since_s) - true

    def yaw_errors(self, since_s=0.0):
        true = [each.roll_pitch_yaw_rad[2] for each in self.truths if each.time_s >= since_s]
        return np.array([wrap_rad(error) for error in self.column("yaw_rad", since_s) - true])


class Flight:
    """The estimator is told `scenario`; the sensors see `world`. `tamper` may change or drop any input."""

    def __init__(self, scenario, path, seed=0, world=None, target=None, tamper=lambda item: item):
        self.path, self.hall, self.tamper = path, Hall(world or scenario), tamper
        self.scenario, self.estimator, self.record = scenario, Estimator(scenario), Record()
        self.target = target or (lambda time_s: None)
        self.rng = rng = np.random.default_rng(seed)
        self.tilt_bias_rad = np.array(rotate((math.radians(0.5), 0), rng.uniform(0, math.tau)))
        self._north_rad, self._drift_rps = rng.uniform(-3, 3), math.radians(0.1) * rng.choice((-1, 1))
        self._accel_bias, self._range_bias_m = rng.normal(0, 0.08, 3), rng.normal(0, 0.01)
        self._queue, self._order, self._tick, self._frame = [], itertools.count(), 0, 0
        self._eyes, self._flow_frame = None, None

    def render(self, floor=None, down=DOWN_CAMERA, renderer=CameraRenderer, front=FRONT_CAMERA):
        """Use the real vision code on rendered frames."""
        floor = generated_floor(self.rng) if floor is None else floor
        self._eyes = [
            (DownVision(down, self.scenario), renderer(self.hall, down, floor, self.rng)),
            (FrontVision(front, self.scenario), CameraRenderer(self.hall, front, floor, self.rng)),
        ]
        return self

    def run(self, until_s=None):
        while (now_s := self._tick * TICK_S) <= (until_s or self.path.end_s):
            truth = self.path.at(now_s)
            if self._tick == round(ARM_S / TICK_S):
                self.estimator.set_grounded(False)
            self._sense(truth)
            if (exposed_s := self._frame / 30) + DOWN_CAMERA.mount.delay_s <= now_s:
                (self._see if self._eyes else self._imagine)(self.path.at(exposed_s), now_s)
                self._frame += 1
            while self._queue and self._queue[0][0] <= now_s:
                _, _, add, item = heapq.heappop(self._queue)
                add(item)
            if estimate := self.estimator.estimate(now_s):
                self.record.estimates.append(estimate)
                self.record.truths.append(truth)
            self._tick += 1
        return self.record

    def _send(self, due_s, add, item):
        if (item := self.tamper(item)) is not None:
            heapq.heappush(self._queue, (due_s, next(self._order), add, item))

    def _sense(self, truth):
        now_s, rng, add = truth.time_s, self.rng, self.estimator.add
        roll, pitch = truth.roll_pitch_yaw_rad[:2] + self.tilt_bias_rad + rng.normal(0, 5e-4, 2)
        yaw = wrap_rad(truth.roll_pitch_yaw_rad[2] + self._north_rad + self._drift_rps * now_s)
        rates = tuple((truth.body_rates_rps + rng.normal(0.001, 0.008, 3)).tolist())
        force = self.path.force(truth) + self._accel_bias + rng.normal(0, 0.3 if now_s > ARM_S else 0.02, 3)
        self._send(now_s + 0.012, add, AttitudeSample(now_s, float(roll), float(pitch), yaw, rates))
        self._send(now_s + 0.015, add, ImuSample(now_s, tuple(force.tolist())))
        if self._tick % 4 == 0:
            down = tuple(-rotation_matrix(*truth.roll_pitch_yaw_rad)[:, 2])
            range_m = self.hall.distance_m(truth.position_m, down, self.target(now_s))
            range_m += rng.normal(self._range_bias_m, 0.01)
            if 0.2 <= range_m <= 4:
                self._send(now_s + 0.04, add, RangeSample(now_s + rng.uniform(0.02, 0.03), range_m))
        if self._tick % 10 == 0:
            altitude_m = 57 + truth.position_m[2] + 0.2 * math.sin(now_s / 20) + rng.normal(0, 0.1)
            self._send(now_s + 0.03, add, BaroSample(now_s, altitude_m))

    def _see(self, truth, now_s):
        stamp_s, history = truth.time_s + DOWN_CAMERA.mount.delay_s, self.estimator.history()
        (down, down_renderer), (front, front_renderer) = self._eyes
        target = self.target(truth.time_s)
        if down.wants(stamp_s, history):
            result = down.process(Frame(stamp_s, down_renderer.render(truth, target)), history)
            self._report(now_s, result.motion, result.view)
            self.record.sightings += [result.sighting] if result.sighting else []
        if front.wants(stamp_s, history):
            self._report(
                now_s, None, front.process(Frame(stamp_s, front_renderer.render(truth, target)), history)
            )

    def _report(self, now_s, motion, view):
        if motion:
            self.record.motions.append(motion)
            self._send(now_s + 0.02, self.estimator.add_motion, motion)
        if view:
            self.record.views.append(view)
            self._send(now_s + 0.03, self.estimator.add_landmarks, view)

    def _imagine(self, truth, now_s):
        """What sound vision would report, without the cost of rendering."""
        if self._frame % 3 == 0:
            before, self._flow_frame = self._flow_frame, truth if truth.position_m[2] > 0.3 else None
            if before and self._flow_frame:
                yaw = before.roll_pitch_yaw_rad[2]
                travel = rotate(np.subtract(truth.position_m, before.position_m), -yaw)
                travel = tuple((1.005 * np.array(travel) + self.rng.normal(0, 3e-4, 2)).tolist())
                turn = truth.roll_pitch_yaw_rad[2] - yaw + self.rng.normal(0, 2e-4)
                depth_m = truth.position_m[2]
                # Real flow scales a climb by the height that the filter believes in.
                believed = self.estimator.history().pose_at(truth.time_s)
                climb_m = (depth_m - before.position_m[2]) * (
                    believed.position_m[2] / depth_m if believed else 1
                )
                climb = climb_m + self.rng.normal(0, 5e-4), 5e-4
                self._report(
                    now_s,
                    Motion(
                        before.time_s, truth.time_s, travel, turn, 3e-4, 2e-4, depth_m, 0, 40, 0.0, *climb
                    ),
                    None,
                )
        if self._frame % 6 == 0 and not truth.on_ground:
            mount, rotation, seen = FRONT_CAMERA.mount, rotation_matrix(*truth.roll_pitch_yaw_rad), []
            for tag in self.hall.scenario.tags:
                points = (
                    (landmark_corners(tag) - truth.position_m) @ rotation - mount.position_m
                ) @ mount.body_from_camera()
                if points[:, 2].max() < 4 and (np.abs(points[:, :2]) < points[:, 2:] * (0.9, 0.65)).all():
                    corners = points[:, :2] / points[:, 2:] + self.rng.normal(0, 0.25 / 355, (4, 2))
                    seen.append(SeenLandmark(tag.id, tuple(map(tuple, corners.tolist())), 1 / 355))
            self._report(now_s, None, LandmarkView(truth.time_s, mount, tuple(seen)) if seen else None)


HALL = load_scenario("small-loop")
BARE = replace(HALL, tags=(), obstacles=(), start=replace(HALL.start, sigma_m=0.0))
START = (*HALL.start.position[:2], 0.0)


def shared_data(name):
    path = Path(__file__).parents[3].with_name("shared") / "data" / name
    if not path.exists():
        pytest.skip(f"needs the real data in {path}")
    return path


def tour(seed):
    """Round HALL from a misplaced start: past a pillar, over both low boxes, down and back."""
    rng = np.random.default_rng(seed)
    x, y = np.clip(rng.normal(0, 0.15, 2), -0.3, 0.3) + START[:2]
    yaw = rng.uniform(-5, 5)
    legs = [(2, x, y, 1, yaw + 20), (1, x, y, 1.3, 0), (3, -2.6, -1.1, 2.25, 0), (4, -0.3, -1.1, 2.25, 0)]
    legs += [(4, 0.5, 1.1, 2.4, 0), (4, 2.8, 1.1, 2.4, 0), (3, 2.8, -0.3, 1, 0), (6, -0.5, 0, 1, 0)]
    return Route((x, y, yaw), legs, rock_rad=0.02)


def rms(errors):
    return math.sqrt(np.mean(np.square(errors)))
