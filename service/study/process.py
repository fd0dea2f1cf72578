"""The child process that learns, so that no linear algebra and no disk can delay the daemon.

It takes notes on standard input until that closes. Each line that it answers with begins with its kind.
"""

import base64
import contextlib
import math
import pickle
import signal
import sys
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec

from service.study.lesson import Lesson
from service.study.notes import Notes
from service.study.student import Student

PART, WHOLE, INFO, WARNING = b"+", b".", b"i", b"w"
_PART_BYTES = 1 << 16  # the daemon holds the GIL while it decodes one


def write(kind: bytes, data: bytes = b"") -> None:
    with contextlib.suppress(OSError):  # the daemon has gone, and the model is still worth saving
        sys.stdout.buffer.write(kind + base64.b64encode(data) + b"\n")
        sys.stdout.buffer.flush()


def teach(lesson: Lesson) -> None:
    data = pickle.dumps(lesson)
    for start in range(0, len(data), _PART_BYTES):
        write(PART, data[start : start + _PART_BYTES])
    write(WHOLE)


def say(text: str, warning: bool) -> None:
    write(WARNING if warning else INFO, text.encode(errors="replace"))


def serve(student: Student, kind: type[Notes]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # the flight's last notes are yet to come
        signal.signal(number, signal.SIG_IGN)
    pipe = Connection(sys.stdin.fileno(), writable=False)
    with contextlib.suppress(EOFError, OSError):
        while True:
            student.take(msgspec.msgpack.decode(pipe.recv_bytes(), type=kind))
    student.take(Notes(math.inf, last=True))


if __name__ == "__main__":
    serve(Student(Path(sys.argv[1]), teach, say), Notes)
