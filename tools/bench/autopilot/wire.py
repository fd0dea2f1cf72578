"""One direction of a serial line."""

from collections import deque

BITS_PER_BYTE = 10  # 8N1


class Wire:
    """Carries bytes no faster than the baud rate. Those that wait their turn sit in a bounded buffer."""

    def __init__(self, baud: int, buffer_bytes: int) -> None:
        if not baud > 0:
            raise ValueError(f"baud is {baud}; it must be positive")
        self._byte_s = BITS_PER_BYTE / baud
        self._buffer_bytes = buffer_bytes
        self._chunks: deque[tuple[float, bytes]] = deque()  # each with the time that its first bit leaves
        self._idle_at_s = 0.0

    def space(self, now_s: float) -> int:
        return self._buffer_bytes - max(0, round((self._idle_at_s - now_s) / self._byte_s))

    def write(self, data: bytes, now_s: float) -> None:
        """What the buffer cannot hold is lost."""
        if kept := data[: max(0, self.space(now_s))]:
            start_s = max(now_s, self._idle_at_s)
            self._chunks.append((start_s, kept))
            self._idle_at_s = start_s + len(kept) * self._byte_s

    def read(self, now_s: float) -> bytes:
        """The bytes that have arrived since the last call, which may end in the middle of a frame."""
        arrived = b""
        while self._chunks:
            start_s, data = self._chunks[0]
            count = int((now_s - start_s) / self._byte_s + 1e-6)
            if count < len(data):
                if count > 0:
                    arrived += data[:count]
                    self._chunks[0] = start_s + count * self._byte_s, data[count:]
                break
            arrived += data
            self._chunks.popleft()
        return arrived
