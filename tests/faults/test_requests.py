"""One request, or one topic, goes wrong in the middle of a sweep."""

import threading

import pytest

from elman import timings
from elman.cluster.kafka import KafkaAdmin
from elman.config.model import Config, ElmanSettings
from elman.sweep.sweeper import Sweeper
from elman.workspace.workspace import Workspace
from tests.rigs.brokers.proxy import Api
from tests.rigs.waiting import eventually
from tests.rigs.witness import DAY
from tests.stories.checks import assert_audit_whole, by_topic, changes
from tests.stories.desk import sweep

ALTER = Api.INCREMENTAL_ALTER_CONFIGS
TOPICS = ["events.acme.a", "events.acme.b"]


@pytest.fixture
def kafka_with_drift(clean_kafka, elman):
    elman.bootstrap = clean_kafka.proxy.bootstrap
    clean_kafka.witness.create_topics(TOPICS, retention=30 * DAY)
    return clean_kafka


@pytest.fixture
async def node(kafka_with_drift, elman, monkeypatch):
    """In this process, where its timeouts can be short."""
    monkeypatch.setattr(timings, "READ_BACK_S", 0.2)
    async with KafkaAdmin(elman.bootstrap, request_timeout=2) as admin:
        yield Workspace(admin, Config(elman=ElmanSettings(state_dir=elman.state_dir)), principal="elman")


def assert_corrected_once(elman, witness):
    assert witness.retentions(TOPICS) == dict.fromkeys(TOPICS, 3 * DAY)
    assert changes(elman) == {(topic, 30 * DAY): 1 for topic in TOPICS}
    assert_audit_whole(elman)


def test_topics_deleted_mid_sweep_stop_no_other_and_are_not_made_again(kafka_with_drift, elman):
    witness, proxy = kafka_with_drift.witness, kafka_with_drift.proxy
    for api in (Api.DESCRIBE_CONFIGS, Api.LIST_OFFSETS, ALTER):
        doomed = witness.create_topic(f"events.acme.doomed-{api.value}", retention=30 * DAY)
        proxy.before(api, lambda doomed=doomed: witness.delete_topics(doomed), containing=doomed)
    assert list(by_topic(elman("apply", "--json", expect=0))) == TOPICS
    assert [name for name in witness.topics() if name.startswith("events.")] == TOPICS
    assert [line["topic"] for line in elman.audit(outcome="failed")] == [doomed]
    assert_corrected_once(elman, witness)


def test_a_topic_that_the_broker_refuses_stops_no_other_and_is_recorded_once(private_kafka, elman):
    kafka = private_kafka()
    witness, elman.bootstrap = kafka.witness, kafka.bootstrap
    if kafka.zookeeper_mode:
        pytest.skip("Kafka 3.5 does not hold a topic's config to the broker's")
    witness.create_topics(TOPICS, retention=30 * DAY)
    refused = witness.create_topic("events.acme.a2", {"min.compaction.lag.ms": 2 * DAY}, retention=30 * DAY)
    with (kafka.folder / "1" / "server.properties").open("a") as properties:
        properties.write(f"log.cleaner.max.compaction.lag.ms={DAY}\n")  # so it refuses any change to that one
    kafka.kill()
    kafka.heal()

    for _ in range(2):
        item = by_topic(elman("apply", "--json", expect=1))[refused]
        assert (item["state"], "min.compaction.lag.ms" in item["error"]) == ("failed", True)
    assert [line["outcome"] for line in elman.audit(topic=refused)] == ["failed"]
    assert witness.retention(refused) == 30 * DAY
    assert_corrected_once(elman, witness)


def test_a_reply_lost_after_the_broker_applied_the_change_is_made_up_for_by_reading(kafka_with_drift, elman):
    kafka_with_drift.proxy.drop_reply(ALTER)
    assert elman("apply", "--json", expect=0).json["summary"]["corrected"] == 2
    assert kafka_with_drift.proxy.requests[ALTER] == 1
    assert len(elman.audit()) == 2
    assert_corrected_once(elman, kafka_with_drift.witness)


async def test_a_request_that_was_lost_is_sent_again_under_the_same_intent(kafka_with_drift, elman, node):
    kafka_with_drift.proxy.drop_request(ALTER)
    daemon = Sweeper(node)
    assert {result.state for result in (await sweep(daemon)).values()} == {"failed"}
    intents = {intent.id for intent in node.audit.open_intents()}
    await sweep(daemon)
    assert {line["id"] for line in elman.audit()} == intents
    assert_corrected_once(elman, kafka_with_drift.witness)


async def test_a_change_that_lands_after_its_timeout_is_elmans_own(kafka_with_drift, elman, node):
    witness, let_go = kafka_with_drift.witness, threading.Event()
    kafka_with_drift.proxy.delay(ALTER, let_go)
    daemon = Sweeper(node)
    await sweep(daemon)
    assert (elman.audit(), len(node.audit.open_intents())) == ([], 2)
    let_go.set()
    await eventually(lambda: set(witness.retentions(TOPICS).values()) == {3 * DAY})
    await sweep(daemon)
    assert len(elman.audit()) == 2
    assert_corrected_once(elman, witness)


async def test_a_stale_read_after_a_write_causes_no_second_correction(kafka_with_drift, elman, node):
    proxy, daemon = kafka_with_drift.proxy, Sweeper(node)
    for asked in (TOPICS, TOPICS[:1], TOPICS[1:]):  # the proxy replays only answers that it has seen
        await node.admin.describe_configs(asked, ["retention.ms"])
    stale = proxy.replay_stale(times=None, containing="events.acme")
    for _ in range(2):
        result = (await sweep(daemon))[TOPICS[0]]
        assert (result.state, "does not show it yet" in result.notes[0]) == ("corrected", True)
    assert elman("apply", "--json", expect=0).json["summary"]["corrected"] == 2
    stale.end()
    assert (await sweep(daemon))[TOPICS[0]].state == "ok"
    assert (proxy.requests[ALTER], len(elman.audit())) == (1, 2)
    assert_corrected_once(elman, kafka_with_drift.witness)
