"""The two sources from which a target's lines can come, each with the place where its progress is kept."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from functools import partial

from elman.audit.file import AuditFile
from elman.audit.reading.chunks import topic_chunks, topic_end, topic_range
from elman.audit.tail import FileCursor, lines_after
from elman.notify.progress import LocalProgress, Progress, SharedProgress
from elman.storage.internal_topic import InternalTopic
from elman.tasks import off_loop

_CHUNK_BYTES = 128 * 1024

Lines = AsyncIterator[tuple[list[bytes], Progress]]
"""Some lines at a time, each time with the progress after them."""


@dataclass(frozen=True, slots=True)
class TopicFeed:
    """The lines of all nodes and commands. Only the leader reads it."""

    topic: InternalTopic
    stored: SharedProgress

    async def lines(self, progress: Progress) -> Lines:
        """Raises KafkaError."""
        end, source = await topic_end(self.topic), await self.topic.topic_id() or progress.source
        if end is None or (source, end) == (progress.source, progress.offset):
            return
        offsets = await topic_range(self.topic)
        start = max(progress.offset, offsets.start)
        if source != progress.source or start > offsets.stop:  # The target is new, or the topic is.
            # The nodes fill a new topic with all their lines again, and most of those have been sent.
            progress = replace(progress, since_ms=max(progress.since_ms, (progress.told_until_ms or 0) + 1))
            start = (await topic_range(self.topic, progress.since_ms)).start
        yield [], progress.moved(source, start)
        if start < offsets.stop:
            async for chunk in topic_chunks(self.topic, start, offsets.stop, _CHUNK_BYTES):
                yield chunk.lines, progress.moved(source, chunk.end)


@dataclass(frozen=True, slots=True)
class FileFeed:
    """This node's own lines, for when ACLs keep it from the shared feed."""

    file: AuditFile
    stored: LocalProgress

    async def lines(self, progress: Progress) -> Lines:
        """Raises StateError."""
        cursor = FileCursor(progress.source, progress.offset)
        while True:
            lines, cursor = await off_loop(partial(lines_after, self.file, cursor))
            if not lines:
                return
            yield lines, progress.moved(cursor.file, cursor.offset)


Feed = TopicFeed | FileFeed
