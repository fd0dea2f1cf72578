"""Checks on the arguments of the planner's API. Each returns the value in its plain Python type."""

import reprlib
from numbers import Integral, Real

import numpy as np

from service.errors import BadInputError


def refuse(name: str, found: object, allowed: str) -> BadInputError:
    return BadInputError(f"planner: {name} is {reprlib.repr(found)}; it must be {allowed}")


def _is_within(value: object, low: float, high: float) -> bool:
    return isinstance(value, Real) and not (value < low) and value <= high


def number(name: str, value: float, low: float, high: float) -> float:
    if not _is_within(value, low, high):
        raise refuse(name, value, f"a number from {low:g} to {high:g}")
    return float(value)


def whole_number(name: str, value: int, low: int, high: int) -> int:
    if not (isinstance(value, Integral) and _is_within(value, low, high)):
        raise refuse(name, value, f"a whole number from {low} to {high}")
    return int(value)


def vector(name: str, values: object, length: int, low: float, high: float) -> tuple[float, ...]:
    items = values.tolist() if isinstance(values, np.ndarray) else values
    if not (
        isinstance(items, tuple | list)
        and len(items) == length
        and all(_is_within(item, low, high) for item in items)
    ):
        raise refuse(name, values, f"{length} numbers, each from {low:g} to {high:g}")
    return tuple(map(float, items))
