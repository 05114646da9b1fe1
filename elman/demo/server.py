"""Runs one Java server in a folder of its own. The demo's broker and the tests' clusters use it."""

import base64
import itertools
import random
import re
import socket
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from elman.demo.process import Child, LaunchError

HOST = "127.0.0.1"

_START_SECONDS = 120
_PORT_ATTEMPTS = 4
# The system gives higher ports to outgoing connections, so none of those can take one of these.
_PORTS = range(20_000, 32_000)
_SHUFFLED_PORTS = itertools.cycle(random.SystemRandom().sample(_PORTS, len(_PORTS)))
_FAST_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
_LOGGING = (
    "defaultLogLevel=warn",
    "showDateTime=true",
    "dateTimeFormat=HH:mm:ss.SSS",
    "log.kafka.server.KafkaRaftServer=info",
    "log.kafka.server.KafkaServer=info",
)


class PortTaken(LaunchError):
    """Another program bound a port after it was found free."""


class Server:
    """Runs the Java class `main` on a properties file. It is new, launched, ready or killed."""

    main = "kafka.Kafka"
    ready = re.compile(r"Kafka Server started|\[KafkaServer id=\d+\] started")

    def __init__(
        self, jars: Path, folder: Path, properties: Mapping[str, str], *, heap: str, fast_start: bool = True
    ) -> None:
        self.log = folder / "server.log"
        self.child: Child | None = None
        self._folder = folder
        self._java = [
            "java",
            f"-Xmx{heap}",
            "-XX:-UsePerfData",  # A killed JVM would leave this file in the temp folder,
            f"-Djava.io.tmpdir={folder}",  # and the codecs' native libraries too.
            "-Djava.net.preferIPv4Stack=true",
            *(_FAST_START if fast_start else ()),
            *(f"-Dorg.slf4j.simpleLogger.{setting}" for setting in _LOGGING),
            *("-cp", f"{jars}/*"),
        ]
        folder.mkdir(parents=True, exist_ok=True)
        lines = [f"{key}={_escaped(value)}\n" for key, value in properties.items()]
        (folder / "server.properties").write_text("".join(lines))

    def format(self, cluster_id: str) -> None:
        """Prepare the storage of a KRaft node."""
        arguments = ["kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", "server.properties"]
        child = self._run(arguments)
        if child.finish(_START_SECONDS) != 0:
            raise _failure("Kafka did not start", child.output())

    def launch(self) -> None:
        """Start the process and return at once, because the nodes of a cluster wait for each other."""
        self._run([self.main, "server.properties"])

    def wait_ready(self) -> None:
        """Wait until the log matches `ready`. An open port may be another program's."""
        if self.child is None:
            raise LaunchError("Kafka was not launched")
        deadline = time.monotonic() + _START_SECONDS
        while True:
            running, output = self.child.running, self.child.output()
            if not running or "Address already in use" in output:
                raise _failure("Kafka did not start", output)
            if self.ready.search(output):
                return
            if time.monotonic() > deadline:
                raise _failure(f"Kafka was not ready after {_START_SECONDS} s", output)
            time.sleep(0.05)

    def kill(self) -> None:
        if self.child is not None:
            self.child.kill()

    def _run(self, arguments: Sequence[str]) -> Child:
        self.child = Child([*self._java, *arguments], self._folder, self.log)
        return self.child


def new_cluster_id() -> str:
    while (text := base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")).startswith("-"):
        pass  # The format tool would read it as an option.
    return text


def free_ports(count: int) -> list[int]:
    """No port is given twice before all have been given, since its taker may not be listening yet."""
    ports: list[int] = []
    for port in itertools.islice(_SHUFFLED_PORTS, len(_PORTS)):
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        ports.append(port)
        if len(ports) == count:
            return ports
    raise LaunchError(f"no free port on {HOST} between {_PORTS.start} and {_PORTS.stop}")


def start_or_clean_up(start: Callable[[], None], stop: Callable[[], None]) -> None:
    """Call `stop` after any failure of `start`, Ctrl-C included, and try again if a port was taken."""
    for attempts_left in reversed(range(_PORT_ATTEMPTS)):
        try:
            start()
        except BaseException as error:
            stop()
            if not (attempts_left and isinstance(error, PortTaken)):
                raise
        else:
            return


def _escaped(value: str) -> str:
    """Java reads a properties file as Latin-1, with backslash escapes."""

    def escape(found: re.Match[str]) -> str:
        return "".join(f"\\u{unit}" for unit in found[0].encode("utf-16-be").hex(" ", 2).split())

    return re.sub(r"[^ -~]|\\", escape, value)


def _failure(what: str, output: str) -> LaunchError:
    if taken := re.search(r".*Address already in use.*", output):
        return PortTaken(f"{what}: {taken[0].strip()}")
    lines = [line.strip() for line in output.splitlines() if line.strip() and not line[0].isspace()]
    thrown = [found[1] for line in lines if (found := re.search(r"(\w+(?:Exception|Error): .*)", line))]
    causes = list(dict.fromkeys(thrown))[:3] or lines[-3:] or ["its log is empty"]
    return LaunchError(f"{what}: {'; '.join(causes)}")
