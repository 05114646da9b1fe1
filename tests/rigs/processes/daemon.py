"""A running `elman run`, seen from outside."""

import http.client
import json
import os
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from elman.demo.server import HOST
from tests.rigs.waiting import wait_until


@dataclass(frozen=True)
class Response:
    status: int
    text: str
    headers: http.client.HTTPMessage

    @property
    def json(self):
        return json.loads(self.text)


class Daemon:
    def __init__(self, command, environment, log_file, port, launch=subprocess.Popen):
        self.log_file = log_file
        self.port = port
        self.url = f"http://{HOST}:{port}"
        with Path(os.devnull).open("rb") as nothing, log_file.open("wb") as log:
            streams = {"stdin": nothing, "stdout": log, "stderr": log}
            self.process = launch(command, env=environment, cwd=log_file.parent, **streams)
        self.pid = self.process.pid

    @property
    def log(self):
        """stdout and stderr so far."""
        return self.log_file.read_text(errors="replace")

    @property
    def running(self):
        return self.process.poll() is None

    @property
    def id(self):
        return self.get("/ready").json["nodeId"]

    @property
    def roles(self):
        return self.get("/ready").json["roles"]

    def get(self, path, headers=None):
        return self.request("GET", path, headers=headers)

    def request(self, method, path, body=None, headers=None):
        """A dict or list is sent as JSON. No answer is a failed assertion, which `wait_until` retries."""
        if isinstance(body, dict | list):
            body, headers = json.dumps(body), {"Content-Type": "application/json", **(headers or {})}
        link = http.client.HTTPConnection(HOST, self.port, timeout=60)
        try:
            link.request(method, path, body, headers or {})
            answer = link.getresponse()
            return Response(answer.status, answer.read().decode(errors="replace"), answer.headers)
        except (OSError, http.client.HTTPException) as error:
            self._fail_if_ended()
            raise AssertionError(f"{method} {path}: {error}") from error
        finally:
            link.close()

    def metric(self, name, **labels):
        """The sum of the series that have these labels, or None if there is none."""
        # Parsing is slow and tests ask often, so only the lines that begin with the name are parsed.
        lines = [line for line in self.get("/metrics").text.splitlines() if line.startswith(name)]
        values = [
            sample.value
            for family in text_string_to_metric_families("\n".join(lines))
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def wait_listening(self, timeout=60):
        wait_until(lambda: self.get("/health"), timeout)
        return self

    def wait_ready(self, timeout=60):
        def ready():
            answer = self.get("/ready")
            assert answer.status == 200, answer.text
            return True

        wait_until(ready, timeout, "/ready to answer 200")
        return self

    def wait_sweeps(self, count=1, timeout=60, **labels):
        """Until `count` more sweeps have ended. The first may have begun already, so two span a whole one."""
        self.wait_listening(timeout)
        goal = (self.metric("elman_sweeps_total", **labels) or 0) + count
        wait_until(lambda: (self.metric("elman_sweeps_total", **labels) or 0) >= goal, timeout)
        return self

    def wait_log(self, text, timeout=60):
        def logged():
            ended = not self.running
            if text not in self.log and ended:
                self._fail_if_ended()
            return text in self.log

        wait_until(logged, timeout, f"{text!r} in the log")
        return self

    def signal(self, number):
        self.process.send_signal(number)

    def freeze(self):
        """A process stops only once the thread that got the signal has run, which can take a while."""
        self.signal(signal.SIGSTOP)
        stat = Path(f"/proc/{self.pid}/stat")
        wait_until(lambda: stat.read_text().rpartition(")")[2].split()[0] == "T", what="the daemon to stop")

    def thaw(self):
        self.signal(signal.SIGCONT)

    def wait(self, timeout=30):
        """The exit code."""
        return self.process.wait(timeout)

    def stop(self, timeout=30):
        """SIGTERM, then the exit code."""
        self.signal(signal.SIGTERM)
        return self.wait(timeout)

    def kill(self):
        """SIGKILL. After a test it may first leave its group, or the next test would wait out its session."""
        if self.running and os.environ.get("PYTEST_CURRENT_TEST", "").endswith("(teardown)"):
            self.signal(signal.SIGTERM)
            self.thaw()
            with suppress(AssertionError):  # After its last log line, asab sleeps for a second.
                wait_until(lambda: not self.running or self.log.endswith("Stopped\n"), 3, "the stop")
        self.process.kill()
        self.process.wait()

    def _fail_if_ended(self):
        if not self.running:
            raise RuntimeError(f"the daemon has exited with {self.process.returncode}:\n{self.log[-5000:]}")


def leader_of(daemons):
    """The one that leads, once all the others stand by."""

    def elected():
        roles = {daemon: daemon.roles for daemon in daemons}
        assert sorted(roles.values()) == [["leader"]] + [["standby"]] * (len(daemons) - 1)
        return next(daemon for daemon in daemons if roles[daemon] == ["leader"])

    return wait_until(elected, 90)
