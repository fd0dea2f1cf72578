"""Fits a model to a batch of tracks, choosing its settings by cross-validation within them."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace
from rich import progress
from rich.console import Console

from service.learning.motion_model import MOST_TRACKS, MotionModel, Settings, Track, tracks_of
from service.learning.tracks import GAP_S, LONGEST_S, Array
from tools.learn.windows import POINT_S, Windows, is_long

FOLDS = 3
LEAST_TO_TUNE = 6  # tracks long enough for a window
_MOST_TO_TUNE = 150
_MOST_WINDOWS = 300  # in a fold
_STRAIGHT_SHARES = (0.0, 0.2, 0.4, 0.6, 0.8, 0.9)


def pieces_of(track: Track) -> list[Track]:
    """Split as the daemon splits its sightings, unless this track was sampled too slowly for that."""
    if track.times_s[-1] == track.times_s[0]:
        return []
    interval_s = float(np.median(np.diff(track.times_s)))
    rows = np.column_stack([track.times_s, track.positions_m]).tolist()
    pieces = tracks_of(rows, track.id, max(GAP_S, 2.5 * interval_s), max(LONGEST_S, 30 * interval_s), 1e-3)
    return [track] if len(pieces) == 1 and len(pieces[0].times_s) == len(rows) else pieces


def latest_pieces(tracks: Sequence[Track], most: int = MOST_TRACKS) -> list[Track]:
    pieces = (piece for track in reversed(tracks) for piece in reversed(pieces_of(track)))
    return list(itertools.islice(pieces, most))[::-1]


def unlearned(model: MotionModel, pieces: Sequence[Track]) -> list[Track]:
    """Without the flights that it learned from in the air, where the daemon cut them into other pieces."""
    record = model.to_record()
    sources = {name.partition("@")[0] for name in (*model.samples_by_track, *record.forgotten)}
    return [piece for piece in pieces if piece.id.partition("@")[0] not in sources]


def train(model: MotionModel, pieces: Iterable[Track], sweeps: int = 5) -> int:
    """Returns how many of the pieces were new to it."""
    added = sum(model.add_samples(piece.id, model.samples_of(piece), revisits=0) for piece in pieces)
    if added:
        model.sweep(sweeps)
    return added


def tuned(tracks: Sequence[Track], flying: Settings) -> Settings:
    """The settings that forecast these tracks best when each fold is held out. `flying` is the daemon's."""
    pieces = latest_pieces(tracks, _MOST_TO_TUNE)
    candidates = list(_field_candidates(pieces, flying))
    long = [piece for piece in pieces if is_long(piece)]
    if len(long) < LEAST_TO_TUNE:
        return candidates[0]
    # Folds are stretches of time: companions walk alike, and must not vouch for each other.
    folds = [long[index * len(long) // FOLDS : (index + 1) * len(long) // FOLDS] for index in range(FOLDS)]
    trials = list(itertools.product(candidates, folds))
    gains_m: dict[Settings, list[Array]] = {}
    for settings, held_out in progress.track(trials, "Tuning", console=Console(stderr=True), transient=True):
        model = MotionModel((0, 0), (0, 0), settings)
        train(model, (piece for piece in pieces if piece not in held_out), sweeps=1)
        for variant, gain_m in _forecast_gains(model, Windows(held_out, _MOST_WINDOWS)):
            gains_m.setdefault(variant, []).append(gain_m)
    return max(gains_m, key=lambda settings: _assured(np.concatenate(gains_m[settings])))


def _assured(gains_m: Array) -> float:
    """The mean less its standard error, so that few tracks do not buy a bold choice."""
    return float(gains_m.mean() - gains_m.std(ddof=1) / np.sqrt(len(gains_m)))


def _field_candidates(pieces: Sequence[Track], flying: Settings) -> Iterator[Settings]:
    """Scaled to the tracks' speed where that is outside a robot's or a walker's."""
    lengths_s = [piece.times_s[-1] - piece.times_s[0] for piece in pieces] or [LONGEST_S]
    step_s = min(POINT_S, float(np.median(lengths_s)) / 8)
    speeds_mps = np.concatenate([[], *(np.hypot(*p.samples(step_s, 0).velocities_mps.T) for p in pieces)])
    speed_mps = float(np.clip(np.quantile(speeds_mps, 0.75) if len(speeds_mps) else 0.0, 0.01, 1e3))
    scale = speed_mps / min(max(speed_mps, 0.4), 1.5)
    finest_m = max(flying.length_m, 2.5 * step_s * speed_mps)
    for length_m, residual_mps in itertools.product((finest_m, 2.2 * finest_m), (0.12, 0.25)):
        yield replace(
            flying,
            length_m=length_m,
            cell_m=length_m / 2,
            speed_mps=max(flying.speed_mps * scale, 0.6 * speed_mps),
            step_s=step_s,
            noise_mps=flying.noise_mps * scale,
            residual_mps=residual_mps * scale,
            steady_mps=flying.steady_mps * scale,
        )


def _forecast_gains(model: MotionModel, windows: Windows) -> Iterator[tuple[Settings, Array]]:
    """For each way to forecast from this model, what each track gains over constant velocity."""
    probabilities = np.array([model.probabilities(track) for track in windows.seen])
    _, owners = np.unique([track.id for track in windows.seen], return_inverse=True)
    plain_m = windows.errors_m(windows.straight()).mean(axis=1)
    base = model.settings
    for recent_s, residual_s, steadiness in itertools.product((0.4, 0.8, 1.2, 2.0), (1.5, 5.0), (0.25, 2.0)):
        settings = replace(
            base, recent_s=recent_s, residual_s=residual_s, steady_mps=steadiness * base.steady_mps
        )
        bent_m, straight_m = windows.forecasts(model, probabilities, settings), windows.straight(recent_s)
        for share in _STRAIGHT_SHARES:
            errors_m = windows.errors_m(bent_m + share * (straight_m - bent_m)).mean(axis=1)
            yield (
                replace(settings, straight_share=share),
                np.bincount(owners, plain_m - errors_m).astype(float),
            )
