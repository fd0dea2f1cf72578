import contextlib
import json
import socket
import stat

import pytest

from service.errors import BadInputError
from service.orders import Order, Reply, Status
from service.runtime import operator
from service.runtime.operator import ask

IDLE = Status("search", "wait", None, None, None, [], None, "", False, None, None, None, 0, None, 0, 0, 0)


@contextlib.contextmanager
def serving(path):
    orders = []
    with operator.serving(path, lambda order: orders.append(order) or Reply(None, IDLE)):
        yield orders


def test_only_the_group_can_open_it_and_it_is_removed_afterwards(tmp_path):
    with serving(tmp_path / "s") as orders:
        assert stat.S_IMODE((tmp_path / "s").stat().st_mode) == 0o660
        assert ask(tmp_path / "s", Order("land")).status == IDLE
    assert orders == [Order("land")]
    assert not (tmp_path / "s").exists()


@pytest.mark.parametrize("line", [b"start\n", b'{"verb": "arm"}\n', b'{"verb": "\xff"}\n', b"[" * 4096])
def test_nonsense_is_refused_and_a_silent_client_blocks_nobody(tmp_path, line):
    with (
        serving(tmp_path / "s") as orders,
        socket.socket(socket.AF_UNIX) as idle,
        socket.socket(socket.AF_UNIX) as client,
    ):
        idle.connect(str(tmp_path / "s"))
        client.connect(str(tmp_path / "s"))
        client.sendall(line)
        assert json.loads(client.recv(4096))["refusal"].startswith("not an order")
    assert orders == []


def test_a_dead_daemons_socket_is_reused_but_a_live_ones_is_not(tmp_path):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(tmp_path / "s"))
    with serving(tmp_path / "s"):
        with pytest.raises(BadInputError, match="another tiercel daemon"), serving(tmp_path / "s"):
            pass
        assert ask(tmp_path / "s", Order("status")).refusal is None


def test_a_file_in_the_way_is_left_alone(tmp_path):
    (tmp_path / "s").write_text("notes")
    with pytest.raises(BadInputError, match=r"operator\.socket"), serving(tmp_path / "s"):
        pass
    assert (tmp_path / "s").read_text() == "notes"
