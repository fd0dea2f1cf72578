"""`tiercel sim`."""

from pathlib import Path
from typing import get_args

import click
from rich.console import Console
from rich.progress import track

from service.errors import BadInputError
from service.planning import Assumption, Tuning, load_scenario
from service.planning.planner import MAX_BUDGET_S, MAX_EPISODES
from service.toml_file import refuse
from tools.batch import run_batch
from tools.cli.output import json_option, print_result
from tools.sim.runs import Run, Trial, fly, summarise
from tools.sim.world import Detector

DEFAULT_BUDGET_S = 0.02


@click.command()
@click.argument("scenario")
@click.option(
    "--runs", type=click.IntRange(1, 100_000), default=20, show_default=True, help="Missions to fly."
)
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=1, show_default=True, help="The first run's seed."
)
@click.option(
    "--budget",
    "budget_s",
    type=float,
    metavar="SECONDS",
    help=f"Search time on each step.  [default: {DEFAULT_BUDGET_S}]",
)
@click.option(
    "--episodes",
    type=click.IntRange(1, MAX_EPISODES),
    help="Episodes on each step, in place of --budget: exactly repeatable.",
)
@click.option(
    "--assume",
    type=click.Choice(get_args(Assumption)),
    default="known",
    show_default=True,
    help="Whether the planner is told how the target moves, or learns it from one run to the next.",
)
@click.option(
    "--model",
    type=click.Path(path_type=Path),
    help="With --assume learned, what it starts from. It is not changed.",
)
@click.option(
    "--missed", type=float, default=0.0, metavar="CHANCE", help="Of missing a target in view, on each step."
)
@click.option(
    "--false",
    "false_chance",
    type=float,
    default=0.0,
    metavar="CHANCE",
    help="Of a false sighting, on each step.",
)
@click.option("--no-macro-actions", is_flag=True, help="Plan in single steps only, for comparison.")
@click.option("--turns", is_flag=True, help="Let the vehicle turn to face a landmark.")
@json_option
def sim(
    scenario: str,
    runs: int,
    seed: int,
    budget_s: float | None,
    episodes: int | None,
    assume: Assumption,
    model: Path | None,
    missed: float,
    false_chance: float,
    no_macro_actions: bool,
    turns: bool,
    as_json: bool,
) -> None:
    """Run the planner alone on the mission model. SCENARIO is a TOML file or a shipped name."""
    if budget_s is not None and episodes is not None:
        raise BadInputError("--budget and --episodes were both given; give one")
    if model and assume != "learned":
        raise BadInputError(f"--model was given with --assume {assume}; it needs --assume learned")
    if turns and no_macro_actions:
        raise BadInputError("--turns and --no-macro-actions were both given; turns are macro-actions")
    if budget_s is not None and not 0 < budget_s <= MAX_BUDGET_S:
        raise BadInputError(
            f"--budget is {budget_s}; it must be above 0 and at most {MAX_BUDGET_S:g} seconds"
        )
    for option, chance, most in (("--missed", missed, 0.9), ("--false", false_chance, 0.5)):
        if not 0 <= chance <= most:
            raise BadInputError(f"{option} is {chance}; it must be a chance from 0 to {most}")
    loaded = load_scenario(scenario)
    if loaded.target.motion is None:
        raise refuse(
            scenario, "target.motion", None, '"loop" or "escape" for the simulated target to move by'
        )
    budget_s, detector = None if episodes else budget_s or DEFAULT_BUDGET_S, Detector(missed, false_chance)
    tuning = Tuning(macro_actions=not no_macro_actions, turns=turns)
    trials = [
        Trial(loaded, assume, budget_s, episodes, detector, seed=seed + run, tuning=tuning)
        for run in range(runs)
    ]
    if assume == "learned":
        from tools.sim.apprentice import fly_learning  # SciPy is slow to import

        flown = list(
            track(fly_learning(trials, model), "Flying", runs, console=Console(stderr=True), transient=True)
        )
    else:
        flown = run_batch("Flying", fly, trials, Run)
    print_result(summarise(flown), as_json)
