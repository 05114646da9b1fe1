"""A proxy that knows Kafka's framing, and breaks chosen requests."""

import contextlib
import socket
import struct
import threading
from collections import Counter
from dataclasses import dataclass
from enum import IntEnum

from elman.demo.server import HOST


class Api(IntEnum):
    PRODUCE = 0
    FETCH = 1
    LIST_OFFSETS = 2
    METADATA = 3
    OFFSET_COMMIT = 8
    OFFSET_FETCH = 9
    FIND_COORDINATOR = 10
    JOIN_GROUP = 11
    HEARTBEAT = 12
    LEAVE_GROUP = 13
    SYNC_GROUP = 14
    DESCRIBE_GROUPS = 15
    LIST_GROUPS = 16
    API_VERSIONS = 18
    CREATE_TOPICS = 19
    DELETE_TOPICS = 20
    DELETE_RECORDS = 21
    DESCRIBE_CONFIGS = 32
    ALTER_CONFIGS = 33
    DESCRIBE_LOG_DIRS = 35
    CREATE_PARTITIONS = 37
    INCREMENTAL_ALTER_CONFIGS = 44


@dataclass
class Fault:
    """Strikes requests of one API that hold the bytes `containing`, after `skip` of them, `times` times."""

    kind: str
    api: int
    argument: object = None
    times: int | None = 1
    """None is until `end()`."""
    skip: int = 0
    containing: bytes | str = b""
    hits: int = 0

    def end(self):
        self.times = 0

    def strikes(self, api, request):
        wanted = self.containing.encode() if isinstance(self.containing, str) else self.containing
        if api != self.api or wanted not in request or (self.times is not None and self.hits >= self.times):
            return False
        if self.skip:
            self.skip -= 1
            return False
        self.hits += 1
        return True


class Proxy:
    """Stands before every broker of a cluster. It runs on threads, so it serves async tests too.

    The methods that arm a fault take `Fault`'s `times`, `skip` and `containing`, and return the `Fault`.
    """

    def __init__(self):
        self.addresses = {}
        """By broker id."""
        self.requests = Counter()
        """By `Api`, since the last `reset()`."""
        self._lock = threading.Lock()
        self._listeners, self._links, self._faults, self._hook_errors = [], set(), [], []
        self._replies = {}
        self._cut = None
        self._was_reset = threading.Event()

    @property
    def bootstrap(self):
        return ",".join(self.addresses.values())

    def drop_reply(self, api, *, close=True, **when):
        """Let the broker act on the request, then close the connection, or stay silent on it."""
        return self._arm(Fault("drop_reply", api, close, **when))

    def drop_request(self, api, *, close=True, **when):
        """Like `drop_reply`, but the broker never sees the request."""
        return self._arm(Fault("drop_request", api, close, **when))

    def delay(self, api, until, **when):
        """Hold the request for seconds, or for a `threading.Event`. It lands even if its client has left."""
        return self._arm(Fault("delay", api, until, **when))

    def before(self, api, hook, **when):
        """Call `hook()`, on the proxy's thread, before the request is forwarded."""
        return self._arm(Fault("before", api, hook, **when))

    def rewrite(self, api, change, **when):
        """Pass the reply's bytes after the correlation id through `change`."""
        return self._arm(Fault("rewrite", api, change, **when))

    def replay_stale(self, api=Api.DESCRIBE_CONFIGS, **when):
        """Answer DescribeConfigs with the last true reply to the same request, where there was one."""
        return self._arm(Fault("replay", api, **when))

    def cut(self, *, close=True):
        """Pass nothing until `restore()`: close every connection, or swallow what is sent."""
        self._cut = "closed" if close else "silent"
        if close:
            self._hang_up()

    def restore(self):
        if self._cut:
            self._hang_up()
        self._cut = None

    def reset(self):
        """Forget faults, counts and held requests, and raise what a hook raised."""
        self._was_reset.set()
        self._hang_up()
        with self._lock:
            errors, self._hook_errors = self._hook_errors, []
            self._faults, self._replies, self._cut = [], {}, None
            self._was_reset = threading.Event()
            self.requests.clear()
        if errors:
            raise errors[0]

    def listen(self, broker, upstream_port):
        """Open a port that leads to that broker, and return the address that it must advertise."""
        listener = socket.create_server((HOST, 0))
        self._listeners.append(listener)
        self.addresses[broker] = f"{HOST}:{listener.getsockname()[1]}"
        threading.Thread(target=self._accept, args=(listener, upstream_port), daemon=True).start()
        return self.addresses[broker]

    def close(self):
        self._was_reset.set()
        for listener in self._listeners:
            _shut(listener)
            listener.close()
        self._hang_up()

    def _arm(self, fault):
        with self._lock:
            self._faults.append(fault)
        return fault

    def _hang_up(self):
        for link in list(self._links):
            _shut(link)

    def _accept(self, listener, upstream_port):
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                threading.Thread(target=self._serve, args=(client, upstream_port), daemon=True).start()

    def _serve(self, client, upstream_port):
        """A broker answers one request of a connection at a time, so taking turns changes nothing."""
        with contextlib.suppress(OSError), client, socket.socket() as broker:
            self._links.add(client)
            try:
                if self._cut != "closed":
                    broker.connect((HOST, upstream_port))
                    for link in (client, broker):
                        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    while self._exchange(client, broker):
                        pass
            finally:
                self._links.discard(client)

    def _exchange(self, client, broker):
        request = _read_frame(client)
        if self._cut:
            return _go_dead(client, self._cut == "closed")
        api, version, _, name_length = struct.unpack_from(">hhih", request)
        body = request[10 + max(name_length, 0) :]
        with self._lock:
            was_reset = self._was_reset
            self.requests[api] += 1
            faults = {fault.kind: fault.argument for fault in self._faults if fault.strikes(api, body)}
        self._hold(faults, was_reset)
        if "drop_request" in faults or was_reset.is_set():
            return _go_dead(client, faults.get("drop_request", True))
        _write_frame(broker, request)
        if api == Api.PRODUCE and _wants_no_reply(version, body):
            return True
        reply = _read_frame(broker)[4:]
        if api == Api.DESCRIBE_CONFIGS:
            if "replay" in faults:
                reply = self._replies.get((version, body), reply)
            self._replies[version, body] = reply
        if "drop_reply" in faults or self._cut:
            return _go_dead(client, faults.get("drop_reply", self._cut == "closed"))
        _write_frame(client, request[4:8] + faults.get("rewrite", bytes)(reply))
        return True

    def _hold(self, faults, was_reset):
        if "before" in faults:
            try:
                faults["before"]()
            except Exception as error:
                self._hook_errors.append(error)
        until = faults.get("delay", 0)
        if isinstance(until, threading.Event):
            while not (until.wait(0.05) or was_reset.is_set()):
                pass
        elif until:
            was_reset.wait(until)


def _wants_no_reply(version, body):
    """Whether a Produce request has acks=0, which follows its transactional id."""
    start = 1 + max(body[1], 1) if version >= 9 else 2 + max(struct.unpack_from(">h", body)[0], 0)
    return body[start : start + 2] == b"\0\0"


def _go_dead(client, close):
    while not close and client.recv(65536):
        pass
    return False


def _read_frame(link):
    return _read(link, int.from_bytes(_read(link, 4)))


def _read(link, size):
    data = bytearray()
    while len(data) < size:
        if not (part := link.recv(min(size - len(data), 1 << 20))):
            raise ConnectionResetError
        data += part
    return bytes(data)


def _write_frame(link, frame):
    link.sendall(len(frame).to_bytes(4) + frame)


def _shut(link):
    with contextlib.suppress(OSError):
        link.shutdown(socket.SHUT_RDWR)
