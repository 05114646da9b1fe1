"""Puts an edited configuration in force: validates it, audits the change, and swaps it in between sweeps."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace

from elman.audit.record import Outcome
from elman.audit.wording import log_line
from elman.clock import format_time, now_ms
from elman.cluster.errors import KafkaError
from elman.config.model import Config
from elman.config.problems import ConfigError
from elman.node.reload.changes import (
    changed_keys,
    count_moves,
    defer_restart_keys,
    describe_moves,
    may_adjust,
)
from elman.node.reload.config_files import ConfigFiles
from elman.node.reload.outcome import ReloadOutcome
from elman.policy.actions import Action
from elman.storage.folder import StateError
from elman.sweep.matches import find_mismatches
from elman.workspace.workspace import Workspace

COUNT_TIMEOUT_S = 5.0

log = logging.getLogger("elman")


class Reloader:
    """Runs one reload at a time, and remembers how the last one ended. It has three states:

    - Idle: `last` is None before the first reload, and the last outcome after that.
    - Reloading: a further reload waits for its turn, and `is_due` is False.
    - Idle with an unreported change: an edit was noticed and applied before anyone asked for a reload.
      Whoever asks next gets that outcome in place of "unchanged", to learn what the edit did.
    """

    def __init__(
        self, workspace: Workspace, files: ConfigFiles, sweeping: asyncio.Lock, on_swap: Callable[[], None]
    ) -> None:
        self.last: ReloadOutcome | None = None
        self._reloading = asyncio.Lock()
        self.prepare: Callable[[Config], None] = lambda config: None
        """Called with the new configuration just before the swap. It may refuse it with ConfigError."""
        self._unreported: ReloadOutcome | None = None
        self._workspace = workspace
        self._files = files
        self._sweeping = sweeping
        self._on_swap = on_swap

    async def is_due(self) -> bool:
        return not self._reloading.locked() and await self._files.have_changed()

    async def reload(self, principal: str | None, *, asked: bool) -> ReloadOutcome:
        """`asked` is False when a changed file is the trigger. Such a reload logs only what is new."""
        async with self._reloading:
            old_warnings = self._workspace.config.warnings
            try:
                outcome = await self._apply(await self._files.load(self._workspace.config), principal)
            except ConfigError as error:
                outcome = ReloadOutcome("refused", error.problems)
            except StateError as error:
                self._files.forget()  # No file changes when this is fixed, so the next poll must try again.
                outcome = ReloadOutcome(
                    "refused", (f"the change cannot be audited: {error}",), audit_failed=True
                )
            self._log(outcome, asked=asked)
            for warning in outcome.warnings:
                if warning not in old_warnings:
                    log.warning("%s", warning)
            self.last = outcome
            return self._outcome_to_report(outcome, asked=asked)

    def _outcome_to_report(self, outcome: ReloadOutcome, *, asked: bool) -> ReloadOutcome:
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
        new, deferred = defer_restart_keys(old, loaded)
        notes = (f"{_restart_note(deferred)}.",) if deferred else ()
        changes = changed_keys(old, new)
        outcome = ReloadOutcome(
            "unchanged", changes=changes, needs_restart=deferred, notes=notes, warnings=new.warnings
        )
        if not changes:
            workspace.config = new  # The values are the same, but their origins may have moved.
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
        # A dry run writes no audit line, but the start and the end of one are audited.
        is_audited = not (old.elman.dry_run and new.elman.dry_run)
        async with self._sweeping, AsyncExitStack() as stack:
            if is_audited:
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
            async with asyncio.timeout(COUNT_TIMEOUT_S):
                listing = await self._workspace.list_topics()
                mismatches = map(str, find_mismatches(new, listing.topics))
                outcome = replace(outcome, warnings=(*outcome.warnings, *mismatches))
                moves = await count_moves(self._workspace, listing, new.policy)
        except (KafkaError, StateError, TimeoutError) as error:
            cause = str(error) or "Kafka is slow to answer"
            note = f"The topics that it moves could not be counted: {cause}."
            return replace(outcome, notes=(note, *outcome.notes))
        counted = {target.to_kafka(): topics for target, topics in moves.items()}
        note = describe_moves(moves, is_adjusting=may_adjust(self._workspace, new))
        return replace(outcome, moves=counted, notes=(note, *outcome.notes))

    def _swap(self, new: Config) -> None:
        workspace = self._workspace
        workspace.config = new
        workspace.audit.file.max_bytes, workspace.audit.file.keep = new.audit.max_bytes, new.audit.keep
        topic = workspace.shipper.topic
        topic.config = {**topic.config, "retention.ms": str(new.audit.topic_retention.to_kafka())}
        self._on_swap()

    def _log(self, outcome: ReloadOutcome, *, asked: bool) -> None:
        """Log a reload that changed nothing. One that was applied is logged as its audit line."""
        last = self.last or ReloadOutcome("unchanged")
        if not outcome.ok and (asked or outcome.problems != last.problems):
            log.error("Reload refused, so the running configuration stays: %s", "; ".join(outcome.problems))
        elif outcome.result == "unchanged":
            if outcome.needs_restart and (asked or outcome.needs_restart != last.needs_restart):
                log.warning("Reloaded. %s", _restart_note(outcome.needs_restart))
            elif asked or not last.ok or last.needs_restart != outcome.needs_restart:
                log.info("Reloaded. The files match the running configuration")


def _restart_note(keys: tuple[str, ...]) -> str:
    return f"These take effect only after a restart: {', '.join(keys)}"
