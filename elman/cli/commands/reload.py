"""`elman reload`: asks the running daemon to read its configuration again, and prints the outcome."""

import sys
from typing import Any

import click

from elman.cli import output
from elman.cli.options import Command, duration, json_option, sources
from elman.cli.output import Exit
from elman.config.load import guess_state_dir
from elman.config.problems import ConfigError
from elman.node.reload.reload_requests import ask_to_reload
from elman.storage.folder import StateFolder
from elman.workspace.workspace import os_user


@click.command(cls=Command)
@click.option(
    "--timeout",
    "timeout_ms",
    type=duration,
    default="60s",
    metavar="DURATION",
    show_default=True,
    help="How long to wait for the outcome.",
)
@json_option
def reload(timeout_ms: int, as_json: bool) -> None:
    """Have the daemon read its config files again, and wait for the outcome.

    The daemon is found through the state folder, so give the same -c as to `elman run`.

    \b
    Example:
      elman reload -c /etc/elman/elman.conf

    \b
    Exit codes: 0 in force; 2 refused, and the running config stays; 1 no daemon, or no answer.
    """
    problems: tuple[str, ...] = ()
    try:
        state_dir = sources().load().elman.state_dir
    except ConfigError as error:
        problems, state_dir = error.problems, guess_state_dir(sources().files, sources().instance)
    answers = ask_to_reload(StateFolder(state_dir), os_user(), timeout_ms / 1000)
    outcomes = [outcome for outcome in answers.values() if outcome]
    if as_json:
        output.print_json({"items": outcomes})
    else:
        for outcome in outcomes:
            _show(outcome)
    if not answers:
        for problem in problems:
            output.error(problem)
        output.error(
            f"no daemon is running on the state folder {state_dir}. "
            "If it uses another, name that with the daemon's -c, or with ELMAN_ELMAN__STATE_DIR. "
            "A dry run makes no state folder; send it SIGHUP"
        )
        sys.exit(Exit.FAILED)
    if len(outcomes) < len(answers):
        output.error(f"a daemon on {state_dir} has stopped, or did not answer in time; see its log")
        sys.exit(Exit.FAILED)
    if any(outcome.get("result") == "refused" for outcome in outcomes):
        sys.exit(Exit.USAGE)


def _show(outcome: dict[str, Any]) -> None:
    node = outcome["node"]
    if outcome["result"] == "refused":
        for problem in outcome["problems"]:
            output.error(problem)
        output.say(f"{node} refused the reload. Its running configuration stays in force.")
        return
    for warning in outcome["warnings"]:
        output.warn(warning)
    if outcome["changes"]:
        output.line(f"{node} reloaded:")
    else:
        output.line(f"{node} reloaded. There was nothing new to put in force.")
    for change in outcome["changes"]:
        output.line(f"  {change['key']}: {change['before'] or 'unset'} -> {change['after'] or 'unset'}")
    for note in outcome["notes"]:
        output.line(note)
