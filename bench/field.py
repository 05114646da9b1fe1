"""The brokers and the topics on which everyone is measured. confluent-kafka arranges them."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic

from bench.peers import DAY
from bench.wire import BATCH

GROUPS = 200
IN_DRIFT = 100
"""One topic in this many is unlimited. Its record is older than optimal, so elman holds it."""
RECORD_AGE_MS = 5 * DAY // 2
BYSTANDER = "bystander"
BROKER_PROPERTIES = {"log.retention.check.interval.ms": str(DAY), "log.initial.task.delay.ms": str(DAY)}
"""No record expires during the run, so every scene starts from the same ones."""


def group_name(number: int) -> str:
    return f"reader-{number}"


def wait_for(condition: Callable[[], object], pause_s: float = 0.02) -> float:
    """The seconds until the condition held."""
    started = time.perf_counter()
    while not condition():
        if time.perf_counter() - started > 600:
            raise TimeoutError("waited ten minutes for the broker")
        time.sleep(pause_s)
    return time.perf_counter() - started


class Client:
    """A plain admin client."""

    def __init__(self, bootstrap: str) -> None:
        # Without a connection to each broker, a request for a group's coordinator can wait for ever.
        settings = {"socket.timeout.ms": 300_000, "log_level": 2, "enable.sparse.connections": False}
        self.admin = AdminClient({"bootstrap.servers": bootstrap, **settings})

    def create(self, topics: list[str], retention_ms: int | None) -> None:
        config = {} if retention_ms is None else {"retention.ms": str(retention_ms)}
        for start in range(0, len(topics), BATCH):
            batch = topics[start : start + BATCH]
            results(self.admin.create_topics([NewTopic(one, 1, 1, config=config) for one in batch]))
            wait_for(lambda last=batch[-1]: self.retention(last))

    def set_retention(self, topics: list[str], ms: int | None) -> None:
        """One request. None resets the key."""
        operation = AlterConfigOpType.DELETE if ms is None else AlterConfigOpType.SET
        entry = ConfigEntry("retention.ms", ms and str(ms), incremental_operation=operation)
        resources = [ConfigResource("topic", topic, incremental_configs=[entry]) for topic in topics]
        results(self.admin.incremental_alter_configs(resources, request_timeout=300))

    def commit(self, group: str, offsets: dict[str, int]) -> None:
        if places := [TopicPartition(topic, 0, offset) for topic, offset in offsets.items()]:
            results(self.admin.alter_consumer_group_offsets([ConsumerGroupTopicPartitions(group, places)]))

    def retention(self, topic: str) -> int | None:
        try:
            [config] = results(self.admin.describe_configs([ConfigResource("topic", topic)]))
        except KafkaException:
            return None
        return int(config["retention.ms"].value)

    def change_and_wait(self, ms: int) -> float:
        """The seconds that a change to an unmanaged topic takes to become readable."""
        started = time.perf_counter()
        self.set_retention([BYSTANDER], ms)
        wait_for(lambda: self.retention(BYSTANDER) == ms)
        return time.perf_counter() - started


@dataclass
class Field:
    bootstrap: str
    broker_pids: list[int]
    folder: Path
    topics: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.client = Client(self.bootstrap)

    @property
    def in_drift(self) -> list[str]:
        return sorted(self.topics[::IN_DRIFT])

    def grow(self, count: int) -> None:
        """Up to `count` one-partition topics with one record each, which the groups have read."""
        first = len(self.topics)
        added = [f"events.tenant{number % 50:02}.stream{number:05}" for number in range(first, count)]
        self.topics += added
        unlimited = set(self.in_drift)
        self.client.create(
            [one for one in added if one not in unlimited] + [BYSTANDER] * (first == 0), 3 * DAY
        )
        self.client.create([one for one in added if one in unlimited], -1)
        for start in range(0, len(added), 2 * BATCH):
            producer = Producer({"bootstrap.servers": self.bootstrap, "message.timeout.ms": 600_000})
            for topic in added[start : start + 2 * BATCH]:
                producer.produce(
                    topic, b"x" * 200, partition=0, timestamp=int(time.time() * 1000) - RECORD_AGE_MS
                )
            producer.flush()
            producer.close()
        for number in range(GROUPS):
            self.client.commit(group_name(number), dict.fromkeys(added[number::GROUPS], 1))

    def config(self, interval: str = "10s", optimal: str = "2d", maximum: str = "7d") -> Path:
        path = self.folder / f"elman-{interval}-{optimal}-{maximum}.conf"
        path.write_text(
            f"[kafka]\nbootstrap_servers={self.bootstrap}\n"
            f"retention.ms_optimal={optimal}\nretention.ms_max={maximum}\n"
            f"[elman]\ninterval={interval}\nstate_dir={self.folder / 'state'}\n"
            "[admin]\nadmin_address=127.0.0.1:0\n"
        )
        return path

    def broker_cpu(self) -> float:
        stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in self.broker_pids)
        return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")

    def wait_until_calm(self) -> None:
        """The broker goes on working for a while after topics are made or changed."""

        def is_calm() -> bool:
            before = self.broker_cpu()
            time.sleep(0.5)
            return self.broker_cpu() - before < 0.1

        wait_for(is_calm)


def results(futures: dict) -> list:
    """Wait for all the answers of one call of an `AdminClient`."""
    return [future.result() for future in futures.values()]
