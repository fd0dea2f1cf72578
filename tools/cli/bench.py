"""`tiercel bench`"""

import tempfile
from dataclasses import replace
from pathlib import Path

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

from service.config import DEFAULT_MODEL, VehicleSettings, check_flyable, missing_motion
from service.control.guard import GuardSettings
from service.errors import BadInputError
from service.planning.planner import Assumption
from service.scenario import load_scenario
from service.study.student import open_model
from service.team.leases import MAX_MEMBERS
from service.toml_file import refuse
from tools.batch import run_batch
from tools.bench import attendant
from tools.bench.build import Build
from tools.bench.cameras import GIMBAL_CAMERA
from tools.bench.floor import load_floor
from tools.bench.lockstep import fly_lockstep
from tools.bench.mishaps import MISHAPS, parse_strike
from tools.bench.picture import draw_flight
from tools.bench.realtime import BenchError, fly_realtime
from tools.bench.summary import summarise
from tools.bench.team_trial import DEFAULT_LOSS, LINK_DOWN
from tools.bench.trial import Firmware, Trial, Verdict
from tools.cli.bench_team import bench_team, team_of
from tools.cli.output import check_output, json_option, print_result


@click.command()
@click.argument("scenario")
@click.option("--runs", type=click.IntRange(1, 10_000), default=1, show_default=True)
@click.option("--seed", type=click.IntRange(0, 2**31), default=1, show_default=True, help="Of the first run.")
@click.option("--autopilot", type=click.Choice(["ardupilot", "px4"]), default="ardupilot", show_default=True)
@click.option("--realtime", is_flag=True, help="Run the daemon as its own process, against the wall clock.")
@click.option(
    "--simulator",
    metavar="ADDRESS",
    help="Fly a real firmware's simulator at this loopback address in place of the stand-in.",
)
@click.option(
    "--fault",
    "faults",
    metavar="NAME@SECONDS",
    multiple=True,
    help=f"Cause a fault this long after the run begins: {', '.join(MISHAPS)}. In a team also "
    f"{LINK_DOWN}@SECONDS[+SECONDS]; they strike the last drone, or the one in DRONE:NAME@SECONDS.",
)
@click.option("--drones", type=click.IntRange(1, MAX_MEMBERS), help="Fly a team of this many, side by side.")
@click.option("--team", type=click.Path(path_type=Path), help="Fly the team in this file, from its starts.")
@click.option(
    "--loss",
    type=click.FloatRange(0, 1),
    help=f"The share of a team's packets that is lost in lockstep.  [default: {DEFAULT_LOSS}]",
)
@click.option(
    "--assume",
    type=click.Choice(["known", "unknown", "learned"]),
    default="known",
    show_default=True,
    help="What the daemon is told about the target's motion.",
)
@click.option(
    "--model",
    type=click.Path(dir_okay=False, path_type=Path),
    help="With --assume learned: the motion model to begin with and add to. A missing file is made.",
)
@click.option("--gimbal", is_flag=True, help="Give the vehicle a third camera, on a gimbal with zoom.")
@click.option("--floor", type=click.Path(path_type=Path), help="An image to tile the floor with.")
@click.option(
    "--log",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Keep the flight log in this .mcap file; with several runs, the seed is added to its name.",
)
@click.option("--frames", is_flag=True, help="Put the cameras' frames in the log.")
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
    autopilot: Firmware,
    realtime: bool,
    simulator: str | None,
    faults: tuple[str, ...],
    drones: int | None,
    team: Path | None,
    loss: float | None,
    assume: Assumption,
    model: Path | None,
    gimbal: bool,
    floor: Path | None,
    log: Path | None,
    frames: bool,
    picture: Path | None,
    as_json: bool,
) -> None:
    """Fly the whole daemon in a simulated hall. SCENARIO is a file or the name of a shipped one."""
    hall = load_scenario(scenario)
    if key := missing_motion(hall):
        raise refuse(scenario, key, None, "'loop' or 'escape', for the bench to drive the target")
    check_flyable(hall, VehicleSettings(), GuardSettings(), scenario)
    if floor:
        load_floor(floor)
    for option, path, suffix in (("--log", log, ".mcap"), ("--picture", picture, ".png")):
        if path:
            check_output(option, path, suffix)
    if gimbal and simulator:
        raise BadInputError("--gimbal cannot go with --simulator: only the stand-in autopilots carry one")
    if model and assume != "learned":
        raise BadInputError(f"--model is only used with --assume learned, and --assume is {assume}")
    roster = team_of(hall, drones, team)
    if roster and (simulator or model):
        raise BadInputError("a team cannot go with --simulator or --model: each drone needs one of its own")
    if loss is not None and (realtime or not roster):
        raise BadInputError("--loss is only used by a team in lockstep")
    if model:
        open_model(model, hall)
        check_output("--model", model, model.suffix.lower())
    elif assume == "learned" and not roster:
        scratch = click.get_current_context().with_resource(tempfile.TemporaryDirectory(prefix="tiercel-"))
        model = Path(scratch) / DEFAULT_MODEL
    strikes = () if roster else tuple(parse_strike(text, realtime, simulator is not None) for text in faults)
    first = Trial(hall, seed, assume, floor, autopilot=autopilot, simulator=simulator, strikes=strikes)
    first = replace(first, log=log, settings={"recording": {"frames": frames}})
    first = replace(first, model=model, build=Build(gimbal=GIMBAL_CAMERA if gimbal else None))
    trials = [replace(first, seed=seed + run) for run in range(runs)]
    if log and runs > 1:
        trials = [replace(trial, log=log.with_stem(f"{log.stem}-{trial.seed}")) for trial in trials]
    if roster:
        print_result(bench_team(trials, roster, loss, faults, realtime, picture), as_json)
        return
    if realtime or simulator or model or runs == 1:
        verdicts = [_watch(trial, realtime) for trial in trials]
    else:
        verdicts = run_batch("flights", fly_lockstep, trials, Verdict)
    if strikes and not all(each.struck for each in verdicts):
        click.echo("A run ended before its first --fault was due.", err=True)
    print_result(summarise(verdicts), as_json)
    if picture:
        shown = next((each for each in verdicts if each.failure), verdicts[0])
        outcome = shown.failure or f"{shown.sightings} sightings in {shown.mission_s:.1f} s"
        traces, title = shown.traces, f"{Path(scenario).stem}, seed {shown.seed}: {outcome}"
        draw_flight(
            hall, picture, traces.true_m, traces.estimated_m, traces.target_m, traces.sightings_m, title
        )
        click.echo(f"The flight is drawn in {picture}", err=True)


def _watch(trial: Trial, realtime: bool) -> Verdict:
    columns = SpinnerColumn(), TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn()
    progress = Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True), transient=True)
    task = progress.add_task("starting", total=trial.scenario.goal.sightings)
    phase = live_page = None

    def show(state: attendant.Progress) -> None:
        nonlocal phase, live_page
        if state.live_page and state.live_page != live_page:
            live_page = state.live_page
            progress.console.print(f"Watch it at {live_page}")
        if state.phase != phase:
            phase = state.phase
            progress.console.print(f"{state.time_s:6.1f} s  {phase}", highlight=False)
        description = f"{state.time_s:5.1f} s  {phase:<9}  sightings"
        progress.update(task, description=description, completed=state.sightings)

    try:
        with progress:
            return (fly_realtime if realtime else fly_lockstep)(trial, show)
    except BenchError as error:
        raise click.ClickException(str(error)) from None
