import tomllib
from unittest import mock

import pytest

from calibration.files import update_toml
from service.errors import BadInputError
from service.whole_file import write_whole

TAGS = [{"id": 1, "position": (0.5, 1.0)}, {"id": 2, "position": (1.5, 1.0)}]


@pytest.mark.parametrize(
    "text",
    [
        "a = 1  # mine\r\n[planner]\r\nseed = 2",
        "\ufeffplanner = { seed = 2 }\ntags = [{ id = 9 }]\na = 1  # mine\n",
        "planner.seed = 2\ntags = []\na = 1  # mine\n",
        "a = 1  # mine\n[planner.response]\n[[tags]]\nid = 9\n[planner]\nseed = 2\n[[tags]]\nid = 8\n",
    ],
)
def test_any_layout_takes_the_change_and_keeps_the_rest(tmp_path, text):
    (path := tmp_path / "a.toml").write_bytes(text.encode())
    update_toml(path, {"planner.response.climb_m": 0.2, "tags": TAGS, "control.yaw": None})
    assert tomllib.loads(path.read_text()) == {
        "a": 1,
        "planner": {"seed": 2, "response": {"climb_m": 0.2}},
        "tags": [tag | {"position": list(tag["position"])} for tag in TAGS],
    }
    assert "# mine" in path.read_text()
    assert (tmp_path / "a.toml.bak").read_bytes() == text.encode()


def test_a_full_disk_loses_nothing(tmp_path):
    (path := tmp_path / "a.toml").write_text("good")
    full = mock.patch("os.fsync", side_effect=OSError(28, "No space left on device"))
    with full, pytest.raises(BadInputError, match="unchanged: No space"):
        write_whole(path, b"new")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["good"]


def test_a_link_stays_a_link_and_the_mode_is_kept(tmp_path):
    (real := tmp_path / "real").touch(0o640)
    (link := tmp_path / "link").symlink_to(real)
    write_whole(link, b"new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o640)
