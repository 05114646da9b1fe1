"""Takes one look at the cluster: the groups' lag, the ages and write rates of topics, and the disks.

It needs no history, so a command sees what the daemon sees. Topics are measured in batches, and only what is
made of each batch is kept.
"""

import asyncio
import math
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Container, Sequence
from dataclasses import dataclass, field, replace

from elman.clock import now_ms
from elman.cluster.admin import Admin
from elman.cluster.errors import Denied, KafkaError, UnknownTopic, WrongCluster
from elman.cluster.model import Listing
from elman.config.model import Config
from elman.policy.adjust.outlook import Outlook
from elman.policy.adjust.settings import ACT_AT
from elman.policy.guard import Evidence
from elman.policy.rules import Policy, Rule, Selection, is_internal
from elman.policy.watch.disks import Disk, forecast
from elman.policy.watch.lag import Lag, lags_of
from elman.policy.watch.removal import has_lost_a_witness, witnesses_of
from elman.policy.watch.risks import Overdue, RiskKey, SizeLimit, overdue_of, size_limit_of
from elman.policy.watch.searches import Search
from elman.policy.watch.settings import RiskKind
from elman.policy.watch.topic_log import TopicLog
from elman.state.group_offsets import GroupOffsets
from elman.state.risks import Markers
from elman.state.warnings import WarningText
from elman.tasks import batched, batched_by_weight, pipelined
from elman.watch.disks import DiskTally
from elman.watch.measure import BATCHES_AT_ONCE, LogMeasurer, read_starts
from elman.watch.outlook import Surveyor
from elman.workspace.describe import MEASURE_BATCH
from elman.workspace.workspace import Workspace

TRY_READING_EVERY_S = 3600.0
"""How often a topic is tried again that ACLs have kept elman from reading. Each try is in a broker's log."""
MAX_PARTITIONS = 600
"""In one batch, unless a single topic has more. The memory that a batch takes grows with them."""
LAG_BATCHES_AT_ONCE = 4
"""Somebody waits for a look at lag alone, and its batches take less memory."""


@dataclass(slots=True)
class Observation:
    """What one look has found. The sets of topics name only those that the look answers for.

    Those are the topics that were asked for by a name or a pattern, and otherwise the managed ones.
    """

    listing: Listing
    selection: Selection
    search: Search
    watched: int = 0
    """How many topics it answers for."""
    policy: Policy | None = None
    lags: list[Lag] = field(default_factory=list)
    """A look at the whole cluster leaves out the groups that have caught up, and has the others `brief`."""
    size_limits: dict[str, SizeLimit] = field(default_factory=dict)
    overdue: dict[str, Overdue] = field(default_factory=dict)
    oldest_at_ms: dict[str, int] = field(default_factory=dict)
    """The stamp of each topic's first record."""
    removed_early: set[str] = field(default_factory=set)
    """The topics that have lost a record younger than the minimum, since this observer's last look."""
    markers: dict[str, Markers] = field(default_factory=dict)
    records: int = 0
    """In all topics that were measured, unless only lag was asked for."""
    tally: DiskTally | None = None
    """None if the disks were not looked at."""
    disks: list[Disk] = field(default_factory=list)
    outlook: Outlook | None = None
    """What adjusting goes by. None unless that is turned on, and the look is at the whole cluster."""

    errors: dict[str, KafkaError] = field(default_factory=dict)
    """The topics that could not be measured."""
    undated: set[str] = field(default_factory=set)
    """The topics with records whose age Kafka does not give."""
    unsized: set[str] = field(default_factory=set)
    """The topics with a `retention.bytes` whose size Kafka does not give."""
    hidden_topics: list[str] = field(default_factory=list)
    """The topics that the policy would manage, and that ACLs hide. Only the log directories reveal them."""
    groups_error: KafkaError | None = None
    hidden_groups: set[str] = field(default_factory=set)
    """The groups that are known to exist, and that ACLs hide."""
    group_warnings: tuple[WarningText, ...] = ()

    @property
    def at_ms(self) -> int:
        return self.search.now

    def covers(self, topic: str) -> bool:
        """Whether Kafka lists the topic, and it is among those that were asked for."""
        index = bisect_left(self.listing.topics, topic)
        return self.listing.topics[index : index + 1] == (topic,) and topic in self.selection


class Observer:
    """Holds the topics that it may not read, so as not to ask for them in every round, and their witnesses.

    Pass another `admin` to keep slow searches off the connections that sweeps use.
    """

    def __init__(
        self, workspace: Workspace, admin: Admin | None = None, *, keeps_witnesses: bool = False
    ) -> None:
        """Witnesses are of use only to the next look at the whole cluster."""
        self._keeps_witnesses = keeps_witnesses
        self._workspace = workspace
        self._admin = admin or workspace.admin
        self._unreadable: set[str] = set()
        self._unreadable_until = -math.inf
        self._witnesses: dict[str, bytes] = {}

    async def observe(
        self, patterns: Sequence[str] = (), *, only_lag: bool = False, open_risks: Collection[RiskKey] = ()
    ) -> Observation:
        """With neither `patterns` nor `only_lag`, it measures the disks, and so every topic that it may see.

        `open_risks` adds to the warnings in the shared state. Raises KafkaError if Kafka cannot be asked.
        """
        workspace, config = self._workspace, self._workspace.config
        listing = await self._list_topics()
        selection, with_disks = Selection(patterns), not (patterns or only_lag)
        topics = [topic for topic in listing.topics if not is_internal(topic) and topic in selection]
        rules = await self._rules_of(topics)
        watched = set(topics) if patterns else rules.keys()
        if not with_disks:
            topics = [topic for topic in topics if topic in watched]
        errors: dict[str, KafkaError] = {}
        partitions: Counter[str] = Counter()
        starts, _ = await asyncio.gather(
            read_starts(self._admin, topics, errors, partitions=partitions),
            workspace.store.refresh(listing.cluster.id),
        )
        # Ages are counted up to the time before the commits were read, so that none is overstated.
        adjusts = with_disks and config.adjusts
        search = _new_search(config, only_lag=only_lag, adjusts=adjusts)
        search = replace(search, wants_witnesses=with_disks and self._keeps_witnesses)
        groups = await workspace.offset_tracker.survey(config.guard.ignore_groups, persist=False)
        readers = dict(groups.by_topic)  # Each topic is taken out once it is measured, to free its memory.
        groups = replace(groups, by_topic=readers)
        seen = _new_observation(listing, selection, search, len(watched), groups)
        seen.policy = config.policy
        tally = seen.tally = DiskTally(await self._admin.log_dirs()) if with_disks else None
        surveyor = Surveyor(workspace, tally, groups, search.now) if tally and adjusts else None
        markers, is_open = workspace.risks.markers(), {*workspace.risks.warnings(), *open_risks}
        measurer = LogMeasurer(
            workspace,
            self._admin,
            listing.cluster,
            search,
            rules,
            starts,
            groups,
            markers,
            self._unreadable,
            errors,
        )

        async def observe_batch(batch: list[str]) -> None:
            sizes = {topic: tally.largest_replicas(topic) for topic in batch} if tally else None
            logs = await measurer.measure(
                [topic for topic in batch if topic not in errors], sizes, exact=len(topics) <= MEASURE_BATCH
            )
            layouts = await self._admin.describe_topics(batch) if tally else {}
            if surveyor:
                await surveyor.measure_what_is_online(measurer, layouts)

            def add(topic: str) -> None:
                log, error = logs.pop(topic, None), errors.get(topic)
                readers.pop(topic, None)
                lags = lags_of(log, search.now) if log else []
                if log:
                    _add_log(seen, log, lags, is_open, is_watched=topic in watched, is_named=bool(patterns))
                    self._check_witnesses(seen, log)
                if surveyor:
                    surveyor.add(topic, log, lags, layouts.get(topic), is_managed=topic in rules)
                if tally:
                    tally.add(topic, log, search.now, is_in_doubt=bool(error and error.temporary))

            await measurer.pacer.collect(map(add, batch))
            if tally:
                tally.note_layouts(layouts.values())

        if only_lag:
            topics = [topic for topic in topics if topic in readers]
        await pipelined(
            batched_by_weight(topics, lambda topic: partitions[topic], MAX_PARTITIONS, MEASURE_BATCH),
            observe_batch,
            LAG_BATCHES_AT_ONCE if only_lag else BATCHES_AT_ONCE,
        )
        if surveyor:
            seen.outlook = await surveyor.finish(self._admin)
        if tally:
            seen.hidden_topics = await self._hidden(tally.add_the_rest(search.now))
            seen.disks = forecast(tally.directories)
            self._witnesses = {topic: found for topic, found in self._witnesses.items() if topic in rules}
        seen.errors = {
            topic: errors[topic]
            for topic in sorted(errors.keys() & watched & set(topics))
            if errors[topic].temporary or not isinstance(errors[topic], UnknownTopic)  # It was not deleted.
        }
        return seen

    def _check_witnesses(self, seen: Observation, log: TopicLog) -> None:
        if not seen.search.wants_witnesses:
            return
        if has_lost_a_witness(log, self._witnesses.pop(log.topic, b""), seen.at_ms):
            seen.removed_early.add(log.topic)
        if witnesses := witnesses_of(log, seen.at_ms):
            self._witnesses[log.topic] = witnesses

    async def _list_topics(self) -> Listing:
        if time.monotonic() >= self._unreadable_until:
            self._unreadable.clear()
            self._unreadable_until = time.monotonic() + TRY_READING_EVERY_S
        listing = await self._workspace.list_topics()
        if self._admin is not self._workspace.admin:
            cluster_id = (await self._admin.describe_cluster()).id
            if cluster_id != listing.cluster.id:
                message = f"the brokers answer for two clusters, {listing.cluster.id} and {cluster_id}"
                raise WrongCluster("WRONG_CLUSTER", message)
        return listing

    async def _hidden(self, unlisted: Sequence[str]) -> list[str]:
        """Of the topics on the disks that Kafka has not listed, those that the policy would manage."""
        answers = await self._admin.describe_topics(await self._rules_of(unlisted))
        return [topic for topic, answer in answers.items() if isinstance(answer, Denied)]

    async def _rules_of(self, topics: Sequence[str]) -> dict[str, Rule]:
        """The managed topics among these, each with its rule."""
        policy, rules = self._workspace.config.policy, {}
        for batch in batched(topics, MEASURE_BATCH):
            for topic in batch:
                if rule := policy.rule_for(topic):
                    rules[topic] = rule
            await asyncio.sleep(0)
        return rules


def _new_search(config: Config, *, only_lag: bool, adjusts: bool) -> Search:
    search = Search(now_ms(), config.watch.unread_at, config.guard.unread_age_ms, only_lag)
    recent_ms = config.shrink.settle_ms if config.shrink.enabled else None
    return replace(search, acts_at=ACT_AT, recent_ms=recent_ms) if adjusts else search


def _new_observation(
    listing: Listing, selection: Selection, search: Search, watched: int, groups: GroupOffsets
) -> Observation:
    readers = (reader for by_group in groups.by_topic.values() for reader in by_group.items())
    hidden = {group for group, commits in readers if commits.evidence is Evidence.HIDDEN}
    return Observation(
        listing,
        selection,
        search,
        watched,
        groups_error=groups.error,
        hidden_groups=hidden.union(groups.denied),
        group_warnings=groups.blind_spots,
    )


def _add_log(
    seen: Observation,
    log: TopicLog,
    lags: Sequence[Lag],
    is_open: Container[RiskKey],
    *,
    is_watched: bool,
    is_named: bool,
) -> None:
    topic, now, only_lag = log.topic, seen.at_ms, seen.search.only_lag
    seen.lags += lags if only_lag or is_named else [lag.brief() for lag in lags if lag.unread or lag.lost]
    if not only_lag:
        seen.records += sum(timeline.end - timeline.start for timeline in log.partitions.values())
    if log.markers:
        seen.markers[topic] = log.markers
    if log.config is None or not is_watched:
        return
    if any(lag.undated for lag in lags) if only_lag else any(t.undated for t in log.partitions.values()):
        seen.undated.add(topic)
    if log.config.is_size_limited and log.partitions.keys() - log.sizes.keys():
        seen.unsized.add(topic)
    if only_lag:
        return
    if limit := size_limit_of(log, now, is_open=RiskKey(RiskKind.SIZE_LIMIT, topic) in is_open):
        seen.size_limits[topic] = limit
    if overdue := overdue_of(log, now, is_open=RiskKey(RiskKind.OVERDUE, topic) in is_open):
        seen.overdue[topic] = overdue
    stamps = [at_ms for timeline in log.partitions.values() if (at_ms := timeline.oldest_at_ms) is not None]
    if stamps:
        seen.oldest_at_ms[topic] = min(stamps)
