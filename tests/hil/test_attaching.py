"""What `--simulator` does without a firmware."""

import socket

import pytest
from click.testing import CliRunner

from service.errors import BadInputError
from tools.bench.external import px4
from tools.bench.external.attaching import parse_address
from tools.cli.main import main


def test_the_port_may_be_left_out_or_be_a_further_instances():
    assert parse_address("127.0.0.1", 9002) == ("127.0.0.1", 9002)
    assert parse_address("127.0.0.1:9012", 9002) == ("127.0.0.1", 9012)


@pytest.mark.parametrize("text", ["192.0.2.1", "vehicle", "", "127.0.0.1:", "127.0.0.1:5760", "127.0.0.1:x"])
def test_only_a_physics_port_on_loopback_is_an_address(text):
    with pytest.raises(BadInputError, match="allowed is a loopback address"):
        parse_address(text, 9002)


def test_a_port_that_is_taken_gives_one_message(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        port = ours.getsockname()[1]
        monkeypatch.setattr(px4, "PHYSICS_PORT", port)
        result = CliRunner().invoke(
            main, ["bench", "small-loop", "--autopilot", "px4", "--simulator", "127.0.0.1"]
        )
    assert result.exit_code == 2
    assert f"no px4 simulator answers at 127.0.0.1:{port}" in result.stderr
    assert "already in use" in result.stderr
