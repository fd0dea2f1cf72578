"""Applies an operator's change to the obstacles or landmarks."""

import msgspec

from service.errors import BadInputError
from service.orders import MapEdit
from service.scenario import Scenario, check_tags
from service.toml_file import convert

_SOURCE = "the map"


def edited(scenario: Scenario, edit: MapEdit) -> Scenario:
    """A box is accepted wherever it is, even on the start: not knowing of it would be worse."""
    document = msgspec.to_builtins(scenario)
    key = "obstacles" if edit.what == "obstacle" else "tags"
    items = {item.get("id", index): item for index, item in enumerate(document[key])}
    adding = edit.number is None if edit.what == "obstacle" else edit.number not in items
    if edit.number not in items and (edit.values is None or not adding):
        known = f"0 to {len(items) - 1}" if edit.what == "obstacle" else ", ".join(map(str, items))
        raise BadInputError(
            f"{_SOURCE} has no {edit.what} {edit.number}; it has {known if items else 'none'}"
        )
    if edit.values is None:
        del items[edit.number]
    else:
        identity = {"id": edit.number} if edit.what == "landmark" else {}
        items[edit.number] = items.get(edit.number, {}) | edit.values | identity
    revised = convert(document | {key: list(items.values())}, Scenario, _SOURCE)
    check_tags(revised, _SOURCE)
    return revised
