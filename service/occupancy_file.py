"""Reads a ROS map_server map: a YAML file and the picture that it names."""

import io
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import yaml
from msgspec import Meta, Struct
from numpy.typing import NDArray
from PIL import Image

from service.errors import BadInputError
from service.limited_read import read_at_most
from service.toml_file import convert, refuse

MAX_PIXELS = 64_000_000
MAX_SIDE_PX = 30_000
_MAX_IMAGE_MIB = 256
_MAX_YAML_CHARACTERS = 65_536
_FORMATS = ("PPM", "PNG", "BMP")  # not JPEG, whose noise would turn unknown cells into free ones
# Map savers paint unknown cells 205, an occupancy of 0.19608, and nav2's writes a free_thresh above that.
_MOST_FREE_THRESH = 0.196
_TRUTHS = {"true": 1, "yes": 1, "on": 1, "false": 0, "no": 0, "off": 0}

Share = Annotated[float, Meta(ge=0, le=1)]
Offset = Annotated[float, Meta(ge=-100_000, le=100_000)]
Cells = NDArray[np.bool_]


class _Description(Struct, frozen=True):
    """Other keys are passed over, as map_server does."""

    image: Annotated[str, Meta(min_length=1)]
    resolution: Annotated[float, Meta(ge=0.001, le=10)]
    origin: tuple[Offset, Offset, Offset]
    negate: Literal[0, 1]
    occupied_thresh: Share
    free_thresh: Share
    mode: Literal["trinary", "scale", "raw"] = "trinary"


@dataclass(frozen=True)
class OccupancyGrid:
    blocked: Cells  # [row, column], from the picture's lower left corner
    cell_m: float
    origin_m: tuple[float, float]  # of that corner
    yaw_rad: float  # of the rows, about that corner


def read_grid(path: Path) -> OccupancyGrid:
    """Every cell that is not known to be free is blocked."""
    description = convert(_read_yaml(path), _Description, path)
    if description.mode == "raw" and description.negate:
        raise refuse(path, "negate", 1, "0 with mode raw, which ROS 1 would negate and ROS 2 would not")
    free = _free_cells(_read_image(path.parent / description.image), description)
    x, y, yaw_rad = description.origin
    return OccupancyGrid(~free[::-1], description.resolution, (x, y), yaw_rad)


def _read_yaml(path: Path) -> dict[str, object]:
    if path.suffix.lower() in (".pgm", ".png", ".bmp"):
        raise BadInputError(f"{path}: is the map's picture; name the YAML file that was saved with it")
    data = read_at_most(path, 1)
    if len(data) > _MAX_YAML_CHARACTERS:
        raise BadInputError(f"{path}: is larger than the limit of {_MAX_YAML_CHARACTERS // 1024} KiB")
    try:
        root = yaml.compose(data, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise BadInputError(f"{path}: is not valid YAML in UTF-8: {' '.join(str(error).split())}") from None
    if not isinstance(root, yaml.MappingNode):
        raise BadInputError(f"{path}: is not a map_server map; it needs lines such as 'image: map.pgm'")
    document: dict[str, object] = {}
    for key, node in root.value:
        name = str(key.value) if isinstance(key, yaml.ScalarNode) else ""
        if name not in _Description.__struct_fields__:
            continue
        if name in document:
            raise BadInputError(f"{path}: {name} is given twice, again on line {key.start_mark.line + 1}")
        is_list = isinstance(node, yaml.SequenceNode)
        document[name] = [_value(name, item) for item in node.value] if is_list else _value(name, node)
    return document


def _value(key: str, node: yaml.Node) -> object:
    """Typed by its key, as ROS does: YAML 1.1 alone would take 5e-2 for text."""
    if not isinstance(node, yaml.ScalarNode):
        return {}
    text = str(node.value)
    if key in ("image", "mode"):
        return text if key == "image" else text.lower()
    try:
        return int(_TRUTHS.get(text.lower(), text)) if key == "negate" else float(text)
    except ValueError:
        return text


def _read_image(path: Path) -> Image.Image:
    if "\0" in str(path):
        raise BadInputError(f"{str(path)!r}: is not a file's name")
    data = read_at_most(path, _MAX_IMAGE_MIB)
    limit = f"a map has at most {MAX_PIXELS // 10**6} million pixels, and {MAX_SIDE_PX} along a side"
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(data), formats=_FORMATS)  # reads only the header
        fits = image.width * image.height <= MAX_PIXELS and max(image.size) <= MAX_SIDE_PX
        if fits:
            image.load()
    except Image.DecompressionBombError:
        raise BadInputError(f"{path}: is too large; {limit}") from None
    except (OSError, ValueError, SyntaxError):
        raise BadInputError(f"{path}: not a readable map; it must be a whole PGM, PNG or BMP") from None
    if not fits:
        raise BadInputError(f"{path}: is {image.width}x{image.height}; {limit}")
    return image


def _free_cells(image: Image.Image, description: _Description) -> Cells:
    """Colours are averaged. Whatever is at all transparent is unknown, in every mode."""
    known: Cells | bool = True
    if image.mode.startswith("I"):  # Pillow stretches any depth above 8 bits to 16
        levels, white = np.asarray(image), 65535
        known = levels != image.info.get("transparency", -1)
    elif image.mode == "L" and not image.has_transparency_data:
        levels, white = np.asarray(image), 255
    else:
        pixels = np.asarray(image.convert("RGBA"))
        levels, white, known = pixels[..., :3].sum(axis=2, dtype=np.uint16), 3 * 255, pixels[..., 3] == 255
    shade = np.arange(white + 1) / white
    if description.mode == "raw":  # the level is a percentage
        occupancy = np.rint(shade * 255) / 100
    else:
        occupancy = shade if description.negate else 1 - shade
    is_free = occupancy < min(description.free_thresh, _MOST_FREE_THRESH)
    return np.asarray((is_free & (occupancy <= description.occupied_thresh))[levels] & known)
