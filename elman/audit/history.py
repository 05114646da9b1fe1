"""The whole cluster's audit history: this node's files and `_elman.audit`, merged without duplicates."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from elman.audit.file import AuditFile
from elman.audit.record import AuditRecord
from elman.cluster.errors import KafkaError, UnknownTopic
from elman.cluster.model import Edge
from elman.policy.durations import DAY
from elman.policy.rules import first_match
from elman.storage.internal_topic import InternalTopic
from elman.tasks import off_loop


@dataclass(frozen=True, slots=True)
class AuditFilter:
    """A line must pass every part that is set."""

    topics: tuple[str, ...] = ()
    """Patterns."""
    since_ms: int | None = None
    reasons: tuple[str, ...] = ()
    """Reason or hold words."""
    actions: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    """Ids, or their first characters."""

    def passes(self, record: AuditRecord) -> bool:
        return (
            (not self.topics or first_match(self.topics, record.topic or "") is not None)
            and (self.since_ms is None or record.at_ms >= self.since_ms)
            and (not self.reasons or record.reason in self.reasons or record.hold in self.reasons)
            and (not self.actions or record.action in self.actions)
            and (not self.ids or record.id.startswith(self.ids))
        )


@dataclass(slots=True)
class History:
    wanted: AuditFilter
    cluster_id: str | None = None
    """When it is known, lines about other clusters are left out."""
    error: KafkaError | None = None
    """Why other nodes' lines are missing."""
    unreadable: int = 0
    other_clusters: int = 0
    _found: dict[str, AuditRecord] = field(default_factory=dict)

    @property
    def records(self) -> list[AuditRecord]:
        """Oldest first."""
        return sorted(self._found.values(), key=lambda record: record.at_ms)

    async def read_file(self, file: AuditFile) -> None:
        def read() -> None:
            with file.opened() as files:
                for lines in files:
                    self._add(lines)

        await off_loop(read)

    async def read_topic(self, topic: InternalTopic) -> None:
        since = self.wanted.since_ms
        # Records carry the time of shipping. The day's margin is for nodes whose clocks disagree.
        at = Edge.EARLIEST if since is None else max(0, since - DAY)
        try:
            starts = (await topic.admin.list_offsets({topic.name: at}))[topic.name]
            if isinstance(starts, KafkaError):
                raise starts
            if (start := starts[0]) is not None:
                async for page in topic.pages(start):
                    self._add(record.value or b"" for record in page.records)
        except UnknownTopic:
            pass
        except KafkaError as error:
            self.error = error

    def _add(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            record = AuditRecord.from_line(line)
            if record is None:
                self.unreadable += bool(line.strip())
            elif self.cluster_id and record.cluster_id not in (self.cluster_id, None):
                self.other_clusters += 1
            elif self.wanted.passes(record):
                self._found.setdefault(record.id, record)
