"""Reads other programs' YAML, JSON and XML into plain tables, lists and text."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from service.errors import BadInputError
from service.limited_read import read_at_most
from service.toml_file import refuse

MAX_MIB = 2
_MAX_DEPTH = 4  # of the tables that are searched


class _Loader(yaml.BaseLoader):
    """Every scalar stays text, since YAML's own typing takes 1e-05 for a word and 010 for eight."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"{key.value} is given twice", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_document(path: Path) -> Any:
    try:
        text = read_at_most(path, MAX_MIB).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadInputError(f"{path}: is not UTF-8 text (byte {error.start}); save it as UTF-8") from None
    kind = "XML" if text.lstrip().startswith("<") else "JSON" if path.suffix.lower() == ".json" else "YAML"
    try:
        if kind == "XML":
            return _from_xml(ElementTree.fromstring(text.lstrip()))
        if kind == "JSON":
            return json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
        if re.search(r"^\[image\]", text, re.MULTILINE):
            return _from_ost(text)
        # OpenCV's first line is not YAML. `rostopic echo` leaves further documents after the first.
        return next(filter(None, yaml.load_all(re.sub(r"(?m)^%YAML.*", "", text), _Loader)), None)
    except yaml.MarkedYAMLError as error:
        line = f" (line {error.problem_mark.line + 1})" if error.problem_mark else ""
        raise BadInputError(f"{path}: is not valid YAML: {error.problem}{line}") from None
    except (ValueError, yaml.YAMLError, ElementTree.ParseError, RecursionError) as error:
        raise BadInputError(f"{path}: is not valid {kind}: {str(error).splitlines()[0]}") from None


def tables(document: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each table with its dotted name, the outermost first."""
    level, seen = [("", document)], set()
    for _ in range(_MAX_DEPTH):
        below = []
        for name, node in level:
            if isinstance(node, dict) and id(node) not in seen:
                seen.add(id(node))
                yield name, node
                below += [(f"{name}.{key}".lstrip("."), child) for key, child in node.items()]
        level = below


def number(value: Any, path: Path, key: str) -> float:
    try:
        if isinstance(value, str) and math.isfinite(found := float(value)):
            return found
    except ValueError:
        pass
    raise refuse(path, key, value, "a finite number")


def numbers(value: Any, path: Path, key: str) -> list[float]:
    """A list, a list of rows, or a matrix as OpenCV and ROS write one."""
    if isinstance(value, dict):
        value = value.get("data", value)
    if isinstance(value, str):
        value = value.replace(",", " ").strip("()[] \r\n").split()
    if not isinstance(value, list) or len(value) > 16:
        raise refuse(path, key, value, "a list of at most 16 numbers")
    rows = [row if isinstance(row, list) else [row] for row in value]
    return [number(item, path, f"an item of {key}") for row in rows for item in row]


def _from_xml(element: ElementTree.Element) -> Any:
    return {child.tag: _from_xml(child) for child in element} or (element.text or "").strip()


def _from_ost(text: str) -> dict[str, str]:
    """The ost.txt of ROS's calibrator: each name on a line of its own, with its numbers below."""
    blocks = re.findall(r"(?m)^([a-z ]*[a-z])\s*\n((?:[-+.\d][^\n]*\n?)+)", text)
    if len(dict(blocks)) < len(blocks):
        raise ValueError("it holds two cameras; import left.yaml or right.yaml instead")
    return {name: values.strip() for name, values in blocks}
