"""The one way in which elman changes Kafka: journal the intent, send, read back, and write the audit line.

An intent stays open in the journal until its outcome is known, so that a crash loses no audit line.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace

from elman.audit.record import AuditRecord, Outcome
from elman.clock import now_ms
from elman.cluster.errors import KafkaError
from elman.cluster.model import Cluster, TopicConfig
from elman.policy.actions import CONFIG_ACTIONS
from elman.storage.folder import StateError
from elman.workspace.observed import record_overwritten
from elman.workspace.verify import ReadBack, compare, read_back, wait_for_other_brokers
from elman.workspace.workspace import Workspace

WRITE_BATCH = 50
"""So many changes in one request keep no other client waiting for long, even on a slow broker."""
NOT_SENT = "NOT_SENT"
"""The name of the error for a change that was not sent because this node lost the lease."""
MAY_LAND_MS = 60_000
"""For how long Kafka may still apply a request that got no answer."""


@dataclass(frozen=True, slots=True)
class WriteResult:
    record: AuditRecord
    """Its outcome is None while the intent stays open, because the change may still land."""
    error: KafkaError | None = None
    read_back: bool = False
    """Reading back showed that the topic no longer has the old value."""


class WriteSession:
    """The right to change Kafka and to append audit lines. It lasts as long as its `writing` block."""

    def __init__(self, workspace: Workspace, cluster: Cluster) -> None:
        self.workspace = workspace
        self._cluster = cluster
        self._admin = workspace.admin
        self._audit = workspace.audit
        self._own_intents = workspace.own_intents

    async def change_configs(
        self, intents: Sequence[AuditRecord], *, still_allowed: Callable[[], bool] | None = None
    ) -> dict[str, WriteResult]:
        """Send a batch of changes, one for each topic, and wait until the brokers show them.

        `still_allowed` is asked at the last moment before the request goes out.
        """
        if not intents:
            return {}
        by_topic = {intent.topic or "": intent for intent in self._reuse_open_ids(intents)}
        await self._journal(list(by_topic.values()))
        errors = await self._alter(by_topic, still_allowed)
        sent = {topic: by_topic[topic] for topic, error in errors.items() if error is None or error.sent}
        seen = await read_back(self._admin, sent)
        if shown := [sent[topic] for topic in sent if seen[topic] is ReadBack.NEW_VALUE]:
            await wait_for_other_brokers(self._admin, self._cluster, shown[-1])
        written = {
            topic: _conclude(intent, errors[topic], seen.get(topic, ReadBack.UNREADABLE))
            for topic, intent in by_topic.items()
        }
        await self._close(list(written.values()))
        return written

    async def perform(
        self, intents: Sequence[AuditRecord], send: Callable[[], Awaitable[Sequence[KafkaError | None]]]
    ) -> list[WriteResult]:
        """Journal and audit a write that cannot be read back. `send` gives each intent's error, in order."""
        await self._journal(intents)
        try:
            errors = await send()
        except KafkaError as error:
            errors = [error] * len(intents)
        except asyncio.CancelledError:
            why = "cancelled before Kafka answered"
            await self._close([_unknown_outcome(intent, why) for intent in intents])
            raise
        written = []
        for intent, failure in zip(intents, errors, strict=True):
            if failure and failure.sent:
                written.append(replace(_unknown_outcome(intent, str(failure)), error=failure))
            else:
                written.append(_conclude(intent, failure, ReadBack.UNREADABLE))
        await self._close(written)
        return written

    async def close_open_intents(self, *, final: frozenset[str] = frozenset()) -> None:
        """Write the audit line of each open intent whose topic shows what became of it.

        If the topic shows the old value or cannot be read, the intent stays open for at least `MAY_LAND_MS`.
        If its id is in `final`, it is closed at once instead, with an unknown outcome.
        """
        intents = [intent for intent in self._audit.open_intents() if intent.cluster_id == self._cluster.id]
        for closed_elsewhere in self._own_intents.keys() - {intent.id for intent in intents}:
            del self._own_intents[closed_elsewhere]
        readable = [intent for intent in intents if intent.action in CONFIG_ACTIONS]
        configs: Mapping[str, TopicConfig | KafkaError] = {}
        if readable:
            with suppress(KafkaError):
                keys = sorted({key for intent in readable for key in intent.after})
                topics = sorted({intent.topic or "" for intent in readable})
                configs = await self._admin.describe_configs(topics, keys)
        concluded = []
        for intent in intents:
            seen = ReadBack.OTHER_VALUE  # Only a config change can be read back. Any other is closed now.
            if intent in readable:
                seen = compare(intent, configs.get(intent.topic or ""))
            overdue = abs(now_ms() - intent.at_ms) > MAY_LAND_MS and bool(configs)
            if seen is ReadBack.NEW_VALUE:
                concluded.append(_conclude(intent, None, seen))
            elif seen is ReadBack.OTHER_VALUE or overdue or intent.id in final:
                cause = self._own_intents.get(intent.id) or "elman stopped before Kafka answered"
                concluded.append(_unknown_outcome(intent, f"{cause}; the change was not seen on the topic"))
        await self._close(concluded)

    def _reuse_open_ids(self, intents: Sequence[AuditRecord]) -> list[AuditRecord]:
        """Give a repeated change its open intent's id, so that it gets one line whichever request lands."""
        open_ids = {_change_key(intent): intent.id for intent in self._audit.open_intents()}
        return [
            replace(intent, id=open_id) if (open_id := open_ids.get(_change_key(intent))) else intent
            for intent in intents
        ]

    async def _journal(self, intents: Sequence[AuditRecord]) -> None:
        await record_overwritten(self.workspace, intents)
        await self._audit.intend(intents)
        self._own_intents |= dict.fromkeys(intent.id for intent in intents)

    async def _alter(
        self, intents: Mapping[str, AuditRecord], still_allowed: Callable[[], bool] | None
    ) -> dict[str, KafkaError | None]:
        def check_lease() -> None:
            if still_allowed and not still_allowed():
                raise KafkaError(NOT_SENT, "this node lost the lease", temporary=True)

        changes = {topic: intent.after for topic, intent in intents.items()}
        try:
            if still_allowed is None:
                return await self._admin.alter_configs(changes)
            return await self._admin.alter_configs(changes, last_check=check_lease)
        except KafkaError as error:
            return dict.fromkeys(intents, error)

    async def _close(self, written: Sequence[WriteResult]) -> None:
        """Update the topics' states and write the audit lines, for the results that have an outcome."""
        workspace, policy = self.workspace, self.workspace.config.policy
        closed = [result for result in written if result.record.outcome]
        for result in written:
            self._own_intents[result.record.id] = result.error
        if not closed:
            return
        # The state goes first. If the line did and elman then crashed, the change would look like another's.
        for result in closed:
            workspace.topic_states.note_write(result.record, policy, read_back=result.read_back)
        await workspace.store.flush()
        await self._audit.write([result.record for result in closed])
        for result in closed:
            self._own_intents.pop(result.record.id, None)


@asynccontextmanager
async def writing(workspace: Workspace) -> AsyncIterator[WriteSession]:
    """Hold the state folder's lock for one batch of changes, from its fresh describe to its audit lines.

    On entry the cluster id has been checked, the audit log is known to be writable, the shared state is
    fresh, and the intents that were left open have their audit lines if their outcome can be seen.
    """
    cluster = workspace.cluster or await workspace.connect()
    async with workspace.audit.locked():
        await workspace.store.refresh(cluster.id)
        session = WriteSession(workspace, cluster)
        await session.close_open_intents()
        yield session


async def finish_writing(workspace: Workspace) -> None:
    """End a command that wrote. It may never run here again, so it leaves no intent of its own open.

    This also closes the intents of a killed process whose changes have landed since.
    """
    if workspace.cluster and workspace.audit.open_intents():
        async with workspace.audit.locked():
            session = WriteSession(workspace, workspace.cluster)
            await session.close_open_intents(final=frozenset(workspace.own_intents))
    await workspace.publish_changes()


def _change_key(intent: AuditRecord) -> tuple[object, ...]:
    """A value that is equal for two intents of the same change."""
    before, after = tuple(intent.before.items()), tuple(intent.after.items())
    return intent.cluster_id, intent.action, intent.topic, before, after


def _conclude(intent: AuditRecord, error: KafkaError | None, seen: ReadBack) -> WriteResult:
    """A change is applied if Kafka acknowledged it, or if the topic shows it although no answer came."""
    if error is None or seen is ReadBack.NEW_VALUE:
        has_moved = seen in (ReadBack.NEW_VALUE, ReadBack.OTHER_VALUE)
        return WriteResult(replace(intent, outcome=Outcome.APPLIED), read_back=has_moved)
    if error.sent:  # The request may still land, so the intent stays open.
        return WriteResult(intent, error)
    return WriteResult(replace(intent, outcome=Outcome.FAILED, error=str(error)), error)


def _unknown_outcome(intent: AuditRecord, why: str) -> WriteResult:
    return WriteResult(replace(intent, outcome=Outcome.UNKNOWN, error=why))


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
