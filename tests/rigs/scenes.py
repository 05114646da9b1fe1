"""The same arrangements and checks on either cluster, for tests that run on both."""

import pytest

from elman.cluster.kafka import KafkaAdmin
from elman.cluster.model import Edge, NewTopic, Record
from tests.rigs.waiting import eventually


class InMemoryScene:
    broker = 0

    def __init__(self, admin):
        self.admin = admin

    def needs_release(self, major):
        """The in-memory cluster follows the newest Kafka."""

    def cluster_id(self):
        return "in-memory"

    async def create(self, name, config=None, partitions=1):
        assert await self.admin.create_topics([NewTopic(name, partitions, 1, config or {})]) == {name: None}
        return name

    async def delete(self, name):
        self.admin.delete_topic(name)

    def commit(self, group, topic, offsets):
        self.admin.commit_offsets(group, topic, offsets)

    def forget(self, group):
        self.admin.forget_group(group)

    def expire(self):
        self.admin.expire()

    async def settle(self):
        """Return once every earlier change would show, so that a test can tell that there was none."""

    async def topics(self, prefix):
        return [name for name in (await self.admin.list_topics()).topics if name.startswith(prefix)]

    async def groups(self):
        return list((await self.admin.survey_groups()).groups)

    async def records(self, topic, partition):
        return (await self.admin.read_records(topic, partition, 0, 1000)).records

    async def confirm(self, topic, **facts):
        """Assert any of `partitions`, `overrides` and the first partition's `watermarks`."""
        assert {fact: await seen_by_admin(self.admin, topic, fact) for fact in facts} == facts


class KafkaScene:
    broker = 1

    def __init__(self, kafka):
        self.admin = KafkaAdmin(kafka.bootstrap)
        self._kafka = kafka
        self._witness = kafka.witness

    def needs_release(self, major):
        if self._kafka.release < (major,):
            pytest.skip(f"Kafka behaves this way from version {major} on")

    def cluster_id(self):
        return self._witness.cluster_id()

    async def create(self, name, config=None, partitions=1):
        return self._witness.create_topic(name, config, partitions=partitions)

    async def delete(self, name):
        self._witness.delete_topics(name)

    def commit(self, group, topic, offsets):
        self._witness.commit(group, topic, offsets)

    def forget(self, group):
        self._witness.delete_groups(group)

    def expire(self):
        """The broker does it within a second."""

    async def settle(self):
        self._witness.catch_up(self._kafka.ids)

    async def topics(self, prefix):
        return [name for name in self._witness.topics() if name.startswith(prefix)]

    async def groups(self):
        return self._witness.groups()

    async def records(self, topic, partition):
        return tuple(
            Record(each.key(), each.value(), each.timestamp()[1], tuple(each.headers() or ()), each.offset())
            for each in self._witness.consume(topic, partition)
        )

    async def confirm(self, topic, **facts):
        witness = self._witness
        seen_by_witness = {
            "partitions": lambda: len(witness.layout(topic)),
            "overrides": lambda: witness.overrides(topic),
            "watermarks": lambda: witness.watermarks(topic),
        }

        def witnessed():
            assert topic in witness.topics()
            assert {fact: seen_by_witness[fact]() for fact in facts} == facts
            return True

        await eventually(witnessed)
        if "partitions" in facts:
            witness.watermarks(topic, facts["partitions"] - 1)  # waits for the newest one's leader
        assert {fact: await seen_by_admin(self.admin, topic, fact) for fact in facts} == facts


async def seen_by_admin(admin, topic, fact):
    if fact == "partitions":
        return len((await admin.describe_topics([topic]))[topic])
    if fact == "overrides":
        config = (await admin.describe_configs([topic], None))[topic]
        return {key: entry.value for key, entry in config.items() if not entry.inherited}
    return tuple(
        [(await admin.list_offsets({topic: edge}))[topic][0] for edge in (Edge.EARLIEST, Edge.LATEST)]
    )
