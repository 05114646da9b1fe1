"""The image, run by buildah. `make image` calls this, in network, mount and pid namespaces of its own.

The name keeps it out of the suite, which has no image and need not be root.
"""

import http.client
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.rigs.processes.daemon import Daemon
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import complaints

IMAGE = os.environ["ELMAN_TEST_IMAGE"]
STATE = "/var/lib/elman"
OUTSIDE = "127.0.0.2"
"""Reaches what listens on all interfaces, and not what listens on 127.0.0.1."""


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


@pytest.fixture(scope="module")
def config():
    return json.loads(output("buildah", "inspect", "--type", "image", IMAGE))["Docker"]["config"]


@pytest.fixture(scope="module")
def container():
    name = output("buildah", "from", "--pull-never", IMAGE)
    root = output("buildah", "mount", name)
    # What buildah would otherwise create for each run.
    output("touch", f"{root}/etc/hosts", f"{root}/etc/hostname")
    output("mount", "--bind", "-o", "ro", root, root)
    output("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", f"{root}/run")  # for buildah's own marker
    yield name, Path(root)
    output("umount", "--recursive", root)
    output("buildah", "rm", name)


@pytest.fixture
def inside(container, elman):
    """Makes the command that runs a program there. As in Docker, the volume starts as the image's folder."""
    name, root = container
    output("cp", "--archive", f"{root}{STATE}", elman.state_dir)

    def command(*program, options=(), **env):
        variables = [f"--env={key}={value}" for key, value in env.items()]
        volume = f"--volume={elman.state_dir}:{STATE}"
        return ["buildah", "run", "--cap-drop=all", volume, *variables, *options, name, "--", *program]

    return command


def call(command):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def status(host, port, path):
    link = http.client.HTTPConnection(host, port, timeout=30)
    try:
        link.request("GET", path)
        return link.getresponse().status
    except ConnectionRefusedError:
        return None
    finally:
        link.close()


def test_it_declares_a_numeric_user_one_volume_and_the_probes_port_alone(config):
    assert config["User"] == "10001:10001"
    assert (list(config["Volumes"]), list(config["ExposedPorts"])) == ([STATE], ["8951/tcp"])


def test_only_the_volume_can_be_written_and_the_build_is_left_behind(inside, container):
    assert call(inside("id", "-u")).stdout == "10001\n"
    assert "Read-only file system" in call(inside("touch", "/tmp/file")).stderr
    assert call(inside("touch", f"{STATE}/file")).returncode == 0
    assert [
        path for left in ("src", "wheels/*", "opt/elman/bin/pip") for path in container[1].glob(left)
    ] == []


def test_a_bad_variable_exits_2_and_is_named(inside, config):
    refused = call(inside(*config["Entrypoint"], *config["Cmd"], ELMAN_KAFKA__RETENTION_MS_MAX="soon"))
    assert (refused.returncode, "ELMAN_KAFKA__RETENTION_MS_MAX" in refused.stderr) == (2, True)


@pytest.mark.parametrize("user", ["10001:10001", "1000660000:0"])
def test_set_up_by_the_environment_it_corrects_and_shows_only_probes_outside(
    inside, config, clean_kafka, elman, user
):
    topic = clean_kafka.witness.create_topic("events.acme.fw", retention=HOUR)
    setup = {
        "options": [f"--user={user}"],
        "ELMAN_KAFKA__BOOTSTRAP_SERVERS": clean_kafka.bootstrap,
        "ELMAN_KAFKA__RETENTION_MS_OPTIMAL": "2d",
    }
    healthcheck = inside(*config["Healthcheck"]["Test"][1:])
    assert call(healthcheck).returncode == 1

    command = inside(*config["Entrypoint"], *config["Cmd"], **setup)
    daemon = Daemon(command, os.environ, elman.folder / "log", 8951)
    try:
        daemon.wait_ready()
        wait_until(lambda: elman.audit(topic=topic, outcome="applied"))
        assert clean_kafka.witness.retention(topic) == 2 * DAY
        assert (elman.state_dir / "audit.jsonl").stat().st_uid == int(user.partition(":")[0])
        assert call(healthcheck).returncode == 0
        assert call(inside("elman", "doctor", **setup)).stdout.endswith("All is well.\n")

        assert [status(OUTSIDE, 8951, path) for path in ("/live", "/ready", "/metrics")] == [200] * 3
        assert [status(OUTSIDE, 8951, path) for path in ("/", "/admin/topics")] == [404] * 2
        assert status(OUTSIDE, 8950, "/admin/topics") is None
        assert status("127.0.0.1", 8950, "/admin/topics") == 200

        pid = json.loads((elman.state_dir / "daemon-1.json").read_text())["pid"]
        assert b"/opt/elman/bin/elman" in Path(f"/proc/{pid}/cmdline").read_bytes()
        os.kill(pid, signal.SIGTERM)
        assert daemon.wait() == 0
        assert complaints(daemon) == []
    finally:
        daemon.kill()
        print(daemon.log)
