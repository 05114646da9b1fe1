"""Topic operations, and the commands around them, run inside the test's own process."""

import contextlib
import io
import json
import logging
import os
import sys
from unittest import mock

from elman.cli.main import main
from elman.config.model import Config, ElmanSettings
from elman.topics.change.configs.preview import preview_configs
from elman.topics.change.configs.write import change_configs
from elman.workspace.workspace import Workspace
from tests.rigs.processes.command import Result


def workspace_on(admin, folder, **config):
    return Workspace(admin, Config(elman=ElmanSettings(state_dir=folder), **config), principal="ann")


def audited(workspace, **fields):
    lines = map(json.loads, workspace.folder.read("audit.jsonl").splitlines())
    return [line for line in lines if all(line[key] == value for key, value in fields.items())]


async def change(workspace, topic, changes, *, exemption_request=None, **options):
    plan = await preview_configs(workspace, [topic], changes, exemption_request=exemption_request)
    (result,) = (await change_configs(workspace, plan, **options)).items
    return result


def inline(elman, *arguments, answer=None, expect=0):
    """Like calling `elman`, without the second that a process costs. With an `answer` stdin is a terminal."""
    __tracebackhide__ = True
    stdin, stdout, stderr, code = io.StringIO(f"{answer}\n"), io.StringIO(), io.StringIO(), 0
    stdin.isatty = lambda: answer is not None
    with (
        mock.patch.dict(os.environ, elman.environment(arguments), clear=True),
        mock.patch.multiple(sys, argv=["elman", *map(str, arguments)], stdin=stdin),
        mock.patch.object(logging.getLogger("elman"), "handlers", []),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
        contextlib.chdir(elman.folder),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code or 0
    assert code == expect, f"{arguments} exited {code}\n{stdout.getvalue()}{stderr.getvalue()}"
    return Result(code, stdout.getvalue(), stderr.getvalue())
