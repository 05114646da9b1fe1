"""What longer retentions will add to the disks, at today's write rates."""

from collections.abc import Mapping

from elman.clock import now_ms
from elman.cluster.errors import KafkaError
from elman.cluster.model import Cluster
from elman.policy.retention import Retention
from elman.policy.watch.growth import added_by
from elman.policy.watch.searches import Search
from elman.state.group_offsets import GroupOffsets
from elman.tasks import batched
from elman.watch.measure import LogMeasurer, read_starts
from elman.workspace.describe import MEASURE_BATCH
from elman.workspace.workspace import Workspace


async def added_bytes(
    workspace: Workspace, cluster: Cluster, targets: Mapping[str, Retention]
) -> dict[str, int | None]:
    """The bytes over all replicas that each topic will gain under its target, or None if that is unknown."""
    admin, config = workspace.admin, workspace.config
    added: dict[str, int | None] = dict.fromkeys(targets)
    errors: dict[str, KafkaError] = {}
    starts = await read_starts(admin, list(targets), errors)
    search = Search(now_ms(), config.watch.unread_at, config.guard.unread_age_ms)
    measurer = LogMeasurer(workspace, admin, cluster, search, {}, starts, GroupOffsets({}), {}, set(), errors)
    for batch in batched([topic for topic in targets if topic not in errors], MEASURE_BATCH):
        logs = await measurer.measure(batch, None)
        for topic, layout in (await admin.describe_topics(logs)).items():
            if isinstance(layout, KafkaError):
                continue
            log = logs[topic]
            gains = [
                (added_by(log, partition.index, targets[topic], search.now), len(partition.replicas))
                for partition in layout
                if partition.index in log.partitions
            ]
            if all(gain is not None for gain, _ in gains):
                added[topic] = sum((gain or 0) * replicas for gain, replicas in gains)
    return added
