"""Writes the camera file that the daemon reads."""

from pathlib import Path

import msgspec

from service.perception.camera import Camera


def save_camera(camera: Camera, path: Path) -> None:
    path.write_bytes(msgspec.toml.encode(camera))
