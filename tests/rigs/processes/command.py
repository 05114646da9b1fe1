"""elman as a user runs it: a process of its own."""

import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass

from elman.demo.server import HOST
from tests.rigs.ports import Ports
from tests.rigs.processes.daemon import Daemon
from tests.rigs.processes.forks import CHECKOUT
from tests.rigs.processes.timings import QUICK_POLLS

_SERVERS_LINE = re.compile(rb"^[^#;\n]*bootstrap[._]servers", re.IGNORECASE | re.MULTILINE)
_INHERITED_NOISE = (
    "ELMAN_",
    "ASAB_",
    "STATE_DIRECTORY",
    "CREDENTIALS_DIRECTORY",
    "NOTIFY_SOCKET",
    "WATCHDOG_",
)


def having(lines, fields):
    """The audit lines with these values. A `start` and a `summary` count only if `action` asks for them."""
    asked = [line for line in lines if "action" in fields or line.get("action") not in ("start", "summary")]
    return [line for line in asked if all(line.get(key) == value for key, value in fields.items())]


@dataclass(frozen=True)
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.stdout.strip(), f"nothing on stdout; exit code {self.code}, stderr:\n{self.stderr}"
        return json.loads(self.stdout)


class Elman:
    """One installation, with a working folder and a state folder of its own.

    A call that names no broker, by `-b`, its environment or a config file,
    is given `.bootstrap`: a port where nothing listens, unless the test sets it.
    """

    forks = None
    """The test run's `Forks`. Without them, as in a benchmark, every process is fresh."""

    def __init__(self, folder, bootstrap=None):
        self.folder = folder
        self.state_dir = folder / "state"
        self.ports = Ports()
        self.bootstrap = bootstrap or f"{HOST}:{self.ports.take()}"
        self.fresh = False
        """Set it to start each process as `python -m elman`, with the real timings. That takes a second."""
        self.timings = dict(QUICK_POLLS)
        """What a forked process has in place of the values in elman/timings.py."""
        self.env = {}
        """Added to every call's environment. None removes a variable."""
        self._daemons, self._others = [], []
        self._numbers = itertools.count(1)
        folder.mkdir(parents=True, exist_ok=True)

    def __call__(self, *arguments, env=None, input="", timeout=120, expect=None):
        """Run to the end. `expect` is the exit code to assert."""
        __tracebackhide__ = True
        with _holding(input) as stdin, _holding("") as stdout, _holding("") as stderr:
            streams = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
            environment = self.environment(arguments, env)
            process = self.launch(self.command(*arguments), env=environment, cwd=self.folder, **streams)
            try:
                code = process.wait(timeout)
            finally:
                process.kill()
                process.wait()
            result = Result(code, _text_of(stdout), _text_of(stderr))
        shown = f"elman {' '.join(map(str, arguments))} exited {code}\n{result.stdout}{result.stderr}"
        assert "Traceback (most recent call last)" not in shown, shown
        assert expect in (None, code), shown
        return result

    def start(self, *arguments, env=None, interval="1s"):
        """`elman run ARGUMENTS`, without waiting for it. `interval=None` leaves that to the config."""
        port = self.ports.take()
        own = {"ELMAN_ADMIN__ADMIN_ADDRESS": f"{HOST}:{port}", "ELMAN_ELMAN__INTERVAL": interval}
        environment = self.environment(("run", *arguments), own | self.env | (env or {}))
        log = self.folder / f"daemon-{next(self._numbers)}.log"
        self._daemons.append(Daemon(self.command("run", *arguments), environment, log, port, self.launch))
        return self._daemons[-1]

    def launch(self, command, *, env, **how):
        """Like `subprocess.Popen` for one of `.command(...)`. It needs a `cwd` and all three streams."""
        if self.fresh or not (self.forks and self.forks.can_start(env)):
            return subprocess.Popen(command, env=env, **how)
        return self.forks.start(command, env=env, timings=self.timings, **how)

    def another(self):
        """A second installation, as on another host."""
        other = Elman(self.folder / f"node-{next(self._numbers)}", self.bootstrap)
        other.fresh, other.timings = self.fresh, self.timings
        self._others.append(other)
        return other

    def config(self, text, name="elman.conf"):
        """Write, or replace in one step, a file in the working folder. Returns its path."""
        path, draft = self.folder / name, self.folder / ".draft"
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(textwrap.dedent(text))
        return draft.replace(path)

    def audit(self, **fields):
        """The lines that `having` picks, in the order written. A line still being written is left out."""
        rotated = [path for path in self.state_dir.glob("audit.jsonl.*") if path.suffix[1:].isdigit()]
        files = sorted(rotated, key=lambda path: -int(path.suffix[1:])) + list(
            self.state_dir.glob("audit.jsonl")
        )
        lines = [json.loads(line) for path in files for line in path.read_bytes().split(b"\n")[:-1]]
        return having(lines, fields)

    @staticmethod
    def command(*arguments):
        return [sys.executable, "-m", "elman", *map(str, arguments)]

    def environment(self, arguments=(), env=None):
        variables = {key: value for key, value in os.environ.items() if not key.startswith(_INHERITED_NOISE)}
        variables |= {
            "PYTHONPATH": CHECKOUT,
            "COLUMNS": 200,
            "FORCE_COLOR": None,
            "XDG_STATE_HOME": self.folder / "xdg-state",
            "ELMAN_ELMAN__STATE_DIR": self.state_dir,
        }
        if {"run", "doctor", "risks"} & set(map(str, arguments)):
            variables["ELMAN_WATCH__DISK_AT"] = "100%"  # How full this machine's disk is must fail no test.
        variables |= self.env | (env or {})
        if not any(self._names_a_broker(each) for each in (*arguments, variables.get("ELMAN_CONFIG"))):
            variables.setdefault("ELMAN_KAFKA__BOOTSTRAP_SERVERS", self.bootstrap)
        return {key: str(value) for key, value in variables.items() if value is not None}

    def close(self):
        """Kill the daemons that still run, show their logs to a failed test, and refuse tracebacks."""
        daemons = self._all_daemons()
        for daemon in daemons:
            daemon.kill()
            print(f"--- {daemon.log_file}\n{daemon.log[-20_000:]}")
        self.ports.release()
        for daemon in daemons:
            assert "Traceback (most recent call last)" not in daemon.log, daemon.log

    def _all_daemons(self):
        return [*self._daemons, *(daemon for other in self._others for daemon in other._all_daemons())]

    def _names_a_broker(self, argument):
        if argument in ("-b", "--bootstrap-server", "--bootstrap-servers"):
            return True
        try:
            path = self.folder / str(argument).removeprefix("--config-file=")
            return path.is_file() and _SERVERS_LINE.search(path.read_bytes().replace(b"\0", b""))
        except (OSError, ValueError):
            return False


def _holding(text):
    file = tempfile.TemporaryFile("w+")  # noqa: SIM115
    file.write(text)
    file.seek(0)
    return file


def _text_of(file):
    file.seek(0)
    return file.read()
