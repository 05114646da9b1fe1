"""The log's outputs: stderr, a file and syslog.

asab's syslog handler never reconnects and queues without bound, so it is not used.
"""
# ruff: noqa: N802

import logging
import os
import queue
import socket
import sys
import threading
import time
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import TextIO

from elman.config.log_values import NOTICE, SyslogAddress
from elman.config.model import LogFile
from elman.text import printable

_MAX_QUEUED_LINES = 10_000
_MAX_DATAGRAM_BYTES = 60_000
_TIMEOUT_S = 2.0
_RETRY_S = 0.5
_SEVERITIES = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4, NOTICE: 5, logging.INFO: 6}
_DEBUG_SEVERITY = 7


def _print_error(text: str) -> None:
    """Write straight to stderr, because the log cannot report its own failure."""
    with suppress(OSError, ValueError):
        print(printable(f"elman: {text}"), file=sys.stderr, flush=True)


class ConsoleOutput(logging.StreamHandler[TextIO]):
    """Writes to stderr. Where that is systemd's journal, a prefix gives each line its syslog severity."""

    def __init__(self) -> None:
        super().__init__(sys.stderr)
        self._is_journal = False
        # A process with another stderr can inherit JOURNAL_STREAM, so check that it names this very file.
        with suppress(OSError, ValueError):
            file = os.fstat(self.stream.fileno())
            self._is_journal = os.environ.get("JOURNAL_STREAM") == f"{file.st_dev}:{file.st_ino}"

    def format(self, record: logging.LogRecord) -> str:
        line = super().format(record)
        if not self._is_journal:
            return line
        severities = (severity for level, severity in _SEVERITIES.items() if record.levelno >= level)
        return f"<{next(severities, _DEBUG_SEVERITY)}>{line}"


class FileOutput(RotatingFileHandler):
    """Rotates by size and by time, and starts a new file when logrotate has moved the old one."""

    def __init__(self, file: LogFile) -> None:
        file.path.parent.mkdir(parents=True, exist_ok=True)
        super().__init__(file.path, "a", file.backup_max_bytes, file.backup_count, encoding="utf-8")
        self._rotate_every_ms = file.rotate_every_ms
        self._started_at = time.monotonic()
        self._has_warned = False

    def shouldRollover(self, record: logging.LogRecord) -> int:
        if self.stream and self._was_moved(self.stream.fileno()):
            self.stream.close()
            self.stream = self._open()
        age_ms = (time.monotonic() - self._started_at) * 1000
        if self._rotate_every_ms and age_ms >= self._rotate_every_ms and Path(self.baseFilename).is_file():
            return True
        return super().shouldRollover(record)

    def doRollover(self) -> None:
        self._started_at = time.monotonic()
        super().doRollover()

    def handleError(self, record: logging.LogRecord) -> None:
        """Report a full disk once, not with a traceback per record. The next record reopens the file."""
        error = sys.exception()
        if not isinstance(error, OSError):
            super().handleError(record)
            return
        if not self._has_warned:
            _print_error(f"cannot write the log to {self.baseFilename}: {error.strerror}")
        self._has_warned = True
        stream, self.stream = self.stream, None  # type: ignore[assignment, unused-ignore]
        with suppress(OSError):
            if stream:
                stream.close()

    def _was_moved(self, descriptor: int) -> bool:
        try:
            return not os.path.samestat(os.fstat(descriptor), Path(self.baseFilename).stat())
        except FileNotFoundError:
            return True


class SyslogOutput(logging.Handler):
    """Queues lines for a thread that sends them, so that a slow or absent server never stalls a sweep.

    The thread connects when it has a line, and again after a failure. A full queue drops new lines.
    """

    def __init__(self, address: SyslogAddress) -> None:
        super().__init__()
        self._address = address
        self._is_stream = address.scheme in ("tcp", "unix-connect")
        self._lines: queue.Queue[bytes | None] = queue.Queue(_MAX_QUEUED_LINES)
        self._closing = threading.Event()
        self._socket: socket.socket | None = None
        self._thread = threading.Thread(target=self._run, name="syslog", daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            line = self.format(record).encode()
            self._lines.put_nowait(line + b"\n" if self._is_stream else line[:_MAX_DATAGRAM_BYTES])
        except queue.Full:
            pass
        except Exception:
            self.handleError(record)

    def close(self) -> None:
        self._closing.set()
        with suppress(queue.Full):
            self._lines.put_nowait(None)
        self._thread.join(_TIMEOUT_S)
        super().close()

    def _run(self) -> None:
        while (line := self._lines.get()) is not None and self._deliver(line):
            if self._closing.is_set() and self._lines.empty():
                break
        self._disconnect()

    def _deliver(self, line: bytes) -> bool:
        """Try until the line is sent, or return False once the output is closed."""
        failures = 0
        while True:
            try:
                self._connected().sendall(line)
                return True
            except OSError as error:
                self._disconnect()
                failures += 1
                # The first failure may be only a stale connection, so it is retried at once and not reported.
                if failures == 2:
                    _print_error(
                        f"cannot reach syslog at {self._address}: {error.strerror or error}; retrying"
                    )
                if failures >= 2 and self._closing.wait(_RETRY_S):
                    return False

    def _connected(self) -> socket.socket:
        if self._socket and self._is_stream and _closed_by_peer(self._socket):
            self._disconnect()
        if self._socket:
            return self._socket
        target = self._address.target
        kind = socket.SOCK_STREAM if self._is_stream else socket.SOCK_DGRAM
        if isinstance(target, str):
            self._socket = socket.socket(socket.AF_UNIX, kind)
            self._socket.settimeout(_TIMEOUT_S)
            self._socket.connect(target)
        elif self._is_stream:
            self._socket = socket.create_connection((target.host, target.port), _TIMEOUT_S)
        else:
            # UDP cannot tell at which of a host's addresses the server listens. Prefer IPv4, as asab does.
            found = socket.getaddrinfo(target.host, target.port, type=kind)
            family, *_, address = min(found, key=lambda candidate: candidate[0] != socket.AF_INET)
            self._socket = socket.socket(family, kind)
            self._socket.connect(address)
        return self._socket

    def _disconnect(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None


def _closed_by_peer(connection: socket.socket) -> bool:
    """Check this before writing: the first write to a closed connection succeeds, and the line is lost."""
    connection.setblocking(False)
    try:
        return not connection.recv(4096)
    except BlockingIOError:
        return False
    finally:
        connection.settimeout(_TIMEOUT_S)
