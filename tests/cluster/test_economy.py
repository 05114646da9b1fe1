"""What a call costs, in requests and in repeated work."""

import time
from unittest import mock

import pytest
from aiokafka.protocol.admin import DescribeConfigsResponse_v1
from aiokafka.protocol.metadata import MetadataResponse_v5

from elman.cluster.connection.endpoint import Endpoint
from elman.cluster.errors import KafkaError
from elman.cluster.model import Edge, NewPartitions, NewTopic, Record
from tests.rigs.brokers.proxy import Api
from tests.rigs.waiting import eventually

KEYS = ["retention.ms", "cleanup.policy"]


async def test_unchanged_names_are_listed_as_the_same_object(connect, kafka, tenant):
    admin = connect(kafka.bootstrap)
    first = await admin.list_topics()
    assert (await admin.list_topics()).topics is first.topics
    topic = kafka.witness.create_topic(tenant)
    second = await admin.list_topics()
    assert second.topics == tuple(sorted([*first.topics, topic]))
    assert await admin.create_partitions({topic: NewPartitions(2)}) == {topic: None}
    assert (await admin.list_topics()).topics is second.topics


async def test_an_unchanged_listing_takes_a_fraction_of_the_cpu_time(connect, kafka):
    admin = connect(kafka.proxy.bootstrap)
    cluster = await admin.describe_cluster()
    brokers = [(broker.id, broker.host, broker.port, None) for broker in cluster.brokers]
    partitions = [(0, index, 1, [], [], []) for index in range(5)]
    topics = [(0, str(number), False, partitions) for number in range(10_000)]
    reply = MetadataResponse_v5(0, brokers, cluster.id, 1, topics).encode()
    kafka.proxy.rewrite(Api.METADATA, lambda _: reply, times=None)

    async def cpu_time_of_a_listing():
        began = time.thread_time()
        assert len((await admin.list_topics()).topics) == 10_000
        return time.thread_time() - began

    first = await cpu_time_of_a_listing()
    assert min([await cpu_time_of_a_listing() for _ in range(5)]) < first / 4


async def test_only_a_changed_batch_of_configs_gives_new_objects(connect, kafka, tenant):
    admin = connect(kafka.proxy.bootstrap)
    changing = kafka.witness.create_topic(f"{tenant}.changing", retention=7_000_000)
    steady = kafka.witness.create_topic(f"{tenant}.steady", retention=9_000_000)
    names = [changing, *(f"{tenant}.{number}" for number in range(1199)), steady]
    first = await admin.describe_configs(names, KEYS)
    assert admin.requests["DescribeConfigs"] == 3
    before = {topic: first[topic] for topic in (changing, steady)}
    first.clear()
    for number in range(20):
        await admin.describe_configs(names[number : number + 100], KEYS)
        await admin.describe_configs([changing], [f"key.{number}"])

    # Equal configs also share an object while few distinct ones have been seen, so this shows it many.
    others = [f"{tenant}.other.{number}" for number in range(500)]
    entries = [[("retention.ms", f"{number:02000}", False, 1, False, [])] for number in range(500)]
    reply = DescribeConfigsResponse_v1(0, [(0, None, 2, *row) for row in zip(others, entries, strict=True)])
    kafka.proxy.rewrite(Api.DESCRIBE_CONFIGS, lambda _: reply.encode())
    await admin.describe_configs(others, KEYS)

    admin.requests.clear()
    again = await admin.describe_configs(names, KEYS)
    assert (len(again), admin.requests["DescribeConfigs"]) == (1201, 3)
    assert again[changing] is before[changing]
    assert again[steady] is before[steady]
    kafka.witness.set_retention(changing, 8_000_000)
    again = await admin.describe_configs(names, KEYS)
    assert again[changing]["retention.ms"].value == "8000000"
    assert again[steady] is before[steady]


async def test_a_new_topic_leaves_the_full_batches_of_configs_as_they_were(connect, kafka, tenant):
    admin, asked = connect(kafka.proxy.bootstrap), []
    kafka.proxy.rewrite(Api.DESCRIBE_CONFIGS, lambda reply: asked.append(reply[4:]) or reply, times=None)
    names = [f"{tenant}.{number:04}" for number in range(1200)]
    await admin.describe_configs(names, KEYS)
    before = set(asked)
    asked.clear()
    grown = [f"{tenant}.0", *names]
    assert (await admin.describe_configs(grown, KEYS)).keys() == set(grown)
    assert (len(asked), len(before.intersection(asked))) == (3, 2)
    assert (await admin.describe_configs(names[1:], KEYS)).keys() == set(names[1:])


@pytest.mark.slow
async def test_the_brokers_share_a_scan_and_step_in_for_one_that_is_down(connect, kafka3, tenant):
    admin = connect(kafka3.bootstrap)
    real = {f"{tenant}.{number:04}": 7_000_000 + number for number in (0, 500, 1000)}
    for topic, retention in real.items():
        kafka3.witness.create_topic(topic, retention=retention)
    names = [f"{tenant}.{number:04}" for number in range(1500)]
    await admin.describe_cluster()

    async def finds_all():
        configs = await admin.scan_configs([*names, "no such name"], KEYS)
        assert len(configs) == 1501
        found = {topic: one for topic, one in configs.items() if not isinstance(one, KafkaError)}
        return {topic: int(one["retention.ms"].value) for topic, one in found.items()} == real

    await eventually(finds_all)
    with mock.patch.object(Endpoint, "ask", autospec=True, side_effect=Endpoint.ask) as ask:
        assert await finds_all()
    assert len({call.args[0] for call in ask.call_args_list}) == 3
    kafka3.kill(2)
    assert await finds_all()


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
