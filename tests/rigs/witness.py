"""Arranges and observes a cluster through confluent-kafka, which shares no code with elman."""

import contextlib
import time
import warnings
from datetime import timedelta

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    OffsetSpec,
)

from tests.rigs.consumers import LiveConsumer, read_to_end
from tests.rigs.topic_witness import TIMEOUT, TopicWitness, results
from tests.rigs.waiting import wait_until

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000


class Witness(TopicWitness):
    """Every change returns once it can be read back; of three brokers, one may lag until `catch_up`.

    Times are milliseconds.
    """

    def __init__(self, bootstrap):
        super().__init__(bootstrap)
        self._consumers = []

    def close(self):
        self.stop_consumers()
        self.admin = None

    # Records

    def produce(self, topic, values=None, *, ages=None, keys=None, headers=None, partition=0, **how):
        """Write a record for each of `values`, or for each of `ages` (oldest first; ms or timedelta).

        With ages each record is its own batch. For old ones to expire before the young, the topic needs a
        `segment.ms` below the gaps between them. `codec` is gzip, snappy, lz4 or zstd, though the client
        sends a batch as it is when that is smaller. `transaction` is "commit", "abort" or "open"; an open
        one is ended through the producer that is returned.
        """
        if values is None:
            values = [f"record {number}" for number in range(len(ages if keys is None else keys))]
        producer = self._producer(one_a_batch=ages is not None, **how)
        now, failures = int(time.time() * 1000), []
        for number, value in enumerate(values):
            age = 0 if ages is None else ages[number]
            producer.produce(
                topic,
                value,
                None if keys is None else keys[number],
                partition=partition,
                timestamp=now - int(age.total_seconds() * 1000 if isinstance(age, timedelta) else age),
                headers=headers or [],
                on_delivery=lambda error, _: error and failures.append(error),
            )
        assert producer.flush(TIMEOUT) == 0, f"records for {topic} were not delivered"
        assert not failures, failures
        if how.get("transaction") in ("commit", "abort"):
            written = self.watermarks(topic, partition)[1]
            getattr(producer, f"{how['transaction']}_transaction")(TIMEOUT)
            wait_until(
                lambda: self.watermarks(topic, partition)[1] > written, what="the transaction's marker"
            )
        return producer

    def delete_records(self, topic, before):
        """Those before {partition: offset}."""
        results(self.admin.delete_records([TopicPartition(topic, *place) for place in before.items()]))

    def watermarks(self, topic, partition=0):
        """The first offset and the next."""
        place = [(topic, partition)]
        edges = OffsetSpec.earliest(), OffsetSpec.latest()
        return self.patiently(lambda: tuple(self._offsets(place, edge)[0] for edge in edges))

    def consume(self, topic, partition=None):
        """Every committed record, as confluent-kafka's messages. Joins no group."""
        indexes = range(len(self.layout(topic))) if partition is None else [partition]
        return read_to_end(self.settings, topic, indexes)

    # Groups

    def groups(self):
        """Of every kind. The client's newer listing leaves out elman's own, which have no consumers."""

        def listed():
            listing = self.admin.list_consumer_groups(request_timeout=TIMEOUT).result()
            assert not listing.errors, listing.errors
            return sorted({group.group_id for group in listing.valid} | set(self._coordinators()))

        return self.patiently(listed)

    def start_coordinator(self):
        """A new cluster has no coordinator until the first request for one has made its offsets topic.

        A consumer makes that request, because the admin client can hang or crash while a coordinator loads.
        """
        with contextlib.closing(Consumer(self.settings | {"group.id": "witness"})) as consumer:
            self.patiently(lambda: consumer.committed([TopicPartition("witness", 0)], timeout=5), 90)

    def commit(self, group, topic, offsets):
        """Commit {partition: offset} for a group without members."""
        places = [TopicPartition(topic, index, offset) for index, offset in offsets.items()]
        request = [ConsumerGroupTopicPartitions(group, places)]

        def committed():
            answer = results(self.admin.alter_consumer_group_offsets(request, request_timeout=5))[group]
            assert not [place.error for place in answer.topic_partitions if place.error]

        self.patiently(committed)

    def share_from_the_start(self, group):
        """Without this a share group begins at the end of the log."""
        change = ConfigEntry(
            "share.auto.offset.reset", "earliest", incremental_operation=AlterConfigOpType.SET
        )
        results(
            self.admin.incremental_alter_configs(
                [ConfigResource("group", group, incremental_configs=[change])]
            )
        )

    def group_state(self, group):
        """Such as STABLE, EMPTY or PREPARING_REBALANCING."""
        return self.patiently(lambda: self._describe(group)).state.name

    def committed(self, group):
        """{topic: {partition: offset}}"""
        self.group_state(group)  # librdkafka crashes if it asks a coordinator that is still loading.
        request = [ConsumerGroupTopicPartitions(group)]
        answer = self.patiently(lambda: results(self.admin.list_consumer_group_offsets(request)))[group]
        offsets = {}
        for place in answer.topic_partitions:
            offsets.setdefault(place.topic, {})[place.partition] = place.offset
        return offsets

    def coordinator(self, group):
        def find():
            if listed := self._coordinators().get(group):
                return listed
            return self._describe(group).coordinator.id

        return self.patiently(find)

    def delete_groups(self, *groups, timeout=TIMEOUT):
        """Waits for their members to leave or time out."""

        def delete():
            if left := sorted(set(groups) & set(self.groups())):
                results(self.admin.delete_consumer_groups(left))

        self.patiently(delete, timeout)

    def live_consumer(self, group, *topics, protocol="classic"):
        """A member that has its partitions and never commits, until `.stop()` or the end of the test.

        The new protocol, "consumer", needs Kafka 4.
        """
        settings = self.settings | {
            "group.id": group,
            "group.protocol": protocol,
            "enable.auto.commit": False,
        }
        member = LiveConsumer(Consumer(settings), topics)
        self._consumers.append(member)
        wait_until(member.assigned.is_set, what=f"group {group} to be given its partitions")
        return member

    def stop_consumers(self):
        while self._consumers:
            self._consumers.pop().stop()

    def wipe(self):
        """Delete every group, and every topic but Kafka's own."""
        self.stop_consumers()
        self.delete_groups(*self.groups(), timeout=90)
        self.delete_topics(*self.topics())

    def _describe(self, group):
        return results(self.admin.describe_consumer_groups([group], request_timeout=5))[group]

    def _coordinators(self):
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return {group.id: group.broker.id for group in self.admin.list_groups(timeout=TIMEOUT)}

    def _producer(self, *, one_a_batch, codec="none", transaction=None):
        settings = self.settings | {"compression.type": codec, "message.timeout.ms": TIMEOUT * 1000}
        settings |= {"batch.num.messages": 1, "max.in.flight": 1} if one_a_batch else {"linger.ms": 1000}
        if transaction is None:
            return Producer(settings)
        producer = Producer(settings | {"transactional.id": f"witness-{time.time_ns()}"})
        producer.init_transactions(TIMEOUT)
        producer.begin_transaction()
        return producer
