"""Finds one page of the history through its index."""

import asyncio
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from elman.audit.reading.filter import AuditFilter
from elman.audit.reading.index import Block, Index, TopicIndex
from elman.audit.record import AuditRecord

MAX_PAGE_BYTES = 4 * 1024 * 1024
"""A page of long lines, such as summaries, ends early."""
MAX_STEPS_FOR_PROOF = 3
"""How much further back the topic is read once a page is full, to rule out that a line there is newer."""
_BEHIND_A_BACKLOG = (
    "Lines of other nodes may be missing here, because older lines reached Kafka after them. "
    "`elman audit list` reads everything."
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
class HistoryPage:
    records: list[AuditRecord] = field(default_factory=list)
    has_more: bool = False
    warnings: list[str] = field(default_factory=list)


class PageSearch:
    """Holds the best lines so far: a page of them, and one more, which shows that there is a next page."""

    def __init__(self, request: PageRequest, cluster_id: str | None) -> None:
        self._request, self._cluster_id = request, cluster_id
        self._after = (request.rank(request.after[0]), request.after[1]) if request.after else None
        self._best: list[tuple[AuditRecord, int]] = []
        """Each line with its size."""
        self._is_full = False

    async def run(self, indexes: Sequence[Index]) -> HistoryPage:
        request, warnings, steps = self._request, [], 0
        if not request.newest_first:  # The oldest lines may be anywhere.
            for index in indexes:
                while index.ceiling_ms >= self._earliest_needed_ms():
                    await index.extend()
        await self._visit(block for index in indexes for block in index.blocks)
        while due := [index for index in indexes if index.ceiling_ms >= self._earliest_needed_ms()]:
            index = max(due, key=lambda index: index.ceiling_ms)
            if self._is_full and isinstance(index, TopicIndex) and (steps := steps + 1) > MAX_STEPS_FOR_PROOF:
                warnings.append(_BEHIND_A_BACKLOG)
                indexes = [other for other in indexes if other is not index]
            else:
                await self._visit(await index.extend())
        records = [record for record, _ in self._best]
        return HistoryPage(records[:-1] if self._is_full else records, self._is_full, warnings)

    def _earliest_needed_ms(self) -> int:
        """No earlier line can be on the page."""
        request = self._request
        times = [-sys.maxsize, request.wanted.since_ms]
        if request.newest_first and self._is_full:
            times.append(self._best[-1][0].at_ms)
        elif request.after and not request.newest_first:
            times.append(request.after[0])
        return max(time for time in times if time is not None)

    async def _visit(self, blocks: Iterable[Block]) -> None:
        """Go through the blocks in the page's order, until no further block can hold a line of the page."""
        request = self._request
        for block in sorted(blocks, key=request.rank_range):
            first_rank, last_rank = request.rank_range(block)
            if self._is_full and first_rank > request.rank(self._best[-1][0].at_ms):
                break
            await asyncio.sleep(0)
            if not (self._after and last_rank < self._after[0]) and block.may_have(request.wanted):
                self._add(await block.index.load(block))

    def _add(self, lines: Iterable[bytes]) -> None:
        request, by_id = self._request, {record.id: (record, size) for record, size in self._best}
        # What was dropped from a full page is later than its last line, so no such line may come in.
        last = request.sort_key(self._best[-1][0]) if self._is_full else None
        for record, size in request.wanted.select(filter(request.wanted.may_pass, lines), self._cluster_id):
            key = request.sort_key(record)
            if (self._after is None or key > self._after) and (last is None or key < last):
                by_id.setdefault(record.id, (record, size))
        self._best, total = [], 0
        for record, size in sorted(by_id.values(), key=lambda found: request.sort_key(found[0])):
            self._best.append((record, size))
            if len(self._best) > request.limit or total > MAX_PAGE_BYTES:
                self._is_full = True
                break
            total += size
