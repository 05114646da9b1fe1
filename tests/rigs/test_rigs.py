"""The rigs do what other tests rely on. A fault that never struck would let those pass for nothing."""

import threading

import pytest
from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import AdminClient, NewTopic

from tests.rigs.brokers.proxy import Api
from tests.rigs.brokers.secured import LOGINS
from tests.rigs.programs import require
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR, Witness


def test_a_missing_program_skips_a_test_but_fails_it_in_ci(monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    with pytest.raises(pytest.skip.Exception, match="install no-such-program"):
        require("no-such-program")
    monkeypatch.setenv("CI", "true")
    with pytest.raises(pytest.fail.Exception, match="needs no-such-program"):
        require("no-such-program")


def test_old_records_really_expire(kafka, tenant):
    witness = kafka.witness
    topic = witness.create_topic(tenant, {"segment.ms": HOUR}, retention=-1)
    witness.produce(topic, ages=[9 * DAY, 5 * DAY, DAY, 0])
    assert witness.watermarks(topic) == (0, 4)
    witness.set_retention(topic, 3 * DAY)
    wait_until(lambda: witness.watermarks(topic) == (2, 4))
    assert [message.value() for message in witness.consume(topic)] == [b"record 2", b"record 3"]


def test_a_wipe_leaves_no_topic_and_no_group(kafka, tenant):
    witness = kafka.witness
    witness.create_topic(tenant)
    witness.commit(f"{tenant}-stopped", tenant, {0: 0})
    witness.live_consumer(f"{tenant}-live", tenant)
    assert witness.committed(f"{tenant}-stopped") == {tenant: {0: 0}}
    assert {f"{tenant}-stopped", f"{tenant}-live"} <= set(witness.groups())
    witness.wipe()
    assert (witness.topics(), witness.groups()) == ([], [])


@pytest.mark.parametrize("close", [True, False])
def test_a_request_whose_reply_is_dropped_still_lands(kafka, tenant, close):
    client = Witness(kafka.proxy.bootstrap)
    fault = kafka.proxy.drop_reply(Api.CREATE_TOPICS, close=close, containing=tenant)
    with pytest.raises(KafkaException):
        client.admin.create_topics([NewTopic(tenant, 1)], request_timeout=2)[tenant].result()
    wait_until(lambda: tenant in kafka.witness.topics())
    assert fault.hits == kafka.proxy.requests[Api.CREATE_TOPICS] == 1


def test_a_held_request_lands_when_it_is_released(kafka, tenant):
    client, release, hooked = Witness(kafka.proxy.bootstrap), threading.Event(), threading.Event()
    kafka.proxy.before(Api.CREATE_TOPICS, hooked.set)
    kafka.proxy.delay(Api.CREATE_TOPICS, release)
    client.admin.create_topics([NewTopic(tenant, 1)])
    wait_until(hooked.is_set)
    assert tenant not in kafka.witness.topics()
    release.set()
    wait_until(lambda: tenant in kafka.witness.topics())


def test_a_stale_reply_shows_the_earlier_value(kafka, tenant):
    client = Witness(kafka.proxy.bootstrap)
    kafka.witness.create_topic(tenant, retention=DAY)
    assert client.retention(tenant) == DAY
    kafka.witness.set_retention(tenant, HOUR)
    kafka.proxy.replay_stale(times=2)
    assert [client.retention(tenant) for _ in range(3)] == [DAY, DAY, HOUR]


@pytest.mark.parametrize("close", [True, False])
def test_nothing_passes_a_cut_until_it_is_restored(kafka, close):
    client = Witness(kafka.proxy.bootstrap)
    assert client.brokers() == [1]
    kafka.proxy.cut(close=close)
    with pytest.raises(KafkaException):
        client.admin.list_topics(timeout=0.5)
    kafka.proxy.restore()
    assert client.brokers() == [1]


@pytest.mark.parametrize("question", ["leaders", "retention", "watermarks"])
def test_the_witness_replaces_a_client_that_has_no_broker_left_to_ask(kafka, tenant, question):
    kafka.witness.create_topic(tenant)
    client = Witness(kafka.bootstrap)
    client.admin = AdminClient(client.settings | {"bootstrap.servers": ""})
    assert getattr(client, question)(tenant) == getattr(kafka.witness, question)(tenant)


@pytest.mark.parametrize("login", LOGINS)
def test_every_way_to_log_in_works(secured, tenant, login):
    secured.witness.create_topic(tenant)
    assert tenant in secured.client(login, "admin").list_topics(timeout=30).topics


def test_a_user_sees_a_topic_only_while_an_acl_allows_it(secured, tenant):
    secured.witness.create_topic(f"{tenant}.a")
    client = secured.client("MTLS", "alice")
    assert not client.list_topics(timeout=30).topics
    secured.grant("alice", "cluster", "", "describe")
    secured.grant("alice", "topic", f"{tenant}.*", "describe")
    assert list(client.list_topics(timeout=30).topics) == [f"{tenant}.a"]
    secured.revoke("alice", "topic", f"{tenant}.*", "describe")
    assert not client.list_topics(timeout=30).topics


@pytest.mark.parametrize("harm", ["kill", "freeze"])
def test_a_cluster_that_lost_a_broker_is_healed_with_its_records(kafka3, tenant, harm):
    witness = kafka3.witness
    witness.create_topic(tenant, assignment=[[2], [3]])
    witness.produce(tenant, ["kept"])
    getattr(kafka3, harm)(2)
    wait_until(lambda: witness.leaders(tenant) == [-1, 3], 60)
    kafka3.heal()
    assert [message.value() for message in witness.consume(tenant)] == [b"kept"]


def test_only_committed_transactions_are_consumed(kafka, tenant):
    witness = kafka.witness
    witness.create_topic(tenant)
    witness.produce(tenant, ["lost"], transaction="abort")
    witness.produce(tenant, ["kept"], keys=["k"], headers=[("h", b"1")], transaction="commit")
    producer = witness.produce(tenant, ["pending"], transaction="open")
    assert witness.watermarks(tenant) == (0, 5)
    assert [(m.key(), m.value(), m.headers()) for m in witness.consume(tenant)] == [
        (b"k", b"kept", [("h", b"1")])
    ]
    producer.abort_transaction(30)


@pytest.mark.parametrize(("codec", "number"), [("gzip", 1), ("snappy", 2), ("lz4", 3), ("zstd", 4)])
def test_records_are_stored_in_the_codec_that_was_asked_for(kafka, tenant, codec, number):
    kafka.witness.produce(kafka.witness.create_topic(tenant), ["a" * 1000], codec=codec)
    (segment,) = kafka.folder.glob(f"1/data/{tenant}-0/*.log")
    assert segment.read_bytes()[22] & 7 == number  # the low bits of the batch's attributes


def test_a_live_consumer_of_the_new_protocol_commits_nothing(kafka, tenant):
    if kafka.release < (4,):
        pytest.skip("the new consumer protocol needs Kafka 4")
    witness = kafka.witness
    witness.produce(witness.create_topic(tenant), ["unread"])
    with witness.live_consumer(tenant, tenant, protocol="consumer"):
        group = witness.admin.describe_consumer_groups([tenant])[tenant].result()
        assert (group.type.name, len(group.members)) == ("CONSUMER", 1)
    assert witness.committed(tenant) == {}


def test_the_proxy_passes_writes_that_get_no_reply(kafka, tenant):
    kafka.witness.create_topic(tenant)
    producer = Producer({"bootstrap.servers": kafka.proxy.bootstrap, "acks": 0, "batch.num.messages": 1})
    for value in "abc":
        producer.produce(tenant, value)
    producer.flush(30)
    wait_until(lambda: kafka.witness.watermarks(tenant) == (0, 3))


def test_elman_is_never_left_to_its_default_broker(elman):
    servers = "ELMAN_KAFKA__BOOTSTRAP_SERVERS"
    silent = elman.config("[kafka]\n; bootstrap_servers=127.0.0.1:1", "silent.conf")
    naming = elman.config("[kafka]\nbootstrap_servers=127.0.0.1:1", "naming.conf")
    assert elman.environment(["plan", "-c", silent])[servers] == elman.bootstrap
    assert servers not in elman.environment(["plan", "-c", naming])


def test_audit_lines_are_read_oldest_first_across_rotations(elman):
    elman.state_dir.mkdir()
    for suffix, text in {".10": '{"n": 1}\n', ".2": '{"n": 2}\n', "": '{"n": 3}\n{"n":'}.items():
        (elman.state_dir / f"audit.jsonl{suffix}").write_text(text)
    assert [line["n"] for line in elman.audit()] == [1, 2, 3]
