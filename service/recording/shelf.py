"""The folder of logs: their names, the quota, and mending after a power cut."""

import contextlib
import fcntl
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from service.recording.mcap_file import DAMAGED_SUFFIX, is_finished, is_ours, mend

_NAME = re.compile(r"flight-(\d{5,})-\d{8}T\d{6}Z\.mcap")


class Shelf:
    """Touches only files with our name and our header, so renaming a log keeps it for good."""

    def __init__(self, folder: Path, quota_mb: float, say: Callable[[str], None]) -> None:
        self._folder, self._quota_bytes, self._say = folder, quota_mb * 1e6, say
        self._troubled: set[Path] = set()

    def new_path(self) -> Path:
        """The number keeps logs unique and in order, whatever the clock says."""
        self._folder.mkdir(parents=True, exist_ok=True)
        number = max(self._numbered().values(), default=0) + 1
        return self._folder / f"flight-{number:05d}-{datetime.now(UTC):%Y%m%dT%H%M%S}Z.mcap"

    def mend_all(self) -> None:
        for path in self._sizes():
            with self._passing_over(path), _unless_in_use(path):
                if not is_finished(path):
                    text = f"mended {path.name}, which was cut short: it holds {mend(path)} messages"
                    kept = path.with_suffix(DAMAGED_SUFFIX)
                    self._say(text + f"; the rest is unreadable, and is kept in {kept.name}" * kept.exists())

    def make_room(self) -> bool:
        """Removes the oldest logs, but never the newest. False if that alone is over the quota."""
        sizes = self._sizes()
        total = sum(sizes.values())
        for path in list(sizes)[:-1]:
            if total <= self._quota_bytes:
                break
            with self._passing_over(path), _unless_in_use(path):
                for part in _parts(path):
                    part.unlink()
                total -= sizes[path]
                self._say(f"removed {path.name} to stay within recording.quota_mb")
        return not sizes or list(sizes.values())[-1] <= self._quota_bytes

    def _numbered(self) -> dict[Path, int]:
        return {
            path: int(name[1]) for path in self._folder.glob("*.mcap") if (name := _NAME.fullmatch(path.name))
        }

    def _sizes(self) -> dict[Path, int]:
        """Of our logs, oldest first."""
        numbers, sizes = self._numbered(), {}
        for path in sorted(numbers, key=numbers.__getitem__):
            with self._passing_over(path):
                if path.is_file() and not path.is_symlink() and is_ours(path):
                    sizes[path] = sum(part.stat().st_size for part in _parts(path))
        return sizes

    @contextlib.contextmanager
    def _passing_over(self, path: Path) -> Iterator[None]:
        """Trouble with an old log must not cost us the new one."""
        try:
            yield
        except (BlockingIOError, FileNotFoundError):  # it is in use, or has just been moved
            pass
        except OSError as error:
            if path not in self._troubled:
                self._troubled.add(path)
                self._say(f"{path.name} is left as it is: {error.strerror}")


@contextlib.contextmanager
def _unless_in_use(path: Path) -> Iterator[None]:
    with path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def _parts(path: Path) -> list[Path]:
    return [part for part in (path.with_suffix(".tlog"), path) if part.exists()]
