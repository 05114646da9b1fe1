"""`elman notify`."""

import asyncio
import socket
import sys

import click

from elman.cli import output
from elman.cli.options import Group, json_option, load_config_and_warn
from elman.cli.output import Exit
from elman.config.model import Config, NotifyTarget
from elman.notify.delivery import DeliveryFailed, deliver
from elman.notify.message import trial_message


@click.group(cls=Group)
def notify() -> None:
    """Try the targets to which the daemon sends notifications.

    \b
    Example:
      elman notify test
    """


@notify.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@json_option
def test(names: tuple[str, ...], as_json: bool) -> None:
    """Send one message to each [notify:NAME], or to those named. It does not ask Kafka.

    \b
    Example:
      elman notify test ops
    """
    config = load_config_and_warn()
    known = {target.name: target for target in config.notify}
    if not known:
        raise click.UsageError("no target is configured; add a section such as [notify:ops] with url=URL")
    if unknown := [name for name in names if name.lower() not in known]:
        raise click.UsageError(f"there is no [notify:{unknown[0]}]; the targets are {', '.join(known)}")
    targets = [known[name] for name in dict.fromkeys(map(str.lower, names or known))]
    errors = dict(zip((target.name for target in targets), asyncio.run(_send(config, targets)), strict=True))
    if as_json:
        output.print_json({"items": [{"target": name, "error": error} for name, error in errors.items()]})
    for name, error in errors.items():
        if error:
            output.error(f"[notify:{name}]: {error}")
        elif not as_json:
            output.line(f"[notify:{name}] took the message.")
    if any(errors.values()):
        sys.exit(Exit.FAILED)


async def _send(config: Config, targets: list[NotifyTarget]) -> list[str | None]:
    async def send(target: NotifyTarget) -> str | None:
        message = trial_message(target.name, target.on, config.elman.node_id or socket.gethostname())
        try:
            await deliver(target, message, config.elman.cluster_id)
        except DeliveryFailed as failure:
            return str(failure)
        return None

    return await asyncio.gather(*map(send, targets))
