"""The child process that serves the live page. It can only ask the daemon for snapshots."""

import contextlib
import ipaddress
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing.connection import Connection
from socketserver import TCPServer
from typing import Any
from urllib.parse import urlsplit

import msgspec

from service.live.messages import Serving, Snapshot, Trouble, Want, Word
from service.pages import page

MAX_CONNECTIONS = 64
_PATIENCE_S = 5.0  # with a viewer that has stopped reading or writing
_SNAPSHOT_WITHIN_S = 1.5
_BIND_AGAIN_S = 5.0


class Latest:
    """Gives every viewer who is waiting the same next state."""

    def __init__(self, ask: Callable[[], None]) -> None:
        self._ask, self._changed = ask, threading.Condition()
        self._json = b""

    def put(self, json: bytes) -> None:
        with self._changed:
            self._json = json
            self._changed.notify_all()

    def next(self) -> bytes | None:
        with self._changed:
            self._ask()
            return self._json if self._changed.wait(_SNAPSHOT_WITHIN_S) else None


class Server(ThreadingHTTPServer):
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, host: str, port: int, latest: Latest) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.latest, self.html = latest, page("live").encode()
        own_name = socket.gethostname().lower()
        self.names = {"localhost", host.lower(), own_name, f"{own_name}.local"}
        self._slots = threading.Semaphore(MAX_CONNECTIONS)
        super().__init__((host, port), _Handler)

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's would wait for a name server, which a field may not have

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._slots.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with contextlib.suppress(OSError):  # the viewer has gone
                super().finish_request(request, client_address)
        finally:
            self._slots.release()


class _Handler(BaseHTTPRequestHandler):
    timeout = _PATIENCE_S
    server: Server

    def do_GET(self) -> None:
        if not self._addressed_to_us():
            self.send_error(HTTPStatus.FORBIDDEN, "Use the companion's address or its own host name")
        elif self.path == "/":
            self._send(self.server.html, "text/html; charset=utf-8")
        elif self.path != "/state.json":
            self.send_error(HTTPStatus.NOT_FOUND)
        elif json := self.server.latest.next():
            self._send(json, "application/json")
        else:
            self.send_error(HTTPStatus.SERVICE_UNAVAILABLE, "The daemon does not answer")

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _addressed_to_us(self) -> bool:
        """Otherwise any web site could point a name of its own at us and watch the cameras."""
        try:
            name = urlsplit(f"//{self.headers.get('Host', '')}").hostname or ""
            return name in self.server.names or bool(ipaddress.ip_address(name))
        except ValueError:
            return False

    def _send(self, body: bytes, kind: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)


def _say(word: Word) -> None:
    os.write(sys.stdout.fileno(), msgspec.json.encode(word) + b"\n")


def _serve(host: str, port: int, latest: Latest) -> None:
    """The address may belong to a network that comes up later."""
    told = False
    while True:
        try:
            server = Server(host, port, latest)
        except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
            if not told:
                _say(
                    Trouble(f"no live page yet on {host}, port {port} ({error}): see live.host and live.port")
                )
            told = True
            time.sleep(_BIND_AGAIN_S)
        else:
            _say(Serving(server.url))
            server.serve_forever()


def main() -> None:
    latest, pipe = Latest(lambda: _say(Want())), Connection(sys.stdin.fileno(), writable=False)
    threading.Thread(target=_serve, args=(sys.argv[1], int(sys.argv[2]), latest), daemon=True).start()
    with contextlib.suppress(EOFError, OSError):
        data = pipe.recv_bytes()
        from service.live.developer import Developer  # OpenCV is loaded only once somebody watches

        developer = Developer()
        while True:
            latest.put(developer.json(msgspec.msgpack.decode(data, type=Snapshot)))
            data = pipe.recv_bytes()


if __name__ == "__main__":
    main()
