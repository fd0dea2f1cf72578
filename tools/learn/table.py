"""Reads tracks from a CSV file, as programs write it and as spreadsheets save it."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from service.errors import BadInputError
from service.learning.tracks import Array
from service.limited_read import read_at_most

COLUMNS = ("track_id", "t_s", "x_m", "y_m")
MOST_MEBIBYTES = 16
MOST_LINES = 250_000
_LIMITS = {"t_s": 1e10, "x_m": 1e7, "y_m": 1e7}
_HEADER_WITHIN = 20  # lines: titles and Excel's `sep=` may come first
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)


def read_table(path: Path) -> dict[str, Array]:
    """Each track's rows of (t_s, x_m, y_m), in order of time."""
    numbers, tracks = _Numbers(path), defaultdict[str, dict[float, tuple[float, float, int]]](dict)
    for line, (name, *cells) in _rows(path):
        if not name:
            raise BadInputError(f"{path}: line {line}: track_id is empty; every row must name its track")
        t_s, x_m, y_m = (numbers.read(line, key, cell) for key, cell in zip(_LIMITS, cells, strict=True))
        *place_m, first = tracks[name].setdefault(t_s, (x_m, y_m, line))
        if place_m != [x_m, y_m]:
            raise BadInputError(
                f"{path}: line {line}: track {name[:40]!r} is in a second place at t_s {cells[0]} (see line "
                f"{first}); each target needs its own track_id, and times need all their decimals"
            )
    if not tracks:
        raise BadInputError(f"{path}: has a header but no rows")
    return {
        name: np.array(sorted((t_s, x_m, y_m) for t_s, (x_m, y_m, _) in rows.items()))
        for name, rows in tracks.items()
    }


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Line numbers, and the cells of our columns in our order."""
    lines = io.StringIO(_text(path), newline=None).readlines()
    if len(lines) > MOST_LINES:
        raise BadInputError(f"{path}: has {len(lines):,} lines; the limit is {MOST_LINES:,}")
    skipped, delimiter, header = _header(path, lines)
    places = [header.index(column) for column in COLUMNS]
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped
    try:
        for row in reader:
            line, cells = skipped + reader.line_num, [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise BadInputError(
                    f"{path}: line {line}: has {len(cells)} cells under a header of {len(header)}; "
                    "between commas, numbers need decimal points or quotes"
                )
            ours = [cells[place] if place < len(cells) else "" for place in places]
            if any(ours) and tuple(map(_key, ours)) != COLUMNS:  # files joined end to end repeat the header
                yield line, ours
    except csv.Error as error:
        raise BadInputError(f"{path}: line {line + 1}: is not CSV: {error}; is a quote left open?") from None


def _text(path: Path) -> str:
    # Only ids and other columns can hold more than ASCII, and escaped bytes keep different ids different.
    text = read_at_most(path, MOST_MEBIBYTES).decode("utf-8-sig", "backslashreplace")
    if "\0" in text:
        raise BadInputError(
            f"{path}: is UTF-16 text, a workbook or another binary file; save it as CSV UTF-8 "
            "(a flight log's name must end in .mcap)"
        )
    return text


def _key(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.strip().lower())


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """Its line number, the delimiter that splits it into our columns, and its names."""
    splits = [
        (number, mark, [_key(cell) for cell in next(csv.reader([line[:65536]], delimiter=mark), [])])
        for number, line in enumerate(lines[:_HEADER_WITHIN], 1)
        for mark in ",;\t|"
    ]
    if not splits:
        raise BadInputError(f"{path}: is empty; it needs the columns {', '.join(COLUMNS)}")
    number, mark, names = max(splits, key=lambda split: len(set(COLUMNS) & set(split[2])))
    for column in COLUMNS:
        if names.count(column) != 1:
            raise BadInputError(
                f"{path}: line {number}: {names.count(column) or 'no'} columns are named {column} in "
                f"{lines[number - 1].strip()[:80]!r}; the header needs one each of {', '.join(COLUMNS)}, "
                "between commas, semicolons or tabs"
            )
    return number, mark, names


class _Numbers:
    """A file has one decimal mark. If it shows both, one of them may group thousands, so it is refused."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._marks: dict[str, str] = {}

    def read(self, line: int, key: str, cell: str) -> float:
        text = cell.replace("\N{MINUS SIGN}", "-")
        value = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else np.nan
        if not abs(value) <= _LIMITS[key]:
            raise BadInputError(
                f"{self._path}: line {line}: {key} is {cell[:40]!r}; it must be a plain number of "
                f"{'seconds' if key == 't_s' else 'metres'} within ±{_LIMITS[key]:g}, with no unit or "
                "thousands separator"
            )
        for mark in ".,":
            if mark in text and mark not in self._marks:
                self._marks[mark] = f"line {line} has {key} {cell!r}"
        if len(self._marks) > 1:
            raise BadInputError(
                f"{self._path}: {' but '.join(self._marks.values())}; use one decimal mark throughout, "
                "and no thousands separator"
            )
        return value
