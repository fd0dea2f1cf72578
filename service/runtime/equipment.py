"""Tells the control loop how the port, the cameras and the disk are, since asking a disk can block."""

import errno
import logging
import os
import shutil
import threading
from collections.abc import Callable, Sequence

from firmware_bridge.port import SerialPort
from service.runtime.recorder import Recorder
from service.runtime.workers import CameraThread
from service.supervision.health import Equipment

log = logging.getLogger(__name__)

_PERIOD_S = 0.25


class EquipmentThread(threading.Thread):
    def __init__(
        self,
        port: SerialPort,
        cameras: Sequence[CameraThread],
        recorder: Recorder,
        tell: Callable[[Equipment], None],
    ) -> None:
        super().__init__(name="equipment", daemon=True)
        self._port, self._cameras, self._recorder, self._tell = port, cameras, recorder, tell
        self._logs = recorder.folder
        self._stopping = threading.Event()

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        told: Equipment | None = None
        while not self._stopping.wait(_PERIOD_S):
            problems = {each.camera: problem for each in self._cameras if (problem := each.problem)}
            equipment = Equipment(self._port.problem, problems, *self._disk())
            if equipment.port_problem and not (told and told.port_problem == equipment.port_problem):
                log.warning("%s", equipment.port_problem)
            if equipment != told:
                self._tell(told := equipment)

    def _disk(self) -> tuple[str | None, float]:
        if problem := self._recorder.problem:
            return f"{problem}; mend that, then restart tiercel", 0.0
        try:
            self._logs.mkdir(parents=True, exist_ok=True)
            if not os.access(self._logs, os.W_OK):
                raise PermissionError(errno.EACCES, "it is read-only to this user")
            return None, shutil.disk_usage(self._logs).free // 1e6
        except OSError as error:
            return f"logs cannot be written to {self._logs} ({error.strerror}): change recording.folder", 0.0
