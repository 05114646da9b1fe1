"""The topics, records and consumer groups of the hard case. All are drawn from seeded random numbers."""

import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from confluent_kafka import ConsumerGroupTopicPartitions, Producer, TopicPartition
from confluent_kafka.admin import NewTopic

from bench.field import IN_DRIFT, RECORD_AGE_MS, Client, Field, group_name, results, wait_for
from bench.peers import DAY
from elman.tasks import batched

PARTITIONS, REPLICAS = 6, 3
TOPICS_PER_GROUP = 7.5
"""There are 200 groups at 1,500 topics, and a tenth of them at a tenth."""
COMMITS_PER_SECOND = 20
_MINUTE, _MIB = 60_000, 2**20
_CREATE_BATCH = 50

Place = tuple[str, int]


class Scene:
    """Holds the end of each partition and the commits of each group."""

    def __init__(self, field: Field) -> None:
        self.field = field
        self._chance = random.Random(1500)
        self._ends: dict[Place, int] = {}
        self._commits: dict[str, dict[Place, int]] = {}
        self._newcomers = 0

    def grow(self, count: int) -> None:
        topics = self.field.topics
        configs = {
            f"events.tenant{number % 50:02}.stream{number:05}": self._config(number % IN_DRIFT == 0)
            for number in range(len(topics), count)
        }
        topics += configs
        for batch in batched(list(configs), _CREATE_BATCH):
            self._create({topic: configs[topic] for topic in batch})
        for batch in batched(list(configs)):
            self._produce(batch)
        groups = [group_name(number) for number in range(max(3, int(count / TOPICS_PER_GROUP)))]
        for topic in configs:
            for group in self._chance.sample(groups, self._chance.randint(1, 3)):
                commits = self._commits.setdefault(group, {})
                for place in _places(topic):
                    commits[place] = self._chance.randint(1, self._ends[place])
        for group in self._commits:
            self._commit(self.field.client, group)

    def create_one(self) -> str:
        """A new topic within bounds, whose name sorts anywhere among the others.

        It has a retention of its own. elman would set one if it inherited, and the floor writes nothing.
        """
        self._newcomers += 1
        topic = f"events.tenant{self._chance.randrange(50):02}.new{self._newcomers:05}"
        self._create({topic: {"retention.ms": str(3 * DAY), **self._config(is_unlimited=False)}})
        return topic

    def delete(self, topics: list[str]) -> None:
        results(self.field.client.admin.delete_topics(topics, request_timeout=300))

    @contextmanager
    def live_commits(self) -> Iterator[None]:
        """Meanwhile the groups take turns to read one more record, if they have one left, and to commit."""
        done, chance, client = threading.Event(), random.Random(1), Client(self.field.bootstrap)

        def keep_committing() -> None:
            while not done.wait(1 / COMMITS_PER_SECOND):
                group = chance.choice(list(self._commits))
                commits = self._commits[group]
                if behind := [place for place, offset in commits.items() if offset < self._ends[place]]:
                    commits[chance.choice(behind)] += 1
                self._commit(client, group)

        with ThreadPoolExecutor() as pool:
            committing = pool.submit(keep_committing)
            try:
                yield
            finally:
                done.set()
            committing.result()

    def _config(self, is_unlimited: bool) -> dict[str, str]:
        """One topic in ten inherits its retention, and one in twenty is compacted as well as deleted."""
        chance = self._chance
        config = {"segment.bytes": str(chance.randint(16, 1024) * _MIB)}
        if is_unlimited:
            return config | {"retention.ms": "-1"}
        if chance.random() > 0.1:
            config["retention.ms"] = str(chance.randrange(3 * DAY, 7 * DAY, _MINUTE))
        if chance.random() < 0.05:
            config["cleanup.policy"] = "compact,delete"
        if chance.random() < 0.3:
            config["retention.bytes"] = str(chance.randint(1024, 100 * 1024) * _MIB)
        return config

    def _create(self, configs: dict[str, dict[str, str]]) -> None:
        topics = [NewTopic(topic, PARTITIONS, REPLICAS, config=config) for topic, config in configs.items()]
        results(self.field.client.admin.create_topics(topics, request_timeout=300))
        wait_for(lambda: self.field.client.retention(topics[-1].topic))

    def _produce(self, topics: list[str]) -> None:
        """Each partition gets one old record, and up to 30 of the last two days."""
        settings = {"bootstrap.servers": self.field.bootstrap, "message.timeout.ms": 600_000, "acks": 1}
        producer, now = Producer(settings | {"linger.ms": 100, "log_level": 2}), int(time.time() * 1000)
        for topic in topics:
            for place in _places(topic):
                recent = (self._chance.randrange(2 * DAY) for _ in range(self._chance.randint(0, 30)))
                ages = [RECORD_AGE_MS, *sorted(recent, reverse=True)]
                self._ends[place] = len(ages)
                for age in ages:
                    producer.produce(topic, b"x" * 200, str(age), partition=place[1], timestamp=now - age)
        producer.flush()
        producer.close()

    def _commit(self, client: Client, group: str) -> None:
        places = [TopicPartition(*place, offset) for place, offset in self._commits[group].items()]
        results(client.admin.alter_consumer_group_offsets([ConsumerGroupTopicPartitions(group, places)]))


def _places(topic: str) -> list[Place]:
    return [(topic, partition) for partition in range(PARTITIONS)]
