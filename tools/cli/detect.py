"""`tiercel detect`"""

from pathlib import Path

import click

from service.errors import BadInputError
from service.perception.optics import edge_lengths
from service.perception.tags import MAX_SIDE_PX, TagDetector
from service.runtime.sources.files import read_grey
from tools.cli.output import json_option, print_result


@click.command()
@click.argument("image", type=click.Path(path_type=Path))
@json_option
def detect(image: Path, as_json: bool) -> None:
    """List the tag36h11 tags that the daemon's detector finds in IMAGE.

    Corners are pixels (x, y), from the bottom left of the upright tag, anticlockwise.
    """
    grey = read_grey(image, as_shown=True)
    height, width = grey.shape
    if max(width, height) > MAX_SIDE_PX:
        raise BadInputError(f"{image}: is {width}x{height}; each side must be at most {MAX_SIDE_PX} pixels")
    tags = sorted(TagDetector().detect(grey), key=lambda tag: tag.id)
    if as_json:
        print_result(
            {"tags": [{"id": tag.id, "corners": tag.corners.round(3).tolist()} for tag in tags]}, True
        )
        return
    for tag in tags:
        corners = " ".join(f"({x:.1f}, {y:.1f})" for x, y in tag.corners)
        click.echo(f"tag {tag.id}: {edge_lengths(tag.corners).mean():.0f} px wide, corners {corners}")
    if not tags:
        click.echo("no tags; one must be tag36h11, whole with its white margin, and about 12 px wide or more")
