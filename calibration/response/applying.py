"""Puts a flight's table and gains in the configuration, and takes them out again."""

import tomllib
from pathlib import Path
from typing import Any

import tomlkit
from msgspec.structs import asdict

from calibration.files import update_toml
from calibration.response.fit import LOOPS, ResponseFit
from service.config import Config
from service.errors import BadInputError
from service.toml_file import read_toml
from service.whole_file import write_whole

_CARRIES = ("travel_carry", "velocity_carry")
_KEYS = (*(f"control.{name}" for name in LOOPS), *(f"planner.response.{name}" for name in _CARRIES))


def way_back(config: Path) -> Path:
    return config.with_name(f"{config.name}.before-response")


def apply(fit: ResponseFit, config: Path, with_gains: bool) -> None:
    """The table belongs to the gains, so without the suggested ones the flown ones must still be in force."""
    present, values = read_toml(config, Config), dict[str, Any]()
    for each in fit.loops:
        if (gains := each.suggested if with_gains else each.flown) != getattr(present.control, each.name):
            if not with_gains:
                raise BadInputError(
                    f"{config}: control.{each.name} has changed since that flight, whose table no longer "
                    "holds; fly the step tests again"
                )
            values[f"control.{each.name}"] = _inline(asdict(gains))
    table = fit.expected if with_gains else fit.measured
    changed = [name for name in _CARRIES if getattr(table, name) != getattr(present.planner.response, name)]
    values |= {f"planner.response.{name}": getattr(table, name) for name in changed}
    if values:  # applying twice must not lose the way back
        write_whole(way_back(config), config.read_bytes())
        update_toml(config, values)


def revert(config: Path) -> None:
    """Only the gains and the table go back: other changes made since are kept."""
    if not (saved := way_back(config)).exists():
        raise BadInputError(f"{saved}: does not exist, so there is nothing to go back to")
    for path in (config, saved):
        read_toml(path, Config)
    before, values = tomllib.loads(saved.read_text("utf-8-sig")), {}
    for key in _KEYS:
        value: Any = before
        for part in key.split("."):
            value = value and value.get(part)
        values[key] = _inline(value) if isinstance(value, dict) and value else None if value == {} else value
    update_toml(config, values)
    saved.unlink()


def _inline(values: dict[str, float]) -> Any:
    table = tomlkit.inline_table()
    table.update(values)
    return table
