"""The codec that follows aiokafka's schemas agrees with aiokafka, and is stricter about bad replies."""

import pytest
from aiokafka.protocol.fetch import FetchRequest_v10, FetchResponse_v10
from aiokafka.protocol.group import JoinGroupResponse_v2
from aiokafka.protocol.produce import ProduceResponse_v7, ProduceResponse_v8

from elman.cluster.errors import KafkaError
from elman.cluster.model import NewPartitions, NewTopic
from elman.cluster.protocol import schemas, wire
from elman.cluster.requests.records import fetch_request

FETCHED = FetchResponse_v10(0, 0, 0, [("orders", [(3, 0, 9, 8, 0, None, b"batch")])]).encode()


def decode(api, version, data):
    with schemas.decoded(wire.Reply(api, version, data)) as answer:
        return answer


def test_a_request_has_the_bytes_that_aiokafka_would_send():
    theirs = FetchRequest_v10(-1, 0, 0, 100, 1, 0, -1, [("orders", [(3, -1, 7, -1, 100)])], [])
    assert fetch_request("orders", 3, 7, max_bytes=100, committed_only=True) == theirs.encode()


def test_nested_fields_of_a_reply_have_names():
    (partition,) = decode(wire.FETCH, 10, FETCHED).topics[0].partitions
    assert (partition.partition, partition.last_stable_offset, partition.message_set) == (3, 8, b"batch")
    assert partition.aborted_transactions == []


def test_a_reply_is_read_by_the_layout_of_its_version():
    old = ProduceResponse_v7([("orders", [(0, 87, -1, -1, 0)])], 0).encode()
    new = ProduceResponse_v8([("orders", [(0, 87, -1, -1, 0, [], "no key")])], 0).encode()
    assert decode(wire.PRODUCE, 7, old).topics[0].partitions[0].error_code == 87
    assert decode(wire.PRODUCE, 8, new).topics[0].partitions[0].error_message == "no key"


def test_a_reply_that_is_cut_anywhere_or_runs_on_is_garbled():
    for damaged in [FETCHED + b"\0", *(FETCHED[:length] for length in range(len(FETCHED)))]:
        with pytest.raises(KafkaError, match="garbled"):
            decode(wire.FETCH, 10, damaged)


@pytest.mark.parametrize("count", [-1, -2, wire.MAX_INT32])
def test_an_impossible_count_is_garbled_rather_than_empty(count):
    with pytest.raises(KafkaError, match="garbled"):
        decode(wire.FETCH, 10, bytes(10) + wire.INT32.pack(count))


def test_null_is_garbled_except_where_kafka_allows_it():
    assert decode(wire.JOIN_GROUP, 4, JoinGroupResponse_v2(0, 79, -1, None, "", "id", []).encode()).member_id
    with pytest.raises(KafkaError, match="garbled"):
        decode(wire.JOIN_GROUP, 4, JoinGroupResponse_v2(0, 79, -1, "", "", None, []).encode())


async def test_a_value_that_does_not_fit_its_field_fails_only_its_topic(connect, kafka, tenant):
    admin = connect(kafka.bootstrap)
    topics = [NewTopic(tenant), NewTopic("big", 3, 70_000), NewTopic("long", config={"key": "x" * 40_000})]
    errors = await admin.create_topics(topics)
    assert errors[tenant] is None
    assert "a number is too large for Kafka among 3, 70000" in str(errors["big"])
    assert "a text of 40000 bytes" in str(errors["long"])
    errors = await admin.create_partitions({tenant: NewPartitions(2), "big": NewPartitions(2, [[2**31]])})
    assert errors[tenant] is None
    assert f"a number is too large for Kafka among {2**31}" in str(errors["big"])
