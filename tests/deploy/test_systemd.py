"""The unit and the sysusers file, as systemd's own tools read them."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rigs.processes.command import CHECKOUT
from tests.rigs.programs import require
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY

UNIT = CHECKOUT / "systemd/elman.service"
TEMPLATE = CHECKOUT / "systemd/elman@.service"


def setting(name):
    return re.findall(rf"^{name}=(.*)", UNIT.read_text(), re.MULTILINE)


def run(program, *arguments):
    done = subprocess.run([require(program), *arguments], capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize(("unit", "name"), [(UNIT, "elman.service"), (TEMPLATE, "elman@prod.service")])
def test_systemd_analyze_verify_prints_nothing(tmp_path, unit, name):
    installed = tmp_path / unit.name  # verify wants the program to exist
    installed.write_text(unit.read_text().replace("/opt/elman/bin", str(Path(sys.executable).parent)))
    assert run("systemd-analyze", "verify", tmp_path / name) == (0, "")


def test_the_template_differs_only_in_what_each_cluster_must_have_of_its_own():
    plain, template = (set(re.findall(r"(?m)^\w+=.*", unit.read_text())) for unit in (UNIT, TEMPLATE))
    assert all("%i" in line for line in template - plain)
    keys = [{line.split("=")[0] for line in lines} for lines in (plain - template, template - plain)]
    assert keys[0] <= keys[1] == {"Description", "Environment", "StateDirectory", "SyslogIdentifier"}


def test_two_instances_of_the_template_keep_two_clusters_apart(elman, clean_kafka, private_kafka):
    def value(name, instance):
        return re.search(rf"(?m)^{name}=(.*)", TEMPLATE.read_text())[1].replace("%i", instance)

    clusters, daemons = {"prod": clean_kafka, "lab": private_kafka()}, {}
    for days, (instance, kafka) in enumerate(clusters.items(), 2):
        kafka.witness.create_topic("events.acme.fw", retention=30 * DAY)
        text = f"[kafka]\nbootstrap_servers={kafka.bootstrap}\nretention.ms_optimal={days}d"
        variables = {
            "ELMAN_CONFIG": elman.config(text, Path(value("Environment", instance)).name),
            "ELMAN_ELMAN__STATE_DIR": None,
            "STATE_DIRECTORY": elman.folder / value("StateDirectory", instance),
        }
        daemons[instance] = elman.start(env=variables), variables
    wait_until(
        lambda: [one.witness.retention("events.acme.fw") for one in clusters.values()] == [2 * DAY, 3 * DAY]
    )
    elman.config(f"[kafka]\nbootstrap_servers={clean_kafka.bootstrap}\nretention.ms_max=1h", "prod.conf")
    elman("reload", env=daemons["lab"][1], expect=0)
    elman("reload", env=daemons["prod"][1], expect=2)


def test_the_exposure_is_at_most_1_5():
    _, said = run("systemd-analyze", "security", "--offline=true", UNIT)
    assert float(re.search(r"exposure level for elman.service: ([\d.]+)", said)[1]) <= 1.5


def test_sysusers_makes_the_units_user(tmp_path):
    (tmp_path / "etc").mkdir()
    code, said = run("systemd-sysusers", "--dry-run", f"--root={tmp_path}", UNIT.with_suffix(".sysusers"))
    assert code == 0
    assert f"Creating user '{setting('User')[0]}'" in said


def test_the_units_commands_reload_and_a_bad_or_missing_config_is_not_restarted(elman):
    (_, *start), (_, *reload) = (shlex.split(setting(name)[0]) for name in ("ExecStart", "ExecReload"))
    assert "ELMAN_CONFIG=/etc/elman/elman.conf" in setting("Environment")
    elman.env = {
        "ELMAN_CONFIG": elman.folder / "elman.conf",
        "ELMAN_ELMAN__STATE_DIR": None,
        "STATE_DIRECTORY": elman.state_dir,
    }
    for_good = int(setting("RestartPreventExitStatus")[0])
    assert "elman.conf" in elman(*start, expect=for_good).stderr

    elman.config("[kafka]\nretention.ms_max=7d")
    daemon = elman.start().wait_listening()
    elman(*reload, expect=0)
    elman.config("[kafka]\nretention.ms_max=1h")
    assert "stays in force" in elman(*reload, expect=2).stderr
    assert daemon.stop() == 0

    assert "elman.conf:2" in elman(*start, expect=for_good).stderr
