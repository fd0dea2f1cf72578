import os
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from calibration.camera_file import save_camera
from service.config import load_setup
from tools.bench.cameras import DOWN_CAMERA, FRONT_CAMERA
from tools.cli.main import main

needs_systemd = pytest.mark.skipif(
    not (shutil.which("systemd-sysusers") and os.geteuid() == 0), reason="needs root and systemd's tools"
)


def tiercel(*arguments):
    return CliRunner().invoke(main, [str(each) for each in arguments])


@pytest.fixture
def root(tmp_path):
    assert tiercel("install", "--root", tmp_path).exit_code == 0
    return tmp_path


@needs_systemd
def test_systemd_accepts_the_unit_and_finds_it_well_confined(root):
    unit = root / "etc/systemd/system/tiercel.service"
    for check in (["verify", "--recursive-errors=no"], ["security", "--offline=true", "--threshold=30"]):
        done = subprocess.run(["systemd-analyze", *check, unit], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr


@needs_systemd
def test_the_starter_files_load_once_the_cameras_are_calibrated(root):
    save_camera(DOWN_CAMERA, root / "etc/tiercel/down.toml")
    save_camera(FRONT_CAMERA, root / "etc/tiercel/front.toml")
    assert load_setup(root / "etc/tiercel/tiercel.toml").config.mission.kind == "record"


@needs_systemd
def test_neither_installing_again_nor_undoing_touches_the_users_files(root):
    assert "tiercel:" in (root / "etc/passwd").read_text()
    assert (root / "etc/systemd/system/multi-user.target.wants/tiercel.service").is_symlink()
    theirs = [
        root / each for each in ("etc/tiercel/hall.toml", "etc/tiercel/down.toml", "var/lib/tiercel/a.mcap")
    ]
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    for command in ("install", "uninstall", "uninstall"):
        result = tiercel(command, "--root", root)
        assert result.exit_code == 0, result.output
    assert [path.read_text() for path in theirs] == ["mine"] * 3
    assert not list(root.rglob("tiercel.*"))


@needs_systemd
def test_the_group_can_write_where_calibration_does(root):
    (group,) = {
        (root / name).stat().st_gid
        for name in ("etc/tiercel/hall.toml", "run/tiercel", "var/lib/tiercel/logs")
    }
    assert f"tiercel:x:{group}:" in (root / "etc/group").read_text()
    assert (root / "etc/tiercel").stat().st_mode & 0o2070 == 0o2070


@needs_systemd
@pytest.mark.parametrize("login", ["", "tiercel:x:1000:1000::/home/tiercel:/bin/bash\n"])
def test_undoing_removes_only_a_user_of_our_making(tmp_path, login):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/passwd").write_text(login)
    (tmp_path / "etc/group").write_text(login and "tiercel:x:1000:\n")
    for command in ("install", "uninstall"):
        assert tiercel(command, "--root", tmp_path).exit_code == 0
    assert (tmp_path / "etc/passwd").read_text() == login


def test_under_systemd_without_its_library_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
    for module in ("systemd", "systemd.daemon"):
        monkeypatch.setitem(sys.modules, module, None)
    result = tiercel("run", "--config", tmp_path / "tiercel.toml")
    assert result.exit_code == 2
    assert "pip install systemd-python" in result.stderr
