import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from elman.demo import broker as broker_module
from elman.demo.broker import LocalBroker
from elman.demo.jars import DEFAULT_VERSION, JAVA, MAVEN, is_cached, kafka_jars, missing_programs
from elman.demo.process import LaunchError
from elman.demo.server import HOST, free_ports
from tests.rigs.programs import require_kafka
from tests.rigs.waiting import wait_until
from tests.rigs.witness import Witness


def processes_in(folder):
    """The command lines of all processes that work in or under the folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").readlink().is_relative_to(folder):
                found.append((process / "cmdline").read_text())
    return found


@contextlib.contextmanager
def python(code, **env):
    command = [sys.executable, "-c", code]
    with subprocess.Popen(command, env=os.environ | env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def temp(jars, tmp_path, monkeypatch):
    require_kafka(DEFAULT_VERSION)
    folder = tmp_path / "a temp folder"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_a_port_that_was_given_out_and_is_still_unbound_is_not_given_out_again():
    ports = [port for _ in range(1000) for port in free_ports(2)]
    assert len(set(ports)) == 2000


def test_a_broker_gets_past_a_taken_port_serves_with_its_properties_and_leaves_nothing(temp, monkeypatch):
    with socket.create_server((HOST, 0)) as squatter:
        taken = squatter.getsockname()[1]
        offers = [[taken, *free_ports(1)]]
        monkeypatch.setattr(broker_module, "free_ports", lambda n: offers.pop() if offers else free_ports(n))
        with LocalBroker(
            properties={"log.retention.ms": "123456", "broker.rack": "ř\\1"}, heap="300m"
        ) as broker:
            assert not offers
            assert broker.bootstrap != f"{HOST}:{taken}"
            witness = Witness(broker.bootstrap)
            assert witness.retention(witness.create_topic("logs")) == 123456
            assert witness.admin.describe_cluster().result().nodes[0].rack == "ř\\1"
            assert "-Xmx300m" in Path(f"/proc/{broker.pid}/cmdline").read_text()
            witness.close()
    wait_until(lambda: not processes_in(temp))
    assert list(temp.iterdir()) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"properties": {"num.partitions": "many"}}, "Invalid value many for configuration num.partitions"),
        ({"properties": {"authorizer.class.name": "no.Such"}}, "no.Such"),
        ({"heap": "lots"}, "Invalid maximum heap size"),
    ],
)
def test_a_failed_start_names_its_cause_in_one_line(temp, options, cause):
    with pytest.raises(LaunchError, match=cause) as failure:
        LocalBroker(**options).start()
    assert "\n" not in str(failure.value)
    assert list(temp.iterdir()) == []


@pytest.mark.parametrize(
    ("number", "stage"),
    [(signal.SIGKILL, "kafka.Kafka"), (signal.SIGINT, "kafka.Kafka"), (signal.SIGINT, "StorageTool")],
)
def test_no_process_outlives_a_parent_that_is_ended_mid_start(temp, number, stage):
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from elman.demo.broker import LocalBroker\n"
        "with LocalBroker(): signal.pause()"
    )
    with python(code, TMPDIR=str(temp)) as parent:
        wait_until(lambda: any(stage in command for command in processes_in(temp)), 60)
        parent.send_signal(number)
        assert parent.wait(30) == -number
    wait_until(lambda: not processes_in(temp))
    assert number == signal.SIGKILL or list(temp.iterdir()) == []


@pytest.fixture
def install(tmp_path, monkeypatch):
    """An empty cache, and a PATH with only the scripts that the test installs."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def write(name, script):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)

    return write


JAVA_17 = """echo 'openjdk version "17.0.15" 2025-04-15' >&2"""
FETCH = "mkdir libs; cp pom.xml libs/kafka_2.13.jar"


@pytest.mark.parametrize(("version", "missing"), [("1.8.0_392", [JAVA]), ("11.0.2", [JAVA]), ("21", [])])
def test_an_old_java_counts_as_missing(install, version, missing):
    install("java", f"""echo 'Picked up JAVA_TOOL_OPTIONS: -Xss1m\nopenjdk version "{version}"' >&2""")
    install("mvn", FETCH)
    assert missing_programs() == missing


def test_maven_is_needed_only_until_the_jars_are_cached(install, tmp_path):
    with pytest.raises(LaunchError, match="needs Java 17 or newer and Maven"):
        kafka_jars()
    install("java", JAVA_17)
    install("mvn", FETCH)
    jars = kafka_jars()
    (tmp_path / "bin" / "mvn").unlink()
    assert kafka_jars() == jars
    assert jars.parent == tmp_path / "cache" / "elman"
    assert missing_programs() == []
    assert missing_programs("3.9.1") == missing_programs(tools=True) == [MAVEN]


def test_runs_at_the_same_time_fetch_once(install, tmp_path):
    install("java", JAVA_17)
    install("mvn", f"echo run >> '{tmp_path}/runs'; sleep 0.3; {FETCH}")
    with ThreadPoolExecutor(4) as pool:
        (jars,) = set(pool.map(lambda _: kafka_jars(tools=True), range(4)))
    assert "kafka-tools" in (jars / "kafka_2.13.jar").read_text()
    assert (tmp_path / "runs").read_text() == "run\n"


def test_a_killed_fetch_leaves_no_process_and_nothing_that_passes_for_a_cache(install, tmp_path):
    install("java", JAVA_17)
    install("mvn", f"{FETCH}; touch libs/half.jar; sleep 600")
    with python("from elman.demo.jars import kafka_jars; kafka_jars()"):
        wait_until(lambda: list(tmp_path.rglob("half.jar")))
    wait_until(lambda: not processes_in(tmp_path))
    assert not is_cached()
    install("mvn", FETCH)
    assert [jar.name for jar in kafka_jars().iterdir()] == ["kafka_2.13.jar"]


def test_a_failed_fetch_shows_the_first_error_of_maven(install):
    install("java", JAVA_17)
    install("mvn", f"{FETCH}; echo '[ERROR] No such artifact -> [Help 1]\n[ERROR] Use -X'; exit 1")
    with pytest.raises(LaunchError, match=r"^Maven could not fetch Kafka 9\.9\.9: No such artifact$"):
        kafka_jars("9.9.9")
    assert not is_cached("9.9.9")


def test_a_cache_that_cannot_be_written_says_how_to_move_it(install, tmp_path):
    install("java", JAVA_17)
    install("mvn", FETCH)
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(LaunchError, match="set XDG_CACHE_HOME"):
        kafka_jars()


@pytest.mark.parametrize("version", ["", "4.4", "../4.4.0", "4.4.0\n"])
def test_what_is_no_version_is_refused(version):
    with pytest.raises(LaunchError, match="is not a Kafka version"):
        kafka_jars(version)
