"""The figures of a set of runs."""

import statistics
from collections.abc import Sequence

import numpy as np

from service.geometry import Array
from tools.bench.trial import Verdict


def summarise(verdicts: Sequence[Verdict]) -> dict[str, object]:
    times_s = [each.mission_s for each in verdicts if each.mission_s is not None]
    summary: dict[str, object] = {
        "runs": len(verdicts),
        "successes": sum(each.failure is None for each in verdicts),
        "contacts": sum(each.contact is not None for each in verdicts),
        "landed": sum(each.landed for each in verdicts),
        "unsafe": sum(bool(each.hazards) for each in verdicts),
        "mean_mission_s": statistics.fmean(times_s) if times_s else None,
        "position_rmse_m": _rms([each.fixed_errors_m for each in verdicts]),
        "whole_flight_rmse_m": _rms([each.errors_m for each in verdicts]),
        "missed_deadlines": sum(each.missed_deadlines for each in verdicts),
        "false_sightings": sum(each.false_sightings for each in verdicts),
        "hardest_touchdown_mps": max(each.touchdown_mps for each in verdicts),
    }
    for key in ("control_late_p99_ms", "peak_rss_mb"):
        if values := [value for each in verdicts if (value := getattr(each, key)) is not None]:
            summary[key] = max(values)
    return summary | {
        "failures": [f"seed {each.seed}: {each.failure}" for each in verdicts if each.failure],
        "hazards": [f"seed {each.seed}: {hazard}" for each in verdicts for hazard in each.hazards],
    }


def _rms(parts: list[Array]) -> float | None:
    errors = np.concatenate(parts)
    return float(np.sqrt(np.mean(errors**2))) if errors.size else None
