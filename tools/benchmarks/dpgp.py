"""One camera learns three velocity fields: the view choice that flies, against three simpler ones."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from service.learning.motion_model import MotionModel, Settings
from service.learning.tracks import Array, Samples
from service.learning.view_choice import Particles, choose_view
from tools.batch import run_batch
from tools.benchmarks._field_particles import Belief
from tools.benchmarks._ratio import paired_ratio, standard_error
from tools.benchmarks._three_fields import GRID, HIGH, LOW, STEP_S, ZOOMS, World, scoring_tracks

STEPS = 300
SCORED_STEPS = (50, 100, STEPS)
LEAST_TRACKS = 3  # of a pattern that counts as found
# These targets keep to their fields exactly, so they have no residual and no pace of their own.
SETTINGS = Settings(length_m=1.5, cell_m=0.2, speed_mps=10.0, residual_mps=0.0, pace_spread=0.0)
_FIRST_SEED = 1001  # the model is tuned on lower ones
_PREFIXES = {
    "kl": "",
    "mutual_information": "mutual_information_",
    "nearest": "nearest_",
    "random": "random_",
}


@dataclass(frozen=True)
class Game:
    policy: str
    seed: int
    steps: int = STEPS


@dataclass(frozen=True)
class Score:
    errors: list[float]  # at the SCORED_STEPS
    patterns: int
    ms_per_step: float


def field_error(model: MotionModel) -> float:
    """The mean over fixed tracks of each pattern's RMS error in velocity, weighted by its probability."""
    fields, errors = [*(pattern.field for pattern in model.patterns), model.prior], []
    for points, truth in scoring_tracks():
        weights = model.probabilities(Samples(np.zeros(len(points)), points, truth, np.ones(len(points))))
        misses = np.array([field.predict(points)[0] - truth for field in fields])
        errors.append(weights @ np.sqrt((misses**2).sum(axis=2).mean(axis=1)))
    return float(np.mean(errors))


def aim(
    policy: str, targets: Sequence[Particles], last: Array, rng: np.random.Generator
) -> tuple[Array, int]:
    """The view's centre and zoom."""
    if policy == "random":
        return LOW + GRID * rng.integers(((HIGH - LOW) / GRID).round() + 1), int(rng.integers(len(ZOOMS)))
    if policy == "nearest":
        means = np.array([target.positions_m.mean(axis=0) for target in targets])
        nearest = means[np.hypot(*(means - last).T).argmin()].clip(LOW, HIGH)
        return LOW + GRID * ((nearest - LOW) / GRID).round(), len(ZOOMS) - 1
    if policy == "mutual_information":
        targets = [Particles(target.positions_m) for target in targets]
    view = choose_view(targets, ZOOMS, low_m=LOW, high_m=HIGH, grid_m=GRID)
    return view.center_m, view.zoom


def play(game: Game) -> Score:
    world, model, rng = (
        World(game.seed),
        MotionModel(LOW, HIGH, SETTINGS),
        np.random.default_rng([game.seed, 2]),
    )
    beliefs: dict[str, Belief] = {}
    center, errors, spent_s = (LOW + HIGH) / 2, [], 0.0
    for step in range(1, game.steps + 1):
        began_s = time.process_time()
        for target in world.targets:
            if target.id not in beliefs:
                beliefs[target.id] = Belief(model, target.path[0], rng)
        center, zoom = aim(game.policy, [belief.advance() for belief in beliefs.values()], center, rng)
        world.step()
        readings = world.look(center, ZOOMS[zoom])
        for name, belief in beliefs.items():
            if name in readings:
                belief.seen(step * STEP_S, *readings[name], ZOOMS[zoom])
            else:
                belief.missed(center, ZOOMS[zoom])
        world.replace_leavers()
        for name in sorted(beliefs.keys() - {target.id for target in world.targets}):
            model.add_samples(name, beliefs.pop(name).samples)
        spent_s += time.process_time() - began_s
        if step in SCORED_STEPS:
            errors.append(field_error(model))
    found = sum(pattern.track_count >= LEAST_TRACKS for pattern in model.patterns)
    return Score(errors, found, 1e3 * spent_s / game.steps)


def run(full: bool) -> dict[str, object]:
    count = 48 if full else 24
    games = [Game(policy, _FIRST_SEED + index) for policy in _PREFIXES for index in range(count)]
    played = iter(run_batch("Learning fields", play, games, Score, resume=full))
    scores = {policy: [next(played) for _ in range(count)] for policy in _PREFIXES}
    finals = {policy: [score.errors[-1] for score in scores[policy]] for policy in _PREFIXES}
    result: dict[str, object] = {"runs": count, "steps": STEPS}
    for policy, prefix in _PREFIXES.items():
        result[f"{prefix}error"] = statistics.fmean(finals[policy])
        result[f"{prefix}error_standard_error"] = standard_error(finals[policy])
        for index, step in enumerate(SCORED_STEPS[:-1]):
            result[f"{prefix}error_step_{step}"] = statistics.fmean(s.errors[index] for s in scores[policy])
        if prefix:
            result |= paired_ratio(f"{prefix}ratio", finals[policy], finals["kl"])
    found = [score.patterns for score in scores["kl"]]
    return result | {
        "error_before_data": field_error(MotionModel(LOW, HIGH, SETTINGS)),
        "patterns": statistics.median_low(found),
        "runs_with_three_patterns": found.count(3),
        "ms_per_step": statistics.fmean(score.ms_per_step for score in scores["kl"]),
    }
