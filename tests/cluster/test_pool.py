import asyncio
import contextlib
import struct
import threading
import time

import pytest

from elman.cluster.errors import KafkaError, Unreachable, Unsupported
from elman.cluster.model import Edge, NewPartitions, NewTopic, Record
from elman.cluster.protocol import wire
from tests.rigs.brokers.proxy import Api
from tests.rigs.waiting import eventually

KEYS = ["retention.ms"]


async def test_concurrent_callers_share_a_connection_and_get_their_own_answers(connect, kafka, tenant):
    admin = connect(kafka.proxy.bootstrap)
    names = [f"{tenant}.{number}" for number in range(50)]
    answers = await asyncio.gather(*(admin.describe_configs([name], KEYS) for name in names))
    assert [list(answer) for answer in answers] == [[name] for name in names]
    assert kafka.proxy.requests[Api.API_VERSIONS] == 2  # one login
    assert admin.requests["DescribeConfigs"] == kafka.proxy.requests[Api.DESCRIBE_CONFIGS] == 50


async def test_the_reply_to_a_cancelled_call_reaches_no_other(connect, kafka, tenant):
    admin, release = connect(kafka.proxy.bootstrap), threading.Event()
    held = kafka.proxy.delay(Api.DESCRIBE_CONFIGS, release)
    cancelled = asyncio.create_task(admin.describe_configs([f"{tenant}.a"], KEYS))
    await eventually(lambda: held.hits)
    cancelled.cancel()
    later = asyncio.create_task(admin.describe_configs([f"{tenant}.b"], KEYS))
    release.set()
    assert list(await later) == [f"{tenant}.b"]
    assert kafka.proxy.requests[Api.API_VERSIONS] == 2


async def test_connections_closed_while_idle_are_replaced_unnoticed(connect, kafka, tenant):
    admin, topic = connect(kafka.proxy.bootstrap), kafka.witness.create_topic(tenant)
    for value in ("7000000", "8000000"):
        assert await admin.alter_configs({topic: {"retention.ms": value}}) == {topic: None}
        assert topic in (await admin.list_topics()).topics
        kafka.proxy.reset()  # the loop does not run here, so the admin has yet to see the hang-up
    await eventually(lambda: kafka.witness.retention(topic) == 8_000_000)


async def test_a_read_whose_reply_is_lost_is_asked_again(connect, kafka, tenant):
    topic = kafka.witness.create_topic(tenant)
    lost = kafka.proxy.drop_reply(Api.LIST_OFFSETS)
    assert await connect(kafka.proxy.bootstrap).list_offsets({topic: Edge.LATEST}) == {topic: {0: 0}}
    assert lost.hits == 1


@pytest.mark.parametrize("close", [True, False])
async def test_a_write_whose_reply_is_lost_is_not_repeated(connect, kafka, tenant, close):
    admin, topic = connect(kafka.proxy.bootstrap, request_timeout=1), kafka.witness.create_topic(tenant)
    kafka.proxy.drop_reply(Api.INCREMENTAL_ALTER_CONFIGS, close=close)
    others = {f"{tenant}.{number}": {"retention.ms": "1"} for number in range(500)}
    outcomes = await admin.alter_configs({topic: {"retention.ms": "7000000"}} | others)
    assert isinstance(outcomes[topic], Unreachable)
    assert outcomes[topic].sent
    assert not outcomes[f"{tenant}.499"].sent
    assert kafka.proxy.requests[Api.INCREMENTAL_ALTER_CONFIGS] == 1
    await eventually(lambda: kafka.witness.retention(topic) == 7_000_000)


async def test_a_garbled_reply_leaves_a_write_in_doubt_and_fails_a_read(connect, kafka, tenant):
    admin, topic = connect(kafka.proxy.bootstrap), kafka.witness.create_topic(tenant)
    kafka.proxy.rewrite(Api.CREATE_PARTITIONS, lambda reply: reply[:-1])
    kafka.proxy.rewrite(
        Api.DESCRIBE_CONFIGS, lambda reply: reply.replace(topic.encode(), b"x" * 11), times=None
    )
    error = (await admin.create_partitions({topic: NewPartitions(2)}))[topic]
    assert (error.name, error.sent) == ("GARBLED_REPLY", True)
    with pytest.raises(KafkaError, match="garbled"):
        await admin.describe_configs([topic], KEYS)


@pytest.mark.parametrize("times", [2, None])
async def test_a_search_that_times_out_at_once_is_asked_again(connect, kafka, tenant, times):
    admin, topic = connect(kafka.proxy.bootstrap), kafka.witness.create_topic(tenant)
    kafka.witness.produce(topic, ages=[0])
    timed_out = struct.pack(">hqq", 7, -1, -1)
    kafka.proxy.rewrite(Api.LIST_OFFSETS, lambda reply: reply[: -len(timed_out)] + timed_out, times=times)
    found = (await admin.search_by_time({topic: {0: 0}}))[topic]
    if times:
        assert (found[0].offset, admin.requests["ListOffsets"]) == (0, 3)
    else:
        assert str(found).endswith("the broker gave up waiting; try again")
        assert (found.temporary, found.sent) == (True, False)


async def test_an_append_that_the_broker_holds_stops_neither_reads_nor_corrections(connect, kafka, tenant):
    admin, topic = connect(kafka.proxy.bootstrap), kafka.witness.create_topic(tenant)
    held = kafka.proxy.delay(Api.PRODUCE, release := threading.Event())
    append = asyncio.create_task(admin.append_records(topic, 0, [Record(None, b"x")]))
    await eventually(lambda: held.hits)
    assert await admin.list_offsets({topic: Edge.LATEST}) == {topic: {0: 0}}
    assert await admin.alter_configs({topic: {"retention.ms": "86400000"}}) == {topic: None}
    assert held.hits == 1 and not append.done()
    release.set()
    await append
    assert kafka.witness.watermarks(topic) == (0, 1)


async def test_nothing_is_sent_during_the_throttle_time(connect, kafka, tenant):
    admin, times = connect(kafka.proxy.bootstrap), []

    def throttle(reply):
        times.append(time.monotonic())
        return struct.pack(">i", 300) + reply[4:]

    kafka.proxy.rewrite(Api.DESCRIBE_CONFIGS, throttle)
    kafka.proxy.before(Api.DESCRIBE_CONFIGS, lambda: times.append(time.monotonic()), skip=1)
    for _ in range(2):
        await admin.describe_configs([tenant], KEYS)
    assert times[1] - times[0] >= 0.3


async def test_a_broker_without_incremental_alters_is_never_sent_the_old_kind(connect, kafka, tenant):
    admin, topic = connect(kafka.proxy.bootstrap), kafka.witness.create_topic(tenant)
    offered, hidden = struct.pack(">hhh", 44, 0, 1), struct.pack(">hhh", 999, 0, 1)
    kafka.proxy.rewrite(Api.API_VERSIONS, lambda reply: reply.replace(offered, hidden), times=None)
    error = (await admin.alter_configs({topic: {"retention.ms": "1"}}))[topic]
    assert isinstance(error, Unsupported)
    assert "IncrementalAlterConfigs" in str(error)
    assert not error.sent
    assert kafka.proxy.requests[Api.ALTER_CONFIGS] == 0
    assert kafka.witness.overrides(topic) == {}


async def test_a_silent_broker_fails_fast_until_it_answers_again(connect, kafka):
    admin = connect(kafka.proxy.bootstrap, request_timeout=1, connect_timeout=1)
    await admin.list_topics()
    kafka.proxy.cut(close=False)
    for _ in range(3):
        with pytest.raises(Unreachable, match="no answer in time"):
            await admin.list_topics()
    assert admin.requests["Metadata"] == 3  # the bootstrap, the listing, and the one that timed out
    kafka.proxy.restore()
    endpoint = await admin.pool.endpoint(1)
    await eventually(lambda: endpoint.reconnecting is None)
    assert (await admin.list_topics()).cluster.id == kafka.witness.cluster_id()


async def test_a_dedicated_connection_reaches_a_groups_coordinator(connect, kafka3, tenant):
    pool = connect(kafka3.bootstrap).pool

    async def found():
        with contextlib.suppress(KafkaError):  # while the cluster creates its offsets topic
            return await pool.find_coordinator(tenant)

    coordinator = await eventually(found)
    connection = await pool.dedicated(coordinator)

    async def served():
        reply = await connection.send(wire.OFFSET_FETCH, wire.string(tenant) + wire.array(None))
        return reply.data.endswith(b"\0\0")  # any other broker says NOT_COORDINATOR

    await eventually(served)
    connection.close()
    assert coordinator.id == kafka3.witness.coordinator(tenant)


async def test_a_write_goes_round_a_held_one_and_reads_stay_where_they_are(connect, kafka3, tenant):
    topic = kafka3.witness.create_topic(tenant, assignment=[[1]])
    admin = connect(kafka3.proxy.bootstrap)
    first = await chosen(admin)
    held = kafka3.proxy.delay(Api.INCREMENTAL_ALTER_CONFIGS, release := threading.Event())
    slow = asyncio.create_task(admin.alter_configs({topic: {"segment.ms": "7000000"}}))
    await eventually(lambda: held.hits)
    assert await admin.alter_configs({topic: {"retention.ms": "7000000"}}) == {topic: None}
    assert await chosen(admin) == first
    release.set()
    assert await slow == {topic: None}


async def test_topics_are_created_whichever_broker_is_the_controller(connect, kafka3, tenant):
    admin = connect(kafka3.address(3))
    assert await admin.create_topics([NewTopic(tenant, 3, 3)]) == {tenant: None}
    assert await admin.list_offsets({tenant: Edge.LATEST}) == {tenant: {0: 0, 1: 0, 2: 0}}
    assert await admin.create_partitions({tenant: NewPartitions(5, [[2, 1, 3], [3, 2, 1]])}) == {tenant: None}
    await admin.append_records(tenant, 4, [Record(None, b"x")])
    await eventually(lambda: kafka3.witness.layout(tenant)[3:] == [[2, 1, 3], [3, 2, 1]])
    assert kafka3.witness.watermarks(tenant, 4) == (0, 1)


async def test_a_creation_that_a_former_controller_turns_away_is_sent_again(connect, kafka, tenant):
    kafka.proxy.rewrite(Api.CREATE_TOPICS, lambda reply: reply[: 10 + len(tenant)] + b"\0\x29\xff\xff")
    admin = connect(kafka.proxy.bootstrap)
    assert await admin.create_topics([NewTopic(tenant)], validate_only=True) == {tenant: None}
    assert admin.requests["CreateTopics"] == 2


@pytest.mark.parametrize("hurt", ["freeze", "kill"])
async def test_losing_one_of_three_brokers_fails_only_what_lives_on_it(connect, kafka3, tenant, hurt):
    witness, admin = kafka3.witness, connect(kafka3.bootstrap, request_timeout=4, connect_timeout=2)
    alone = witness.create_topic(f"{tenant}.alone", assignment=[[2], [1]])
    away = witness.create_topic(f"{tenant}.away", assignment=[[2], [3]])
    edges = dict.fromkeys([alone, away], Edge.LATEST)
    assert await admin.list_offsets(edges) == {alone: {0: 0, 1: 0}, away: {0: 0, 1: 0}}
    assert await chosen(admin) == kafka3.address(1)

    getattr(kafka3, hurt)(1)
    assert (await admin.describe_configs([alone], KEYS))[alone]["retention.ms"].inherited
    assert await chosen(admin) != kafka3.address(1)
    offsets = await admin.list_offsets(edges)
    assert offsets[away] == {0: 0, 1: 0}
    assert offsets[alone].temporary

    async def offline():
        return (await admin.describe_topics([alone]))[alone][1].leader is None

    await eventually(offline, 60)
    assert (await admin.list_offsets(edges))[alone].name == "LEADER_NOT_AVAILABLE"
    assert list(await admin.partition_sizes([alone, away])) == [away]
    with pytest.raises(KafkaError, match="LEADER_NOT_AVAILABLE"):
        await admin.read_records(alone, 1, 0, 1)

    async def readable():
        return (await admin.list_offsets(edges))[alone] == {0: 0, 1: 0}

    await asyncio.to_thread(kafka3.heal)
    await eventually(readable)
    assert await chosen(admin) != kafka3.address(1)
    assert [set(versions) >= {3, 44} for versions in (await admin.api_versions()).values()] == [True] * 3


async def chosen(admin):
    async def address(endpoint):
        return str(endpoint.address)

    return await admin.pool.on_any(address)
