import itertools

import pytest
from aiokafka.protocol.admin import DescribeConfigsRequest_v1, DescribeConfigsResponse_v1
from aiokafka.protocol.metadata import MetadataRequest_v5, MetadataResponse_v5
from hypothesis import given
from hypothesis import strategies as st

from elman.cluster.codes import ErrorCode
from elman.cluster.errors import KafkaError
from elman.cluster.model import Broker, ConfigValue, Partition
from elman.cluster.protocol import config_codec, metadata_codec
from elman.cluster.protocol.config_codec import ConfigDecoder, ResourceError
from elman.cluster.protocol.wire import DESCRIBE_CONFIGS, METADATA, Reader, Reply, compact_strings, decoding
from tests.cluster import replies


def our_names(data):
    with decoding(Reply(METADATA, 5, data)) as reader:
        head = metadata_codec.read_head(reader)
        return head.cluster.id, list(head.cluster.brokers), list(metadata_codec.read_names(reader))


def their_names(data):
    reply = MetadataResponse_v5.decode(data)
    brokers = sorted((Broker(*broker) for broker in reply.brokers), key=lambda broker: broker.id)
    return reply.cluster_id or "", brokers, [name for _, name, _, _ in reply.topics]


def our_topics(data):
    with decoding(Reply(METADATA, 5, data)) as reader:
        metadata_codec.read_head(reader)
        return [
            (name, getattr(answer, "code", answer)) for name, answer in metadata_codec.read_topics(reader)
        ]


def their_topics(data):
    def partition(_, index, leader, replicas, in_sync, _offline):
        return Partition(index, leader if leader >= 0 else None, tuple(replicas), tuple(in_sync))

    def layout(rows):
        if not rows:
            return ErrorCode.LEADER_NOT_AVAILABLE
        return tuple(partition(*row) for row in sorted(rows, key=lambda row: row[1]))

    return [(name, code or layout(rows)) for code, name, _, rows in MetadataResponse_v5.decode(data).topics]


def our_configs(data, decoder=None):
    with decoding(Reply(DESCRIBE_CONFIGS, 1, data)) as reader:
        return list((decoder or ConfigDecoder()).read(reader))


def their_configs(data):
    def config(entries):
        return {
            key: ConfigValue(value, source != 1, read_only, sensitive)
            for key, value, read_only, source, sensitive, _ in entries
        }

    return [
        (name, ResourceError(code, message) if code else config(entries))
        for code, message, _, name, entries in DescribeConfigsResponse_v1.decode(data).resources
    ]


each_decoder = pytest.mark.parametrize(
    ("generated", "ours", "theirs"),
    [
        (replies.metadata, our_names, their_names),
        (replies.metadata, our_topics, their_topics),
        (replies.configs(), our_configs, their_configs),
    ],
    ids=["names", "topics", "configs"],
)


@each_decoder
@given(draws=st.data())
def test_a_reply_decodes_as_aiokafka_decodes_it(generated, ours, theirs, draws):
    data = draws.draw(generated).encode()
    assert ours(data) == theirs(data)


@pytest.mark.slow
@each_decoder
@given(draws=st.data())
def test_a_reply_that_is_cut_anywhere_or_runs_on_is_an_error(generated, ours, theirs, draws):
    data = draws.draw(generated).encode()
    for damaged in [data + b"\0", *(data[:length] for length in range(len(data)))]:
        with pytest.raises(KafkaError, match="garbled"):
            ours(damaged)


@pytest.mark.slow
@each_decoder
@given(draws=st.data(), byte=st.sampled_from([0, 1, 2, 0x7F, 0x80, 0xFF]))
def test_a_garbled_reply_is_an_error_unless_it_is_another_valid_reply(generated, ours, theirs, draws, byte):
    data = draws.draw(generated).encode()
    for place in range(len(data)):
        damaged = data[:place] + bytes([byte]) + data[place + 1 :]
        try:
            decoded = ours(damaged)
        except KafkaError:
            continue
        assert decoded == theirs(damaged)


@given(st.none() | st.lists(replies.names))
def test_a_metadata_request_is_aiokafkas_with_topic_creation_off(topics):
    assert metadata_codec.request(topics) == MetadataRequest_v5(topics, False).encode()


@given(st.lists(replies.names), st.none() | st.lists(replies.names, min_size=1))
def test_a_config_request_is_aiokafkas_without_synonyms(topics, keys):
    theirs = DescribeConfigsRequest_v1([(2, topic, keys) for topic in topics], False)
    assert config_codec.request(topics, keys) == theirs.encode()


@given(st.lists(st.text(max_size=200), max_size=200))
def test_compact_strings_read_back(texts):
    reader = Reader(compact_strings(texts) + b"\0", flexible=True)
    assert [reader.string() for _ in reader.items()] == texts
    reader.end()


def retentions(*values):
    resources = [(0, None, 2, "t", [("retention.ms", value, False, 1, False, [])]) for value in values]
    return DescribeConfigsResponse_v1(0, resources).encode()


def test_equal_configs_are_one_object_that_cannot_be_changed():
    decoder = ConfigDecoder()
    first, other, third = (config for _, config in our_configs(retentions("1", "2", "1"), decoder))
    assert first is third is our_configs(retentions("1"), decoder)[0][1]
    assert other["retention.ms"].value == "2"
    with pytest.raises(TypeError):
        first["retention.ms"] = None


def test_shared_configs_are_let_go_when_there_are_too_many():
    decoder = ConfigDecoder()
    first = our_configs(retentions("1"), decoder)[0][1]
    our_configs(retentions(*(f"{number:01000}" for number in range(600))), decoder)
    again = our_configs(retentions("1"), decoder)[0][1]
    assert again == first
    assert again is not first


def test_topics_of_as_many_partitions_may_differ_in_their_replicas():
    lists = [([1, 2, 3], [1, 2, 3], []), ([1, 2, 3], [1, 2], [3]), ([1], [1], []), ([1, 2, 3], [1, 2, 3], [])]
    topics = [
        (0, f"topic-{number}", False, [(0, 0, 1, *first), (0, 1, 1, *second)])
        for number, (first, second) in enumerate(itertools.product(lists, repeat=2))
    ]
    data = MetadataResponse_v5(0, [(1, "host", 9092, None)], "id", 1, topics).encode()
    assert our_names(data) == their_names(data)
