"""The floor: ready-made requests, and replies that are read but not decoded."""

import socket
import struct

KEYS = ("retention.ms", "cleanup.policy")
BATCH = 500
_METADATA, _DESCRIBE_CONFIGS = 3, 32


def _string(text: str) -> bytes:
    return struct.pack(">h", len(text)) + text.encode()


def _frame(api: int, version: int, body: bytes) -> bytes:
    request = struct.pack(">hhi", api, version, 0) + _string("floor") + body
    return struct.pack(">i", len(request)) + request


def _describe(topics: list[str]) -> bytes:
    keys = struct.pack(">i", len(KEYS)) + b"".join(map(_string, KEYS))
    resources = b"".join(b"\x02" + _string(topic) + keys for topic in topics)
    return _frame(_DESCRIBE_CONFIGS, 2, struct.pack(">i", len(topics)) + resources + b"\0")


class Floor:
    def __init__(self, bootstrap: str, topics: list[str]) -> None:
        host, port = bootstrap.rsplit(":", 1)
        self._socket = socket.create_connection((host, int(port)))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = self._socket.makefile("rb")
        self._listing = _frame(_METADATA, 6, struct.pack(">i?", -1, False))
        self._topics: list[str] = []
        self.add(topics)

    def add(self, topics: list[str]) -> None:
        """Make the requests ready, which is not timed."""
        self._topics = topics = sorted(self._topics + topics)
        self._describes = [_describe(topics[start : start + BATCH]) for start in range(0, len(topics), BATCH)]

    def __call__(self) -> None:
        """The next request is always on its way, so the broker never waits for this client."""
        self._socket.sendall(self._listing)
        self._skip_reply()
        self._socket.sendall(self._describes[0])
        for request in self._describes[1:]:
            self._socket.sendall(request)
            self._skip_reply()
        self._skip_reply()

    def _skip_reply(self) -> None:
        (size,) = struct.unpack(">i", self._replies.read(4))
        self._replies.read(size)
