"""Sends one target its lines. The progress moves only once a message has been taken, so none is lost."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from elman import timings
from elman.audit.reading.filter import AuditFilter
from elman.audit.reading.follow import RecentIds
from elman.audit.tail import FileCursor, end_of
from elman.clock import now_ms
from elman.cluster.errors import Denied, KafkaError
from elman.config.model import NotifyTarget
from elman.fleet.lease import Role
from elman.notify.delivery import DeliveryFailed, deliver
from elman.notify.digest import Digest
from elman.notify.feeds import Feed, FileFeed, TopicFeed
from elman.notify.message import message_of
from elman.notify.progress import LocalProgress, Progress, SharedProgress
from elman.policy.durations import HOUR, SECOND
from elman.storage.folder import StateError
from elman.workspace.workspace import Workspace

MAX_CATCH_UP_MS = HOUR
"""A leader that finds no progress for a target goes back to when it got the target, or this far at most."""
_NOWHERE = -1

log = logging.getLogger("elman")


class TargetSender:
    """Holds a target's back-off. All else is read from the stored progress at each step.

    - The leader sends the lines of `_elman.audit`, and a standby sends nothing. Both keep their local
      progress at what they have shipped, since the leader answers for those lines.
    - A node that ACLs keep from its group or from elman's topics sends the lines of its own files.
    """

    def __init__(
        self,
        workspace: Workspace,
        target: NotifyTarget,
        role: Callable[[], Role],
        count_try: Callable[[bool], None],
    ) -> None:
        """`count_try` is told whether the target took each message."""
        self.target = target
        self.is_failing = False
        self._workspace, self._role, self._count_try = workspace, role, count_try
        cursor = FileCursor()
        with suppress(StateError):
            cursor = end_of(workspace.audit.file)
        self._first = Progress(now_ms(), cursor.file, cursor.offset)
        """Where the target starts if it is new."""
        self._wait_s = 0.0
        self._try_at = self._denied_until = 0.0
        self._logged_error: str | None = None

    async def step(self) -> None:
        """Kafka's failures and the state folder's are the sweep's to report. They only make this wait."""
        workspace = self._workspace
        with suppress(KafkaError, StateError):
            if workspace.cluster and self._role() is not Role.DRY_RUN:
                try:
                    await self._step(workspace.cluster.id)
                except Denied:
                    self._denied_until = time.monotonic() + timings.CHECK_TOPIC_EVERY_S
        await asyncio.sleep(timings.NOTIFY_POLL_S)

    async def _step(self, cluster_id: str) -> None:
        workspace, name, group = self._workspace, self.target.name, self._workspace.config.elman.group
        local = LocalProgress(workspace.folder, cluster_id, group)
        own = local.get(name)
        if own is None:
            await local.put(name, own := self._first)
        if self._is_on_its_own():
            await self._send(FileFeed(workspace.audit.file, local), own, cluster_id)
            return
        role, shipped = self._role(), workspace.shipper.cursor(cluster_id)
        if role is Role.LEADER:
            shared = SharedProgress(workspace.store, group)
            if progress := await self._shared_progress(shared, own, cluster_id):
                await self._send(TopicFeed(workspace.shipper.topic, shared), progress, cluster_id)
        else:
            self.is_failing = False
        handed_over = own.recovered().moved(shipped.file, shipped.offset)
        if role in (Role.LEADER, Role.STANDBY) and handed_over != own and not self._is_on_its_own():
            await local.put(name, handed_over)

    def _is_on_its_own(self) -> bool:
        workspace = self._workspace
        is_denied = workspace.store.denied or time.monotonic() < self._denied_until
        return is_denied or workspace.shipper.topic.refusal is not None or self._role() is Role.ALONE

    async def _shared_progress(
        self, shared: SharedProgress, own: Progress, cluster_id: str
    ) -> Progress | None:
        if shared.get(self.target.name) is None and await self._is_state_fresh(cluster_id):
            since_ms = max(own.since_ms, now_ms() - MAX_CATCH_UP_MS)
            await shared.put(
                self.target.name, shared.get(self.target.name) or Progress(since_ms, "", _NOWHERE)
            )
        return shared.get(self.target.name)

    async def _is_state_fresh(self, cluster_id: str) -> bool:
        await self._workspace.store.refresh(cluster_id)
        return self._workspace.store.error is None

    async def _send(self, feed: Feed, progress: Progress, cluster_id: str) -> None:
        name, self.is_failing = self.target.name, progress.error is not None
        if time.monotonic() < self._try_at or now_ms() < (progress.retry_at_ms or 0):
            return
        digest, reached = await self._gather(feed, progress, cluster_id)
        if reached.recovered() == progress or not await self._is_still_due(feed, progress, cluster_id):
            return
        if digest.count:
            try:
                await self._deliver(digest, cluster_id)
            except DeliveryFailed as failure:
                await feed.stored.put(name, self._failed(progress, failure))
                return
            self._count_try(True)
            reached = replace(
                reached, told_until_ms=max(min(digest.newest_ms, now_ms()), reached.told_until_ms or 0)
            )
            if progress.error:
                log.info("Notifications reach [notify:%s] again", name)
        self.is_failing, self._wait_s, self._logged_error = False, 0.0, None
        await feed.stored.put(name, reached.recovered())

    async def _deliver(self, digest: Digest, cluster_id: str) -> None:
        try:
            message = message_of(digest, cluster_id)
        except Exception as error:  # It must show as a failing target, and not only in the log.
            raise DeliveryFailed(f"a fault in elman while wording the message: {error!r}") from error
        await deliver(self.target, message, cluster_id)

    async def _gather(self, feed: Feed, progress: Progress, cluster_id: str) -> tuple[Digest, Progress]:
        """Read to the end, and go on while lines keep coming, so that a burst makes one message."""
        digest, seen, deadline = Digest(), RecentIds(), time.monotonic() + timings.NOTIFY_GATHER_S
        while True:
            before = digest.count
            async for lines, reached in feed.lines(progress):
                progress, wanted = reached, AuditFilter(since_ms=reached.since_ms, actions=self.target.on)
                selected = wanted.select(filter(wanted.may_pass, lines), cluster_id)
                digest.add(seen.first_copies(record for record, _ in selected))
            if digest.count == before or time.monotonic() > deadline:
                return digest, progress
            await asyncio.sleep(timings.NOTIFY_QUIET_S)

    async def _is_still_due(self, feed: Feed, progress: Progress, cluster_id: str) -> bool:
        """Another node may have taken over, or may have sent these lines before this one took over."""
        is_shared = isinstance(feed, TopicFeed)
        if is_shared and not (await self._is_state_fresh(cluster_id) and self._role() is Role.LEADER):
            return False
        return feed.stored.get(self.target.name) == progress

    def _failed(self, progress: Progress, failure: DeliveryFailed) -> Progress:
        name, error = self.target.name, str(failure)
        self.is_failing = True
        self._count_try(False)
        self._wait_s = min(max(2 * self._wait_s, timings.NOTIFY_FIRST_RETRY_S), timings.NOTIFY_MAX_RETRY_S)
        self._try_at = time.monotonic() + max(self._wait_s, failure.retry_after_s)
        if error != self._logged_error:
            log.warning("Cannot notify [notify:%s]: %s. Its lines are kept, and tried again", name, error)
        self._logged_error = error
        return replace(
            progress,
            error=error,
            failing_since_ms=progress.failing_since_ms or now_ms(),
            retry_at_ms=now_ms() + int(failure.retry_after_s * SECOND) if failure.retry_after_s else None,
        )
