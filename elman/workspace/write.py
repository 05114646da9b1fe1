"""The write and verify steps: intent on disk, request, read back, audit line."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace

from elman.audit.record import CONFIG_ACTIONS, AuditRecord, Outcome
from elman.clock import now_ms
from elman.cluster.errors import KafkaError
from elman.cluster.model import Cluster, TopicConfig
from elman.workspace.verify import ReadBack, compare, read_back, wait_for_other_brokers
from elman.workspace.workspace import Workspace

WRITE_BATCH = 50
"""Changes in one request. A larger burst keeps other clients' changes waiting and ends no sooner."""
NOT_SENT = "NOT_SENT"
MAY_LAND_MS = 60_000
"""For how long a request that got no answer is expected to land still."""


@dataclass(frozen=True, slots=True)
class WriteResult:
    record: AuditRecord
    """Its outcome is None while the intent stays open, because the change may still land."""
    error: KafkaError | None = None
    read_back: bool = False


class WriteSession:
    """The right to change Kafka and to append audit lines. It lasts as long as its `writing` block."""

    def __init__(self, workspace: Workspace, cluster: Cluster) -> None:
        self.workspace = workspace
        self._cluster = cluster
        self._admin = workspace.admin
        self._audit = workspace.audit
        self._own_intents = workspace.own_intents

    async def change_configs(
        self,
        intents: Sequence[AuditRecord],
        *,
        still_allowed: Callable[[], bool] | None = None,
    ) -> dict[str, WriteResult]:
        """Send up to `WRITE_BATCH` changes, one to a topic, and wait until the brokers show them."""
        if not intents:
            return {}
        by_topic = {intent.topic or "": intent for intent in self._adopt(intents)}
        await self._intend(list(by_topic.values()))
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
        """Journal and audit a write that cannot be read back. `send` answers for each intent, in order."""
        await self._intend(intents)
        try:
            errors = await send()
        except KafkaError as error:
            errors = [error] * len(intents)
        except asyncio.CancelledError:
            await self._close([_unknown(intent, "cancelled before Kafka answered") for intent in intents])
            raise
        written = [
            replace(_unknown(intent, str(error)), error=error)
            if error and error.sent
            else _conclude(intent, error, ReadBack.UNREADABLE)
            for intent, error in zip(intents, errors, strict=True)
        ]
        await self._close(written)
        return written

    async def close_open_intents(self, *, final: frozenset[str] = frozenset()) -> None:
        """Give each open intent its line, if the topic now shows what became of it.

        One whose topic still shows the old value stays open while it may land, unless its id is in `final`.
        """
        intents = [intent for intent in self._audit.open_intents() if intent.cluster_id == self._cluster.id]
        for closed_elsewhere in self._own_intents.keys() - {intent.id for intent in intents}:
            del self._own_intents[closed_elsewhere]
        readable = [intent for intent in intents if intent.action in CONFIG_ACTIONS]
        configs: Mapping[str, TopicConfig | KafkaError] = {}
        if readable:
            with suppress(KafkaError):
                keys = sorted({key for intent in readable for key in intent.after})
                configs = await self._admin.describe_configs(sorted({i.topic or "" for i in readable}), keys)
        settled = []
        for intent in intents:
            seen = (
                compare(intent, configs.get(intent.topic or ""))
                if intent in readable
                else ReadBack.OTHER_VALUE
            )
            overdue = abs(now_ms() - intent.at_ms) > MAY_LAND_MS and bool(configs)
            if seen is ReadBack.NEW_VALUE:
                settled.append(_conclude(intent, None, seen))
            elif seen is ReadBack.OTHER_VALUE or overdue or intent.id in final:
                cause = self._own_intents.get(intent.id) or "elman stopped before Kafka answered"
                settled.append(_unknown(intent, f"{cause}; the change was not seen on the topic"))
        await self._close(settled)

    def _adopt(self, intents: Sequence[AuditRecord]) -> list[AuditRecord]:
        """Send an open intent again under its own id: whichever request lands, the change gets one line."""
        earlier = {_change(intent): intent.id for intent in self._audit.open_intents()}
        return [replace(one, id=id_) if (id_ := earlier.get(_change(one))) else one for one in intents]

    async def _intend(self, intents: Sequence[AuditRecord]) -> None:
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
        workspace = self.workspace
        closed = [one for one in written if one.record.outcome]
        for one in written:
            self._own_intents[one.record.id] = one.error
        if not closed:
            return
        # Memory goes first. Were it lost after the line is written, the change would look like a stranger's.
        for one in closed:
            workspace.topic_states.note_write(one.record, workspace.config.policy, read_back=one.read_back)
        await workspace.store.flush()
        await self._audit.write([one.record for one in closed])
        for one in closed:
            self._own_intents.pop(one.record.id, None)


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


def _change(intent: AuditRecord) -> tuple[object, ...]:
    return intent.cluster_id, intent.action, intent.topic, *intent.before.items(), None, *intent.after.items()


def _conclude(intent: AuditRecord, error: KafkaError | None, seen: ReadBack) -> WriteResult:
    if error is None or seen is ReadBack.NEW_VALUE:
        return WriteResult(
            replace(intent, outcome=Outcome.APPLIED),
            read_back=seen in (ReadBack.NEW_VALUE, ReadBack.OTHER_VALUE),
        )
    if error.sent:
        return WriteResult(intent, error)
    return WriteResult(replace(intent, outcome=Outcome.FAILED, error=str(error)), error)


def _unknown(intent: AuditRecord, why: str) -> WriteResult:
    return WriteResult(replace(intent, outcome=Outcome.UNKNOWN, error=why))
