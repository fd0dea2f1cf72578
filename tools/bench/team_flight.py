"""Several daemons in one world: in lockstep with a radio in memory, or as processes over real Zenoh."""

import contextlib
import socket
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from msgspec import structs

from service.flight import TICK_S
from service.orders import Status
from service.team.extra import require
from service.team.roster import Roster
from tools.bench.attendant import POLL_S, Attendant, Progress
from tools.bench.installation import CERTIFICATES
from tools.bench.lockstep import Lockstep
from tools.bench.realtime import Realtime
from tools.bench.team_judge import TeamJudge, TeamVerdict
from tools.bench.team_trial import TeamTrial
from tools.bench.world import World

Show = Callable[[str, Progress], None]  # given the drone's name

_DELAYS_S = 0.005, 0.4
_REPEATED = 0.05  # the share of packets that arrive twice
_CLOCKS_S = 100.0, 100_000.0
# In real time, one machine is every drone's companion and draws all their frames too.
_FRONT_RATE_HZ = 15
_PLANNER = {"ponder_s": 0.05}
_HELPERS_START_S = 2.0  # each daemon's child processes are busy importing


class TeamLockstep:
    def __init__(self, team: TeamTrial) -> None:
        self._team, self._rng = team, np.random.default_rng([team.trial.seed, 3])
        self.outages = list(team.outages)
        self.drones: list[Lockstep] = []
        for trial in team.members():
            commons = self.drones[0].world.commons if self.drones else None
            drone = Lockstep(trial, commons, round(self._rng.uniform(*_CLOCKS_S), 2))
            drone.transmit = partial(self._carry, trial.member)
            self.drones.append(drone)

    @property
    def now_s(self) -> float:
        return self.drones[0].now_s

    def tick(self) -> None:
        for drone in self.drones:
            drone.tick()

    def close(self) -> None:
        for drone in self.drones:
            drone.close()

    def _carry(self, sender: int, packet: bytes) -> None:
        down = {each.member for each in self.outages if 0 <= self.now_s - each.from_s < each.lasts_s}
        for member, drone in enumerate(self.drones):
            if member != sender and not down & {sender, member} and self._rng.random() >= self._team.loss:
                for _ in range(2 if self._rng.random() < _REPEATED else 1):
                    drone.later(self._rng.uniform(*_DELAYS_S), partial(drone.receive, packet))


def fly_team_lockstep(team: TeamTrial, show: Show | None = None) -> TeamVerdict:
    bench, judge = TeamLockstep(team), TeamJudge(team)
    attendants = _attendants(team, bench.drones, show)
    with contextlib.closing(bench):
        while not all(each.finished for each in attendants):
            for _ in range(round(POLL_S / TICK_S)):
                bench.tick()
            statuses = [drone.flight.status() if drone.answers else None for drone in bench.drones]
            judge.hear(statuses, bench.now_s)
            for drone, attendant, status in zip(bench.drones, attendants, statuses, strict=True):
                if (order := attendant.review(status)) and drone.answers:
                    drone.flight.obey(order)
        return _verdict(judge, attendants, [drone.world for drone in bench.drones])


def fly_team_realtime(team: TeamTrial, show: Show | None = None) -> TeamVerdict:
    with realtime_team(team) as drones:
        judge, attendants = TeamJudge(team), _attendants(team, drones, show)
        while not all(each.finished for each in attendants):
            time.sleep(POLL_S)
            statuses: list[Status | None] = [drone.status() for drone in drones]
            judge.hear(statuses, drones[0].now_s)
            for drone, attendant, status in zip(drones, attendants, statuses, strict=True):
                with drone.world_lock:
                    order = attendant.review(status)
                if order and drone.status():
                    drone.ask(order)
        for drone in drones:
            drone.freeze()
        for drone, trial in zip(drones, team.members(), strict=True):
            if trial.log:
                drone.keep_log(trial.log)
        return _verdict(judge, attendants, [drone.world for drone in drones])


@contextlib.contextmanager
def realtime_team(team: TeamTrial) -> Iterator[list[Realtime]]:
    with contextlib.ExitStack() as running:
        yield _boot(replace(team, roster=_on_loopback(team.roster)), running)


def _boot(team: TeamTrial, running: contextlib.ExitStack) -> list[Realtime]:
    require("zenoh", "cryptography")
    from service.team.certificates import issue

    root = running.enter_context(tempfile.TemporaryDirectory(prefix="tiercel-", ignore_cleanup_errors=True))
    drones: list[Realtime] = []
    for trial, (name, files) in zip(team.members(), issue(team.roster).items(), strict=True):
        folder = Path(root) / name
        (folder / CERTIFICATES).mkdir(parents=True)
        for file_name, data in files.items():
            (folder / CERTIFICATES / file_name).write_bytes(data)
        commons = drones[0].world.commons if drones else None
        settings: dict[str, dict[str, object]] = {"planner": {**_PLANNER}, **trial.settings}
        drones.append(running.enter_context(Realtime(replace(trial, settings=settings), folder, commons)))
        time.sleep(_HELPERS_START_S)
    zero_s = time.monotonic()
    for drone in drones:
        drone.world.shutters["front"].rate_hz = _FRONT_RATE_HZ
        drone.begin(zero_s)
    return drones


def _on_loopback(roster: Roster) -> Roster:
    """Whatever the team file says, so that a bench never calls a real drone."""
    with contextlib.ExitStack() as probes:
        servers = [probes.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in roster.members]
        members = tuple(
            structs.replace(member, address=f"127.0.0.1:{server.getsockname()[1]}")
            for member, server in zip(roster.members, servers, strict=True)
        )
    return structs.replace(roster, members=members)


def _attendants(team: TeamTrial, drones: Sequence[Lockstep | Realtime], show: Show | None) -> list[Attendant]:
    return [
        Attendant(trial, drone, partial(show, name) if show else None)
        for trial, drone, name in zip(team.members(), drones, team.roster.names, strict=True)
    ]


def _verdict(judge: TeamJudge, attendants: Sequence[Attendant], worlds: Sequence[World]) -> TeamVerdict:
    taken_off_s = min(filter(None, (world.judge.taken_off_s for world in worlds)), default=None)
    return judge.verdict([each.verdict() for each in attendants], taken_off_s)
