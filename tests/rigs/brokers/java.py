"""Kafka's own Java clients, as Consumers.java runs them, and the jars that tests need beside a broker's."""

import itertools
import subprocess
from pathlib import Path

from elman.demo.jars import DEFAULT_VERSION
from elman.demo.process import Child
from tests.rigs.brokers.cache import cached, java_stamp, locked
from tests.rigs.programs import require, require_kafka
from tests.rigs.waiting import wait_until

SOURCE = Path(__file__).with_name("Consumers.java")


def extra_jar(artifact, version, classifier=None):
    """One jar of org.apache.kafka in a folder of its own, fetched once."""
    name = f"org.apache.kafka:{artifact}:{version}" + (f":jar:{classifier}" if classifier else "")

    def fetch(folder):
        goal = ["dependency:copy", f"-Dartifact={name}", f"-DoutputDirectory={folder}"]
        with locked("maven"):
            _run(folder, "mvn", "-q", "-B", *goal)

    return next(cached(f"{artifact}-{version}", fetch).glob("*.jar"))


def compiled(source, jars):
    """The class path of these jars and of a Java file, which is compiled once."""

    def compile_into(folder):
        _run(folder, "javac", "-proc:none", "-cp", jars, "-d", folder, source)

    return f"{jars}:{cached(f'{source.stem.lower()}-{java_stamp(jars, source.read_text())}', compile_into)}"


def _class_path():
    return compiled(
        SOURCE, f"{require_kafka(DEFAULT_VERSION)}/*:{extra_jar('kafka-streams', DEFAULT_VERSION)}"
    )


def _run(folder, program, *arguments):
    done = subprocess.run([require(program), *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


class JavaClients:
    """Always of the newest version, which also talks to the older brokers."""

    def __init__(self, folder):
        self._folder = folder
        self._children = []
        self._numbers = itertools.count(1)

    def start(self, kind, bootstrap, group, topics, settings=None, *, wait=True):
        """`kind` is one of those in Consumers.java. Returns the process, which `.kill()` ends."""
        settings = {"bootstrap.servers": bootstrap, "group.id": group, **(settings or {})}
        java = ["java", "-Xmx192m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
        java += [f"-Djava.io.tmpdir={self._folder}", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        arguments = [kind, ",".join(topics), *(f"{key}={value}" for key, value in settings.items())]
        log = self._folder / f"java-{next(self._numbers)}.log"
        self._children.append(
            child := Child([*java, "-cp", _class_path(), SOURCE.stem, *arguments], self._folder, log)
        )
        if wait:
            self.wait_ready(child)
        return child

    @staticmethod
    def wait_ready(*children):
        for child in children:
            wait_until(lambda child=child: "ready\n" in child.output() or not child.running, 120)
            assert child.running, child.output()

    def close(self):
        for child in self._children:
            child.kill()
            print(child.output()[-5000:])
