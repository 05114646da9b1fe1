"""The verify stage, which reads a config change back.

The controller acknowledges a change before the brokers have applied it, so that can take a moment.
"""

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
    """What a topic shows, compared with a change that was meant for it."""

    NEW_VALUE = auto()
    OLD_VALUE = auto()
    OTHER_VALUE = auto()
    """Someone else has changed the topic, or deleted it."""
    UNREADABLE = auto()


def compare(intent: AuditRecord, config: TopicConfig | KafkaError | None) -> ReadBack:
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
    """Poll until no topic shows its old value, or the time is up.

    This also paces a sweep, whose next batch is not sent before the brokers have applied this one.
    """
    seen = dict.fromkeys(intents, ReadBack.UNREADABLE)
    keys = sorted({key for intent in intents.values() for key in intent.after})
    waiting, pause = list(intents), _FIRST_PAUSE_S
    deadline = time.monotonic() + (wait_s or timings.READ_BACK_S)
    # A broker applies a request's changes together, so until it shows one, polling a single topic is enough.
    # The topics take turns at that, since someone may have changed one of them back.
    probes = itertools.cycle(intents)
    with suppress(KafkaError):
        while waiting:
            asked = waiting if len(waiting) < len(intents) else [next(probes)]
            for topic, config in (await admin.describe_configs(asked, keys, broker=broker)).items():
                seen[topic] = compare(intents[topic], config)
            still_waiting = [
                topic for topic in waiting if topic not in asked or seen[topic] is ReadBack.OLD_VALUE
            ]
            if len(still_waiting) < len(waiting):
                deadline = min(deadline, time.monotonic() + timings.STRAGGLER_WAIT_S)
            elif time.monotonic() >= deadline:
                break
            else:
                await asyncio.sleep(pause)
                pause = min(_MAX_PAUSE_S, pause * 2)
            waiting = still_waiting
    return seen


async def wait_for_other_brokers(admin: Admin, cluster: Cluster, intent: AuditRecord) -> None:
    """Give every broker a moment to show the batch's last change, so that the next reader is not misled."""
    if len(cluster.brokers) > 1:
        change = {intent.topic or "": intent}
        wait_s = timings.STRAGGLER_WAIT_S
        waits = (read_back(admin, change, broker=broker.id, wait_s=wait_s) for broker in cluster.brokers)
        with suppress(TimeoutError):
            async with asyncio.timeout(wait_s):
                await asyncio.gather(*waits)
