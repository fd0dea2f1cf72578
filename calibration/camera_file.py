"""The camera file that the daemon reads. Its lens and its mount are measured, and replaced, separately."""

from pathlib import Path

import msgspec

from calibration.files import update_toml
from calibration.lens.model import check_coefficients
from service.config import CameraFile
from service.errors import BadInputError
from service.perception.camera import Camera, Lens, Mount
from service.toml_file import read_toml


def save_camera(camera: Camera, path: Path) -> None:
    path.write_bytes(msgspec.toml.encode(camera))


def read_lens(path: Path) -> Lens:
    file = read_toml(path, CameraFile)
    check_coefficients(path, "lens.distortion", file.lens.model, file.lens.distortion)
    return file.lens


def existing_camera(path: Path) -> CameraFile | None:
    """What writing to `path` would change. Any other kind of file is refused."""
    if not (path.exists() and path.stat().st_size):
        return None
    try:
        return read_toml(path, CameraFile)
    except BadInputError as error:
        raise BadInputError(f"{error}. Only a camera file is replaced; choose another --out") from None


def save_lens(lens: Lens, path: Path) -> None:
    existing_camera(path)
    update_toml(path, {"format_version": 1} | _keys("lens", lens))


def save_mount(mount: Mount, path: Path) -> None:
    update_toml(path, _keys("mount", mount))


def _keys(name: str, table: Lens | Mount) -> dict[str, object]:
    return {f"{name}.{key}": value for key, value in msgspec.to_builtins(table).items()}
