"""`elman topic config`: describing, setting and resetting config keys."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

import click

from elman.cli import output
from elman.cli.completion import complete_topic
from elman.cli.connect import run_reading, warn_if_unshared
from elman.cli.options import Group, json_option
from elman.cli.output import Cell, has_terminal
from elman.cli.topic.operation import (
    Operation,
    conclude,
    config_pairs,
    consent_options,
    deadline_option,
    exempt_options,
    exemption_request_of,
    fail_on,
    topics_argument,
)
from elman.text import count
from elman.topics.change.configs.model import ConfigChanges
from elman.topics.change.configs.preview import preview_configs, split_keys
from elman.topics.change.configs.write import ask_again, change_configs
from elman.topics.read.catalog import ConfigEntry, describe_configs
from elman.topics.values import HIDDEN, with_units
from elman.workspace.workspace import Workspace

Request = tuple[Sequence[str], Mapping[str, str | None]]
"""The topics or patterns to change, and the new values. None resets a key."""


@click.group(cls=Group)
def config() -> None:
    """Describe, set and reset topics' configs.

    \b
    Example:
      elman topic config set events --config retention.ms=1d
    """


@config.command()
@topics_argument
@click.option("--own", is_flag=True, help="Only the keys that are set on the topic.")
@json_option
def describe(topics: tuple[str, ...], own: bool, as_json: bool) -> None:
    """Show each value, and whether it is default, read-only or sensitive. A TOPIC may be a pattern.

    \b
    Example:
      elman topic config describe events orders
    """
    items, unmatched = run_reading(lambda workspace: describe_configs(workspace, topics, own=own))
    if as_json:
        output.print_json({"items": [item.to_json() for item in items]})
    elif rows := [(item.topic, *_cells(entry)) for item in items for entry in item.configs]:
        output.table(("TOPIC", "KEY", "VALUE", "MEANS", "FLAGS"), rows)
    errors = [str(item.error) for item in items if item.error]
    fail_on(errors + [f"no topic matches {pattern}" for pattern in unmatched])


@config.command("set")
@topics_argument
@click.option("--config", "pairs", metavar="KEY=VALUE", multiple=True, required=True, help="May repeat.")
@exempt_options
@consent_options
@deadline_option
@json_option
def set_(topics: tuple[str, ...], pairs: tuple[str, ...], **options: Any) -> None:
    """Set keys, and leave all others. A TOPIC may be a pattern. Times and sizes take units.

    A change that destroys records shows how many, and asks first.

    \b
    Example:
      elman topic config set 'events.acme.*' --config retention.ms=1d --config segment.bytes=256MiB
    """
    changes = config_pairs(pairs)

    async def request(_: Workspace) -> Request:
        return topics, changes

    _change(request, **options)


@config.command()
@click.argument(
    "arguments", metavar="TOPIC... KEY...", nargs=-1, required=True, shell_complete=complete_topic
)
@exempt_options
@consent_options
@deadline_option
@json_option
def reset(arguments: tuple[str, ...], **options: Any) -> None:
    """Let keys go back to the broker's default. A TOPIC may be a pattern.

    \b
    Example:
      elman topic config reset events orders retention.ms segment.ms
    """
    if len(arguments) < 2:
        raise click.UsageError("name a topic and then a key, as in: reset events retention.ms")

    async def request(workspace: Workspace) -> Request:
        topics, keys = await split_keys(workspace, arguments)
        return topics, dict.fromkeys(keys)

    _change(request, **options)


def _change(
    request: Callable[[Workspace], Awaitable[Request]],
    *,
    exempt_for: int | None,
    reason: str | None,
    yes: bool,
    dry_run: bool,
    deadline: int | None,
    as_json: bool,
) -> None:
    operation = Operation(deadline, writes=not dry_run)
    exemption_request = exemption_request_of(exempt_for, reason)

    async def work(workspace: Workspace) -> ConfigChanges:
        topics, values = await request(workspace)
        plan = await preview_configs(workspace, topics, values, exemption_request=exemption_request)
        operation.consent({item.topic: item.losses for item in plan.preview.items}, yes=yes)
        if dry_run:
            return plan.preview
        asked = has_terminal() and not yes
        with output.progress() as progress:
            done = await change_configs(workspace, plan, accept_loss=True, asked=asked, progress=progress)
        if asked:
            done = await ask_again(workspace, plan, done, operation.consent_again)
        if any(item.exempted for item in done.items):
            warn_if_unshared(workspace)
        return done

    changes = operation.run(work)
    if as_json:
        output.print_json(changes.to_json() | {"dryRun": dry_run})
    else:
        _show(changes, dry_run)
    conclude(changes.items, changes.unmatched)


def _show(changes: ConfigChanges, dry_run: bool) -> None:
    changed = [item for item in changes.items if item.changed]
    if changed:
        rows = ((item.topic, str(edit), item.audit_id or "") for item in changed for edit in item.edits)
        output.table(("TOPIC", "CHANGE", "AUDIT ID"), rows)
    summary = f"{'Would change' if dry_run else 'Changed'} {count(changes.changed, 'key')}"
    if changed:
        summary += f" on {count(len(changed), 'topic')}"
    if same := sum(not (item.changed or item.error) for item in changes.items):
        summary += f"; {count(same, 'topic')} already as asked"
    if failed := sum(bool(item.error) for item in changes.items):
        summary += f"; {count(failed, 'topic')} {'would fail' if dry_run else 'failed'}"
    output.line(f"{summary}.")


def _cells(entry: ConfigEntry) -> tuple[Cell, ...]:
    value = HIDDEN if entry.sensitive else entry.value or ""
    meaning = with_units(entry.key, value)
    flags = {"default": entry.inherited, "read-only": entry.read_only, "sensitive": entry.sensitive}
    set_flags = ", ".join(flag for flag, is_set in flags.items() if is_set)
    style = "" if entry.inherited else "bold"
    return (entry.key, style), (value, style), "" if meaning == value else meaning, set_flags
