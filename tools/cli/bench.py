"""`tiercel bench`"""

import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Literal

import click
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    SpinnerColumn,
    TextColumn,
    TimeElapsedColumn,
)

from service.config import VehicleSettings, check_flyable
from service.control.guard import GuardSettings
from service.errors import BadInputError
from service.scenario import load_scenario
from service.toml_file import refuse
from tools.bench import attendant
from tools.bench.floor import load_floor
from tools.bench.lockstep import fly_lockstep
from tools.bench.picture import draw_flight
from tools.bench.realtime import BenchError, fly_realtime
from tools.bench.summary import summarise
from tools.bench.trial import Trial, Verdict
from tools.cli.output import json_option, print_result


@click.command()
@click.argument("scenario")
@click.option("--runs", type=click.IntRange(1, 10_000), default=1, show_default=True)
@click.option("--seed", type=click.IntRange(0, 2**31), default=1, show_default=True, help="Of the first run.")
@click.option("--autopilot", type=click.Choice(["ardupilot"]), default="ardupilot", show_default=True)
@click.option("--realtime", is_flag=True, help="Run the daemon as its own process, against the wall clock.")
@click.option(
    "--assume",
    type=click.Choice(["known", "unknown"]),
    default="known",
    show_default=True,
    help="What the daemon is told about the target's motion.",
)
@click.option("--floor", type=click.Path(path_type=Path), help="An image to tile the floor with.")
@click.option(
    "--picture",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw the first failed run, or else the first run, to this PNG file.",
)
@json_option
def bench(
    scenario: str,
    runs: int,
    seed: int,
    autopilot: str,
    realtime: bool,
    assume: Literal["known", "unknown"],
    floor: Path | None,
    picture: Path | None,
    as_json: bool,
) -> None:
    """Fly the whole daemon in a simulated hall. SCENARIO is a file or the name of a shipped one."""
    hall = load_scenario(scenario)
    if hall.target.motion is None:
        raise refuse(scenario, "target.motion", None, "'loop' or 'escape', for the bench to drive the target")
    check_flyable(hall, VehicleSettings(), GuardSettings(), scenario)
    if floor:
        load_floor(floor)
    if picture and not (picture.suffix.lower() == ".png" and picture.parent.is_dir()):
        raise BadInputError(f"--picture is '{picture}'; it must be a .png file in a folder that exists")
    trials = [Trial(hall, seed + run, assume, floor) for run in range(runs)]
    columns = SpinnerColumn(), TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn()
    with Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True), transient=True) as progress:
        try:
            verdicts = list(
                _one_by_one(trials, realtime, progress)
                if realtime or runs == 1
                else _pooled(trials, progress)
            )
        except BenchError as error:
            raise click.ClickException(str(error)) from None
    print_result(summarise(verdicts), as_json)
    if picture:
        shown = next((each for each in verdicts if each.failure), verdicts[0])
        outcome = shown.failure or f"{shown.sightings} sightings in {shown.mission_s:.1f} s"
        traces, title = shown.traces, f"{Path(scenario).stem}, seed {shown.seed}: {outcome}"
        draw_flight(
            hall, picture, traces.true_m, traces.estimated_m, traces.target_m, traces.sightings_m, title
        )
        click.echo(f"The flight is drawn in {picture}", err=True)


def _one_by_one(trials: list[Trial], realtime: bool, progress: Progress) -> Iterator[Verdict]:
    task = progress.add_task("starting", total=trials[0].scenario.goal.sightings)
    phase = None

    def show(state: attendant.Progress) -> None:
        nonlocal phase
        if state.phase != phase:
            phase = state.phase
            progress.console.print(f"{state.time_s:6.1f} s  {phase}", highlight=False)
        progress.update(
            task, description=f"{state.time_s:5.1f} s  {phase:<9}  sightings", completed=state.sightings
        )

    for trial in trials:
        yield (fly_realtime if realtime else fly_lockstep)(trial, show)


def _pooled(trials: list[Trial], progress: Progress) -> Iterator[Verdict]:
    cores = len(os.sched_getaffinity(0))
    with ProcessPoolExecutor(min(cores, len(trials)), multiprocessing.get_context("spawn")) as pool:
        yield from progress.track(pool.map(fly_lockstep, trials), total=len(trials), description="flights")
