import asyncio
import logging
import socket

import pytest
from aiokafka.protocol.metadata import MetadataResponse_v5

from elman.cluster.errors import KafkaError, Unreachable
from elman.cluster.kafka import KafkaAdmin
from elman.demo.server import HOST
from tests.rigs.brokers.proxy import Api


@pytest.fixture
def refusing():
    with socket.socket() as bound:
        bound.bind((HOST, 0))
        yield f"{HOST}:{bound.getsockname()[1]}"


@pytest.fixture
def mute():
    with socket.create_server((HOST, 0)) as listener:
        yield f"{HOST}:{listener.getsockname()[1]}"


async def failure(admin):
    with pytest.raises(Unreachable) as caught:
        await admin.list_topics()
    assert caught.value.temporary
    assert not caught.value.sent
    return str(caught.value)


async def test_one_line_names_every_address_and_its_cause(connect, refusing, mute):
    message = await failure(connect(f"{refusing} ;\n{mute}", connect_timeout=0.3))
    assert f"{refusing} (connection refused)" in message
    assert f"{mute} (no answer in time)" in message
    assert message.isprintable()


async def test_a_name_whose_addresses_all_refuse_is_named_once(connect, monkeypatch):
    with socket.socket() as first, socket.socket() as second:
        first.bind((HOST, 0))
        second.bind((HOST, 0))
        found = [
            (socket.AF_INET, socket.SOCK_STREAM, 0, "", bound.getsockname()) for bound in (first, second)
        ]
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_: found)
        message = await failure(connect("kafka.invalid"))
    assert "kafka.invalid:9092 (none of the host's addresses accepts a connection)" in message


async def test_a_name_that_does_not_resolve_is_named(connect, monkeypatch):
    def no_such_name(*_):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", no_such_name)
    assert "kafka.invalid:9092 (the host name does not resolve)" in await failure(connect("kafka.invalid"))


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "does not speak Kafka"),
        (b"\xff\xff\xff\xf0", "does not speak Kafka"),
        (b"\0\0\0\5\0\0\0\1x", "does not speak Kafka"),
        (b"\0\0\0\4\0\0\0\7", "does not speak Kafka"),
        (b"", "closed the connection during the handshake"),
    ],
)
async def test_a_server_that_is_not_kafka_is_called_so(connect, answer, cause):
    async def serve(reader, writer):
        await reader.read(1000)
        writer.write(answer)
        writer.close()

    async with await asyncio.start_server(serve, HOST, 0) as server:
        assert cause in await failure(connect(f"{HOST}:{server.sockets[0].getsockname()[1]}"))


async def test_a_dead_bootstrap_server_does_not_hold_up_a_live_one(connect, kafka, refusing, mute):
    admin = connect(f"{mute},{refusing},{kafka.bootstrap}", connect_timeout=3600)
    assert (await admin.describe_cluster()).id == kafka.witness.cluster_id()


async def test_a_broker_that_advertises_a_dead_address_points_to_the_setting(connect, kafka, refusing):
    true, false = (
        int(address.rpartition(":")[2]).to_bytes(4) for address in (kafka.proxy.bootstrap, refusing)
    )
    fault = kafka.proxy.rewrite(Api.METADATA, lambda reply: reply.replace(true, false), times=None)
    admin = connect(kafka.proxy.bootstrap)
    message = await failure(admin)
    assert refusing in message
    assert "advertised.listeners" in message
    fault.end()  # no known broker answers, so only the bootstrap server can tell of the new address
    assert (await admin.describe_cluster()).id == kafka.witness.cluster_id()


async def test_a_broker_that_names_no_broker_is_an_outage_that_passes(connect, kafka, tenant):
    """A lone broker answers so while it is fenced, as it is for a moment after a long pause."""

    def as_if_fenced(reply):
        answer = MetadataResponse_v5.decode(reply)
        return MetadataResponse_v5(0, [], answer.cluster_id, -1, answer.topics).encode()

    admin, topic = connect(kafka.proxy.bootstrap), kafka.witness.create_topic(tenant)
    assert topic in (await admin.list_topics()).topics
    fault = kafka.proxy.rewrite(Api.METADATA, as_if_fenced, times=None)
    assert "knows no live broker" in await failure(admin)
    fault.end()
    assert topic in (await admin.list_topics()).topics


async def test_a_write_to_an_unreachable_cluster_is_known_to_be_unsent(connect, refusing):
    outcomes = await connect(refusing).alter_configs({"orders": {"retention.ms": "1"}})
    assert isinstance(outcomes["orders"], Unreachable)
    assert not outcomes["orders"].sent


async def test_closing_ends_the_calls_under_way_and_refuses_new_ones(connect, mute):
    admin = connect(mute, connect_timeout=3600)
    call = asyncio.create_task(admin.list_topics())
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(admin.list_topics(), 0.05)
    await admin.close()
    with pytest.raises(KafkaError):
        await call
    with pytest.raises(KafkaError, match="closed"):
        await admin.list_topics()


@pytest.mark.parametrize("servers", ["", " , ", "a:b", "a:0", "a:70000", "[::1", "user:hunter2@a:1"])
def test_a_bad_bootstrap_list_is_refused_before_connecting(servers):
    with pytest.raises(ValueError, match="bootstrap server") as caught:
        KafkaAdmin(servers)
    assert "hunter2" not in str(caught.value)


def test_other_users_of_aiokafka_keep_their_log(caplog):
    logging.getLogger("aiokafka.conn").warning("not elman's")
    assert caplog.messages == ["not elman's"]
