"""The compatibility promise: what users and other releases rely on is as the files in golden/ say.

A line that is changed or removed there is a break. After an addition, rewrite the files and read the diff:

    ELMAN_TEST_REWRITE_SURFACE=1 pytest tests/surface

The recorders use only the command line, HTTP and what `elman` exports, apart from internals.py.
"""

import difflib
import os
import subprocess
import sys
from pathlib import Path

import pytest

GOLDEN = Path(__file__).with_name("golden")
CHECKOUT = Path(__file__).parents[2]
REWRITE = "ELMAN_TEST_REWRITE_SURFACE"
FILES = (
    "commands.txt",
    "config.txt",
    "http.txt",
    "json-output.txt",
    "metrics.txt",
    "openapi.json",
    "python.txt",
    "stored.txt",
)


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """A folder with the present version of each file. Recording runs a daemon, so it gets its own process."""
    folder = tmp_path_factory.mktemp("surface")
    done = subprocess.run(
        [sys.executable, "-m", "tests.surface.record"],
        cwd=folder,
        env={"PYTHONPATH": str(CHECKOUT), "HOME": str(folder), "SUDO_USER": "alice", "PYTHONUTF8": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    if done.returncode:
        pytest.fail(f"The surface could not be recorded:\n{done.stderr[-6000:]}", pytrace=False)
    return folder


@pytest.mark.parametrize("name", FILES)
def test_the_public_surface_is_as_promised(recorded, name):
    found = (recorded / name).read_text()
    if os.environ.get(REWRITE) == "1":
        (GOLDEN / name).write_text(found)
    promised = (GOLDEN / name).read_text()
    diff = difflib.unified_diff(promised.splitlines(), found.splitlines(), name, "now", lineterm="")
    if changes := "\n".join(diff):
        advice = (
            "A changed or removed line breaks compatibility. If something was only added, run:\n"
            f"    {REWRITE}=1 pytest tests/surface"
        )
        pytest.fail(f"{changes}\n\n{advice}", pytrace=False)
