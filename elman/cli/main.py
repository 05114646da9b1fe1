"""The `elman` command: it finds the subcommand, and turns errors into messages and exit codes."""

import importlib
import logging
import os
import sys

import click

from elman.cli import output
from elman.cli.options import Group
from elman.cli.output import Exit
from elman.cluster.errors import KafkaError
from elman.config.problems import ConfigError
from elman.daemon import signals
from elman.storage.folder import StateError
from elman.topics.errors import Conflict, Invalid, NotFound
from elman.version import VERSION

COMMANDS = {
    "run": "commands.run",
    "plan": "commands.sweep",
    "apply": "commands.sweep",
    "explain": "commands.explain",
    "risks": "commands.risks",
    "lag": "commands.lag",
    "usage": "commands.usage",
    "exempt": "commands.exempt",
    "audit": "commands.audit",
    "report": "commands.report",
    "notify": "commands.notify",
    "topic": "topic.group",
    "lane": "topic.lane",
    "status": "commands.status",
    "reload": "commands.reload",
    "doctor": "commands.doctor",
    "config": "commands.config",
    "demo": "commands.demo",
}
"""Each command's module in this package. It is imported only when needed, so that commands start quickly."""


class _Root(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"elman.cli.{COMMANDS[cmd_name]}"), cmd_name)
        return command


@click.group(cls=_Root, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(VERSION, message="elman %(version)s")
@click.pass_context
def elman(context: click.Context) -> None:
    """Keep the retention of Kafka topics inside a policy.

    \b
    Example:
      elman -b kafka-1:9092 plan     what a sweep would do; changes nothing
      elman -b kafka-1:9092 risks    what is about to go wrong; changes nothing
      elman -c elman.conf run        the daemon

    \b
    Exit codes: 0 done; 1 Kafka or I/O failed; 2 bad usage or config;
    3 `plan --check` found drift or a hold, `apply` left a hold, `risks` has a warning,
    or `report --check` did not pass.
    """
    # The entry point has blocked signals. The daemon unblocks them itself, once it can handle them.
    if context.invoked_subcommand != "run":
        signals.release()


def main() -> None:
    logging.getLogger("elman").addHandler(output.WarningHandler(logging.WARNING))
    try:
        elman(prog_name="elman")
    except ConfigError as error:
        for problem in error.problems:
            output.error(problem)
        sys.exit(Exit.USAGE)
    except (Invalid, NotFound) as error:
        output.error(str(error))
        sys.exit(Exit.USAGE)
    except (KafkaError, StateError, Conflict) as error:
        output.error(str(error))
        sys.exit(Exit.FAILED)
    except OSError as error:
        output.error(str(error))
        # If stdout itself has failed, flushing it at exit would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        sys.exit(Exit.FAILED)
