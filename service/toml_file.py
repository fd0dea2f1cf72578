"""Reads a TOML file into a typed structure, or says exactly what is wrong with it."""

import difflib
import math
import re
import reprlib
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from service.errors import BadInputError
from service.limited_read import read_at_most

MAX_FILE_MIB = 1
_MAX_DEPTH = 16  # nothing of ours nests deeper, so what does is refused for its shape

T = TypeVar("T")
KeyPath = tuple[str | int, ...]


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A TOML table in which a misspelt key is an error."""


def refuse(file: Path | str, key: str, found: object, allowed: str) -> BadInputError:
    shown = list(found) if isinstance(found, tuple) else found
    return BadInputError(f"{file}: {key} is {reprlib.repr(shown)}; it must be {allowed}")


def read_toml(path: Path, kind: type[T]) -> T:
    data = read_at_most(path, MAX_FILE_MIB)
    try:
        document = tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise BadInputError(f"{path}: is not UTF-8 text (byte {error.start}); save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"{path}: is not valid TOML: {error}") from None
    return convert(document, kind, path)


def convert(document: dict[str, Any], kind: type[T], source: Path | str) -> T:
    """Checks plain data against `kind`; `source` names it in the message."""
    _refuse_non_finite(document, (), source)
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as error:
        raise _explain(str(error), document, kind, source) from None


def _refuse_non_finite(value: object, at: KeyPath, source: Path | str) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        raise refuse(source, _dotted(at), value, "a finite number")
    if isinstance(value, dict | list | tuple) and len(at) < _MAX_DEPTH:
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            _refuse_non_finite(child, (*at, key), source)


def _explain(message: str, document: Any, kind: type, source: Path | str) -> BadInputError:
    """msgspec names the place; this adds the value found there and what is allowed."""
    problem, _, place = message.partition(" - at `$")
    at = tuple(int(index) if index else key for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", place))
    found, expected = document, inspect.type_info(kind)
    for step in at:
        found, expected = found[step], _child(expected, step)
    field = re.fullmatch(r"Object (contains unknown|missing required) field `(.*)`", problem, re.DOTALL)
    if not (field and isinstance(expected, inspect.StructType)):
        return refuse(source, _dotted(at), found, _describe(expected))
    name, key = field[2], _dotted((*at, field[2]))
    if field[1] == "missing required":
        return BadInputError(f"{source}: {key} is missing; it must be {_describe(_child(expected, name))}")
    names = [each.encode_name for each in expected.fields]
    hint = "".join(f" (did you mean {close}?)" for close in difflib.get_close_matches(name, names, n=1))
    return BadInputError(
        f"{source}: unknown key {key} = {reprlib.repr(found[name])}{hint}; allowed here: {', '.join(names)}"
    )


def _child(parent: inspect.Type, step: str | int) -> inspect.Type:
    match parent:
        case inspect.StructType():
            child = next(each.type for each in parent.fields if each.encode_name == step)
        case inspect.TupleType():
            child = parent.item_types[int(step)]
        case inspect.CollectionType():
            child = parent.item_type
        case _:
            raise TypeError(f"{parent} has no parts")
    if isinstance(child, inspect.UnionType):  # TOML has no null: an optional value is simply left out
        return next(each for each in child.types if not isinstance(each, inspect.NoneType))
    return child


def _describe(expected: inspect.Type) -> str:
    match expected:
        case inspect.FloatType() | inspect.IntType():
            bounds = {"above": expected.gt, "at least": expected.ge, "at most": expected.le}
            limits = " and ".join(
                f"{word} {bound:.10g}" for word, bound in bounds.items() if bound is not None
            )
            noun = "a whole number" if isinstance(expected, inspect.IntType) else "a number"
            return f"{noun}, {limits}" if limits else noun
        case inspect.LiteralType():
            return " or ".join(repr(value) for value in expected.values)
        case inspect.TupleType():
            return f"a list of {len(expected.item_types)} values, each {_describe(expected.item_types[-1])}"
        case inspect.CollectionType():
            size = f" of at most {expected.max_length} items" if expected.max_length else ""
            return f"a list{size}, each item {_describe(expected.item_type)}"
        case inspect.StructType():
            return "a table with the keys " + ", ".join(each.encode_name for each in expected.fields)
        case inspect.BoolType():
            return "true or false"
        case _:
            return "some text in quotes"


def _dotted(at: KeyPath) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in at).lstrip(".")
