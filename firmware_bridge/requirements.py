"""What a parameter must be, and how to tell the operator that it is not."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from firmware_bridge.parameters import Parameters
from firmware_bridge.values import Finding, Level

Meaning = Callable[[float], str]


def choices(names: Mapping[int, str]) -> Meaning:
    return lambda value: names.get(int(value), "an unknown choice")


def bits(names: Mapping[int, str]) -> Meaning:
    """Spells a bitmask out, since a bit's number is easily entered in place of its value."""

    def meaning(value: float) -> str:
        found = [bit for bit in range(32) if int(value) >> bit & 1]
        told = (f"bit {bit} = {1 << bit}: {names.get(bit, 'another option')}" for bit in found)
        return ", ".join(told) or "no bit set"

    return meaning


@dataclass(frozen=True, slots=True)
class Requirement:
    names: tuple[str, ...]  # what different releases call it
    accepts: Callable[[float], bool]
    wanted: float | Callable[[float], float]  # a bitmask's depends on the value found
    purpose: str  # what holds when it is right
    meaning: Meaning | None = None
    scales: Mapping[str, float] | None = None  # by name, to the unit of `accepts` and `wanted`
    level: Level = Level.FAIL
    optional: bool = False  # a firmware that lacks it is fine
    only_if: str | None = None  # it matters only while this other parameter is not 0
    title: str | None = None  # of the finding, if not the parameter's name
    otherwise: str = ""  # what the firmware does while it is wrong

    @property
    def watched(self) -> tuple[str, ...]:
        return (*self.names, self.only_if) if self.only_if else self.names

    def value(self, values: Mapping[str, float]) -> float | None:
        name = self._name_in(values)
        return None if name is None else values[name] * self._scale(name)

    def fix(self, values: Mapping[str, float]) -> dict[str, float]:
        """Empty if it is right, or if the firmware has not reported it."""
        name = self._name_in(values)
        if name is None or self._is_idle(values) or self.accepts(values[name] * self._scale(name)):
            return {}
        wanted = self.wanted(values[name]) if callable(self.wanted) else self.wanted
        return {name: round(wanted / self._scale(name), 6)}

    def finding(self, parameters: Parameters) -> Finding:
        values = parameters.values
        name = self._name_in(values)
        if name is None:
            return self._unreported(all(map(parameters.unanswered, self.names)))
        title, found = self.title or name, f"{name} is {self._told(values[name])}"
        if self._is_idle(values):
            return Finding(title, Level.OK, f"{found}, and unused while {self.only_if} is 0")
        if fix := self.fix(values):
            text = f"{found}: set it to {self._told(fix[name])}, so that {self.purpose}"
            return Finding(title, self.level, f"{text}. {self.otherwise}" if self.otherwise else text)
        return Finding(title, Level.OK, f"{found}: {self.purpose}")

    def _unreported(self, given_up: bool) -> Finding:
        title, names = self.title or self.names[0], " or ".join(self.names)
        if not given_up:
            return Finding(title, Level.WAIT, f"reading {names} from the autopilot")
        if self.optional:
            return Finding(title, Level.OK, f"this firmware has no {names}")
        wanted = self.wanted(0) if callable(self.wanted) else self.wanted / self._scale(self.names[0])
        return Finding(
            title,
            self.level,
            f"the autopilot has not reported {names}: "
            f"check that its firmware has it, and set it to {self._told(wanted)}, so that {self.purpose}",
        )

    def _name_in(self, values: Mapping[str, float]) -> str | None:
        return next((name for name in self.names if name in values), None)

    def _scale(self, name: str) -> float:
        return self.scales.get(name, 1.0) if self.scales else 1.0

    def _is_idle(self, values: Mapping[str, float]) -> bool:
        return self.only_if is not None and values.get(self.only_if) == 0

    def _told(self, value: float) -> str:
        return f"{value:g} ({self.meaning(value)})" if self.meaning else f"{value:g}"


class Requirements:
    """Judged again only when a parameter has changed, since the verdict is wanted on every tick."""

    def __init__(self, requirements: Sequence[Requirement], parameters: Parameters) -> None:
        self._requirements = requirements
        self._parameters = parameters
        self._revision: int | None = None
        self._findings: list[Finding] = []
        for requirement in requirements:
            parameters.watch(*requirement.watched)

    def findings(self) -> Sequence[Finding]:
        if self._revision != self._parameters.revision:
            self._revision = self._parameters.revision
            self._findings = [requirement.finding(self._parameters) for requirement in self._requirements]
        return self._findings

    def fixes(self) -> dict[str, float]:
        fixes: dict[str, float] = {}
        for requirement in self._requirements:  # two may each want a bit of the same parameter
            fixes |= requirement.fix(self._parameters.values | fixes)
        return fixes
