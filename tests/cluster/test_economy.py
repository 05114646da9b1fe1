"""What a call costs, in requests and in repeated work."""

from collections import Counter

import pytest

from elman.cluster.model import Edge, NewPartitions, NewTopic, Record
from elman.cluster.protocol import config_codec, metadata_codec
from tests.rigs.waiting import eventually

KEYS = ["retention.ms", "cleanup.policy"]


@pytest.fixture
def calls(monkeypatch):
    counted = Counter()

    def count(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: counted.update([name]) or real(*args))

    count(config_codec, "request")
    count(config_codec.ConfigDecoder, "read")
    count(metadata_codec, "read_names")
    return counted


async def test_an_unchanged_listing_is_not_decoded_again(connect, kafka, tenant, calls):
    admin = connect(kafka.bootstrap)
    first = await admin.list_topics()
    assert (await admin.list_topics()).topics is first.topics
    assert calls["read_names"] == 1
    topic = kafka.witness.create_topic(tenant)
    second = await admin.list_topics()
    assert second.topics == tuple(sorted([*first.topics, topic]))
    assert await admin.create_partitions({topic: NewPartitions(2)}) == {topic: None}
    assert (await admin.list_topics()).topics is second.topics


async def test_only_a_changed_batch_of_configs_is_decoded_again(connect, kafka, tenant, calls):
    admin, topic = connect(kafka.bootstrap), kafka.witness.create_topic(tenant, retention=7_000_000)
    names = [topic, *(f"{tenant}.{number}" for number in range(1200))]
    first = await admin.describe_configs(names, KEYS)
    assert admin.requests["DescribeConfigs"] == calls["read"] == 3
    first.clear()
    for number in range(20):
        await admin.describe_configs(names[number : number + 100], KEYS)
        await admin.describe_configs([topic], [f"key.{number}"])

    calls.clear()
    again = await admin.describe_configs(names, KEYS)
    assert (len(again), again[topic]["retention.ms"].value) == (1201, "7000000")
    assert calls == {}
    kafka.witness.set_retention(topic, 8_000_000)
    assert (await admin.describe_configs(names, KEYS))[topic]["retention.ms"].value == "8000000"
    assert calls == {"read": 1}


async def test_measuring_many_topics_takes_one_request_for_each_broker(connect, kafka3, tenant):
    admin, topics = connect(kafka3.bootstrap), [f"{tenant}.{number}" for number in range(20)]
    assert not any((await admin.create_topics([NewTopic(topic, 3, 1) for topic in topics])).values())

    async def all_led():
        return len(await admin.partition_sizes(topics)) == len(topics)

    await eventually(all_led)
    kafka3.witness.produce(topics[0], ["a", "b"], partition=2)
    admin.requests.clear()
    offsets = await admin.list_offsets(dict.fromkeys(topics, Edge.LATEST))
    sizes = await admin.partition_sizes(topics)
    assert offsets == {topic: {0: 0, 1: 0, 2: 2 * (topic == topics[0])} for topic in topics}
    assert [size > 0 for size in sizes[topics[0]].values()] == [False, False, True]
    assert admin.requests.pop("Metadata", 0) <= 2
    assert admin.requests == {"ListOffsets": 3, "DescribeLogDirs": 3}


async def test_leaders_are_remembered_for_a_moment_only(connect, kafka, tenant):
    admin, topic = connect(kafka.bootstrap), kafka.witness.create_topic(tenant)
    for _ in range(20):
        assert await admin.list_offsets({topic: Edge.EARLIEST}) == {topic: {0: 0}}
    assert admin.requests["Metadata"] < 10
    assert await connect(kafka.bootstrap).create_partitions({topic: NewPartitions(2)}) == {topic: None}

    async def grown():
        return await admin.list_offsets({topic: Edge.EARLIEST}) == {topic: {0: 0, 1: 0}}

    await eventually(grown)


async def test_polling_an_idle_topic_is_one_fetch(connect, kafka, tenant):
    admin, topic = connect(kafka.bootstrap), kafka.witness.create_topic(tenant)
    await admin.append_records(topic, 0, [Record(b"k", b"v")])
    admin.requests.clear()
    page = await admin.read_records(topic, 0, 1, 100)
    assert (page.records, page.next_offset, page.end_offset) == ((), 1, 1)
    assert admin.requests == {"Fetch": 1}


async def test_more_keys_than_one_request_may_change_go_in_several(connect, kafka, tenant):
    admin = connect(kafka.bootstrap)
    changes = {f"{tenant}.{number}": {f"key.{key}": None for key in range(30)} for number in range(400)}
    outcomes = await admin.alter_configs(changes | {tenant: {"retention.ms": "1" * 40_000}})
    assert outcomes.pop(tenant).name == "INVALID_CONFIG"
    assert {error.name for error in outcomes.values()} <= {"UNKNOWN_TOPIC_OR_PARTITION", "INVALID_CONFIG"}
    assert admin.requests["IncrementalAlterConfigs"] == 3
