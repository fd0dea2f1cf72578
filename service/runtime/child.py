"""A helper process that the daemon can fly without. It is fed on standard input and answers in lines."""

import contextlib
import fcntl
import logging
import os
import subprocess
import sys
import threading
from abc import ABC, abstractmethod
from multiprocessing.connection import Connection
from pathlib import Path

log = logging.getLogger(__name__)

_PIPE_BYTES = 1 << 20
_RESTART_S = 2.0
_FINISH_S = 5.0


class Child(threading.Thread, ABC):
    """Only this thread ever waits for the process, which is started again if it ends."""

    def __init__(self, name: str, niceness: int, module: str, *arguments: object) -> None:
        super().__init__(name=name, daemon=True)
        self._command = [sys.executable, "-P", "-m", module, *map(str, arguments)]
        self._niceness, self._environment = niceness, dict(os.environ)
        self._stopping = threading.Event()
        self.pid: int | None = None

    @abstractmethod
    def _feed(self, pipe: Connection) -> None:
        """Called over and over, and once more after `stop`. It must not wait long for work."""

    @abstractmethod
    def _hear(self, line: bytes) -> None: ...

    def _greet(self, pipe: Connection) -> None:
        """Tells a new process what it has missed."""

    def stop(self) -> None:
        self._stopping.set()
        self.join(_FINISH_S)

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._supervise()
            except OSError as error:
                log.warning("the %s has stopped (%s); starting another", self.name, error)
                self._stopping.wait(_RESTART_S)

    def _supervise(self) -> None:
        theirs, ours = os.pipe()
        with contextlib.suppress(OSError):  # the usual size only costs more wake-ups
            fcntl.fcntl(ours, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        with Connection(ours, readable=False) as pipe:
            # In a group of its own, since Ctrl-C is for the daemon. A new session would void its niceness.
            with os.fdopen(theirs, "rb") as stdin:
                process = subprocess.Popen(
                    self._command, stdin=stdin, stdout=subprocess.PIPE, env=self._environment, process_group=0
                )
            self.pid = process.pid
            listener = threading.Thread(target=self._listen, args=(process,), name=self.name, daemon=True)
            listener.start()
            os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + self._niceness)
            with contextlib.suppress(OSError):  # short of memory, the kernel should end it before the daemon
                Path(f"/proc/{process.pid}/oom_score_adj").write_text("500")
            self._greet(pipe)
            while not self._stopping.is_set():
                if not listener.is_alive():
                    raise ChildProcessError(f"exit status {process.returncode}")
                self._feed(pipe)
            self._feed(pipe)
        listener.join()

    def _listen(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdout is not None
        with process:
            for line in process.stdout:
                self._hear(line)
