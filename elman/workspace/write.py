"""The write and verify steps: intent on disk, request, read back, audit line."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from elman.audit.log import AuditLog
from elman.audit.record import CONFIG_ACTIONS, AuditRecord, Outcome
from elman.clock import now_ms
from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError
from elman.cluster.model import Cluster, TopicConfig
from elman.policy.rules import Policy
from elman.state.store import SharedStore
from elman.state.topics import TopicStateStore
from elman.workspace.verify import Seen, compare, read_back, wait_for_other_brokers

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


class Writer:
    """Use it inside `Workspace.writing`."""

    def __init__(
        self, admin: Admin, audit: AuditLog, store: SharedStore, policy: Callable[[], Policy]
    ) -> None:
        self._admin = admin
        self._audit = audit
        self._store = store
        self._topic_states = TopicStateStore(store)
        self._policy = policy
        self._open: dict[str, KafkaError | None] = {}
        """This process's intents that have no line yet, by id, with what went wrong."""

    async def change_configs(
        self,
        intents: Sequence[AuditRecord],
        cluster: Cluster,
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
        if shown := [sent[topic] for topic in sent if seen[topic] is Seen.AFTER]:
            await wait_for_other_brokers(self._admin, cluster, shown[-1])
        written = {
            topic: _conclude(intent, errors[topic], seen.get(topic, Seen.NOTHING))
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
            else _conclude(intent, error, Seen.NOTHING)
            for intent, error in zip(intents, errors, strict=True)
        ]
        await self._close(written)
        return written

    async def settle(self, cluster_id: str, *, final: frozenset[str] = frozenset()) -> None:
        """Give each open intent its line, if the topic now shows what became of it.

        One whose topic still shows the old value stays open while it may land, unless its id is in `final`.
        """
        intents = [intent for intent in self._audit.open_intents() if intent.cluster_id == cluster_id]
        self._open = {intent.id: self._open[intent.id] for intent in intents if intent.id in self._open}
        readable = [intent for intent in intents if intent.action in CONFIG_ACTIONS]
        configs: Mapping[str, TopicConfig | KafkaError] = {}
        if readable:
            with suppress(KafkaError):
                keys = sorted({key for intent in readable for key in intent.after})
                configs = await self._admin.describe_configs(sorted({i.topic or "" for i in readable}), keys)
        settled = []
        for intent in intents:
            seen = compare(intent, configs.get(intent.topic or "")) if intent in readable else Seen.OTHER
            overdue = abs(now_ms() - intent.at_ms) > MAY_LAND_MS and bool(configs)
            if seen is Seen.AFTER:
                settled.append(_conclude(intent, None, seen))
            elif seen is Seen.OTHER or overdue or intent.id in final:
                cause = self._open.get(intent.id) or "elman stopped before Kafka answered"
                settled.append(_unknown(intent, f"{cause}; the change was not seen on the topic"))
        await self._close(settled)

    async def give_up(self, cluster_id: str) -> None:
        """The last look. It also closes what a killed process had left in flight and has landed since."""
        if self._audit.open_intents():
            async with self._audit.locked():
                await self.settle(cluster_id, final=frozenset(self._open))

    def _adopt(self, intents: Sequence[AuditRecord]) -> list[AuditRecord]:
        """Send an open intent again under its own id: whichever request lands, the change gets one line."""
        earlier = {_change(intent): intent.id for intent in self._audit.open_intents()}
        return [replace(one, id=id_) if (id_ := earlier.get(_change(one))) else one for one in intents]

    async def _intend(self, intents: Sequence[AuditRecord]) -> None:
        await self._audit.intend(intents)
        self._open |= dict.fromkeys(intent.id for intent in intents)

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
        closed = [one for one in written if one.record.outcome]
        for one in written:
            self._open[one.record.id] = one.error
        if not closed:
            return
        # Memory goes first. Were it lost after the line is written, the change would look like a stranger's.
        for one in closed:
            self._topic_states.note_write(one.record, self._policy(), read_back=one.read_back)
        await self._store.flush()
        await self._audit.write([one.record for one in closed])
        for one in closed:
            self._open.pop(one.record.id, None)


def _change(intent: AuditRecord) -> tuple[object, ...]:
    return intent.cluster_id, intent.action, intent.topic, *intent.before.items(), None, *intent.after.items()


def _conclude(intent: AuditRecord, error: KafkaError | None, seen: Seen) -> WriteResult:
    if error is None or seen is Seen.AFTER:
        return WriteResult(
            replace(intent, outcome=Outcome.APPLIED), read_back=seen in (Seen.AFTER, Seen.OTHER)
        )
    if error.sent:
        return WriteResult(intent, error)
    return WriteResult(replace(intent, outcome=Outcome.FAILED, error=str(error)), error)


def _unknown(intent: AuditRecord, why: str) -> WriteResult:
    return WriteResult(replace(intent, outcome=Outcome.UNKNOWN, error=why))
