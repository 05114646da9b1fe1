"""Runs commands in this process, and turns what they give into stable text."""

import io
import json
import re
import shlex
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

from elman.__main__ import main

WIDTH = 120


def run(command):
    """The exit code and stdout of `elman COMMAND`."""
    stdout, code = io.StringIO(), 0
    argv = ["elman", *shlex.split(command)]
    with mock.patch.object(sys, "argv", argv), redirect_stdout(stdout), redirect_stderr(io.StringIO()):
        try:
            main()
        except SystemExit as end:
            code = int(end.code or 0)
    return code, stdout.getvalue().replace(str(Path.cwd()), "<folder>")


def without_prose(text):
    """JSON text with `<text>` for each string of four words or more, since rewording is no break."""
    return re.sub(
        r'"(?:[^"\\]|\\.)*"', lambda found: '"<text>"' if found[0].count(" ") > 2 else found[0], text
    )


def pretty(value, indent="", label=""):
    """JSON with its keys sorted, and each object or array on one line if it fits."""
    line = indent + label + json.dumps(value, sort_keys=True)
    if len(line) <= WIDTH or not value or not isinstance(value, dict | list):
        return line
    if isinstance(value, dict):
        opening, closing = "{}"
        items = [pretty(item, indent + "  ", f"{json.dumps(key)}: ") for key, item in sorted(value.items())]
    else:
        opening, closing = "[]"
        items = [pretty(item, indent + "  ") for item in value]
    return "\n".join([indent + label + opening, ",\n".join(items), indent + closing])
