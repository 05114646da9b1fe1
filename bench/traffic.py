"""The recent records and the lagging groups of the watching scene, which make a look search for dates."""

import random
import time

from confluent_kafka import Producer

from bench.field import GROUPS, Field, group_name
from bench.peers import DAY
from bench.wire import BATCH

HOUR = DAY // 24

Lags = dict[str, int]
"""The unread records, by a group's name and a topic's, with a space between them."""


def grow_with_traffic(field: Field, count: int) -> Lags:
    """Grow the field to `count` topics, and return the true lag in those that were added."""
    first, chance = len(field.topics), random.Random(count)
    field.grow(count)
    added, ends, lags = field.topics[first:], {}, {}
    for start in range(0, len(added), 2 * BATCH):
        producer = Producer({"bootstrap.servers": field.bootstrap, "message.timeout.ms": 600_000})
        now = int(time.time() * 1000)
        for topic in added[start : start + 2 * BATCH]:
            ages = _ages(chance)
            ends[topic] = 1 + len(ages)
            for age in ages:
                producer.produce(topic, b"x" * 200, partition=0, timestamp=now - age)
        producer.flush()
        producer.close()
    for number in range(GROUPS):
        unread = {topic: _unread(number, ends[topic], chance) for topic in added[number::GROUPS]}
        field.client.commit(group_name(number), {topic: ends[topic] - unread[topic] for topic in unread})
        lags |= {f"{group_name(number)} {topic}": records for topic, records in unread.items()}
    return lags


def _ages(chance: random.Random) -> list[int]:
    """The ages of 10 to 30 records of the last two days and of 10 of the last hour, the oldest first."""
    earlier = [chance.randrange(HOUR, 2 * DAY) for _ in range(chance.randint(10, 30))]
    return sorted([*earlier, *(chance.randrange(HOUR) for _ in range(10))], reverse=True)


def _unread(group: int, records: int, chance: random.Random) -> int:
    """Every other group is a little behind. One in 20 is far behind, and at times before the old record."""
    if group % 2:
        return chance.randint(1, 5)
    return records - chance.randint(0, 3) if group % 20 == 12 else 0
