"""Gives a sweep the outlook to adjust by, where the daemon's watcher has none for it."""

from elman.clock import now_ms
from elman.cluster.errors import KafkaError, WrongCluster
from elman.policy.adjust.outlook import Outlook
from elman.policy.adjust.step import is_neglected
from elman.policy.exemptions import covering
from elman.policy.unknown import NOT_ASKED, Unknown
from elman.sweep.request import Permit, SweepRequest
from elman.workspace.workspace import Workspace


async def look_ahead(workspace: Workspace) -> Outlook | Unknown:
    """Take a look for a sweep that was given none. If that fails, the corrections are still made."""
    from elman.watch.observe import Observer  # Most sweeps adjust nothing, and start sooner without it.

    try:
        return (await Observer(workspace).observe()).outlook or NOT_ASKED
    except WrongCluster:
        raise
    except KafkaError as error:
        return Unknown(error)


def rescue_request(workspace: Workspace) -> SweepRequest | None:
    """A standby's sweep of the shrunk topics that the leader neglects, as one of an earlier release does.

    It only lengthens. Without it, a consumer that stops would lose records by the shrunken retention.
    """
    now, policy = now_ms(), workspace.config.policy
    exemptions = workspace.exemptions.active(now)
    topics = tuple(
        topic
        for topic, adjustment in workspace.topic_states.adjusted().items()
        if is_neglected(adjustment, now) and policy.rule_for(topic) and not covering(exemptions, topic)
    )
    unseen = Unknown("the leader does not look after shrunk topics")
    return SweepRequest(topics, lambda: Permit.LENGTHEN, outlook=unseen) if topics else None
