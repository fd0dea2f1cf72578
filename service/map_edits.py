"""Applies an operator's change to the obstacles or landmarks."""

from typing import Any

import msgspec
from msgspec.structs import replace

from service.errors import BadInputError
from service.orders import MapEdit
from service.scenario import MAX_OBSTACLES, Landmark, Obstacle, Scenario, check_tags
from service.toml_file import convert

_SOURCE = "the map"


def edited(scenario: Scenario, edit: MapEdit) -> Scenario:
    """A box is accepted wherever it is, even on the start: not knowing of it would be worse."""
    boxes = edit.what == "obstacle"
    items: dict[int | None, Any] = (
        dict(enumerate(scenario.obstacles)) if boxes else {tag.id: tag for tag in scenario.tags}
    )
    adding = edit.number is None if boxes else edit.number not in items
    if edit.number not in items and (edit.values is None or not adding):
        known = f"0 to {len(items) - 1}" if boxes else ", ".join(map(str, items))
        raise BadInputError(
            f"{_SOURCE} has no {edit.what} {edit.number}; it has {known if items else 'none'}"
        )
    if edit.values is None:
        del items[edit.number]
    else:
        # Only this one is checked: checking thousands in one call would hold up the control thread.
        before = msgspec.to_builtins(items.get(edit.number, {}))
        before.pop("from_map", None)  # it is the operator's own from now on
        values = before | edit.values | ({} if boxes else {"id": edit.number})
        source = f"{_SOURCE}'s {'new ' + edit.what if adding else f'{edit.what} {edit.number}'}"
        items[edit.number] = convert(values, Obstacle, source) if boxes else convert(values, Landmark, source)
    if len(items) > MAX_OBSTACLES:
        raise BadInputError(f"{_SOURCE} already has the limit of {MAX_OBSTACLES} obstacles; remove one first")
    revised = replace(scenario, **{"obstacles" if boxes else "tags": tuple(items.values())})
    check_tags(revised, _SOURCE)
    return revised
