"""The unit and the sysusers file, as systemd's own tools read them."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.rigs.processes.command import CHECKOUT
from tests.rigs.programs import require

UNIT = CHECKOUT / "systemd/elman.service"


def setting(name):
    return re.findall(rf"^{name}=(.*)", UNIT.read_text(), re.MULTILINE)


def run(program, *arguments):
    done = subprocess.run([require(program), *arguments], capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


def test_systemd_analyze_verify_prints_nothing(tmp_path):
    installed = tmp_path / UNIT.name  # verify wants the program to exist
    installed.write_text(UNIT.read_text().replace("/opt/elman/bin", str(Path(sys.executable).parent)))
    assert run("systemd-analyze", "verify", installed) == (0, "")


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
