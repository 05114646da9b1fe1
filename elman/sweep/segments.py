"""Lowers `segment.ms` to its cap, and estimates how many segments the caps lead to on each broker."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from elman.audit.record import AuditRecord
from elman.cluster.errors import KafkaError
from elman.cluster.model import Listing
from elman.policy.actions import Action
from elman.policy.adjust.segments import MANY_SEGMENTS, segment_target, segments_of
from elman.policy.decide import Reason
from elman.policy.retention import Retention
from elman.policy.watch.topic_log import LogConfig
from elman.sweep.report import TopicResult
from elman.tasks import batched
from elman.text import count
from elman.watch.configs import read_log_configs
from elman.workspace.describe import MEASURE_BATCH, SEGMENT_KEY, amount_of
from elman.workspace.workspace import Workspace


async def segment_intents(
    workspace: Workspace, due: Sequence[TopicResult], principal: str | None
) -> dict[str, AuditRecord | KafkaError]:
    """An intent for each topic that is still above its cap, or the error with which Kafka would refuse it.

    The change is validated first, so that a service which forbids the key costs no audit line in each round.
    """
    if not due:
        return {}
    configs = await workspace.admin.describe_configs([result.topic for result in due], [SEGMENT_KEY])
    found: dict[str, AuditRecord | KafkaError] = {}
    for result in due:
        if isinstance(config := configs[result.topic], KafkaError):
            found[result.topic] = config
        elif target_ms := segment_target(amount_of(config, SEGMENT_KEY), result.rule.segment_max_ms):
            found[result.topic] = workspace.record(
                Action.CORRECT,
                principal=principal,
                topic=result.topic,
                reason=Reason.SEGMENT_ABOVE_MAX,
                rule=result.rule.name,
                before={SEGMENT_KEY: config[SEGMENT_KEY].value},
                after={SEGMENT_KEY: str(target_ms)},
                inherited_keys=(SEGMENT_KEY,) if config[SEGMENT_KEY].inherited else (),
            )
    changes = {topic: intent.after for topic, intent in found.items() if isinstance(intent, AuditRecord)}
    errors = await workspace.admin.alter_configs(changes, validate_only=True) if changes else {}
    return found | {topic: error for topic, error in errors.items() if error}


@dataclass(frozen=True, slots=True)
class SegmentCount:
    """The broker that will have the most segments once every cap holds, if all partitions are written to."""

    broker: int
    segments: int
    endless: int
    """The topics on it whose retention is unlimited, so that they add segments for ever."""
    unknown: int
    """The topics of the cluster that could not be read."""

    @property
    def is_too_many(self) -> bool:
        return self.segments > MANY_SEGMENTS

    def __str__(self) -> str:
        text = (
            f"With the caps on segment.ms, broker {self.broker} may come to about {self.segments:,} segments"
        )
        if self.endless:
            text += f", and more for ever from {count(self.endless, 'topic')} of unlimited retention"
        return text + (
            f", not counting {count(self.unknown, 'topic')} that could not be read" if self.unknown else ""
        )


TOO_MANY = (
    f"Each takes open files and two memory maps, so over {MANY_SEGMENTS:,} a broker can run out. "
    "Raise the cap, or vm.max_map_count and the limit on open files"
)


async def count_segments(
    workspace: Workspace, listing: Listing, targets: Mapping[str, Retention]
) -> SegmentCount | None:
    """`targets` has the retentions that are about to be set. Returns None if no broker holds a topic."""
    admin, policy = workspace.admin, workspace.config.policy
    segments, endless, unknown = Counter[int](), Counter[int](), 0
    for batch in batched(listing.topics, MEASURE_BATCH):
        configs = await read_log_configs(admin, workspace.defaults, listing.cluster, batch, only_lag=False)
        sizes = await admin.partition_sizes(batch)
        for topic, layout in (await admin.describe_topics(batch)).items():
            if isinstance(config := configs[topic], KafkaError) or isinstance(layout, KafkaError):
                unknown += 1
                continue
            rule = policy.rule_for(topic)
            segment_ms = min(config.segment_ms, rule.segment_max_ms if rule else math.inf)
            on_disk = _kept_on_disk(config, targets.get(topic))
            for partition in layout:
                size = sizes.get(topic, {}).get(partition.index, 0)
                number = segments_of(on_disk, segment_ms, size, config.segment_bytes)
                segments.update(dict.fromkeys(partition.replicas, number))
            if on_disk.unlimited and rule and rule.segment_max_ms < math.inf:
                endless.update({broker for partition in layout for broker in partition.replicas})
    if not segments:
        return None
    broker, most = min(segments.items(), key=lambda item: (-item[1], item[0]))
    return SegmentCount(broker, most, endless[broker], unknown)


def _kept_on_disk(config: LogConfig, target: Retention | None) -> Retention:
    """The cleaner merges the segments of a compacted topic, so time adds none there."""
    if not config.deletes:
        return Retention(0)
    return config.local_retention or target or config.longest
