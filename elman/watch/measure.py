"""Measures a batch of topics for watching. Each request is about the whole batch, never a single topic."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from elman.cluster.admin import Admin
from elman.cluster.errors import Denied, KafkaError
from elman.cluster.model import Cluster, Edge
from elman.policy.guard import Evidence
from elman.policy.rules import Rule
from elman.policy.watch.lag import lags_of
from elman.policy.watch.searches import Search, next_searches, risk_times
from elman.policy.watch.timeline import Timeline
from elman.policy.watch.topic_log import Reader, TopicLog
from elman.state.group_offsets import GroupOffsets
from elman.state.risks import Markers
from elman.tasks import Pacer, batched, pipelined
from elman.watch.configs import read_log_configs
from elman.workspace.describe import MEASURE_BATCH, read_ids
from elman.workspace.workspace import Workspace

BATCHES_AT_ONCE = 2
"""While the broker answers for one batch, elman works on the other."""
MAX_PASSES = 64
"""Dating stops after this many passes of searches. The dates that are left rough are early, never late."""
EXACT_TOPICS = 32
"""Where that is asked for, the lag of this many topics is dated to the second: those closest to expiry."""
MAX_MARKER_PASSES = 4
"""One pass looks at one offset in each partition, and groups can stand at different ones."""

T = TypeVar("T")
Question = TypeVar("Question")
Logs = dict[str, TopicLog]


async def read_starts(
    admin: Admin,
    topics: Sequence[str],
    errors: dict[str, KafkaError],
    *,
    skip_offline: bool = False,
    partitions: Counter[str] | None = None,
) -> dict[str, dict[int, int]]:
    """The start offsets that are above 0. A topic that cannot be read is added to `errors`.

    `partitions` is filled with the number that each topic has.
    """
    starts = {}

    async def read(batch: list[str]) -> None:
        answers = await admin.list_offsets(dict.fromkeys(batch, Edge.EARLIEST), skip_offline=skip_offline)
        for topic, found in answers.items():
            if isinstance(found, KafkaError):
                errors[topic] = found
                continue
            if partitions is not None:
                partitions[topic] = len(found)
            if any(found.values()):
                starts[topic] = {index: offset for index, offset in found.items() if offset}

    await pipelined(batched(topics, MEASURE_BATCH), read, BATCHES_AT_ONCE)
    return starts


@dataclass(frozen=True)
class LogMeasurer:
    """Holds what the batches of one measurement share, and collects the errors of the topics that fail.

    The start offsets were read before the groups' commits, and the end offsets are read after them. So a
    commit below the start has really been passed, and a group that keeps up is never past the end.
    """

    workspace: Workspace
    admin: Admin
    cluster: Cluster
    search: Search
    rules: Mapping[str, Rule]
    """Of the managed topics."""
    starts: Mapping[str, Mapping[int, int]]
    """A partition that starts at 0 may be left out."""
    groups: GroupOffsets
    known_markers: Mapping[str, Markers]
    unreadable: set[str]
    """The topics that ACLs have kept elman from reading. They are not asked for markers again."""
    errors: dict[str, KafkaError]
    pacer: Pacer = field(default_factory=Pacer)
    skip_offline: bool = False

    async def measure(
        self, topics: Sequence[str], sizes: Mapping[str, Mapping[int, int]] | None, *, exact: bool = False
    ) -> Logs:
        """Without `sizes`, Kafka is asked for those that are needed. See `EXACT_TOPICS` for `exact`."""
        logs = await self._read_ends(topics)
        await self._drop_readers_of_recreated(logs)
        await self._read_configs(logs)
        await self._read_sizes(logs, sizes)
        await self._search(logs, [topic for topic, log in logs.items() if log.config], exact=False)
        await self._check_undated(logs)
        if moved := await self._find_markers(logs):
            await self._search(logs, moved, exact=False)
        if exact:
            await self._search(logs, await self._most_urgent(logs), exact=True)
        await self._check_blocked(logs)
        return logs

    async def measure_online_partitions(self, topics: Sequence[str]) -> Logs:
        """What can be seen of topics that have failed. It shows who is behind, but not that nobody is."""
        errors: dict[str, KafkaError] = {}
        starts = await read_starts(self.admin, topics, errors, skip_offline=True)
        measurer = replace(self, starts=starts, errors=errors, skip_offline=True)
        return await measurer.measure([topic for topic in topics if topic not in errors], {})

    async def _list_offsets(self, at: Mapping[str, Edge]) -> dict[str, dict[int, int | None] | KafkaError]:
        return await self.admin.list_offsets(at, skip_offline=self.skip_offline)

    async def _read_ends(self, topics: Sequence[str]) -> Logs:
        def new_log(topic: str, ends: Mapping[int, int | None]) -> TopicLog:
            starts, rule = self.starts.get(topic, {}), self.rules.get(topic)
            partitions = {index: Timeline(starts.get(index, 0), end or 0) for index, end in ends.items()}
            readers = tuple(
                Reader(group, commits.offsets, commits.evidence, self.groups.has_left(group, topic))
                for group, commits in self.groups.by_topic.get(topic, {}).items()
                if commits.evidence is not Evidence.HIDDEN  # Such a group may have moved on unseen.
            )
            log = TopicLog(topic, rule.bounds if rule else None, partitions, readers)
            if known := self.known_markers.get(topic):
                log.markers = known.intersection(
                    place for reader in readers for place in reader.offsets.items()
                )
            log.place_readers()
            return log

        ends = await self._ask(self._list_offsets, dict.fromkeys(topics, Edge.LATEST), {})
        return {log.topic: log for log in await self.pacer.collect(new_log(*item) for item in ends.items())}

    async def _drop_readers_of_recreated(self, logs: Logs) -> None:
        """The stored offsets of a vanished group may be those of an earlier topic of the same name."""

        def is_present(reader: Reader) -> bool:
            return reader.evidence is Evidence.COMMITS

        remembered = [topic for topic, log in logs.items() if not all(map(is_present, log.readers))]
        for topic, topic_id in (await read_ids(self.admin, remembered)).items():
            if self.workspace.topic_states.is_recreated(topic, topic_id):
                logs[topic].readers = tuple(filter(is_present, logs[topic].readers))
                logs[topic].place_readers()

    async def _read_configs(self, logs: Logs) -> None:
        def needs_config(log: TopicLog) -> bool:
            if log.is_anyone_behind or self.search.only_lag:
                return log.is_anyone_behind
            return any(line.start < line.end for line in log.partitions.values())

        wanted = [topic for topic, log in logs.items() if needs_config(log)]
        configs = await read_log_configs(
            self.admin, self.workspace.defaults, self.cluster, wanted, only_lag=self.search.only_lag
        )
        for topic, config in self._without_failed(configs, logs).items():
            logs[topic].config = config

    async def _read_sizes(self, logs: Logs, sizes: Mapping[str, Mapping[int, int]] | None) -> None:
        configs = {topic: log.config for topic, log in logs.items() if log.config}
        if sizes is None:
            wanted = [
                t for t, config in configs.items() if config.is_size_limited or not self.search.only_lag
            ]
            sizes = await self.admin.partition_sizes(wanted) if wanted else {}
        for topic, log in logs.items():
            log.sizes = sizes.get(topic, {})
        tiered = {topic: Edge.EARLIEST_LOCAL for topic in configs if configs[topic].tiered and topic in sizes}
        for topic, found in (await self._ask(self._list_offsets, tiered, logs)).items():
            logs[topic].local_start = {index: offset for index, offset in found.items() if offset is not None}

    async def _search(self, logs: Logs, topics: Iterable[str], *, exact: bool) -> None:
        for _ in range(MAX_PASSES):
            searches = await self.pacer.collect(
                (topic, next_searches(logs[topic], self.search, exact=exact))
                for topic in topics
                if topic in logs
            )
            if not (times := {topic: by_partition for topic, by_partition in searches if by_partition}):
                return
            # A search may read a tiered topic's remote store. If that times out, the others do not fail too.
            tiered = {topic: times.pop(topic) for topic in list(times) if _is_tiered(logs[topic])}
            topics = []
            for asked in (times, tiered):
                for topic, found in (await self._ask(self.admin.search_by_time, asked, logs)).items():
                    topics.append(topic)
                    for index, stamped in found.items():
                        logs[topic].partitions[index].note(asked[topic][index], stamped)

    async def _check_undated(self, logs: Logs) -> None:
        """A search also finds nothing in a log that has expired whole since its start was read."""
        undated = [topic for topic, log in logs.items() if log.config and _has_failed_search(log)]
        starts = await self._ask(self._list_offsets, dict.fromkeys(undated, Edge.EARLIEST), logs)
        for topic, by_partition in starts.items():
            for index, timeline in logs[topic].partitions.items():
                if (by_partition.get(index) or 0) >= timeline.end:
                    timeline.start = timeline.end
            logs[topic].place_readers()

    async def _check_blocked(self, logs: Logs) -> None:
        doubted = {}
        for topic, log in logs.items():
            if indexes := [i for i, line in log.partitions.items() if line.may_be_blocked(self.search.now)]:
                doubted[topic] = indexes
        for topic, found in (await self._ask(self.admin.newest_records, doubted, logs)).items():
            for index, newest in found.items():
                logs[topic].partitions[index].note_newest(newest)

    async def _find_markers(self, logs: Logs) -> list[str]:
        """Returns the topics in which a group turns out to stand at a transaction marker."""
        suspects = {
            topic: places
            for topic, places in await self.pacer.collect((t, self._suspects(log)) for t, log in logs.items())
            if places
        }
        moved = set()
        for _ in range(MAX_MARKER_PASSES):
            asked = {t: dict(places) for t, places in suspects.items() if places and t not in self.unreadable}
            for topic, found in (await self.admin.find_markers(asked) if asked else {}).items():
                suspects[topic] -= asked[topic].items()
                if isinstance(found, Denied):
                    self.unreadable.add(topic)
                elif isinstance(found, KafkaError):
                    self.errors[topic], suspects[topic] = found, set()
                    del logs[topic]
                elif markers := {(index, asked[topic][index]) for index in found if found[index]}:
                    logs[topic].markers |= markers
                    logs[topic].place_readers()
                    moved.add(topic)
        for topic in self.unreadable.intersection(suspects, logs):
            logs[topic].may_read = False
        return sorted(moved)

    def _suspects(self, log: TopicLog) -> set[tuple[int, int]]:
        """The commits that may be at a marker, where that matters: at the last offset, or an old one."""
        if log.config is None or not log.is_anyone_behind:
            return set()
        old_ms = max(risk_times(log.config, self.search), default=0)
        suspects = set()
        for reader in log.readers:
            for at in reader.committed:
                if at.unread and at.committed == at.next_offset:
                    timeline = log.partitions[at.partition]
                    is_old = (
                        not timeline.undated and timeline.bracket(at.next_offset, self.search.now)[0] < old_ms
                    )
                    if at.unread == 1 or is_old:
                        suspects.add((at.partition, at.next_offset))
        return suspects

    async def _most_urgent(self, logs: Logs) -> list[str]:
        def first_expiry(log: TopicLog) -> tuple[float, str] | None:
            lags = [lag for lag in lags_of(log, self.search.now) if lag.unread]
            return (min(lag.expires_at_ms or float("inf") for lag in lags), log.topic) if lags else None

        candidates = (log for log in logs.values() if log.is_anyone_behind and not _is_tiered(log))
        behind = sorted(filter(None, await self.pacer.collect(map(first_expiry, candidates))))
        return [topic for _, topic in behind[:EXACT_TOPICS]]

    async def _ask(
        self,
        request: Callable[[Mapping[str, Question]], Awaitable[Mapping[str, T | KafkaError]]],
        questions: Mapping[str, Question],
        logs: Logs,
    ) -> dict[str, T]:
        return self._without_failed(await request(questions), logs) if questions else {}

    def _without_failed(self, answers: Mapping[str, T | KafkaError], logs: Logs) -> dict[str, T]:
        """A topic that has failed goes to `errors`, and is taken out of `logs`."""
        good = {}
        for topic, answer in answers.items():
            if isinstance(answer, KafkaError):
                self.errors[topic] = answer
                logs.pop(topic, None)
            else:
                good[topic] = answer
        return good


def _is_tiered(log: TopicLog) -> bool:
    return log.config is not None and log.config.tiered


def _has_failed_search(log: TopicLog) -> bool:
    return any(timeline.since(0) and timeline.undated for timeline in log.partitions.values())
