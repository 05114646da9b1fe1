"""The one way into the history, for commands, reports and the API."""

import asyncio
from typing import Protocol

from elman.audit.file import AuditFile
from elman.audit.reading.filter import AuditFilter
from elman.audit.reading.follow import Follower
from elman.audit.reading.history import History
from elman.audit.reading.index import FileIndexes, TopicIndex
from elman.audit.reading.pages import HistoryPage, PageRequest, PageSearch
from elman.cluster.errors import KafkaError
from elman.cluster.model import Cluster
from elman.storage.internal_topic import InternalTopic

KAFKA_WAIT_S = 5.0
"""How long a page waits for the cluster id, before it falls back to this node's files."""


class ClusterCheck(Protocol):
    """The part of `Workspace` that says which cluster this process works on."""

    cluster: Cluster | None

    async def describe_cluster(self) -> Cluster: ...


class AuditReader:
    """Holds the index between pages. When Kafka fails, every way of reading still gives this node's lines."""

    def __init__(self, file: AuditFile, topic: InternalTopic, cluster_check: ClusterCheck) -> None:
        self._file, self._topic, self._cluster_check = file, topic, cluster_check
        self._file_indexes, self._topic_index = FileIndexes(file), TopicIndex(topic)
        self._page_lock = asyncio.Lock()

    def history(self, wanted: AuditFilter, *, local: bool = False) -> History:
        """With `local`, Kafka is not asked, and lines about other clusters are included."""
        return History(self._file, self._topic, wanted, None if local else self._cluster_id)

    def follower(self, history: History, *, local: bool = False) -> Follower:
        """It goes on from a history that has been read to its end."""
        return Follower(self._file, self._topic, history, None if local else self._cluster_id)

    async def read_page(self, request: PageRequest) -> HistoryPage:
        try:
            async with asyncio.timeout(KAFKA_WAIT_S):
                cluster_id = await self._cluster_id()
            async with self._page_lock:
                await self._topic_index.refresh()
                indexes = [*await self._file_indexes.refresh(), self._topic_index]
                return await PageSearch(request, cluster_id).run(indexes)
        except (KafkaError, TimeoutError) as error:
            warning = f"Other nodes' lines are missing: {str(error) or 'Kafka is slow to answer'}"
        async with self._page_lock:
            cluster = self._cluster_check.cluster
            search = PageSearch(request, cluster.id if cluster else None)
            page = await search.run(await self._file_indexes.refresh())
        page.warnings.append(warning)
        return page

    async def _cluster_id(self) -> str:
        return (await self._cluster_check.describe_cluster()).id
