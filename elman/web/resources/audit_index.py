"""Pages of the whole cluster's audit history, read from only those blocks that can hold a page's lines."""

import asyncio
from dataclasses import dataclass

from elman.audit.blocks import Block, FileBlocks, TopicBlocks
from elman.audit.history import AuditFilter
from elman.audit.record import AuditRecord
from elman.cluster.errors import KafkaError
from elman.workspace.workspace import Workspace

KEPT_BLOCKS = 24
KAFKA_WAIT_S = 5.0


@dataclass(frozen=True, slots=True)
class Search:
    wanted: AuditFilter
    newest_first: bool
    after: tuple[int, str] | None
    """The time and id of the last line of the page before."""
    limit: int

    def rank(self, at_ms: int) -> int:
        return -at_ms if self.newest_first else at_ms

    def key(self, record: AuditRecord) -> tuple[int, str]:
        return self.rank(record.at_ms), record.id

    def span(self, block: Block) -> list[int]:
        return sorted((self.rank(block.oldest_ms), self.rank(block.newest_ms)))


class AuditIndex:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._files = FileBlocks(workspace.audit.file)
        self._topic = TopicBlocks(workspace.shipper.topic)
        self._kept: dict[Block, list[AuditRecord]] = {}
        self._turn = asyncio.Lock()

    async def find(self, search: Search) -> tuple[list[AuditRecord], list[str]]:
        """The lines and any warnings. Without Kafka, this node's own lines are still given."""
        try:
            async with asyncio.timeout(KAFKA_WAIT_S):
                await self._workspace.describe_cluster()
            async with self._turn:
                return await self._find(search, await self._files.refresh() + await self._topic.refresh()), []
        except (KafkaError, TimeoutError) as error:
            warning = f"Other nodes' lines are missing: {str(error) or 'Kafka is slow to answer'}"
        async with self._turn:
            return await self._find(search, await self._files.refresh()), [warning]

    async def _find(self, search: Search, blocks: list[Block]) -> list[AuditRecord]:
        after = search.after and (search.rank(search.after[0]), search.after[1])
        cluster = self._workspace.cluster
        page: list[AuditRecord] = []
        for block in sorted(blocks, key=search.span):
            first, last = search.span(block)
            if len(page) == search.limit and first > search.key(page[-1])[0]:
                break
            await asyncio.sleep(0)
            if (after and last < after[0]) or not block.may_hold(search.wanted):
                continue
            found = {
                record.id: record
                for record in await self._load(block)
                if search.wanted.passes(record)
                and (after is None or search.key(record) > after)
                and (cluster is None or record.cluster_id in (cluster.id, None))
            }
            page = sorted((found | {one.id: one for one in page}).values(), key=search.key)[: search.limit]
        return page

    async def _load(self, block: Block) -> list[AuditRecord]:
        if (records := self._kept.pop(block, None)) is None:
            records = await (self._files if block.file else self._topic).load(block)
        self._kept[block] = records
        if len(self._kept) > KEPT_BLOCKS:
            del self._kept[next(iter(self._kept))]
        return records
