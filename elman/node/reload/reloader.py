"""Puts an edited configuration in force: validate, audit, then swap it whole between two sweeps."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace

from elman.audit.record import Action, Outcome
from elman.audit.wording import log_line
from elman.clock import format_time, now_ms
from elman.cluster.errors import KafkaError
from elman.config.model import Config
from elman.config.problems import ConfigError
from elman.node.reload.changes import count_moves, differences, moves_in_words, while_running
from elman.node.reload.config_files import ConfigFiles
from elman.node.reload.outcome import ReloadOutcome
from elman.storage.folder import StateError
from elman.workspace.workspace import Workspace

COUNT_WAIT_S = 5.0

log = logging.getLogger("elman")


class Reloader:
    def __init__(
        self, workspace: Workspace, files: ConfigFiles, sweeping: asyncio.Lock, swapped: Callable[[], None]
    ) -> None:
        self.last: ReloadOutcome | None = None
        self.busy = asyncio.Lock()
        self.prepare: Callable[[Config], None] = lambda config: None
        """Called with the new configuration just before the swap. It may refuse it with ConfigError."""
        self._unreported: ReloadOutcome | None = None
        """The last change, if it came from watching the files and nobody has asked since."""
        self._workspace, self._files, self._sweeping, self._swapped = workspace, files, sweeping, swapped

    async def is_due(self) -> bool:
        return not self.busy.locked() and await self._files.have_changed()

    async def reload(self, principal: str | None, *, asked: bool) -> ReloadOutcome:
        """One that nobody `asked` for logs only what is new.

        Whoever edits a file and then asks hears what the edit did, even if it was noticed before they asked.
        """
        async with self.busy:
            warnings = self._workspace.config.warnings
            try:
                outcome = await self._apply(await self._files.load(self._workspace.config), principal)
            except ConfigError as error:
                outcome = ReloadOutcome("refused", error.problems)
            except StateError as error:
                self._files.forget()  # no edit will tell when this is mended
                outcome = ReloadOutcome("refused", (f"the change cannot be audited: {error}",))
            self._tell(outcome, asked=asked)
            for warning in outcome.warnings:
                if warning not in warnings:
                    log.warning("%s", warning)
            self.last = outcome
            return self._report(outcome, asked=asked)

    def _report(self, outcome: ReloadOutcome, *, asked: bool) -> ReloadOutcome:
        earlier = self._unreported
        if outcome.result == "applied":
            when = f"The edit was noticed at {format_time(now_ms())}, and has been in force since."
            self._unreported = None if asked else replace(outcome, notes=(*outcome.notes, when))
        elif asked and outcome.ok:
            self._unreported = None
            if earlier and earlier.needs_restart == outcome.needs_restart:
                return earlier
        return outcome

    async def _apply(self, loaded: Config, principal: str | None) -> ReloadOutcome:
        workspace, old = self._workspace, self._workspace.config
        new, waiting = while_running(old, loaded)
        notes = (f"These take effect only after a restart: {', '.join(waiting)}.",) if waiting else ()
        changes = differences(old, new)
        outcome = ReloadOutcome("unchanged", (), changes, waiting, None, notes, new.warnings)
        if not changes:
            workspace.config = new  # the same values, perhaps from other lines
            return outcome
        if new.policy != old.policy:
            outcome = await self._with_moves(outcome, new)
        record = workspace.record(
            Action.RELOAD,
            principal=principal,
            before={key: before for key, (before, _) in changes.items() if before is not None},
            after={key: after for key, (_, after) in changes.items()},
            outcome=Outcome.APPLIED,
            note=" ".join(outcome.notes) or None,
        )
        async with self._sweeping, AsyncExitStack() as stack:
            if is_audited := not (old.elman.dry_run and new.elman.dry_run):
                await stack.enter_async_context(workspace.audit.locked())
            self.prepare(new)
            if is_audited:
                await workspace.audit.write([record])
            else:
                log.info("%s", log_line(record))
            self._swap(new)
        return replace(outcome, result="applied")

    async def _with_moves(self, outcome: ReloadOutcome, new: Config) -> ReloadOutcome:
        try:
            async with asyncio.timeout(COUNT_WAIT_S):
                moves = await count_moves(self._workspace, new.policy)
        except (KafkaError, StateError, TimeoutError) as error:
            note = (
                f"The topics that it moves could not be counted: {str(error) or 'Kafka is slow to answer'}."
            )
            return replace(outcome, notes=(note, *outcome.notes))
        counted = {target.to_kafka(): topics for target, topics in moves.items()}
        return replace(outcome, moves=counted, notes=(moves_in_words(moves), *outcome.notes))

    def _swap(self, new: Config) -> None:
        workspace = self._workspace
        workspace.config = new
        workspace.audit.file.max_bytes, workspace.audit.file.keep = new.audit.max_bytes, new.audit.keep
        topic = workspace.shipper.topic
        topic.config = {**topic.config, "retention.ms": str(new.audit.topic_retention.to_kafka())}
        self._swapped()

    def _tell(self, outcome: ReloadOutcome, *, asked: bool) -> None:
        """An applied change is in the log already, as its audit line."""
        last = self.last or ReloadOutcome("unchanged")
        if not outcome.ok and (asked or outcome.problems != last.problems):
            log.error("Reload refused, so the running configuration stays: %s", "; ".join(outcome.problems))
        elif outcome.result == "unchanged":
            if outcome.needs_restart and (asked or outcome.needs_restart != last.needs_restart):
                log.warning("Reloaded. %s", " ".join(outcome.notes).removesuffix("."))
            elif asked or not last.ok or last.needs_restart != outcome.needs_restart:
                log.info("Reloaded. The files match the running configuration")
