"""What it costs to get ready to fly on a map. Run as a program, it measures one configuration file."""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import msgspec
import numpy as np

import service.occupancy  # noqa: F401 (loaded before the clock starts, like the rest)
from service.config import load_setup
from service.planning import Planner
from service.scenario import Scenario
from service.supervision.briefing import Briefing
from tools.bench.installation import install
from tools.bench.trial import Trial
from tools.sim.buildings import building

_CELL_M = 0.05
_SIZES_M = {"small": (30.0, 20.0), "large": (100.0, 60.0)}
_RAGGED_SHARE = 0.1  # of the cells along a wall, as in a scanned map


def save_as_map(scenario: Scenario, path: Path) -> None:
    """The scenario, with its boxes as a map_server map beside it. The map's corner is the origin."""
    columns, rows = (round((edge_m + 1) / _CELL_M) for edge_m in scenario.region.max[:2])
    blocked = np.zeros((rows, columns), np.uint8)
    for box in scenario.obstacles:
        (x0, y0, _), (x1, y1, _) = np.rint(np.array(box.corners()) / _CELL_M).clip(0).astype(int)
        blocked[y0:y1, x0:x1] = 1
    rough = np.random.default_rng(1).random(blocked.shape) < _RAGGED_SHARE
    ragged = np.where(rough, cv2.dilate(blocked, np.ones((3, 3), np.uint8)), blocked)
    cv2.imwrite(str(path.with_suffix(".pgm")), np.where(ragged[::-1], 0, 254).astype(np.uint8))
    path.with_suffix(".yaml").write_text(
        f"image: {path.stem}.pgm\nresolution: {_CELL_M}\norigin: [0, 0, 0]\n"
        "negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"
    )
    document = msgspec.to_builtins(scenario) | {"obstacles": [], "map": {"file": f"{path.stem}.yaml"}}
    path.write_bytes(msgspec.toml.encode(document))


def setup_costs() -> dict[str, object]:
    """One kind of building at two sizes, the second with ten times the floor, each in a new process."""
    costs = {}
    for name, size_m in _SIZES_M.items():
        with tempfile.TemporaryDirectory() as folder:
            scenario = building(1001, "warehouse", "loop", size_m)
            config = install(Trial(scenario, 1), Path(folder))
            save_as_map(scenario, Path(folder) / "hall.toml")
            command, root = [sys.executable, "-m", __name__, str(config)], Path(__file__).parents[2]
            costs[name] = json.loads(subprocess.check_output(command, cwd=root))
    figures = {f"{name}_{key}": value for name, each in costs.items() for key, value in each.items()}
    ratios = {f"{key}_ratio": costs["large"][key] / costs["small"][key] for key in ("setup_s", "setup_mb")}
    return figures | ratios


def _memory_mb(field: str) -> float:
    (kib,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kib) * 1024 / 1e6


def _measure(config: Path) -> dict[str, float]:
    """Up to the first decision, for which the planner may have left work. The libraries are not counted."""
    before_mb, before_s = _memory_mb("VmRSS"), time.process_time()
    setup = load_setup(config)
    ready = Briefing.of(setup), Planner(setup.scenario, assume="unknown")
    ready[1].plan(0.01)
    return {
        "boxes": len(setup.scenario.obstacles),
        "setup_s": time.process_time() - before_s,
        "setup_mb": _memory_mb("VmHWM") - before_mb,
    }


if __name__ == "__main__":
    print(json.dumps(_measure(Path(sys.argv[1]))))
