import asyncio
import struct

import pytest

from elman.cluster.errors import Denied
from elman.cluster.model import Group, GroupSurvey
from elman.cluster.protocol import wire
from tests.rigs.brokers.kafka import Kafka
from tests.rigs.brokers.proxy import Api
from tests.rigs.waiting import eventually


async def test_a_cluster_that_never_had_a_group_is_left_as_it_is(connect, private_kafka):
    cluster = private_kafka(secured=True)
    cluster.grant("elman", "group", "*", "describe")
    for user, hidden in (("admin", False), ("elman", False), ("alice", True)):
        admin = connect(cluster.connection(user=user))
        assert await admin.survey_groups([] if hidden else ["remembered"]) == GroupSurvey({}, None, hidden)
        assert (admin.requests["FindCoordinator"], admin.requests["ListGroups"]) == (0, 1)
    assert not cluster.witness.admin.list_topics(timeout=10).topics


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
async def test_live_groups_that_never_committed_are_seen_with_their_topics(connect, kafka, tenant, protocol):
    if protocol == "consumer" and kafka.release < (4,):
        pytest.skip("the newer consumer protocol needs Kafka 4")
    first, second = kafka.witness.create_topics([f"{tenant}.a", f"{tenant}.b"])
    kafka.witness.commit(second, first, {0: 0})
    kafka.witness.live_consumer(first, first, protocol=protocol)
    kafka.witness.live_consumer(second, first, second, protocol=protocol)
    survey = await connect(kafka.bootstrap).survey_groups([f"{tenant}.forgotten"])
    assert {name: group for name, group in survey.groups.items() if name.startswith(tenant)} == {
        first: Group({first: {}}, live=True),
        second: Group({first: {0: 0}, second: {}}, live=True),
    }
    assert f"{tenant}.forgotten" not in kafka.witness.groups()
    kafka.witness.commit(f"{tenant}.stopped", first, {0: 0})
    assert {name for name in await connect(kafka.bootstrap).live_groups() if tenant in name} == {
        first,
        second,
    }


async def test_a_group_keeps_its_topics_while_it_rebalances(connect, kafka, tenant):
    admin, topic = connect(kafka.proxy.bootstrap), kafka.witness.create_topic(f"{tenant}.topic")
    kafka.witness.live_consumer(tenant, topic)
    await admin.survey_groups()
    group = b"".join(map(wire.string, [tenant, "PreparingRebalance", "consumer", ""]))
    member = b"".join(map(wire.string, ["member", "client", "host"])) + bytes(8)
    reply = bytes(4) + wire.array([bytes(2) + group + wire.array([member])])
    fault = kafka.proxy.rewrite(Api.DESCRIBE_GROUPS, lambda _: reply)
    assert (await admin.survey_groups()).groups[tenant] == Group({topic: {}}, live=True)
    assert fault.hits == 1


async def test_a_share_group_is_seen_with_its_topics(connect, kafka, tenant):
    if kafka.release < (4, 2):
        pytest.skip("share groups need Kafka 4.2")
    admin, topic = connect(kafka.bootstrap), kafka.witness.create_topic(tenant)
    kafka.witness.commit(f"{tenant}.other", topic, {0: 0})
    heartbeat = wire.Api("ShareGroupHeartbeat", 76, (1,), flexible=True)
    who = wire.compact_strings([tenant, "member"])[1:]
    joined = await admin.pool.ask(1, heartbeat, who + bytes(5) + wire.compact_strings([topic]) + b"\0")
    try:
        assert joined.data[4:6] == b"\0\0"
        survey = await admin.survey_groups([tenant])
        assert tenant in survey.share_groups
        assert survey.groups[tenant] == Group({topic: {}}, live=True)
    finally:
        await admin.pool.ask(1, heartbeat, who + struct.pack(">i", -1) + bytes(3))


async def test_a_known_group_that_the_listing_drops_is_read_by_name(connect, kafka, tenant):
    kafka.witness.commit(tenant, kafka.witness.create_topic(tenant), {0: 5})
    kafka.proxy.rewrite(Api.LIST_GROUPS, lambda _: bytes(7) + b"\1\0")
    survey = await connect(kafka.proxy.bootstrap).survey_groups([tenant])
    assert survey == GroupSurvey({tenant: Group({tenant: {0: 5}})})


@pytest.mark.parametrize("times", [1, None])
async def test_a_loading_coordinator_is_waited_for_briefly_and_then_reported(connect, kafka, times):
    kafka.proxy.rewrite(Api.LIST_GROUPS, lambda _: bytes(6) + b"\x0e\1\0", times=times)
    error = (await connect(kafka.proxy.bootstrap).survey_groups()).error
    assert (error and error.name) == (None if times else "COORDINATOR_LOAD_IN_PROGRESS")


async def test_groups_that_acls_hide_are_owned_up_to(connect, secured, tenant):
    topic, admin = secured.witness.create_topic(tenant), connect(secured.connection())
    seen, hidden = f"{tenant}.seen", f"{tenant}.hidden"
    for group in (seen, hidden):
        secured.witness.commit(group, topic, {0: 0})
    secured.grant("elman", "topic", topic, "describe")
    secured.grant("elman", "group", seen, "describe")
    assert await admin.survey_groups() == GroupSurvey({seen: Group({topic: {0: 0}})}, some_hidden=True)
    denial = (await admin.survey_groups([hidden])).groups[hidden]
    assert isinstance(denial, Denied)
    assert f"Describe on group {hidden}" in str(denial)
    secured.grant("elman", "group", "*", "describe")
    survey = await admin.survey_groups()
    assert (survey.groups[hidden], survey.some_hidden, survey.error) == (Group({topic: {0: 0}}), False, None)


@pytest.mark.parametrize("offsets_topic", ["visible", "denied"])
async def test_a_coordinator_that_has_left_the_cluster_is_an_error(connect, lost_coordinator, offsets_topic):
    cluster, dead = lost_coordinator
    if offsets_topic == "denied":
        name = wire.string("__consumer_offsets")

        def deny(reply):
            return reply[: reply.index(name) - 2] + b"\0\x1d" + name + bytes(5)

        cluster.proxy.rewrite(Api.METADATA, deny, containing=name, times=None)
    admin = connect(cluster.proxy.bootstrap)

    async def left():
        return dead not in [broker.id for broker in (await admin.describe_cluster()).brokers]

    await eventually(left, 60)
    unknown, known = await asyncio.gather(admin.survey_groups(), admin.survey_groups(["siem"]))
    assert (unknown.groups, unknown.error.name) == ({}, "COORDINATOR_NOT_AVAILABLE")
    assert known.groups["siem"].name == "COORDINATOR_NOT_AVAILABLE"
    cluster.proxy.reset()


@pytest.fixture(scope="module")
def lost_coordinator(jars):
    with Kafka(3, properties={"offsets.topic.replication.factor": 1}, heap="256m") as cluster:
        cluster.witness.commit("siem", cluster.witness.create_topic("logs", replicas=3), {0: 0})
        cluster.kill(dead := cluster.witness.coordinator("siem"))
        yield cluster, dead
