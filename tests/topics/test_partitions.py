import asyncio

import pytest

from elman.cluster.errors import KafkaError, UnknownTopic
from elman.cluster.kafka import KafkaAdmin
from elman.cluster.model import NewPartitions, NewTopic
from elman.topics.change.grow import create_partitions
from elman.topics.errors import Conflict
from elman.topics.read.catalog import describe_topic, list_topics, topic_names
from elman.topics.read.partitions import describe_partitions
from tests.rigs.brokers.proxy import Api
from tests.rigs.waiting import eventually, wait_until
from tests.rigs.witness import DAY
from tests.topics.rigs import audited, workspace_on

LAYOUT = [[1, 2], [2, 3], [3, 1]]


@pytest.fixture
async def three(kafka3, tmp_path):
    async with KafkaAdmin(kafka3.proxy.bootstrap) as admin:
        yield workspace_on(admin, tmp_path)


@pytest.fixture
def topic(kafka3, tenant):
    return kafka3.witness.create_topic(tenant, assignment=LAYOUT)


async def test_added_partitions_get_their_replicas_in_order_and_the_old_keep_theirs(three, kafka3, topic):
    growth = await create_partitions(three, topic, NewPartitions(5, [[2, 1], [1, 3]]))
    wait_until(lambda: kafka3.witness.layout(topic) == [*LAYOUT, [2, 1], [1, 3]])
    (line,) = audited(three, id=growth.audit_id, outcome="applied")
    assert (line["before"], line["after"]) == (
        {"partitions": "3"},
        {"partitions": "5", "assignments": "2,1 1,3"},
    )


async def test_validating_changes_and_reserves_nothing(three, kafka3, topic):
    await create_partitions(three, topic, 9, validate_only=True)
    assert not three.folder.read("audit.jsonl")
    await create_partitions(three, topic, 4)
    wait_until(lambda: len(kafka3.witness.layout(topic)) == 4)


async def test_the_controller_refuses_a_count_that_does_not_grow_and_bad_assignments(three, kafka3, topic):
    refused = [
        (2, "INVALID_PARTITIONS"),
        (3, "INVALID_PARTITIONS"),
        (NewPartitions(4, [[1, 9]]), "INVALID_REPLICA_ASSIGNMENT"),
        (NewPartitions(4, [[1]]), "INVALID_REPLICA_ASSIGNMENT"),
        (NewPartitions(5, [[1, 2]]), "INVALID_REPLICA_ASSIGNMENT"),
    ]
    for wanted, name in refused:
        for validate_only in (True, False):
            with pytest.raises(KafkaError, match=name):
                await create_partitions(three, topic, wanted, validate_only=validate_only)
    assert kafka3.witness.layout(topic) == LAYOUT
    assert [line["outcome"] for line in audited(three)] == ["failed"] * len(refused)


async def test_a_retry_does_not_take_an_earlier_lost_write_for_its_own(three, kafka3, topic):
    kafka3.proxy.drop_reply(Api.CREATE_PARTITIONS)
    with pytest.raises(KafkaError) as lost:
        await create_partitions(three, topic, 4)
    assert lost.value.sent
    wait_until(lambda: len(kafka3.witness.layout(topic)) == 4)
    with pytest.raises(KafkaError, match="INVALID_PARTITIONS"):
        await create_partitions(three, topic, 4)
    assert [line["outcome"] for line in audited(three)] == ["unknown", "failed"]


async def test_a_cancelled_call_ends_and_is_audited_as_unknown(three, kafka3, topic):
    fault = kafka3.proxy.drop_request(Api.CREATE_PARTITIONS, close=False)
    call = asyncio.create_task(create_partitions(three, topic, 4, timeout_ms=600_000))
    await eventually(lambda: fault.hits)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert [line["outcome"] for line in audited(three)] == ["unknown"]


async def test_the_in_memory_cluster_has_only_broker_zero(fake):
    await fake.admin.create_topics([NewTopic("events"), NewTopic("__consumer_offsets")])
    assert (await create_partitions(fake, "events", NewPartitions(2, [[0]]))).before == 1
    with pytest.raises(KafkaError, match="INVALID_REPLICA_ASSIGNMENT"):
        await create_partitions(fake, "events", NewPartitions(3, [[1]]))
    with pytest.raises(UnknownTopic, match="did you mean events"):
        await create_partitions(fake, "evnts", 3)
    with pytest.raises(Conflict, match="Kafka's own"):
        await create_partitions(fake, "__consumer_offsets", 3)


async def test_partitions_show_their_offsets_bytes_and_each_groups_lag(live, kafka, tenant):
    topic = kafka.witness.create_topic(tenant, partitions=2)
    kafka.witness.produce(topic, list("abc"))
    producer = kafka.witness.produce(topic, list("de"), transaction="open")
    kafka.witness.commit(tenant, topic, {0: 1})
    first, second = (item.to_json() for item in (await describe_partitions(live, topic)).items)
    producer.abort_transaction()

    assert (first["earliestOffset"], first["lastStableOffset"], first["latestOffset"]) == (0, 3, 5)
    assert first["bytes"] > second["bytes"] == 0
    assert first["groups"] == [
        {"group": tenant, "committed": 1, "lag": 4, "lost": 0, "commit": "in_log", "vanished": False}
    ]
    assert second["groups"] == [
        {"group": tenant, "committed": None, "lag": 0, "lost": 0, "commit": "missing", "vanished": False}
    ]


async def test_topics_are_listed_in_pages_that_survive_a_deletion_and_described(live, kafka, tenant):
    names = kafka.witness.create_topics([f"events.{tenant}.{one}" for one in "abc"], retention=30 * DAY)
    page = await list_topics(live, await topic_names(live, tenants=[tenant]), limit=2)
    kafka.witness.delete_topics(names[1])
    rest = await list_topics(
        live, await topic_names(live, prefix=f"events.{tenant}"), after=page.next, limit=2
    )
    assert ([item.topic for item in page.items + rest.items], rest.next) == (names, None)

    detail = (await describe_topic(live, names[0])).to_json()
    assert (detail["retentionMs"], detail["partitions"], detail["bounds"]["maxMs"]) == (30 * DAY, 1, 7 * DAY)
    assert (detail["decision"]["state"], detail["decision"]["targetMs"]) == ("drift", 3 * DAY)
    assert {one["key"]: one["value"] for one in detail["configs"]} == kafka.witness.config(names[0])
    assert [one["key"] for one in detail["configs"] if not one["default"]] == ["retention.ms"]
