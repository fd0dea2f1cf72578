"""Teams of 1 to 8 seek five targets on an 8 x 16 grid: SPATS against RSI, with no travel."""

import functools
import itertools
import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from service.geometry import Array
from service.team.spats import Looks, Spats
from tools.batch import run_batch
from tools.benchmarks._rsi import Rsi

SHAPE = (8, 16)
TARGETS = 5
AMPLITUDE, AMPLITUDE_SIGMA = 16.0, 2.0  # in units of the noise
TEAMS = (1, 2, 4, 8)
TRIALS = 200
MOST_LOOKS = 192
SETTLED_LOOKS = 25  # a trial that is right for this many in a row stays so
_FIRST_SEED = 1001
_RESAMPLES = 1000


@dataclass(frozen=True)
class Trial:
    method: str
    team_size: int
    seed: int


@dataclass(frozen=True)
class Score:
    recovered: list[bool]  # after 0 to MOST_LOOKS of the team's looks
    decisions: int
    deciding_s: float


@functools.cache
def rectangles(shape: tuple[int, int]) -> Looks:
    """Every one, weighted so that each look has the same power."""
    spans = [
        [[low <= i < high for i in range(side)] for low, high in itertools.combinations(range(side + 1), 2)]
        for side in shape
    ]
    masks = np.kron(np.array(spans[0], float), np.array(spans[1], float))
    return Looks(masks / np.sqrt(masks.sum(axis=1, keepdims=True)), shape)


def is_recovered(estimate: Array, truth: Array) -> bool:
    return np.array_equal(estimate.round() > estimate.max() / 2, truth > 0)


def play(trial: Trial) -> Score:
    """Agents take turns. Each decides while the looks of all its teammates are still under way."""
    looks, size, rng = rectangles(SHAPE), trial.team_size, np.random.default_rng(trial.seed)
    truth = np.zeros(looks.cells)
    truth[rng.choice(looks.cells, TARGETS, replace=False)] = rng.normal(AMPLITUDE, AMPLITUDE_SIGMA, TARGETS)
    signals = looks.weights @ truth
    agents: list[Spats | Rsi] = [Spats(looks, 1.0, size, stream) for stream in rng.spawn(size)]
    if trial.method == "rsi":
        agents = [Rsi(looks, AMPLITUDE, TARGETS)]  # they would all be in the same state
    results: list[tuple[int, float, int]] = []
    recovered: list[bool] = []
    began_s = time.process_time()
    while len(recovered) <= MOST_LOOKS and recovered[-SETTLED_LOOKS:] != [True] * SETTLED_LOOKS:
        known = len(results) - size + 1
        if known > 0:
            for agent in agents:
                agent.add(known, *results[known - 1])
        choice = agents[len(results) % len(agents)].choose()
        results.append((choice.look, rng.normal(signals[choice.look]), choice.block_length))
        if known >= 0:
            recovered.append(is_recovered(choice.estimate, truth))
    recovered += [True] * (MOST_LOOKS + 1 - len(recovered))
    return Score(recovered, len(results), time.process_time() - began_s)


def looks_needed(recovered: NDArray[np.bool_], share: float) -> int | None:
    """The fewest after which this share of the trials (rows) is right. None if that never happens."""
    enough = np.flatnonzero(recovered.mean(axis=0) >= share)
    return int(enough[0]) if len(enough) else None


def run(full: bool) -> dict[str, object]:
    count = TRIALS  # fewer leave the 90% point too uncertain, so `full` only makes the run resumable
    groups = list(itertools.product(("spats", "rsi"), TEAMS))
    trials = [Trial(*group, _FIRST_SEED + index) for group in groups for index in range(count)]
    played = iter(run_batch("Searching", play, trials, Score, resume=full))
    scores = {group: [next(played) for _ in range(count)] for group in groups}
    # Row 0 is the trials as played. The others are bootstrap resamples, the same for every group.
    draws = np.vstack([np.arange(count), np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))])
    result: dict[str, object] = {"trials": count, "most_looks": MOST_LOOKS}
    needs = {}
    for (method, size), group in scores.items():
        prefix, recovered = "rsi_" * (method == "rsi"), np.array([score.recovered for score in group])
        needs[size] = np.array([looks_needed(recovered[draw], 0.9) for draw in draws], float)
        result |= _with_error(f"{prefix}looks_{size}", needs[size])
        result[f"{prefix}median_looks_{size}"] = looks_needed(recovered, 0.5)
        result[f"{prefix}recovered_{size}"] = float(recovered[:, -1].mean())
        if method == "spats" and size > 1:
            result |= _with_error(f"speedup_{size}", size * needs[1] / needs[size])
    ours = [score for size in TEAMS for score in scores["spats", size]]
    return result | {
        "ms_per_decision": 1e3 * sum(s.deciding_s for s in ours) / sum(s.decisions for s in ours)
    }


def _with_error(name: str, values: Array) -> dict[str, float | None]:
    """A figure that was not reached within MOST_LOOKS is None, and so is an error that rests on one."""
    figures = {name: values[0], f"{name}_standard_error": values[1:].std()}
    return {key: None if np.isnan(value) else float(value) for key, value in figures.items()}
