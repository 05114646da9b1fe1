"""Outside programs that tests need."""

import functools
import os
import shutil

import pytest

from elman.demo.jars import DEFAULT_VERSION, kafka_jars, missing_programs

KAFKA_VERSION = os.environ.get("ELMAN_TEST_KAFKA") or DEFAULT_VERSION


def require(program):
    """The program's path. Without it the test is skipped, or fails when CI=true."""
    __tracebackhide__ = True
    return shutil.which(program) or _do_without(program)


@functools.cache
def require_kafka(version=KAFKA_VERSION, *, tools=False):
    """The folder with that version's jars, on the terms of `require`."""
    __tracebackhide__ = True
    if missing := missing_programs(version, tools=tools):
        _do_without(" and ".join(missing))
    return kafka_jars(version, tools=tools)


def _do_without(program):
    __tracebackhide__ = True
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(f"this test needs {program}, and CI=true forbids skipping it", pytrace=False)
    pytest.skip(f"NOT TESTED: install {program} to run this test")
