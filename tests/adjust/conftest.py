import io
import subprocess
import tarfile

import pytest

from tests.rigs.processes.forks import CHECKOUT

RELEASE = "d6e569e"


@pytest.fixture
def released(elman, tmp_path):
    """An installation of the last release, taken from this repository's history."""
    archive = subprocess.run(
        ["git", "-C", CHECKOUT, "archive", RELEASE, "elman"], capture_output=True, check=False
    )
    if archive.returncode:
        pytest.skip(f"this checkout has no commit {RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "release", filter="data")
    old = elman.another()
    old.fresh, old.env = True, {"PYTHONPATH": tmp_path / "release", "ELMAN_WATCH__DISK_AT": None}
    return old
