import shutil
import subprocess
import sys
import zipfile

from tests.rigs.processes.command import CHECKOUT
from tests.rigs.witness import DAY


def test_the_wheel_has_every_file_and_runs_outside_the_checkout(kafka, elman, tenant, tmp_path):
    source = tmp_path / "source"
    shutil.copytree(CHECKOUT / "elman", source / "elman", ignore=shutil.ignore_patterns("__pycache__"))
    files = {str(path.relative_to(source)) for path in source.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, source)
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*build, "--wheel-dir", tmp_path, source], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("elman-*.whl"))) as wheel:
        assert files <= set(wheel.namelist())
        wheel.extractall(tmp_path / "site")
    topic = kafka.witness.create_topic(f"events.{tenant}.fw", retention=-1)

    elman("apply", topic, "-b", kafka.bootstrap, env={"PYTHONPATH": tmp_path / "site"}, expect=0)

    assert kafka.witness.retention(topic) == 3 * DAY
