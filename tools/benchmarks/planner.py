"""The planner's speed, memory and results, beside plain POMCP in scalar C and pomdp-py."""

from rich.console import Console

from tools.benchmarks._planner_missions import missions
from tools.benchmarks._planner_speed import memory, revision, throughput, timing


def run(full: bool) -> dict[str, object]:
    # The long, resumable part is last, or an interruption of the others would lose it.
    result: dict[str, object] = {}
    for part in (throughput, timing, revision, memory, missions):
        Console(stderr=True).print(f"Measuring {part.__name__}")
        result |= part(full)
    return result
