"""The Compose and Kubernetes examples agree with elman and the Dockerfile. `make image` runs the image."""

import re
import subprocess
import sys

from ruamel.yaml import YAML

from tests.rigs.processes.command import CHECKOUT

FOLDER = CHECKOUT / "container"
DOCKERFILE = (CHECKOUT / "Dockerfile").read_text()
VOLUME, PORT = (re.search(rf"^{word} (.*)", DOCKERFILE, re.MULTILINE)[1] for word in ("VOLUME", "EXPOSE"))


def test_the_compose_example_is_a_valid_config_and_keeps_the_state(elman):
    service = YAML().load(FOLDER / "compose.yaml")["services"]["elman"]
    shown = elman("config", "show", "--json", env=service["environment"], expect=0).json
    assert (shown["bootstrapServers"], shown["warnings"]) == (["kafka:9092"], [])
    assert [mount.split(":")[1] for mount in service["volumes"]] == [VOLUME]
    assert [mapping.split(":")[-1] for mapping in service["ports"]] == [PORT]


def test_the_sidecar_example_is_a_valid_config_and_keeps_the_state(elman):
    config_map, _, brokers = YAML().load_all(FOLDER / "kubernetes.yaml")
    [(name, text)] = config_map["data"].items()
    assert elman("config", "check", "--json", "-c", elman.config(text), expect=0).json["items"] == []
    _, sidecar = brokers["spec"]["template"]["spec"]["containers"]
    mounts = {mount["name"]: mount["mountPath"] for mount in sidecar["volumeMounts"]}
    assert sidecar["env"] == [{"name": "ELMAN_CONFIG", "value": f"{mounts['elman-config']}/{name}"}]
    assert sidecar["livenessProbe"]["httpGet"]["path"] == "/live"
    assert (mounts["elman-state"], sidecar["ports"][0]["containerPort"]) == (VOLUME, int(PORT))


def test_the_health_check_follows_the_daemon_and_not_kafka(elman):
    elman.env["ELMAN_ADMIN__METRICS_ADDRESS"] = f"127.0.0.1:{elman.ports.take()}"

    def check():
        command = [sys.executable, "-I", FOLDER / "healthcheck.py"]
        return subprocess.run(command, env=elman.env, capture_output=True, text=True, check=False)

    daemon = elman.start().wait_sweeps(outcome="failed")
    assert check().returncode == 0
    assert daemon.stop() == 0
    failed = check()
    assert (failed.returncode, failed.stderr.startswith("no answer from 127.0.0.1:")) == (1, True)
