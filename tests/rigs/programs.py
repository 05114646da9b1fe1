"""Outside programs that tests need."""

import functools
import os
import shutil

import pytest

from elman.demo.jars import DEFAULT_VERSION, cache_folder, is_cached, kafka_jars, missing_programs
from tests.rigs.brokers.cache import locked

KAFKA_VERSION = os.environ.get("ELMAN_TEST_KAFKA") or DEFAULT_VERSION

brokers_allowed = True
"""False under `pytest --quick`."""


def require(program):
    """The program's path. Without it the test is skipped, or fails when CI=true."""
    __tracebackhide__ = True
    return shutil.which(program) or do_without(program)


@functools.cache
def require_kafka(version=KAFKA_VERSION, *, tools=False):
    """The folder with that version's jars, on the terms of `require`."""
    __tracebackhide__ = True
    if not brokers_allowed:
        pytest.skip("it starts a broker without asking for the `jars` fixture")
    if missing := missing_programs(version, tools=tools):
        do_without(" and ".join(missing))
    if is_cached(version, tools=tools):
        return cache_folder(version, tools=tools)
    with locked("maven"):  # Two Mavens at once can spoil the local repository that they share.
        return kafka_jars(version, tools=tools)


def do_without(program):
    __tracebackhide__ = True
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(f"this test needs {program}, and CI=true forbids skipping it", pytrace=False)
    pytest.skip(f"NOT TESTED: install {program} to run this test")
