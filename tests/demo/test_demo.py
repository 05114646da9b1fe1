import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from elman.demo.jars import DEFAULT_VERSION
from tests.rigs.programs import require_kafka
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, Witness


@pytest.mark.slow
def test_without_java_the_demo_says_so_and_runs_in_memory(elman):
    result = elman("demo", "--duration", "2s", env={"PATH": Path(sys.executable).parent}, expect=0)

    assert "Java" in result.stderr
    assert "in-memory cluster" in result.stderr
    assert "correct received.globex.syslog: 1h -> 3d" in result.stderr
    assert re.search(r"held +events.globex.windows .* unread", result.stdout)


def test_the_demo_refuses_to_be_pointed_at_a_cluster(elman):
    assert "cluster of its own" in elman("-b", elman.bootstrap, "demo", expect=2).stderr


def processes_naming(text):
    def command_line(process):
        try:
            return (process / "cmdline").read_bytes()
        except OSError:
            return b""

    return [process for process in Path("/proc").glob("[0-9]*") if text.encode() in command_line(process)]


@pytest.fixture
def demo(jars, elman, tmp_path):
    require_kafka(DEFAULT_VERSION, tools=True)
    (tmp_path / "tmp").mkdir()
    screen = tmp_path / "screen"
    environment = elman.environment(env={"TMPDIR": tmp_path / "tmp"})
    with screen.open("wb") as file:
        process = subprocess.Popen(elman.command("demo"), env=environment, stdout=file, stderr=file)
    yield process, screen
    process.kill()
    process.wait()


@pytest.mark.slow
def test_the_demos_own_commands_work_and_it_leaves_nothing_behind(demo, tmp_path):
    process, screen = demo

    def shown(label):
        return wait_until(lambda: re.search(rf"^{label}  +(.*)\n", screen.read_text(), re.MULTILINE), 240)[1]

    witness = Witness(shown("Broker"))
    assert processes_naming(str(tmp_path / "tmp"))
    subprocess.run(shlex.split(shown("Cause drift")), check=True, capture_output=True)
    wait_until(lambda: "correct others.acme: unlimited -> 3d" in screen.read_text())
    assert witness.retention("others.acme") == 3 * DAY
    assert witness.retention("events.globex.windows") == 14 * DAY
    wait_until(lambda: "adjust events.initech.proxy: 7d -> 3d" in screen.read_text())
    assert "adjust events.initech.proxy: 3d -> 7d" in screen.read_text()
    assert witness.retention("events.initech.proxy") == 3 * DAY
    witness.close()

    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 0
    assert "Traceback" not in screen.read_text()
    assert (processes_naming(str(tmp_path / "tmp")), list((tmp_path / "tmp").iterdir())) == ([], [])
