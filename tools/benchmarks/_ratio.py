"""The ratio of two paired means."""

import math

import numpy as np
from numpy.typing import ArrayLike


def ratio_of_totals(pairs: ArrayLike) -> tuple[float, float | None]:
    """With its standard error. Each row, of ours and theirs, is one independent sample."""
    ours, theirs = np.asarray(pairs, float).T
    value = float(ours.sum() / theirs.sum())
    if len(ours) < 2:
        return value, None
    return value, float((ours - value * theirs).std(ddof=1) / math.sqrt(len(ours)) / theirs.mean())


def paired_ratio(name: str, ours: ArrayLike, theirs: ArrayLike) -> dict[str, object]:
    ratio, error = ratio_of_totals(np.column_stack((ours, theirs)))
    return {name: ratio, f"{name}_standard_error": error}


def standard_error(values: ArrayLike) -> float:
    return float(np.std(np.asarray(values), ddof=1) / math.sqrt(np.size(values)))
