"""Reading a change back. A broker answers from its own metadata, which trails the controller's."""

import asyncio
import itertools
import time
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum, auto

from elman import timings
from elman.audit.record import AuditRecord
from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError, UnknownTopic
from elman.cluster.model import Cluster, TopicConfig

_FIRST_PAUSE_S, _MAX_PAUSE_S = 0.005, 0.04


class ReadBack(Enum):
    NEW_VALUE = auto()
    OLD_VALUE = auto()
    OTHER_VALUE = auto()
    UNREADABLE = auto()


def compare(intent: AuditRecord, config: TopicConfig | KafkaError | None) -> ReadBack:
    """Which side of the change the topic shows."""
    if config is None or isinstance(config, KafkaError):
        return ReadBack.OTHER_VALUE if isinstance(config, UnknownTopic) else ReadBack.UNREADABLE
    own = {
        key: None if key not in config or config[key].inherited else config[key].value for key in intent.after
    }
    if own == intent.after:
        return ReadBack.NEW_VALUE
    before = {key: None if key in intent.inherited_keys else intent.before.get(key) for key in intent.after}
    return ReadBack.OLD_VALUE if own == before else ReadBack.OTHER_VALUE


async def read_back(
    admin: Admin,
    intents: Mapping[str, AuditRecord],
    *,
    broker: int | None = None,
    wait_s: float | None = None,
) -> dict[str, ReadBack]:
    """Wait until no topic shows its old value. This is also what paces one batch after the other."""
    seen = dict.fromkeys(intents, ReadBack.UNREADABLE)
    keys = sorted({key for intent in intents.values() for key in intent.after})
    waiting, pause, deadline = (
        list(intents),
        _FIRST_PAUSE_S,
        time.monotonic() + (wait_s or timings.READ_BACK_S),
    )
    # A broker shows a request's changes together, so while it is behind, asking for one topic is enough.
    # They take turns, since one may have been changed back.
    scouts = itertools.cycle(intents)
    with suppress(KafkaError):
        while waiting:
            asked = waiting if len(waiting) < len(intents) else [next(scouts)]
            for topic, config in (await admin.describe_configs(asked, keys, broker=broker)).items():
                seen[topic] = compare(intents[topic], config)
            left = [topic for topic in waiting if topic not in asked or seen[topic] is ReadBack.OLD_VALUE]
            if len(left) < len(waiting):
                deadline = min(deadline, time.monotonic() + timings.STRAGGLER_WAIT_S)
            elif time.monotonic() >= deadline:
                break
            else:
                await asyncio.sleep(pause)
                pause = min(_MAX_PAUSE_S, pause * 2)
            waiting = left
    return seen


async def wait_for_other_brokers(admin: Admin, cluster: Cluster, intent: AuditRecord) -> None:
    """Give every broker a moment to show the batch's last change, so that the next reader is not misled."""
    if len(cluster.brokers) > 1:
        change = {intent.topic or "": intent}
        waits = (
            read_back(admin, change, broker=one.id, wait_s=timings.STRAGGLER_WAIT_S)
            for one in cluster.brokers
        )
        with suppress(TimeoutError):
            async with asyncio.timeout(timings.STRAGGLER_WAIT_S):
                await asyncio.gather(*waits)
