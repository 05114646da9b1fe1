"""The three questions that commands and Python ask. Each takes its own look, and changes nothing."""

from collections.abc import Sequence

from elman.cluster.codes import no_such_topic
from elman.policy.rules import is_pattern
from elman.watch.lag import LagReport
from elman.watch.observe import Observer
from elman.watch.risks import RiskReport, find_risks
from elman.watch.usage import By, UsageReport
from elman.workspace.workspace import Workspace


async def report_risks(workspace: Workspace) -> RiskReport:
    return find_risks(workspace, await Observer(workspace).observe())


async def report_lag(workspace: Workspace, topics: Sequence[str]) -> LagReport:
    """Without names or patterns, it is of the managed topics. Raises UnknownTopic for a name that is none."""
    seen = await Observer(workspace).observe(topics, only_lag=True)
    for topic in topics:
        if not is_pattern(topic) and topic not in seen.listing.topics:
            raise no_such_topic(topic, seen.listing.topics)
    return LagReport.of(seen)


async def report_usage(workspace: Workspace, by: By) -> UsageReport:
    return UsageReport.of(await Observer(workspace).observe(), by, workspace.config.watch.disk_at)
