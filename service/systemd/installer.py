"""Puts the unit, its user and the starter files on a system, and takes them off again."""

import contextlib
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from string import Template

from service.errors import BadInputError
from service.runtime.metronome import REALTIME_PRIORITY

UNIT = "tiercel.service"
CONFIG = Path("/etc/tiercel/tiercel.toml")
_FOLDER = Path(__file__).parent
_STARTERS = ("tiercel.toml", "hall.toml")
_USER = "tiercel"
_TITLE = "tiercel flight service"
_USERS_FILE = f'u {_USER} - "{_TITLE}" /var/lib/tiercel\n'
# The group calibrates and tidies without sudo, and what it makes there stays the group's.
_SHARED = {
    "etc/tiercel": "2775 root",
    "run/tiercel": f"2770 {_USER}",
    "var/lib/tiercel": f"2770 {_USER}",
    "var/lib/tiercel/logs": f"2770 {_USER}",
}
_FOLDERS_FILE = "".join(f"d /{path} {owner} {_USER}\n" for path, owner in _SHARED.items())


def unit_text(config: Path = CONFIG) -> str:
    folders = {sys.prefix, sys.base_prefix, str(_FOLDER.parent.parent)}
    for path in (*folders, str(config)):
        if re.search(r"""[%$:"'\\\x00-\x1f]""", path):
            raise BadInputError(
                f"{path!r} cannot go in a unit: install under a path without % $ : \\ or quotes"
            )
    hidden = sorted(each for each in folders if each.startswith(("/home/", "/root/", "/tmp/", "/var/tmp/")))
    return Template((_FOLDER / UNIT).read_text()).substitute(
        python=sys.executable,
        config=config,
        priority=REALTIME_PRIORITY,
        program_folders=" ".join(f'"{each}"' for each in hidden),
    )


class Installer:
    """Each step yields a line that says what it did. `root` is / or the mounted image of another system."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._unit = self._root / "etc/systemd/system" / UNIT
        self._users = self._root / "etc/sysusers.d/tiercel.conf"
        self._folders = self._root / "etc/tmpfiles.d/tiercel.conf"
        self._settings = self._root / CONFIG.parent.relative_to("/")
        self._running = self._root == Path("/") and Path("/run/systemd/system").is_dir()

    def install(self) -> Iterator[str]:
        for path, text in (
            (self._unit, unit_text()),
            (self._users, _USERS_FILE),
            (self._folders, _FOLDERS_FILE),
        ):
            yield _write(path, text)
        self._run("systemd-sysusers", f"--root={self._root}", self._users.name)
        self._run("systemd-tmpfiles", f"--root={self._root}", "--create", self._folders.name)
        yield f"the user and group {_USER} exist, and their folders"
        for name in _STARTERS:
            path = self._settings / name
            yield (
                f"kept {path}" if os.path.lexists(path) else _write(path, (_FOLDER / name).read_text(), 0o664)
            )
        self._run("systemctl", f"--root={self._root}", "enable", UNIT)
        if self._running:
            self._run("systemctl", "daemon-reload")
        yield f"{UNIT} starts at boot"

    def uninstall(self) -> Iterator[str]:
        if self._unit.exists():
            if self._running:
                self._run("systemctl", "stop", UNIT)
            self._run("systemctl", f"--root={self._root}", "disable", UNIT)
        untouched = [
            path
            for name in _STARTERS
            if (path := self._settings / name).is_file()
            and path.read_bytes() == (_FOLDER / name).read_bytes()
        ]
        for path in (self._unit, self._users, self._folders, *untouched):
            with contextlib.suppress(FileNotFoundError):
                path.unlink()
                yield f"removed {path}"
        for name in reversed(_SHARED):
            with contextlib.suppress(OSError):  # it holds the user's own files
                (self._root / name).rmdir()
        yield from self._remove_user()
        if self._running:
            self._run("systemctl", "daemon-reload")

    def _remove_user(self) -> Iterator[str]:
        """Never a login of the same name, nor while its number would pass our files to the next new user."""
        passwd = self._root / "etc/passwd"
        if not (
            passwd.exists() and re.search(rf"^{_USER}:x:\d+:\d+:{_TITLE}:", passwd.read_text(), re.MULTILINE)
        ):
            return
        if kept := [f"/{name}" for name in _SHARED if (self._root / name).exists()]:
            yield f"kept the user and group {_USER}, for what is left in {', '.join(kept)}"
        else:
            self._run("userdel", "--prefix", str(self._root), _USER)
            yield f"removed the user {_USER}"

    @staticmethod
    def _run(*command: str) -> None:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise ChildProcessError(f"`{' '.join(command)}` failed: {done.stderr.strip()}")


def _write(path: Path, text: str, mode: int = 0o644) -> str:
    """Readable by the daemon's user, whatever the umask."""
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True)
        path.parent.chmod(0o755)
    path.write_text(text)
    path.chmod(mode)
    return f"wrote {path}"
