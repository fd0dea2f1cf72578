"""Height learning: on a blimp whose dynamics change, and on the bench with a payload added in flight."""

from collections.abc import Iterable
from itertools import product
from statistics import fmean, median
from typing import get_args

from service.flight import TICK_S
from tools.batch import run_batch
from tools.bench.trial import Firmware
from tools.benchmarks import _blimp, _height_bench
from tools.benchmarks._blimp import Run
from tools.benchmarks._height_bench import BEFORE, END_S, JUST_AFTER, RECOVERED, Flown, rms

_BLIMP_WINDOWS_S = {"before": (40, 60), "after": (65, 120)}
_LOOPS = ("learned", "pid")


def run(full: bool) -> dict[str, object]:
    blimps = list(product(_blimp.CONTROLLERS, range(1, 33 if full else 9)))
    flights = list(product(get_args(Firmware), _LOOPS, range(1, 9 if full else 2)))
    runs = run_batch("blimp", _blimp.fly, blimps, Run, resume=full)
    flown = run_batch("bench", _height_bench.fly, flights, Flown, resume=full)
    return blimp_figures(zip(blimps, runs, strict=True)) | bench_figures(zip(flights, flown, strict=True))


def blimp_figures(results: Iterable[tuple[tuple[str, int], Run]]) -> dict[str, object]:
    """Medians over the seeds."""
    by_name: dict[str, list[Run]] = {}
    for (name, _), each in results:
        by_name.setdefault(name, []).append(each)
    figures = {}
    for name, runs in by_name.items():
        figures[f"{name}_settle_s"] = median(each.settle_s for each in runs)
        for when, window_s in _BLIMP_WINDOWS_S.items():
            heights_m = (_blimp.rms(each.height_errors_m, *window_s) for each in runs)
            figures[f"{name}_height_{when}_m"] = median(heights_m)
            if runs[0].prediction_errors_mps:
                errors_mps = (_blimp.rms(each.prediction_errors_mps, *window_s) for each in runs)
                figures[f"{name}_prediction_{when}_mps"] = median(errors_mps)
    return {
        "settle_s": figures.pop("learner_settle_s"),
        "prediction_ratio": figures["learner_prediction_after_mps"]
        / figures["all_data_prediction_after_mps"],
        "worst_settle_s": max(each.settle_s for each in by_name["learner"]),
        "worst_height_after_m": max(
            _blimp.rms(each.height_errors_m, *_BLIMP_WINDOWS_S["after"]) for each in by_name["learner"]
        ),
        **figures,
    }


def bench_figures(results: Iterable[tuple[tuple[Firmware, str, int], Flown]]) -> dict[str, object]:
    """Errors are pooled over the seeds."""
    groups: dict[tuple[Firmware, str], list[Flown]] = {}
    for (firmware, loop, _), each in results:
        groups.setdefault((firmware, loop), []).append(each)
    px4 = [each for (firmware, _), flights in groups.items() if firmware == "px4" for each in flights]

    def error_mps(model: str, window_s: tuple[int, int], flights: list[Flown] = px4) -> float:
        return rms([error for each in flights for error in each.predictions_mps[model]], window_s)

    def recovery(model: str, flights: list[Flown] = px4) -> float:
        return error_mps(model, RECOVERED, flights) / error_mps(model, BEFORE, flights)

    figures: dict[str, object] = {
        "limit_breaches": sum(each.breaches for flights in groups.values() for each in flights),
        "px4_recovery_ratio": recovery("airframe"),
        "px4_worst_recovery_ratio": max(recovery("airframe", [each]) for each in px4),
        "px4_all_data_recovery_ratio": recovery("all_data"),
        "px4_climb_command_recovery_ratio": recovery("response"),
        "px4_prediction_before_mps": error_mps("airframe", BEFORE),
        "px4_prediction_just_after_mps": error_mps("airframe", JUST_AFTER),
        "px4_prediction_recovered_mps": error_mps("airframe", RECOVERED),
        "px4_hover_thrust_worst_error": max(abs(each.hover_thrust_error or 1.0) for each in px4),
    }
    for (firmware, loop), flights in groups.items():
        name, heights_m = f"{firmware}_{loop}", [error for each in flights for error in each.heights_m]
        settled_m = [(at_s, error_m) for at_s, error_m in heights_m if at_s % 2 > 1]
        climbs_m = [each.learned_climb_m for each in flights if each.learned_climb_m]
        figures |= {
            f"{name}_height_m": rms(heights_m, (BEFORE[0], END_S)),
            f"{name}_settled_height_m": rms(settled_m, (BEFORE[0], END_S)),
            f"{name}_true_step_m": fmean(step_m for each in flights for step_m in each.steps_m),
            f"{name}_learnt_step_m": fmean(climbs_m) if climbs_m else None,
        }
        if loop == "learned":
            figures[f"{name}_share"] = fmean(each.learned_ticks for each in flights) * TICK_S / END_S
    return figures
