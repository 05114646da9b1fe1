"""The names of event lane topics."""

from dataclasses import dataclass

LANES = ("received", "events", "others")


@dataclass(frozen=True, slots=True)
class LaneTopic:
    lane: str
    tenant: str
    stream: str | None
    """None for `others.<tenant>`, which all streams of a tenant share."""


def parse_lane_topic(topic: str) -> LaneTopic | None:
    """The parts of `received.<tenant>.<stream>`, `events.<tenant>.<stream>` or `others.<tenant>`."""
    match topic.split(".", 2):
        case ["received" | "events" as lane, tenant, stream] if tenant and stream:
            return LaneTopic(lane, tenant, stream)
        case ["others", tenant] if tenant:
            return LaneTopic("others", tenant, None)
    return None


def lane_topics(tenant: str, stream: str) -> tuple[str, str, str]:
    """The three topics of one event lane."""
    return f"received.{tenant}.{stream}", f"events.{tenant}.{stream}", f"others.{tenant}"
