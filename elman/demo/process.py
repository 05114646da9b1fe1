"""Child processes that cannot outlive this one."""

import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

# The shell leaves a watcher behind and becomes the program. Only this process holds the other end of the
# watcher's pipe, so the watcher wakes however this process ends, SIGKILL included, and kills the group.
_TETHER = 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'


class LaunchError(Exception):
    """A local Kafka could not be fetched or started. `str()` says why."""


class Child:
    """A running program. It has a session of its own, so Ctrl-C reaches only its parent."""

    def __init__(self, command: Sequence[str], folder: Path, log: Path) -> None:
        self._log = log
        with log.open("ab") as output:
            self._log_start = output.tell()
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _TETHER, "sh", *command],
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def output(self) -> str:
        """All that this run has printed so far."""
        return self._log.read_bytes()[self._log_start :].decode(errors="replace")

    def signal(self, number: int) -> None:
        self._process.send_signal(number)

    def finish(self, timeout: float) -> int | None:
        """The exit code, or None for a program that had to be killed when the time was up."""
        try:
            return self._process.wait(timeout)
        except subprocess.TimeoutExpired:
            return None
        finally:
            self.kill()

    def kill(self) -> None:
        """End the program and whatever it has started. It is safe to call this again."""
        if self._process.returncode is None:  # It has not been reaped, so no other process can have its id.
            try:
                os.killpg(self.pid, signal.SIGKILL)
            except (ProcessLookupError, PermissionError):  # macOS raises these for a group of zombies.
                self._process.kill()
        if self._process.stdin is not None:
            self._process.stdin.close()
        self._process.wait()
