"""Photographs of a flat print through a known lens."""

import cv2
import numpy as np
import pypdfium2
from scipy.spatial.transform import Rotation

from tools.bench.lens import lens_rays

PX_PER_M = 4000


def rasterise(pdf, page=0):
    document = pypdfium2.PdfDocument(pdf)
    image = document[page].render(PX_PER_M * 0.0254 / 72, grayscale=True).to_numpy().squeeze().copy()
    document.close()
    return image


def photograph(sheet, lens, turn, centre_m, rng):
    """`turn` and `centre_m` place the sheet's centre on the camera's axes."""
    rays, eye_m = lens_rays(lens).astype(np.float32) @ turn.astype(np.float32), -np.asarray(centre_m) @ turn
    reach_m = np.where(rays[..., 2:] > 1e-3, -float(eye_m[2]) / rays[..., 2:].clip(1e-3), 1e3)
    places = (rays[..., :2] * reach_m + eye_m[:2]) * PX_PER_M + (np.array(sheet.shape[::-1]) - 1) / 2
    soft = cv2.GaussianBlur(sheet, (0, 0), 0.4 * PX_PER_M * np.linalg.norm(centre_m) / lens.fx)
    image = cv2.remap(soft, places.astype(np.float32), None, cv2.INTER_LINEAR, borderValue=150)
    image = cv2.GaussianBlur(image, (0, 0), 0.6) * 0.8 + 20 + 2 * rng.standard_normal(image.shape, np.float32)
    return image.clip(0, 255).astype(np.uint8)


def board_photos(sheet, lens, count, tilt_deg=32, spread=0.5, seed=0):
    """The sheet goes round the image, leaning a different way each time."""
    rng, rays = np.random.default_rng(seed), lens_rays(lens)
    range_m = 1.15 * lens.fx * max(sheet.shape) / PX_PER_M / lens.height
    for angle in np.arange(count) * 2.4:
        row, column = (1 + spread * np.array((np.sin(angle), np.cos(angle)))) * rays.shape[:2] / 2
        lean = Rotation.from_rotvec(tilt_deg * np.array((np.cos(1.7 * angle), np.sin(1.7 * angle), 0)), True)
        ray = rays[int(row), int(column)]
        facing = Rotation.align_vectors(ray, (0, 0, 1))[0] if lens.model == "fisheye" else Rotation.identity()
        turn = facing * lean * Rotation.from_rotvec((0, 0, rng.uniform(-3, 3)))
        yield photograph(sheet, lens, turn.as_matrix(), ray * range_m * rng.uniform(0.9, 1.1), rng)


def save(images, folder):
    folder.mkdir()
    for number, image in enumerate(images):
        cv2.imwrite(str(folder / f"{number}.pgm"), image)
    return folder
