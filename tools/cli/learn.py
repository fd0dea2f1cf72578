"""`tiercel learn`"""

import dataclasses
import itertools
from pathlib import Path

import click

from calibration.files import check_writable
from service.errors import BadInputError
from service.learning.motion_model import MOST_TRACKS, MotionModel, load_model, save_model
from service.whole_file import write_whole
from tools.cli.output import check_output, json_option, print_result
from tools.learn.drawing import draw
from tools.learn.evaluation import score, split
from tools.learn.inputs import read_inputs
from tools.learn.training import latest_pieces, train, tuned, unlearned
from tools.learn.windows import PREDICTED, SEEN

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("paths", metavar="INPUT...", nargs=-1, required=True, type=_PATH)
@click.option("--out", type=_PATH, help="The model; a former one is kept beside it. --evaluate needs none.")
@click.option("--continue", "continuing", is_flag=True, help="Add to the model in --out.")
@click.option("--picture", type=_PATH, help="Where to draw the fields.  [default: the model's name + .png]")
@click.option("--evaluate", is_flag=True, help="Also score forecasts of the latest 30% of the tracks.")
@json_option
def learn(
    paths: tuple[Path, ...],
    out: Path | None,
    continuing: bool,
    picture: Path | None,
    evaluate: bool,
    as_json: bool,
) -> None:
    """Learn how targets move, from flight logs (.mcap) or CSV files with track_id, t_s, x_m and y_m."""
    if out is None and (continuing or picture or not evaluate):
        raise BadInputError("--out is missing; it names the model, and only --evaluate alone needs none")
    picture = out and _picture(out, picture)
    former = _former(out, continuing) if out else None
    former_record = former.to_record() if former else None
    inputs, names = read_inputs(paths), ", ".join(map(str, paths))
    pieces = latest_pieces(inputs.tracks, MOST_TRACKS + 1)
    if not pieces:
        raise BadInputError(
            f"{names}: no track to learn from; a CSV needs two rows with one track_id, "
            "and a log needs a target in view for 2 s"
        )
    training, test = split(inputs.tracks)
    if evaluate and not training:
        raise BadInputError(
            f"{names}: --evaluate needs two tracks of {SEEN + PREDICTED} points or more (8 s of a log); "
            f"there are {len(test)}"
        )
    if len(pieces) > MOST_TRACKS:
        inputs.warnings.append(f"A model holds {MOST_TRACKS} tracks, so it takes the latest.")
    for warning in inputs.warnings:
        click.echo(warning, err=True)

    bounds_m, scores = inputs.bounds_m(), dict[str, object]()
    model = former if continuing else None
    if evaluate or model is None:
        # Never on the test tracks, with or without --evaluate: the score is that of the saved settings.
        seen = dataclasses.replace(inputs, tracks=training or inputs.tracks)
        settings = tuned(seen.tracks, MotionModel.empty(*seen.bounds_m()).settings)
        scores = score(MotionModel(*bounds_m, settings), training, test) if evaluate else {}
        model = model or MotionModel(*bounds_m, settings)
    if not (out and picture):
        print_result(scores, as_json)
        return
    model.of_region = model.of_region if continuing else bool(inputs.regions_m)
    added = train(model, unlearned(model, pieces[-MOST_TRACKS:]))
    if not model.patterns:
        raise BadInputError(f"{names}: no track lasts the {model.settings.step_s:g} s that a velocity needs")
    if former_record not in (None, model.to_record()):
        click.echo(f"The former model is kept as {_keep(out)}", err=True)
    save_model(model, out)
    draw(model, picture)
    result = {
        "model": str(out),
        "picture": str(picture),
        "tracks_added": added,
        "tracks": model.track_count,
        "patterns": len(model.patterns),
        "pattern_tracks": [pattern.track_count for pattern in model.patterns],
    }
    print_result(result | scores, as_json)


def _picture(out: Path, picture: Path | None) -> Path:
    check_writable("--out", out)
    picture = picture or out.with_name(f"{out.name}.png")
    check_output("--picture", picture, ".png")
    check_writable("--picture", picture)
    if picture.resolve() == out.resolve():
        raise BadInputError(f"--picture is '{picture}'; it must be another file than --out")
    return picture


def _former(out: Path, continuing: bool) -> MotionModel | None:
    if continuing:
        return load_model(out)
    try:
        return load_model(out) if out.exists() and out.stat().st_size else None
    except BadInputError as error:
        raise BadInputError(f"--out would replace {error}. It is unchanged: choose another name") from None


def _keep(out: Path) -> Path:
    """Under a name not yet taken: a model may hold flights whose logs are long gone."""
    names = (out.with_name(f"{out.name}.{number}.bak") for number in itertools.count(1))
    backup = next(name for name in names if not name.exists())
    write_whole(backup, out.read_bytes())
    return backup
