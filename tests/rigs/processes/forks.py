"""Starts elman's processes by forking one that has done the imports, which take most of a command's time."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

CHECKOUT = Path(__file__).parents[3]
_READ_AT_START = ("PYTHON", "LANG", "LC_", "ASAB_")
"""Python or an import reads these variables, so a fork would be too late to change them."""


class Forks:
    """Has one fork server for commands and one for daemons. Each starts when it is first needed."""

    def __init__(self):
        self._env = {key: value for key, value in os.environ.items() if not key.startswith("ASAB_")}
        self._env["PYTHONPATH"] = str(CHECKOUT)
        self._servers = {}
        self._lock = threading.Lock()

    def can_start(self, env):
        return _read_at_start(env) == _read_at_start(self._env)

    def start(self, command, *, env, cwd, stdin, stdout, stderr, timings=None):
        """`command` is `python -m elman ...`, or `python -c ...`, which finds a daemon's imports done.

        The streams are open files, and `timings` replaces values of elman/timings.py.
        """
        kind = "daemon" if command[1] == "-c" or command[3:4] == ["run"] else "command"
        ours, theirs = socket.socketpair()
        with theirs, self._lock:
            if kind not in self._servers:
                self._servers[kind] = self._start_server(kind)
            descriptors = [each.fileno() for each in (theirs, stdin, stdout, stderr)]
            socket.send_fds(self._servers[kind][1], [b"!"], descriptors)
        return Forked(ours, {"command": command, "env": env, "cwd": str(cwd), "timings": timings or {}})

    def close(self):
        for server, requests in self._servers.values():
            requests.close()
            server.wait()

    def _start_server(self, kind):
        ours, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-m", "tests.rigs.processes.fork_server", kind, str(theirs.fileno())]
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
            server = subprocess.Popen(
                command, env=self._env, cwd=CHECKOUT, pass_fds=[theirs.fileno()], **streams
            )
        return server, ours


class Forked:
    """The part of `subprocess.Popen` that the rigs use."""

    def __init__(self, link, orders):
        self.args = orders["command"]
        self.returncode = None
        self._link = link
        self._lock = threading.Lock()
        link.sendall(json.dumps(orders).encode() + b"\n")
        self.pid = self._read_number()

    def poll(self):
        with self._lock:
            if self.returncode is None and self._has_news(0):
                self.returncode = self._read_number()
                self._link.close()
        return self.returncode

    def wait(self, timeout=None):
        if self.returncode is None:
            self._has_news(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        with self._lock:
            if self.returncode is None:
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _has_news(self, timeout):
        poller = select.poll()
        poller.register(self._link, select.POLLIN)
        return poller.poll(None if timeout is None else timeout * 1000)

    def _read_number(self):
        """Reads no further than the end of the line, so that `_has_news` sees the next one."""
        line = b""
        while not line.endswith(b"\n"):
            if not (byte := self._link.recv(1)):
                raise RuntimeError("the fork server has ended; its reason is on stderr")
            line += byte
        return int(line)


def _read_at_start(env):
    return {key: value for key, value in env.items() if key.startswith(_READ_AT_START)}
