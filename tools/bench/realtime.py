"""Runs `tiercel run` as its own process, on a pseudo-terminal and two frame pipes, against the wall clock."""

import contextlib
import os
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import tty
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, Self

import cv2

from service.orders import Order, Status
from service.recording.mcap_file import is_finished
from service.runtime.operator import ask
from tools.bench.agenda import Agenda
from tools.bench.attendant import POLL_S, Attendant, Progress
from tools.bench.commons import Commons
from tools.bench.filming import Exposure
from tools.bench.installation import PORT, SOCKET, frames_pipe, install
from tools.bench.trial import Trial, Verdict
from tools.bench.world import World

_WORLD_STEP_S = 0.003
_BOOT_TIMEOUT_S = 60.0
_LOG_TIMEOUT_S = 10.0
_MAX_FRAME_LATENESS_S = 0.02  # a camera drops a frame rather than sending it late


class BenchError(RuntimeError):
    """The run could not be flown, so it has no verdict."""


class Realtime:
    """The world runs in threads of this process; `ask` is the operator's socket."""

    def __init__(self, trial: Trial, folder: Path, commons: Commons | None = None) -> None:
        """The world of a team's member stands still until `begin`."""
        cv2.setNumThreads(1)
        self.world, self.folder = World(trial, commons), folder
        self._alone = trial.team is None
        self.config = install(trial, folder)
        self._cleanup = contextlib.ExitStack()
        self._stopping = threading.Event()
        self._agenda = Agenda()
        self._troubled = self._stopped = False
        self.world_lock = threading.RLock()
        self._exposures: dict[str, queue.SimpleQueue[Exposure | None]] = {
            name: queue.SimpleQueue() for name in self.world.shutters
        }

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(self.world.close)
            cleanup.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(0.0005)
            self._wire, far_end = os.openpty()
            cleanup.callback(os.close, self._wire)
            cleanup.callback(os.close, far_end)
            tty.setraw(far_end)
            os.set_blocking(self._wire, False)
            (self.folder / PORT).symlink_to(os.ttyname(far_end))
            for name in self._exposures:
                os.mkfifo(frames_pipe(self.folder, name))
            self.restart()
            cleanup.callback(self.kill)
            self._await_boot()
            self._cleanup = cleanup.pop_all()
        if self._alone:
            self.begin(time.monotonic())
        return self

    def begin(self, zero_s: float) -> None:
        self.world.daemon_clock_s = zero_s
        for name in self._exposures:
            threading.Thread(target=self._film, args=(name,), daemon=True).start()
        self._turning = threading.Thread(target=self._turn, daemon=True)
        self._turning.start()
        self._cleanup.callback(self.freeze)

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def now_s(self) -> float:
        return time.monotonic() - self.world.daemon_clock_s

    def ask(self, order: Order) -> Status:
        try:
            return ask(self.folder / SOCKET, order).status
        except OSError as error:
            log = (self.folder / "daemon.log").read_text(errors="replace")
            raise BenchError(
                f"the daemon does not answer ({error}). Its last words:\n{log[-2000:]}"
            ) from None

    def status(self) -> Status | None:
        """None while a fault of the bench's own making keeps the daemon from answering."""
        try:
            return None if self._stopped else self.ask(Order("status"))
        except BenchError:
            if self._troubled:
                return None
            raise

    def later(self, delay_s: float, action: Callable[[], None]) -> None:
        self._agenda.add(self.now_s + delay_s, action)

    def kill(self) -> None:
        self._troubled = True
        self.daemon.kill()
        self.daemon.wait()

    def hang_control(self, hung: bool) -> None:
        self._troubled, self._stopped = True, hung
        self.daemon.send_signal(signal.SIGSTOP if hung else signal.SIGCONT)

    def freeze(self) -> None:
        """Stops the world."""
        self._stopping.set()
        self._turning.join()
        for exposures in self._exposures.values():
            exposures.put(None)

    def retire(self) -> None:
        """A daemon that is asked to stop waits for its learner, so the next run finds the model saved."""
        self.daemon.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.daemon.wait(_LOG_TIMEOUT_S)

    def keep_log(self, path: Path) -> None:
        """Ends the daemon, and moves out the last log that it wrote."""
        self.kill()
        logs = sorted(self.folder.glob("logs/*.mcap"))
        deadline_s = time.monotonic() + _LOG_TIMEOUT_S
        while logs and not is_finished(logs[-1]) and time.monotonic() < deadline_s:
            time.sleep(POLL_S)
        for suffix, target in ((".mcap", path), (".tlog", path.with_suffix(".tlog"))) if logs else ():
            shutil.copyfile(logs[-1].with_suffix(suffix), target)

    def restart(self) -> None:
        with (self.folder / "daemon.log").open("ab") as log:
            command = [sys.executable, "-m", "tools.cli", "run", "--config", str(self.config)]
            self.daemon = subprocess.Popen(
                command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def _await_boot(self) -> None:
        deadline_s = time.monotonic() + _BOOT_TIMEOUT_S
        while self.daemon.poll() is None and time.monotonic() < deadline_s:
            with contextlib.suppress(BenchError):
                self.ask(Order("status"))
                return
            time.sleep(POLL_S)
        self.ask(Order("status"))

    def _turn(self) -> None:
        while not self._stopping.wait(_WORLD_STEP_S):
            with self.world_lock:
                self._step(self.now_s)

    def _step(self, now_s: float) -> None:
        sent = b""
        with contextlib.suppress(BlockingIOError):
            sent = os.read(self._wire, 65536)
        self.world.write(sent, now_s)
        for exposure in self.world.advance(now_s):
            self._exposures[exposure.camera].put(exposure)
        with contextlib.suppress(BlockingIOError):  # like a UART, the wire loses what nobody reads
            os.write(self._wire, self.world.read(now_s))
        self._agenda.run(now_s)

    def _film(self, name: str) -> None:
        while not self._stopping.is_set():  # a restarted daemon opens the pipe again
            with contextlib.suppress(OSError), frames_pipe(self.folder, name).open("wb", buffering=0) as pipe:
                while exposure := self._exposures[name].get():
                    self._deliver(exposure, pipe)

    def _deliver(self, exposure: Exposure, pipe: BinaryIO) -> None:
        if self.now_s < exposure.arrives_s:
            image = exposure.develop()
            time.sleep(max(0.0, exposure.arrives_s - self.now_s))
            if self.now_s < exposure.arrives_s + _MAX_FRAME_LATENESS_S:
                pipe.write(image.data)


def fly_realtime(trial: Trial, show: Callable[[Progress], None] | None = None) -> Verdict:
    with (
        tempfile.TemporaryDirectory(prefix="tiercel-", ignore_cleanup_errors=True) as folder,
        Realtime(trial, Path(folder)) as bench,
    ):
        attendant = Attendant(trial, bench, show)
        while not attendant.finished:
            time.sleep(POLL_S)
            status = bench.status()
            with bench.world_lock:
                order = attendant.review(status)
            if order and bench.status():
                bench.ask(order)
        bench.freeze()
        if trial.model:
            bench.retire()
        if trial.log:
            bench.keep_log(trial.log)
        return attendant.verdict()
