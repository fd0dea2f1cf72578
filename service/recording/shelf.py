"""The folder of logs: their names, the quota, and mending after a power cut."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from service.recording.mcap_file import is_finished, is_ours, mend

_NAME = re.compile(r"flight-(\d{5,})-\d{8}T\d{6}Z\.mcap")


class Shelf:
    """Touches only files with our name and our header, so renaming a log keeps it for good."""

    def __init__(self, folder: Path, quota_mb: float, say: Callable[[str], None]) -> None:
        self._folder, self._quota_bytes, self._say = folder, quota_mb * 1e6, say

    def new_path(self) -> Path:
        """The number keeps logs unique and in order, whatever the clock says."""
        self._folder.mkdir(parents=True, exist_ok=True)
        number = max(self._numbered().values(), default=0) + 1
        return self._folder / f"flight-{number:05d}-{datetime.now(UTC):%Y%m%dT%H%M%S}Z.mcap"

    def mend_all(self) -> None:
        for path in self._ours():
            if not is_finished(path):
                self._say(f"mended {path.name}, which was cut short: it holds {mend(path)} messages")

    def make_room(self) -> bool:
        """Removes the oldest logs, but never the newest. False if that alone is over the quota."""
        sizes = {path: sum(part.stat().st_size for part in _parts(path)) for path in self._ours()}
        total = sum(sizes.values())
        for path in list(sizes)[:-1]:
            if total <= self._quota_bytes:
                break
            for part in _parts(path):
                part.unlink()
            total -= sizes[path]
            self._say(f"removed {path.name} to stay within recording.quota_mb")
        return total <= self._quota_bytes

    def _numbered(self) -> dict[Path, int]:
        return {
            path: int(name[1]) for path in self._folder.glob("*.mcap") if (name := _NAME.fullmatch(path.name))
        }

    def _ours(self) -> list[Path]:
        """Oldest first."""
        numbers = self._numbered()
        files = (path for path in numbers if path.is_file() and not path.is_symlink())
        return sorted(filter(is_ours, files), key=numbers.__getitem__)


def _parts(path: Path) -> list[Path]:
    return [part for part in (path.with_suffix(".tlog"), path) if part.exists()]
