"""Two cameras learn the three fields from eight targets: by lossy messages, centrally, or one target each."""

import itertools
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from service.learning.view_choice import View
from service.team.agreement import Agreement, Heard
from tools.batch import run_batch
from tools.benchmarks._ratio import ratio_of_totals
from tools.benchmarks._team_camera import Knowledge, Look, Prospects, Reach
from tools.benchmarks._three_fields import HIGH, LOW, ZOOMS, World
from tools.benchmarks.dpgp import STEPS, field_error

TARGETS = 8
LOSS = 0.3  # of messages
ROUNDS = 3  # of choosing in each step, with one message from each camera after each
REACHES = {
    "free": (Reach(LOW, HIGH), Reach(LOW, HIGH)),
    "limited": (Reach(LOW, np.array([2.2, HIGH[1]])), Reach(np.array([1.8, LOW[1]]), HIGH)),
}
POLICIES = ("decentralised", "centralised", "fixed")
_MOST_TURNS = 20
_FIRST_SEED = 1001


@dataclass(frozen=True)
class Game:
    policy: str
    reach: str
    seed: int
    steps: int = STEPS
    loss: float = LOSS


@dataclass(frozen=True)
class Score:
    error: float  # the mean over the team's models
    ms_per_step: float


class Centralised:
    """One mind has every look at once. Cameras choose in turn, until none can do better."""

    def __init__(self, game: Game) -> None:
        self.reaches = REACHES[game.reach]
        self.minds = [Knowledge(len(self.reaches), np.random.default_rng([game.seed, 2]))]

    def aim(self, prospects: Sequence[Prospects]) -> list[View]:
        (ahead,), count = prospects, len(self.reaches)
        views: dict[int, View] = {}
        got, settled = np.zeros((count, len(ahead.positions))), 0
        for camera in list(range(count)) * _MOST_TURNS:
            # A particle counts once, at the better zoom. So each change raises the team's total.
            others = np.delete(got, camera, axis=0).max(axis=0)
            view = ahead.view(self.reaches[camera], (ahead.values - others).clip(0))
            if camera not in views or view.value > (got[camera] - others).clip(0).sum() + 1e-9:
                views[camera], got[camera], settled = view, ahead.values[view.zoom] * view.covered, 0
            settled += 1
            if settled == count:
                break
        return list(views.values())

    def deliver(self, looks: Sequence[Look]) -> list[list[Look]]:
        return [list(looks)]


class Fixed(Centralised):
    """The same mind, but a camera takes the best free target and keeps it for as long as it is in reach."""

    def __init__(self, game: Game) -> None:
        super().__init__(game)
        self._targets = [-1] * len(self.reaches)

    def aim(self, prospects: Sequence[Prospects]) -> list[View]:
        (ahead,), views = prospects, []
        for camera, reach in enumerate(self.reaches):
            view = ahead.view(reach, ahead.values_of([self._targets[camera]]))
            if not view.value:
                worths = ahead.table(reach).max(axis=0, initial=0)
                worths[np.isin(ahead.targets, self._targets)] = -1
                self._targets[camera] = ahead.targets[worths.argmax()]
                view = ahead.view(reach, ahead.values_of([self._targets[camera]]))
            views.append(view)
        return views


class Decentralised:
    """Each camera has its own mind. Only `_exchange` and `deliver` pass anything between them."""

    def __init__(self, game: Game) -> None:
        self.reaches, self._loss = REACHES[game.reach], game.loss
        cameras = range(len(self.reaches))
        self.minds = [Knowledge(len(cameras), np.random.default_rng([game.seed, 2, c])) for c in cameras]
        self._agreements = [Agreement(camera, TARGETS) for camera in cameras]
        self._link = np.random.default_rng([game.seed, 3])
        self._heard: list[dict[int, Heard]] = [{} for _ in cameras]
        self._logs: list[list[Look]] = [[] for _ in cameras]
        self._confirmed = dict.fromkeys(itertools.permutations(cameras, 2), 0)  # by sender and receiver

    def aim(self, prospects: Sequence[Prospects]) -> list[View]:
        tables = [ahead.table(reach) for ahead, reach in zip(prospects, self.reaches, strict=True)]
        for done in range(ROUNDS):
            if done:
                self._exchange()
            for camera, agreement in enumerate(self._agreements):
                agreement.update_views(prospects[camera].targets, tables[camera], self._heard[camera])
        return [
            ahead.view(reach, ahead.values_of(agreement.own or ahead.targets))
            for ahead, reach, agreement in zip(prospects, self.reaches, self._agreements, strict=True)
        ]

    def deliver(self, looks: Sequence[Look]) -> list[list[Look]]:
        """The step's last message also has the sender's unconfirmed looks, and confirms what it has heard."""
        for log, look in zip(self._logs, looks, strict=True):
            log.append(look)
        inboxes = [[look] for look in looks]
        for sender, receiver in self._exchange():
            inboxes[receiver] += self._logs[sender][self._confirmed[sender, receiver] :]
            self._confirmed[receiver, sender] = self.minds[sender].heard_steps[receiver]
        return inboxes

    def _exchange(self) -> list[tuple[int, int]]:
        """Sends everyone's bids, which takes the place of a second in flight. Gives the links that worked."""
        self._heard = [{c: Heard(h.bids, h.age_s + 1) for c, h in heard.items()} for heard in self._heard]
        links = [link for link in self._confirmed if self._link.random() >= self._loss]
        for sender, receiver in links:
            self._heard[receiver][sender] = Heard(self._agreements[sender].bids, 0.0)
        return links


def observe(game: Game) -> list[Knowledge]:
    world = World(game.seed, TARGETS)
    kinds: tuple[type[Centralised | Decentralised], ...] = Decentralised, Centralised, Fixed
    team = kinds[POLICIES.index(game.policy)](game)
    for step in range(1, game.steps + 1):
        entries = {target.id: target.path[0] for target in world.targets}
        views = team.aim([mind.advance(entries) for mind in team.minds])
        world.step()
        looks = [
            Look(camera, step, view.center_m, view.zoom, world.look(view.center_m, ZOOMS[view.zoom]))
            for camera, view in enumerate(views)
        ]
        world.replace_leavers()
        for mind, inbox in zip(team.minds, team.deliver(looks), strict=True):
            mind.absorb(inbox, [target.id for target in world.targets])
    return team.minds


def play(game: Game) -> Score:
    began_s = time.process_time()
    minds = observe(game)
    spent_ms = 1e3 * (time.process_time() - began_s)
    return Score(statistics.fmean(field_error(mind.model) for mind in minds), spent_ms / game.steps)


def run(full: bool) -> dict[str, object]:
    count = 32 if full else 14
    # Each reach has seeds of its own, so that all runs of a policy are independent.
    cases = list(enumerate((reach for _ in range(count) for reach in REACHES), _FIRST_SEED))
    games = [Game(policy, reach, seed) for seed, reach in cases for policy in POLICIES]
    scores = run_batch("Learning fields", play, games, Score, resume=full)
    errors = np.reshape([score.error for score in scores], (count, len(REACHES), len(POLICIES)))
    parts = {"": np.vstack(list(errors))} | {f"{name}_": errors[:, i] for i, name in enumerate(REACHES)}
    result: dict[str, object] = {"runs": len(cases), "steps": STEPS, "loss": LOSS}
    for prefix, part in parts.items():
        figures = {
            "error_ratio": ratio_of_totals(part[:, [0, 1]]),
            "error_ratio_to_fixed": ratio_of_totals(part[:, [0, 2]]),
        }
        for policy, column in zip(POLICIES, part.T, strict=True):
            figures[f"{policy}_error"] = ratio_of_totals([(error, 1) for error in column])
        for name, (value, error) in figures.items():
            result |= {prefix + name: value, f"{prefix}{name}_standard_error": error}
    team_ms = statistics.fmean(score.ms_per_step for score in scores[:: len(POLICIES)])
    return result | {"ms_per_camera_step": team_ms / len(REACHES["free"])}
