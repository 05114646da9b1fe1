"""Runs a command's work against the configured cluster, and reports changes that other nodes cannot see."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

import click

from elman.cli import output
from elman.cli.options import load_config_and_warn
from elman.cli.output import Exit
from elman.cluster.kafka import KafkaAdmin
from elman.state.store import STATE_TOPIC
from elman.workspace.workspace import Workspace, os_user
from elman.workspace.write import finishing

T = TypeVar("T")
_UNSHARED = "elman.unshared"


def run_reading(work: Callable[[Workspace], Awaitable[T]]) -> T:
    """Run work that changes nothing, on a new workspace and event loop."""
    config = load_config_and_warn()
    # `asyncio.run` takes the repr of its task's result twice, which is slow for thousands of topics or lines.
    results: list[T] = []

    async def connected() -> None:
        async with KafkaAdmin(config.connection) as admin:
            results.append(await work(Workspace(admin, config, principal=os_user())))

    asyncio.run(connected())
    return results[0]


def run_writing(work: Callable[[Workspace], Awaitable[T]]) -> T:
    """Run work that changes something. However it ends, close its intents and ship its audit lines."""

    async def finished(workspace: Workspace) -> T:
        if workspace.config.elman.dry_run:
            origin = workspace.config.origin("elman", "dry_run")
            raise click.UsageError(f"dry_run is on ({origin}). To change things, set ELMAN_ELMAN__DRY_RUN=no")
        async with finishing(workspace, also_after=BaseException):
            return await work(workspace)

    return run_reading(finished)


def warn_if_unshared(workspace: Workspace) -> None:
    """Say so if a change reached only the state folder, and not the state topic.

    If ACLs deny the topic, that is how the site is set up, and this only warns. Any other cause is an error,
    and `exit_if_unshared` fails the command once its result is printed.
    """
    if workspace.store.shared:
        return
    where = f"only an elman that uses {workspace.folder.path} knows of the change"
    if workspace.store.denied:
        output.warn(f"{STATE_TOPIC} is denied, so {where}")
        return
    cause = f" ({workspace.store.error})" if workspace.store.error else ""
    problem = f"{STATE_TOPIC} could not be written{cause}"
    output.error(f"{problem}, so {where}. Any later change from here passes it on")
    click.get_current_context().meta[_UNSHARED] = True


def exit_if_unshared() -> None:
    if click.get_current_context().meta.get(_UNSHARED):
        sys.exit(Exit.FAILED)
