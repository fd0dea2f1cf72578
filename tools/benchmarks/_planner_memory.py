"""Run as a program: plans for 120 steps of the given budget, and prints the process's peak memory in MB."""

import re
import sys
from pathlib import Path

from service.planning import Planner, load_scenario
from tools.sim.world import World

STEPS = 120


def peak_mb(budget_s: float) -> float:
    scenario = load_scenario("escaping")
    world, planner = World(scenario, 1), Planner(scenario)
    for _ in range(STEPS):
        action = planner.plan(budget_s)
        planner.update(action, world.step(action).observation)
    # Not getrusage, whose peak is inherited from the parent process.
    (peak_kib,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(peak_kib) * 1024 / 1e6


if __name__ == "__main__":
    print(peak_mb(float(sys.argv[1])))
