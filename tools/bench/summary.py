"""The figures of a set of runs."""

import statistics
from collections.abc import Sequence

import numpy as np

from service.geometry import Array
from tools.bench.trial import TargetVerdict, Verdict


def summarise(verdicts: Sequence[Verdict]) -> dict[str, object]:
    times_s = [each.mission_s for each in verdicts if each.mission_s is not None]
    firsts_s = [each.first_sighting_s for each in verdicts if each.first_sighting_s is not None]
    sighted, steps = map(sum, zip(*(each.sighted_steps for each in verdicts), strict=True))
    summary: dict[str, object] = {
        "runs": len(verdicts),
        "successes": sum(each.failure is None for each in verdicts),
        "contacts": sum(each.contact is not None for each in verdicts),
        "landed": sum(each.landed for each in verdicts),
        "unsafe": sum(bool(each.hazards) for each in verdicts),
        "mean_mission_s": statistics.fmean(times_s) if times_s else None,
        "mean_first_sighting_s": statistics.fmean(firsts_s) if firsts_s else None,
        "sighted_share": sighted / steps if steps else None,
        "position_rmse_m": _rms([each.fixed_errors_m for each in verdicts]),
        "whole_flight_rmse_m": _rms([each.errors_m for each in verdicts]),
        "missed_deadlines": sum(each.missed_deadlines for each in verdicts),
        "false_sightings": sum(each.false_sightings for each in verdicts),
        "hardest_touchdown_mps": max(each.touchdown_mps for each in verdicts),
    }
    for key in ("control_late_p99_ms", "peak_rss_mb"):
        if values := [value for each in verdicts if (value := getattr(each, key)) is not None]:
            summary[key] = max(values)
    if len(verdicts[0].targets) > 1:
        for runs in zip(*(each.targets for each in verdicts), strict=True):
            summary |= _target_figures(runs)
    return summary | {
        "failures": [f"seed {each.seed}: {each.failure}" for each in verdicts if each.failure],
        "hazards": [f"seed {each.seed}: {hazard}" for each in verdicts for hazard in each.hazards],
    }


def _target_figures(runs: Sequence[TargetVerdict]) -> dict[str, object]:
    tracked, steps = sum(len(each.belief_errors_m) for each in runs), sum(each.steps for each in runs)
    figures = {
        "fewest_sightings": min(each.sightings for each in runs),
        "tracked_share": tracked / steps if steps else None,
        "belief_rmse_m": _rms([np.array(each.belief_errors_m) for each in runs]),
        "belief_spread_m": _rms([np.array(each.belief_spreads_m) for each in runs]),
    }
    return {f"target_{runs[0].tag_id}_{key}": value for key, value in figures.items()}


def _rms(parts: list[Array]) -> float | None:
    errors = np.concatenate(parts)
    return float(np.sqrt(np.mean(errors**2))) if errors.size else None
