import contextlib

import pytest

from service.scenario import load_scenario
from tests.hil.board import STAND_INS, Board, Companion, StandIn
from tools.bench.trial import Trial


def pytest_generate_tests(metafunc):
    if "board" in metafunc.fixturenames:
        option = metafunc.config.option
        simulated = [f"real-{name}" for name in STAND_INS if getattr(option, f"{name}_simulator")]
        boards = ["port"] if option.port else [*STAND_INS, *simulated]
        metafunc.parametrize("board", boards, indirect=True)


@pytest.fixture
def board(request):
    option = request.config.option
    if option.port:
        yield Board(option.port, option.baud, may_arm=option.propellers_off)
    else:
        real, _, firmware = request.param.rpartition("-")
        with StandIn(firmware, getattr(option, f"{firmware}_simulator") if real else None) as stand_in:
            yield Board(stand_in.device, 921600, may_arm=True)


@pytest.fixture(params=list(STAND_INS))
def real_trial(request):
    """A mission in small-loop with a real firmware."""
    firmware = request.param
    address = getattr(request.config.option, f"{firmware}_simulator")
    if not address:
        pytest.skip(
            f"no real firmware is named: see docs/firmware.md, and add --{firmware}-simulator ADDRESS"
        )
    return Trial(load_scenario("small-loop"), seed=1, autopilot=firmware, simulator=address)


@pytest.fixture
def companion(board):
    with contextlib.closing(Companion(board)) as companion:
        yield companion


@pytest.fixture
def propellers_off(board):
    if not board.may_arm:
        pytest.skip(
            f"this arms the board at {board.device}: take the propellers off and add --propellers-off"
        )
