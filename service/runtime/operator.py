"""The operator's socket: one line of JSON in, one line out. Only the daemon's user and group can open it."""

import contextlib
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from service.errors import BadInputError
from service.orders import Order, Reply

DEFAULT_SOCKET = Path("/run/tiercel/operator.sock")
MAX_ORDER_BYTES = 4096
TIMEOUT_S = 3.0


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, path: Path, answer: Callable[[Order], Reply]) -> None:
        self.answer, self._path = answer, path
        super().__init__(str(path), _Handler, bind_and_activate=False)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            _remove_if_abandoned(path)
            self.server_bind()
            path.chmod(0o660)  # before listening, so nobody else can have connected
            self.server_activate()
        except OSError as error:
            self.socket.close()
            raise BadInputError(
                f"operator.socket is '{path}', which cannot be created: {error.strerror or error}; "
                "it must be a short path in a folder that this user can write to"
            ) from None

    def server_close(self) -> None:
        super().server_close()
        self._path.unlink(missing_ok=True)


@contextlib.contextmanager
def serving(path: Path, answer: Callable[[Order], Reply]) -> Iterator[None]:
    with _Server(path, answer) as server:
        threading.Thread(target=server.serve_forever, args=(0.2,), name="operator", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


class _Handler(socketserver.StreamRequestHandler):
    timeout = TIMEOUT_S
    server: _Server

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # the client has gone, or never spoke
            try:
                reply: object = self.server.answer(
                    msgspec.json.decode(self.rfile.readline(MAX_ORDER_BYTES), type=Order)
                )
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                reply = {"refusal": f"not an order: {error}"}
            self.wfile.write(msgspec.json.encode(reply) + b"\n")


def _remove_if_abandoned(path: Path) -> None:
    if is_served(path):
        raise BadInputError(f"operator.socket is '{path}', where another tiercel daemon is running")
    if path.is_socket():
        path.unlink()


def is_served(path: Path) -> bool:
    """A socket that this user may not open counts as in use."""
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(str(path))
        except OSError as error:
            return isinstance(error, PermissionError)
    return True


def ask(path: Path, order: Order) -> Reply:
    """Raises OSError when no daemon answers."""
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(TIMEOUT_S)
        client.connect(str(path))
        client.sendall(msgspec.json.encode(order) + b"\n")
        with client.makefile("rb") as stream:
            line = stream.readline()
    if not line:
        raise ConnectionError("the daemon closed the connection without answering")
    return msgspec.json.decode(line, type=Reply)
