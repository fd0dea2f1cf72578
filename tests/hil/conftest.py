import contextlib

import pytest

from tests.hil.board import STAND_INS, Board, Companion, StandIn


def pytest_generate_tests(metafunc):
    if "board" in metafunc.fixturenames:
        boards = ["port"] if metafunc.config.option.port else list(STAND_INS)
        metafunc.parametrize("board", boards, indirect=True)


@pytest.fixture
def board(request):
    option = request.config.option
    if option.port:
        yield Board(option.port, option.baud, may_arm=option.propellers_off)
    else:
        with StandIn(request.param) as stand_in:
            yield Board(stand_in.device, 921600, may_arm=True)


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
