"""The child process that learns. It takes lists of samples on standard input and answers with lessons."""

import contextlib
import os
import signal
import sys
from multiprocessing.connection import Connection

import msgspec

from service.control.loops import ControlSettings
from service.height.learner import Learner
from service.height.samples import Sample


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # it ends when the daemon closes the pipe
        signal.signal(number, signal.SIG_IGN)
    learner = Learner(msgspec.json.decode(sys.argv[1], type=ControlSettings), float(sys.argv[2]))
    pipe, decoder = Connection(sys.stdin.fileno(), writable=False), msgspec.msgpack.Decoder(list[Sample])
    with contextlib.suppress(EOFError, OSError):
        while True:
            for sample in decoder.decode(pipe.recv_bytes()):
                if lesson := learner.learn(sample):
                    os.write(sys.stdout.fileno(), msgspec.json.encode(lesson) + b"\n")


if __name__ == "__main__":
    main()
