"""What a camera on the vehicle records: the scene, through a lens, over an exposure, with noise."""

import math
from functools import cache, lru_cache
from itertools import pairwise, product
from statistics import NormalDist

import cv2
import numpy as np
from numpy.typing import NDArray

from service.geometry import Array, rotation_matrix
from service.perception.camera import Camera, Image
from tools.bench.canvas import NEAR_M
from tools.bench.floor import Floor
from tools.bench.hall import Hall
from tools.bench.lens import lens_rays, views_of
from tools.bench.scenery import arena_from_car, car_faces, hall_faces
from tools.bench.truth import TargetTruth, VehicleTruth

EXPOSURE_S = 0.005
NOISE_GREY = 3.0
DEFOCUS_PX = 0.5  # a Gaussian's sigma, on top of the softness of resampling
_BLUR_ZONES = 3  # along each side of the image; each is smeared by the motion at its centre
_STREAK_STEP_PX = 0.25
_LONGEST_STREAK_PX = 40.0


class CameraRenderer:
    def __init__(self, hall: Hall, camera: Camera, floor: Floor, rng: np.random.Generator) -> None:
        self._hall, self._rng = hall, rng
        self._hall_faces = hall_faces(hall, floor)
        self._car_faces = [car_faces(hall, target) for target in hall.scenario.targets]
        self._body_from_camera = camera.mount.body_from_camera()
        self._lever_m = np.array(camera.mount.position_m)

        lens, rays = camera.lens, lens_rays(camera.lens)
        self._shape, self._views = (lens.height, lens.width), views_of(lens)

        rows, columns = (
            list(pairwise(side * step // _BLUR_ZONES for step in range(_BLUR_ZONES + 1)))
            for side in (lens.height, lens.width)
        )
        self._zones = list(product(rows, columns))
        centres = [(sum(row) // 2, sum(column) // 2) for row, column in self._zones]
        self._zone_rays = np.array([rays[centre] / rays[centre][2] for centre in centres])
        self._zone_px_from_ray = np.array([_px_from_ray(rays, *centre) for centre in centres])

    def render(self, vehicle: VehicleTruth, *targets: TargetTruth | None, zoom: float = 1.0) -> Image:
        """A new image, whose exposure is centred on the given instant. Targets are in the file's order."""
        arena_from_body = rotation_matrix(*vehicle.roll_pitch_yaw_rad)
        arena_from_camera = arena_from_body @ self._body_from_camera
        eye_m = np.append(vehicle.position_m + arena_from_body @ self._lever_m, 1.0)
        sharp = np.zeros(self._shape, np.uint8)
        for view in self._views:
            turn = view.canvas_from_camera * (zoom, zoom, 1) @ arena_from_camera.T
            canvas_from_arena = np.column_stack((turn, -turn @ eye_m[:3]))
            view.canvas.clear()
            view.canvas.draw(self._hall_faces, canvas_from_arena, eye_m)
            for faces, target in zip(self._car_faces, targets, strict=False):
                if target is not None:
                    pose = arena_from_car(target)
                    view.canvas.draw(faces, canvas_from_arena @ pose, np.linalg.solve(pose, eye_m))
            view.project(sharp)
        soft = np.asarray(cv2.GaussianBlur(sharp, (3, 3), DEFOCUS_PX), np.uint8)
        image = self._smeared(soft, self._streaks_px(vehicle, arena_from_camera, eye_m[:3], zoom))
        return self._with_noise(image)

    def _streaks_px(
        self, vehicle: VehicleTruth, arena_from_camera: Array, eye_m: Array, zoom: float = 1.0
    ) -> Array:
        """How far the scene moves across each zone during the exposure."""
        rays, origin = self._zone_rays / (zoom, zoom, 1), eye_m.tolist()
        ranges_m = [self._hall.distance_m(origin, ray) for ray in (rays @ arena_from_camera.T).tolist()]
        depths_m = np.maximum(ranges_m / np.linalg.norm(rays, axis=1), NEAR_M)
        p, q, r = vehicle.body_rates_rps
        spin = np.array(((0.0, -r, q), (r, 0.0, -p), (-q, p, 0.0)))
        velocity_mps = (
            vehicle.velocity_mps @ arena_from_camera + spin @ self._lever_m @ self._body_from_camera
        )
        spin = self._body_from_camera.T @ spin @ self._body_from_camera
        drift = rays @ spin - velocity_mps / depths_m[:, None]
        ray_rates = drift[:, :2] - rays[:, :2] * drift[:, 2:]
        streaks_px: Array = zoom * EXPOSURE_S * (self._zone_px_from_ray @ ray_rates[..., None])[..., 0]
        return streaks_px.clip(-_LONGEST_STREAK_PX, _LONGEST_STREAK_PX)

    def _smeared(self, image: Image, streaks_px: Array) -> Image:
        smeared = image.copy()
        steps = np.rint(streaks_px / _STREAK_STEP_PX).astype(int).tolist()
        for ((top, bottom), (left, right)), (steps_x, steps_y) in zip(self._zones, steps, strict=True):
            kernel = _streak_kernel(steps_x * _STREAK_STEP_PX, steps_y * _STREAK_STEP_PX)
            if kernel.size > 1:
                reach = len(kernel) // 2
                above, before = min(top, reach), min(left, reach)
                zone = image[top - above : bottom + reach, left - before : right + reach]
                blurred = cv2.filter2D(zone, -1, kernel)[above:, before:]
                smeared[top:bottom, left:right] = blurred[: bottom - top, : right - left]
        return smeared

    def _with_noise(self, image: Image) -> Image:
        # Random bytes through a table of quantiles: a tenth of the cost of drawing normal numbers.
        words = self._rng.bit_generator.random_raw(math.ceil(image.size / 8))
        noise = cv2.LUT(words.view(np.uint8)[: image.size].reshape(image.shape), _noise_table())
        return np.asarray(cv2.add(image, noise, dtype=cv2.CV_8U), np.uint8)


def _px_from_ray(rays: Array, row: int, column: int) -> Array:
    near = rays[(row, row, row + 1), (column, column + 1, column)]
    flat = near[:, :2] / near[:, 2:]
    return np.linalg.inv((flat[1:] - flat[0]).T).astype(np.float64)


@lru_cache(maxsize=4096)
def _streak_kernel(x_px: float, y_px: float) -> NDArray[np.float32]:
    """The share of a centred streak that falls in each pixel."""
    points = np.rint(np.outer(np.linspace(-0.5, 0.5, 257)[1::2], (x_px, y_px))).astype(int)
    reach = int(np.abs(points).max())
    kernel = np.zeros((2 * reach + 1,) * 2, np.float32)
    np.add.at(kernel, (points[:, 1] + reach, points[:, 0] + reach), 1 / len(points))
    return kernel


@cache
def _noise_table() -> NDArray[np.int8]:
    normal = NormalDist(sigma=NOISE_GREY)
    return np.array([round(normal.inv_cdf((byte + 0.5) / 256)) for byte in range(256)], np.int8)
