"""The reader of the whole cluster's audit history, which merges this node's files with `_elman.audit`."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from elman.audit.file import AuditFile
from elman.audit.record import AuditRecord
from elman.audit.sources import Block, Chunk, FileSource, TopicSource
from elman.cluster.errors import KafkaError
from elman.cluster.model import Cluster
from elman.policy.rules import first_match, is_pattern
from elman.storage.internal_topic import InternalTopic

MAX_LOADED_BLOCKS = 24
KAFKA_WAIT_S = 5.0
"""How long a page waits for the cluster id, before it falls back to this node's files."""


@dataclass(frozen=True, slots=True)
class AuditFilter:
    """A line passes if it meets every condition that is set."""

    topics: tuple[str, ...] = ()
    """Names or patterns."""
    since_ms: int | None = None
    reasons: tuple[str, ...] = ()
    """These are compared with both the line's reason and its hold."""
    actions: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    """Whole ids, or their first characters."""

    def passes(self, record: AuditRecord) -> bool:
        return (
            (not self.topics or first_match(self.topics, record.topic or "") is not None)
            and (self.since_ms is None or record.at_ms >= self.since_ms)
            and (not self.reasons or record.reason in self.reasons or record.hold in self.reasons)
            and (not self.actions or record.action in self.actions)
            and (not self.ids or record.id.startswith(self.ids))
        )

    def may_pass_in(self, block: Block) -> bool:
        """Returns False only if no line of the block passes."""
        return (
            block.first_id is not None
            and (self.since_ms is None or block.newest_ms >= self.since_ms)
            and (not self.reasons or not block.labels.isdisjoint(self.reasons))
            and (not self.actions or not block.labels.isdisjoint(self.actions))
            and (not self.topics or any(_matches_any(pattern, block.topics) for pattern in self.topics))
        )


@dataclass(frozen=True, slots=True)
class PageRequest:
    """Asks for one page of lines, in the order of their times. Lines of equal time go by their ids."""

    wanted: AuditFilter
    newest_first: bool
    after: tuple[int, str] | None
    """The time and id of the last line of the previous page."""
    limit: int

    def rank(self, at_ms: int) -> int:
        """The time as a number that rises in the order that was asked for."""
        return -at_ms if self.newest_first else at_ms

    def sort_key(self, record: AuditRecord) -> tuple[int, str]:
        return self.rank(record.at_ms), record.id

    def rank_range(self, block: Block) -> list[int]:
        return sorted((self.rank(block.oldest_ms), self.rank(block.newest_ms)))


@dataclass(slots=True)
class History:
    """The lines that have passed a filter so far, each once, and counts of the lines that were left out."""

    wanted: AuditFilter
    cluster_id: str | None = None
    """When it is known, lines about other clusters are left out."""
    error: KafkaError | None = None
    """Why other nodes' lines are missing."""
    unreadable: int = 0
    other_clusters: int = 0
    by_id: dict[str, AuditRecord] = field(default_factory=dict)

    @property
    def records(self) -> list[AuditRecord]:
        """The oldest come first. Lines of equal time stay in the order in which they were read."""
        return sorted(self.by_id.values(), key=lambda record: record.at_ms)

    def add(self, records: Iterable[AuditRecord]) -> None:
        """A line can be in both a file and the topic, and in the topic twice. Its first copy is kept."""
        for record in records:
            if self.cluster_id and record.cluster_id not in (self.cluster_id, None):
                self.other_clusters += 1
            elif self.wanted.passes(record):
                self.by_id.setdefault(record.id, record)

    def add_chunk(self, chunk: Chunk) -> None:
        self.unreadable += chunk.unreadable
        self.add(chunk.records)


class ClusterCheck(Protocol):
    """The part of `Workspace` that says which cluster this process works on."""

    cluster: Cluster | None

    async def describe_cluster(self) -> Cluster: ...


class AuditReader:
    """Reads the history in full for a command, or a page at a time for the API.

    Between pages it holds the sources' blocks and the lines of the blocks that were used last, so that memory
    stays bounded and the next page is cheap. When Kafka fails, both ways still give this node's own lines.
    """

    def __init__(self, file: AuditFile, topic: InternalTopic, cluster_check: ClusterCheck) -> None:
        self._files = FileSource(file)
        self._topic = TopicSource(topic)
        self._cluster_check = cluster_check
        self._loaded: dict[Block, list[AuditRecord]] = {}
        """The block that was used longest ago comes first."""
        self._page_lock = asyncio.Lock()

    async def read_all(self, wanted: AuditFilter, *, local: bool = False) -> History:
        """With `local`, Kafka is not asked, and lines about other clusters are included."""
        history = History(wanted)
        if not local:
            try:
                history.cluster_id = (await self._cluster_check.describe_cluster()).id
                await self._topic.scan(history.add_chunk, wanted.since_ms)
            except KafkaError as error:
                history.error = error
        await self._files.scan(history.add_chunk)
        return history

    async def read_page(self, request: PageRequest) -> tuple[list[AuditRecord], list[str]]:
        """Returns the page's lines, and a warning if other nodes' lines are missing."""
        try:
            async with asyncio.timeout(KAFKA_WAIT_S):
                await self._cluster_check.describe_cluster()
            async with self._page_lock:
                blocks = await self._files.refresh() + await self._topic.refresh()
                return await self._search(request, blocks), []
        except (KafkaError, TimeoutError) as error:
            warning = f"Other nodes' lines are missing: {str(error) or 'Kafka is slow to answer'}"
        async with self._page_lock:
            return await self._search(request, await self._files.refresh()), [warning]

    async def _search(self, request: PageRequest, blocks: list[Block]) -> list[AuditRecord]:
        """Go through the blocks in the page's order, until no further block can hold a line of the page."""
        cluster = self._cluster_check.cluster
        history = History(request.wanted, cluster.id if cluster else None)
        after = (request.rank(request.after[0]), request.after[1]) if request.after else None
        page: list[AuditRecord] = []
        for block in sorted(blocks, key=request.rank_range):
            first_rank, last_rank = request.rank_range(block)
            if len(page) == request.limit and first_rank > request.rank(page[-1].at_ms):
                break
            await asyncio.sleep(0)
            if (after and last_rank < after[0]) or not request.wanted.may_pass_in(block):
                continue
            records = await self._load(block)
            history.add(record for record in records if after is None or request.sort_key(record) > after)
            page = sorted(history.by_id.values(), key=request.sort_key)[: request.limit]
            history.by_id = {record.id: record for record in page}
        return page

    async def _load(self, block: Block) -> list[AuditRecord]:
        records = self._loaded.pop(block, None)
        if records is None:
            source = self._files if block.file else self._topic
            records = await source.load(block)
        self._loaded[block] = records
        if len(self._loaded) > MAX_LOADED_BLOCKS:
            del self._loaded[next(iter(self._loaded))]
        return records


def _matches_any(pattern: str, topics: tuple[str, ...]) -> bool:
    if is_pattern(pattern):
        return any(first_match([pattern], topic) for topic in topics)
    return pattern in topics
