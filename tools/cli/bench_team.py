"""`tiercel bench --drones N`"""

import math
from collections.abc import Sequence
from pathlib import Path

import click

from service.errors import BadInputError
from service.scenario import Scenario
from service.team.roster import Roster, load_roster
from tools.batch import run_batch
from tools.bench.attendant import Progress
from tools.bench.picture import draw_flight
from tools.bench.realtime import BenchError
from tools.bench.team_flight import fly_team_lockstep, fly_team_realtime
from tools.bench.team_judge import TeamVerdict, summarise_team
from tools.bench.team_trial import DEFAULT_LOSS, TeamTrial, check_starts, side_by_side
from tools.bench.trial import Trial


def team_of(hall: Scenario, drones: int | None, file: Path | None) -> Roster | None:
    if file is None:
        return side_by_side(hall, drones) if drones and drones > 1 else None
    roster = load_roster(file)
    if drones not in (None, len(roster.members)):
        raise BadInputError(
            f"--drones is {drones}; it must be left out, or {len(roster.members)} as in {file}"
        )
    check_starts(roster, hall, str(file))
    return roster


def bench_team(
    trials: Sequence[Trial],
    roster: Roster,
    loss: float | None,
    faults: Sequence[str],
    realtime: bool,
    picture: Path | None,
) -> dict[str, object]:
    if loss is not None and math.isnan(loss):
        raise BadInputError("--loss is nan; it must be from 0 to 1")
    teams = [TeamTrial(trial, roster, DEFAULT_LOSS if loss is None else loss) for trial in trials]
    for text in faults:
        teams = [team.with_fault(text, realtime) for team in teams]
    if realtime or len(teams) == 1:
        verdicts = [_watch(team, realtime) for team in teams]
    else:
        verdicts = run_batch("team flights", fly_team_lockstep, teams, TeamVerdict)
    if picture:
        _draw(trials[0].scenario, next((each for each in verdicts if each.failure), verdicts[0]), picture)
    return summarise_team(verdicts)


def _watch(team: TeamTrial, realtime: bool) -> TeamVerdict:
    phases: dict[str, str] = {}
    pages: set[str | None] = {None}

    def show(name: str, state: Progress) -> None:
        if state.live_page not in pages:
            pages.add(state.live_page)
            click.echo(f"Watch {name} at {state.live_page}", err=True)
        if phases.get(name) != state.phase:
            phases[name] = state.phase
            click.echo(f"{state.time_s:6.1f} s  {name}  {state.phase}", err=True)

    try:
        return (fly_team_realtime if realtime else fly_team_lockstep)(team, show)
    except BenchError as error:
        raise click.ClickException(str(error)) from None


def _draw(hall: Scenario, verdict: TeamVerdict, path: Path) -> None:
    first, *others = (each.traces for each in verdict.drones.values())
    outcome = verdict.failure or f"every target found in {verdict.search_s:.1f} s"
    title = f"{len(verdict.drones)} drones, seed {verdict.seed}: {outcome}"
    teammates_m = [each.true_m for each in others]
    draw_flight(
        hall, path, first.true_m, first.estimated_m, first.target_m, first.sightings_m, title, teammates_m
    )
    click.echo(f"The flight is drawn in {path}", err=True)
