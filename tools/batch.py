"""Runs many independent jobs on all cores, with progress, and can pick up where it was interrupted."""

import contextlib
import hashlib
import multiprocessing
import os
import pickle
import shutil
import signal
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import TypeVar

import msgspec
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from service.errors import BadInputError

Job = TypeVar("Job")
Result = TypeVar("Result")

_PACKAGES = ("calibration", "firmware_bridge", "native", "service", "tools")


def run_batch(
    title: str,
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    result_type: type[Result],
    resume: bool = False,
) -> list[Result]:
    """With `resume`, results (which must suit msgspec) stay on disk until the last is in."""
    folder = _checkpoints(work, jobs) if resume else None
    kept = folder.glob("*.msgpack") if folder else ()
    results = {int(path.stem): msgspec.msgpack.decode(path.read_bytes(), type=result_type) for path in kept}
    waiting = {index: job for index, job in enumerate(jobs) if index not in results}
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with (
        Progress(*columns, console=Console(stderr=True), transient=True) as progress,
        contextlib.closing(_finish(work, waiting)) as finished,
    ):
        task = progress.add_task(title, total=len(jobs), completed=len(results))
        for index, result in finished:
            results[index] = result
            progress.advance(task)
            if folder:
                (folder / "partial").write_bytes(msgspec.msgpack.encode(result))
                (folder / "partial").replace(folder / f"{index}.msgpack")
    if folder:
        shutil.rmtree(folder)
    return [results[index] for index in range(len(jobs))]


def _finish(work: Callable[[Job], Result], jobs: dict[int, Job]) -> Generator[tuple[int, Result], None, None]:
    workers = min(_cores(), len(jobs))
    if workers <= 1:
        yield from ((index, work(job)) for index, job in jobs.items())
        return
    # Ctrl-C ends a worker at once and without a traceback; the parent says what happened.
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(workers, context, signal.signal, (signal.SIGINT, signal.SIG_DFL))
    try:
        futures = {pool.submit(work, job): index for index, job in jobs.items()}
        yield from ((futures[future], future.result()) for future in as_completed(futures))
    finally:
        pool.shutdown(cancel_futures=True)


def _cores() -> int:
    text = os.environ.get("TIERCEL_JOBS", str(len(os.sched_getaffinity(0))))
    if not (text.isdecimal() and int(text) > 0):
        raise BadInputError(f"TIERCEL_JOBS is '{text}'; it must be a number of processes, 1 or more")
    return int(text)


def _checkpoints(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Path:
    """Named after the jobs and the code, so that results of another version are never mixed in."""
    digest, root = hashlib.sha256(pickle.dumps((work, list(jobs)))), Path(__file__).parent.parent
    for package in _PACKAGES:
        for path in sorted((root / package).rglob("*")):
            if path.suffix in (".py", ".so", ".toml"):
                digest.update(path.read_bytes())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "tiercel" / digest.hexdigest()[:20]
    folder.mkdir(parents=True, exist_ok=True)
    return folder
