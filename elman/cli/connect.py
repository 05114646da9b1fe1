"""Runs a command's work against the configured cluster."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import click

from elman.audit.folder import StateError
from elman.cli.options import load_config
from elman.cluster.kafka import KafkaAdmin
from elman.sweep.workspace import Workspace, os_user

T = TypeVar("T")


def reading(work: Callable[[Workspace], Awaitable[T]]) -> T:
    """For work that changes nothing."""
    config = load_config()

    async def connected() -> T:
        async with KafkaAdmin(config.connection) as admin:
            return await work(Workspace(admin, config, principal=os_user()))

    return asyncio.run(connected())


def writing(work: Callable[[Workspace], Awaitable[T]]) -> T:
    """For work that changes something. However it ends, its intents are settled and its lines shipped."""

    async def finished(workspace: Workspace) -> T:
        if workspace.config.elman.dry_run:
            origin = workspace.config.origin("elman", "dry_run")
            raise click.UsageError(f"dry_run is on ({origin}). To change things, set ELMAN_ELMAN__DRY_RUN=no")
        try:
            result = await work(workspace)
        except BaseException:
            with suppress(StateError):
                await workspace.finish()
            raise
        await workspace.finish()
        return result

    return reading(finished)
