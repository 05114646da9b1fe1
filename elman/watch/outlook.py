"""Feeds the topics of a look to the survey that adjusting goes by, and makes the searches it asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError
from elman.cluster.model import Partition
from elman.policy.adjust.outlook import Outlook
from elman.policy.adjust.relief import Searches
from elman.policy.adjust.survey import Found, Survey
from elman.policy.exemptions import covering
from elman.policy.plain_drift import exemptions_doubt
from elman.policy.watch.lag import Lag, lags_of
from elman.policy.watch.topic_log import TopicLog
from elman.state.group_offsets import GroupOffsets, unseen_readers
from elman.tasks import batched
from elman.text import some_of
from elman.watch.disks import DiskTally
from elman.watch.measure import LogMeasurer
from elman.workspace.describe import MEASURE_BATCH
from elman.workspace.workspace import Workspace


class Surveyor:
    """Give it each topic before the tally takes that topic, and then call `finish`."""

    def __init__(self, workspace: Workspace, tally: DiskTally, groups: GroupOffsets, now: int) -> None:
        config = workspace.config
        self._tally, self._topic_states = tally, workspace.topic_states
        self._groups_error, self._now = groups.error, now
        self._online_parts: dict[str, TopicLog] = {}
        self._unchecked: list[str] = []
        self._exemptions = workspace.exemptions.known(now)
        self._survey = Survey(
            config.extend,
            config.shrink,
            tally.directories,
            blind=unseen_readers(groups),
            interval_ms=config.elman.interval_ms,
            now=now,
        )

    async def measure_what_is_online(
        self, measurer: LogMeasurer, layouts: Mapping[str, Sequence[Partition] | KafkaError]
    ) -> None:
        """A partition with no leader fails its topic, while the others go on expiring records.

        Call this for each batch once it is measured, and before `add`.
        """
        failed = [topic for topic in layouts if topic in measurer.errors and topic in measurer.rules]
        read = [topic for topic in failed if topic in measurer.groups.by_topic]
        self._unchecked += read
        partly_offline = [topic for topic in read if _is_partly_offline(layouts[topic])]
        if partly_offline:
            self._online_parts |= await measurer.measure_online_partitions(partly_offline)

    def add(
        self,
        topic: str,
        log: TopicLog | None,
        lags: Sequence[Lag],
        layout: Sequence[Partition] | KafkaError | None,
        *,
        is_managed: bool,
    ) -> None:
        brokers = None
        if layout is not None and not isinstance(layout, KafkaError):
            brokers = frozenset(broker for partition in layout for broker in partition.replicas)
        state = self._topic_states.get(topic) if is_managed else None
        may_be_exempt = covering(self._exemptions.active, topic) or exemptions_doubt(self._exemptions, topic)
        replicas = self._tally.replicas_of(topic)
        if is_managed and lags and log and log.config and any(one.undated for one in log.partitions.values()):
            self._unchecked.append(topic)
        if part := self._online_parts.pop(topic, None):
            lags = lags_of(part, self._now)
        self._survey.add(Found(topic, log, lags, replicas, brokers, state, bool(may_be_exempt)))

    async def finish(self, admin: Admin) -> Outlook:
        for topic in self._tally.topics_left():
            self.add(topic, None, (), None, is_managed=False)
        steps = self._survey.finish(unseen_disks=bool(self._tally.unseen))
        while True:
            try:
                searches = next(steps)
            except StopIteration as end:
                outlook: Outlook = end.value
                return replace(outlook, unchecked=self._why_unchecked())
            await self._search(admin, searches)

    def _why_unchecked(self) -> str | None:
        if self._groups_error:
            return "some consumer groups could not be read"
        return (
            f"{some_of(sorted(self._unchecked))} could not be measured or dated in full"
            if self._unchecked
            else None
        )

    async def _search(self, admin: Admin, searches: Searches) -> None:
        """A search that fails is left unanswered, and the survey then counts on no bytes from it."""
        for topics in batched(list(searches), MEASURE_BATCH):
            answers = await admin.search_by_time({topic: searches[topic] for topic in topics})
            for topic, found in answers.items():
                if not isinstance(found, KafkaError):
                    timelines = self._survey.candidates[topic].log.partitions
                    for partition, stamped in found.items():
                        timelines[partition].note(searches[topic][partition], stamped)


def _is_partly_offline(layout: Sequence[Partition] | KafkaError) -> bool:
    return not isinstance(layout, KafkaError) and len({partition.leader is None for partition in layout}) > 1
