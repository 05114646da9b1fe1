"""Starts the contenders, each in a process of its own, and asks them for turns."""

import json
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench.field import Field
from bench.peers import drifts
from elman.demo.jars import kafka_jars

CHECKOUT = Path(__file__).parents[1]


class Contender:
    def __init__(self, command: list, log: Path) -> None:
        self._log = log
        with log.open("ab") as file:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(
                command, cwd=CHECKOUT, stdin=pipe, stdout=pipe, stderr=file, text=True
            )

    def __enter__(self) -> "Contender":
        return self

    def __exit__(self, *_: object) -> None:
        """Each ends when its input does."""
        try:
            self._process.communicate(timeout=60)
        finally:
            self._process.kill()

    def turn(self, word: str = "") -> dict:
        print(word, file=self._process.stdin, flush=True)
        if not (answer := self._process.stdout.readline()):
            sys.exit(f"{self._process.args} has ended:\n{self._log.read_text()[-2000:]}")
        return json.loads(answer)


def peer(field: Field, name: str, address: str | None = None) -> Contender:
    command = [sys.executable, "-m", "bench.peers", name, address or field.bootstrap.split(",")[0]]
    return Contender(command, field.folder / "peers.log")


def elman(field: Field, interval: str = "1d", **policy: str) -> Contender:
    config = field.config(interval, **policy)
    return Contender([sys.executable, "-m", "bench.daemon", config], field.folder / "elman.log")


def python_lag(field: Field) -> Contender:
    return Contender([sys.executable, "-m", "bench.python_lag", field.config()], field.folder / "lag.log")


def franz(field: Field, program: Path, mode: str) -> Contender:
    return Contender([program, mode, field.bootstrap], field.folder / "go.log")


@contextmanager
def everyone(field: Field) -> Iterator[dict[str, Contender]]:
    with ExitStack() as stack:
        contenders = {"floor": peer(field, "floor"), "elman": elman(field)}
        if program := build_franz(field.folder):
            contenders |= {f"franz-go {mode}": franz(field, program, mode) for mode in ("kmsg", "kadm")}
        contenders |= {name: peer(field, name) for name in ("aiokafka", "confluent-kafka")}
        yield {name: stack.enter_context(contender) for name, contender in contenders.items()}


def build_franz(folder: Path) -> Path | None:
    if not shutil.which("go"):
        print("Skipping franz-go: there is no go on the PATH.")
        return None
    build = ["go", "build", "-o", folder / "franz", "."]
    done = subprocess.run(build, cwd=CHECKOUT / "bench" / "franz", capture_output=True, text=True)
    if done.returncode:
        print(f"Skipping franz-go: it does not build. {done.stderr.strip()}")
        return None
    return folder / "franz"


def _whole_process(command: list) -> tuple[float, str]:
    """Its input is one line, which asks a contender for one turn."""
    started = time.perf_counter()
    done = subprocess.run(command, cwd=CHECKOUT, input="\n", capture_output=True, text=True, check=True)
    return time.perf_counter() - started, done.stdout


def _kafka_tool(field: Field, main_class: str, *arguments: str) -> tuple[float, str]:
    """It runs with the JVM flags of Kafka's own launcher."""
    java = ["java", "-Xmx256M", "-XX:+UseG1GC", "-cp", f"{kafka_jars(tools=True)}/*"]
    tool = f"org.apache.kafka.tools.{main_class}"
    return _whole_process([*java, tool, "--bootstrap-server", field.bootstrap, *arguments])


def elman_plan(field: Field) -> dict:
    seconds, text = _whole_process([sys.executable, "-m", "elman", "plan", "-c", field.config()])
    return {"seconds": seconds, "drift": sorted(re.findall(r"^(?:held|drift) +(\S+)", text, re.MULTILINE))}


def kafka_configs(field: Field) -> dict:
    """It prints overrides alone, which is its quickest use."""
    seconds, text = _kafka_tool(field, "ConfigCommand", "--describe", "--entity-type", "topics")
    found = re.findall(r"configs for topic (events\S+) are:\n +retention\.ms=(-?\d+)", text)
    return {"seconds": seconds, "drift": sorted(topic for topic, ms in found if drifts(ms, "delete"))}


def elman_lag(field: Field) -> dict:
    """With `--all` it prints a row for each group and topic, as Kafka's tool does."""
    seconds, text = _whole_process([sys.executable, "-m", "elman", "lag", "--all", "-c", field.config()])
    rows = re.findall(r"^(events\S+) +(\S+) +(\d+)", text, re.MULTILINE)
    return {"seconds": seconds, "lags": {f"{group} {topic}": int(lag) for topic, group, lag in rows}}


def kafka_consumer_groups(field: Field) -> dict:
    seconds, text = _kafka_tool(field, "consumer.group.ConsumerGroupCommand", "--describe", "--all-groups")
    rows = re.findall(r"^(\S+) +(events\S+) +\d+ +\d+ +\d+ +(\d+)", text, re.MULTILINE)
    return {"seconds": seconds, "lags": {f"{group} {topic}": int(lag) for group, topic, lag in rows}}


def franz_lag(field: Field, program: Path) -> dict:
    seconds, text = _whole_process([program, "lag", field.bootstrap])
    return {"seconds": seconds, "lags": json.loads(text)["lags"]}
