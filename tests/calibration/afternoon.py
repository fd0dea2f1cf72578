"""What a person does with the vehicle, on the bench."""

import contextlib
import json

import numpy as np
from click.testing import CliRunner
from scipy.spatial.transform import Rotation

from service.orders import Order
from service.scenario import load_scenario
from tools.bench.carrying import Move
from tools.bench.lockstep import Lockstep
from tools.cli.main import main

HALL = load_scenario("small-loop")
ROCKING = (
    Move(4),
    Move(2, (-2.9, 0.0, 1.1)),
    *(
        Move(seconds, rocking_deg=rocking)
        for rocking in ((15, 0, 0), (0, 15, 0), (0, 0, 15))
        for seconds in (1, 6)
    ),
)
# Back and forth before the tags, so that each is seen near and far, from both sides, and with the others.
WALK = (
    Move(4),
    Move(2, (-3.6, 0.0, 1.2)),
    Move(5, (-3.6, 1.9, 1.6), -25),
    Move(4, (-2.8, 0.3, 0.9), 10),
    Move(5, (-3.6, -1.9, 1.6), 25),
    Move(4, (-2.8, -0.3, 0.9), -10),
    Move(5, (-0.9, 0.0, 1.3), 0),
    Move(4, (-0.6, 1.7, 1.6), -28),
    Move(6, (-0.6, -1.7, 1.0), 28),
)


def record(trial):
    """The trial's daemon has mission.kind = "record"."""
    with contextlib.closing(Lockstep(trial)) as bench:
        bench.run_until(lambda: bench.now_s > 1.5, 2)
        assert bench.flight.obey(Order("start")) is None
        seconds = sum(move.seconds for move in trial.carried)
        bench.run_until(lambda: bench.now_s > seconds, seconds)
        assert not bench.world.autopilot.armed


def calibrate(*words, exit_code=0):
    """The result of the real command, or its message if it was refused."""
    done = CliRunner().invoke(main, ["calibrate", *map(str, words), "--json"], catch_exceptions=False)
    assert done.exit_code == exit_code, done.output
    return json.loads(done.stdout) if done.stdout else done.stderr


def angle_deg(a, b):
    """Between two rotation matrices."""
    return np.degrees(Rotation.from_matrix(a @ b.T).magnitude())
