import random

import pytest

from elman.cluster.errors import KafkaError, UnknownTopic
from elman.cluster.model import Edge, Record
from tests.rigs.brokers.proxy import Api
from tests.rigs.witness import DAY, HOUR


def values(page):
    return [record.value for record in page.records]


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
async def test_a_read_can_start_and_stop_inside_a_batch_of_any_codec(connect, kafka, tenant, codec):
    topic, written = kafka.witness.create_topic(tenant), [b"%d" % number * 500 for number in range(9)]
    kafka.witness.produce(topic, written, codec=codec)
    page = await connect(kafka.bootstrap).read_records(topic, 0, 2, 3)
    assert (values(page), page.next_offset, page.end_offset) == (written[2:5], 5, 9)


async def test_only_committed_records_are_read(connect, kafka, tenant):
    admin, topic = connect(kafka.bootstrap), kafka.witness.create_topic(tenant)
    producer = kafka.witness.produce(topic, ["aborted", "aborted too"], transaction="abort")
    producer.begin_transaction()
    producer.produce(topic, "committed", partition=0)
    producer.commit_transaction(30)
    producer.begin_transaction()
    producer.produce(topic, "open", partition=0)
    assert producer.flush(30) == 0
    for start in (0, 1):
        page = await admin.read_records(topic, 0, start, 10)
        assert (values(page), page.next_offset, page.end_offset) == ([b"committed"], 5, 5)
    offsets = [
        (await admin.list_offsets({topic: edge}))[topic][0] for edge in (Edge.LAST_STABLE, Edge.LATEST)
    ]
    assert offsets == [5, 6]
    producer.abort_transaction(30)


async def test_a_read_goes_on_across_segments(connect, kafka, tenant):
    topic = kafka.witness.create_topic(tenant, {"segment.ms": HOUR}, retention=-1)
    kafka.witness.produce(topic, ages=[3 * DAY, 2 * DAY, DAY, 0])
    assert len((await connect(kafka.bootstrap).read_records(topic, 0, 0, 10)).records) == 4


async def test_big_records_come_whole_in_pages_of_bounded_size(connect, kafka, tenant):
    admin, topic = connect(kafka.bootstrap), kafka.witness.create_topic(tenant, {"max.message.bytes": 2**22})
    written = [random.Random(number).randbytes(3 * 2**20) for number in range(4)]
    await admin.append_records(topic, 0, [Record(None, value) for value in written])
    first = await admin.read_records(topic, 0, 0, 100)
    second = await admin.read_records(topic, 0, first.next_offset, 100)
    assert len(first.records) == 3
    assert values(first) + values(second) == written


async def test_damaged_records_are_an_error(connect, kafka, tenant):
    kafka.witness.produce(kafka.witness.create_topic(tenant), ["pay 100"])
    kafka.proxy.rewrite(Api.FETCH, lambda reply: reply.replace(b"pay 100", b"pay 900"))
    with pytest.raises(KafkaError, match="CORRUPT_MESSAGE"):
        await connect(kafka.proxy.bootstrap).read_records(tenant, 0, 0, 1)


async def test_a_topic_that_was_deleted_is_not_created_again(connect, kafka, tenant):
    admin, topic = connect(kafka.bootstrap), kafka.witness.create_topic(tenant)
    await admin.read_records(topic, 0, 0, 1)
    kafka.witness.delete_topics(topic)
    with pytest.raises(UnknownTopic):
        await admin.read_records(topic, 0, 0, 1)
    with pytest.raises(UnknownTopic):
        await admin.append_records(topic, 0, [Record(None, b"x")])
    assert topic not in kafka.witness.topics()


async def test_an_append_is_split_to_fit_the_topics_limit(connect, kafka, tenant):
    admin, topic = connect(kafka.bootstrap), kafka.witness.create_topic(tenant, {"max.message.bytes": 2000})
    written = [random.Random(number).randbytes(300) for number in range(40)]
    await admin.append_records(topic, 0, [Record(None, value) for value in written])
    assert [message.value() for message in kafka.witness.consume(topic)] == written
    with pytest.raises(KafkaError, match=r"max\.message\.bytes"):
        await admin.append_records(topic, 0, [Record(None, b"".join(written))])


async def test_an_append_is_repeated_rather_than_lost(connect, kafka, tenant):
    admin, topic = connect(kafka.proxy.bootstrap), kafka.witness.create_topic(tenant)
    kafka.proxy.drop_request(Api.PRODUCE)
    await admin.append_records(topic, 0, [Record(None, b"x")])
    assert [message.value() for message in kafka.witness.consume(topic)] == [b"x"]
    kafka.proxy.drop_reply(Api.PRODUCE, times=None)
    with pytest.raises(KafkaError) as caught:
        await admin.append_records(topic, 0, [Record(None, b"y")])
    assert caught.value.sent


async def test_a_deletion_is_sent_once_and_never_with_a_negative_offset(connect, kafka, tenant):
    admin, topic = connect(kafka.proxy.bootstrap), kafka.witness.create_topic(tenant, partitions=2)
    kafka.witness.produce(topic, ["a", "b"])
    with pytest.raises(ValueError, match="negative"):
        await admin.delete_records(topic, {1: 0, 0: -1})
    kafka.proxy.drop_reply(Api.DELETE_RECORDS)
    assert (await admin.delete_records(topic, {0: 1}))[0].sent
    assert kafka.proxy.requests[Api.DELETE_RECORDS] == 1
    assert kafka.witness.watermarks(topic) == (1, 2)


async def test_a_time_before_1970_is_a_time_and_not_a_command(connect, kafka, tenant):
    admin, topic = connect(kafka.bootstrap), kafka.witness.create_topic(tenant)
    kafka.witness.produce(topic, ["a", "b"])
    offsets = [(await admin.list_offsets({topic: time}))[topic] for time in (-1, -3, 2**70)]
    assert offsets == [{0: 0}, {0: 0}, {0: None}]
