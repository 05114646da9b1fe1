"""Ending a command or a Python call that writes. Unlike the daemon, it has no next sweep to tidy up."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from elman.storage.folder import StateError
from elman.workspace.workspace import Workspace
from elman.workspace.write import finish_writing


@asynccontextmanager
async def finishing(workspace: Workspace, *, also_after: type[BaseException]) -> AsyncIterator[None]:
    """Close the open intents and ship the audit lines when the block returns, or raises an `also_after`."""
    try:
        yield
    except also_after:
        with suppress(StateError):  # It must not hide the block's own error.
            await finish_writing(workspace)
        raise
    await finish_writing(workspace)
