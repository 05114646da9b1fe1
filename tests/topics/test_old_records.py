"""`topic records delete --older-than`. Above all, it never deletes a record that is younger than that."""

import sys
import time

import pytest
from confluent_kafka import Producer, TopicPartition

from elman.cluster.errors import KafkaError
from elman.cluster.model import NewTopic, Record
from elman.topics.change import old_records
from elman.topics.change.old_records import delete_old_records, preview_old_records
from elman.topics.errors import NeedsConsent, NotAsShown
from tests.rigs.brokers.proxy import Api
from tests.rigs.topic_witness import results
from tests.rigs.witness import DAY, HOUR, MINUTE
from tests.stories.checks import by_topic, lane
from tests.topics.rigs import audited, inline

DELETE = ("topic", "records", "delete")
WEEK = 7 * DAY


async def purge(workspace, *topics, age=WEEK):
    shown = await preview_old_records(workspace, topics, age)
    return (await delete_old_records(workspace, shown, accept_loss=True)).items


def delete_before(witness, topic, offset):
    results(witness.admin.delete_records([TopicPartition(topic, 0, offset)]))


def produce_undated(witness, topic):
    producer = Producer(witness.settings)
    producer.produce(topic, "undated", partition=0, timestamp=-1)
    assert producer.flush(30) == 0


async def fill(admin, topic, ages):
    await admin.create_topics([NewTopic(topic)])
    now = int(time.time() * 1000)
    await admin.append_records(topic, 0, [Record(None, b"x", now - age) for age in ages])


def test_one_question_covers_all_topics_and_a_bad_one_stops_no_other(kafka, elman, tenant):
    witness, elman.bootstrap = kafka.witness, kafka.bootstrap
    mixed = lane(witness, f"events.{tenant}.a", -1, [9 * DAY, 8 * DAY, DAY, 9 * DAY], partitions=2)
    idle = lane(witness, f"events.{tenant}.b", -1, [30 * DAY, 20 * DAY, 10 * DAY])
    compacted = witness.create_topic(f"events.{tenant}.c", {"cleanup.policy": "compact"})
    witness.commit(tenant, mixed, {0: 1})
    command = (*DELETE, f"events.{tenant}.*", "_elman.*", "__*", "--older-than", "7d")

    dry = inline(elman, *command, "--dry-run", "--json", expect=1)
    assert {topic: item["records"] for topic, item in by_topic(dry).items()} == {
        mixed: 2,
        idle: 3,
        compacted: 0,
    }
    assert (dry.json["dryRun"], dry.json["unmatched"]) == (True, ["_elman.*", "__*"])
    assert "add --yes" in inline(elman, *command, expect=2).stderr
    refused = inline(elman, *command, answer="n", expect=1).stderr
    assert f"not yet read by {tenant}" in refused
    assert "Old means older than 7d, so stamped before 20" in refused
    assert "In all about 5 records of 2 topics may be lost" in refused
    assert [witness.watermarks(topic) for topic in (mixed, idle)] == [(0, 4), (0, 3)]

    done = inline(elman, *command, answer="y", expect=1)
    assert done.stderr.count("[y/N]") == 1
    assert f"{compacted} is compacted" in done.stderr
    assert "Deleted 5 records older than 7d" in done.stdout
    assert [witness.watermarks(topic) for topic in (mixed, idle)] == [(2, 4), (3, 3)]
    lines = elman.audit(action="records_delete", outcome="applied")
    assert [(line["topic"], line["after"], line["note"][:13]) for line in lines] == [
        (mixed, {"partition.0.earliest": "2"}, "Older than 7d"),
        (idle, {"partition.0.earliest": "3"}, "Older than 7d"),
    ]


def test_an_age_below_the_minimum_is_warned_of_and_a_new_group_is_asked_about(
    kafka, elman, tenant, monkeypatch
):
    witness, elman.bootstrap, questions = kafka.witness, kafka.bootstrap, []
    topic = lane(witness, f"events.{tenant}.a", -1, [3 * HOUR, 0])

    def confirm(question, abort):
        questions.append(sys.stderr.getvalue())
        witness.commit(tenant, topic, {0: 0})
        return True

    monkeypatch.setattr("elman.cli.topic.operation.confirm", confirm)
    done = inline(elman, *DELETE, topic, "--older-than", "1h", answer="y")

    assert "1h is below the minimum of rule default (1d)" in questions[0]
    assert done.stderr.count("below the minimum") == 1
    assert [f"not yet read by {tenant}" in shown for shown in questions] == [False, True]
    assert witness.watermarks(topic) == (1, 2)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("a --older-than 7", "needs a unit"),
        ("a --older-than 0s", "above zero"),
        ("a --older-than 7d --partition 0 --before-offset 1", "does not go with"),
        ("a b --partition 0 --before-offset 1", "for one topic"),
        ("a", "give --older-than"),
    ],
)
def test_bad_usage_is_refused(elman, arguments, said):
    assert said in inline(elman, *DELETE, *arguments.split(), expect=2).stderr


async def test_young_records_stay_behind_segments_that_wait_to_be_removed(live, kafka, tenant):
    """The broker removes those within a second, so this tries until it has met them."""
    for attempt in range(10):
        topic = lane(kafka.witness, f"{tenant}-{attempt}", -1, [9 * DAY, 3 * DAY, HOUR, 0])
        delete_before(kafka.witness, topic, 2)
        (item,) = await purge(live, topic)
        assert kafka.witness.watermarks(topic) == (2, 4)
        if error := item.items[0].error:
            assert "has yet to remove the segments of an earlier deletion" in str(error)
            return
    pytest.fail("the broker removed the segments too soon each time")


async def test_young_records_stay_behind_a_future_stamp_and_after_its_deletion(live, kafka, tenant):
    witness = kafka.witness
    topic = lane(witness, tenant, -1, [9 * DAY, -30 * MINUTE, 9 * DAY, 8 * DAY])

    (item,) = await purge(live, topic)
    assert "offset 1 is stamped 29m" in item.notes[0]
    assert "The 2 records behind it may be old" in item.notes[0]
    assert witness.watermarks(topic) == (1, 4)

    # The deletion leaves only old records in the first segment, where Kafka's search ends with no answer.
    hidden = witness.create_topic(f"{tenant}-b", {"segment.ms": MINUTE}, retention=-1)
    witness.produce(hidden, ages=[-MINUTE, 9 * DAY, 8 * DAY, -5 * MINUTE, 0, 9 * DAY])
    delete_before(witness, hidden, 1)
    assert await live.admin.list_offsets({hidden: int(time.time() * 1000) - WEEK}) == {hidden: {0: None}}
    (item,) = await purge(live, hidden)
    assert (item.records, witness.watermarks(hidden)) == (2, (3, 6))


async def test_young_aborted_records_stay_where_the_search_is_blind(live, kafka, tenant):
    witness = kafka.witness
    topic = witness.create_topic(f"{tenant}-a", {"segment.ms": MINUTE}, retention=-1)
    witness.produce(topic, ages=[-MINUTE, 9 * DAY])
    witness.produce(topic, ages=[-5 * MINUTE] * 3, transaction="abort")
    delete_before(witness, topic, 1)
    assert await live.admin.list_offsets({topic: int(time.time() * 1000) - WEEK}) == {topic: {0: None}}

    await purge(live, topic)
    assert witness.watermarks(topic) == (2, 6)


async def test_records_without_a_timestamp_stay(live, kafka, tenant):
    witness = kafka.witness
    only, first, last = witness.create_topics([f"{tenant}-{name}" for name in "abc"], retention=-1)
    witness.produce(last, ages=[9 * DAY])
    for topic in (only, first, last):
        produce_undated(witness, topic)
    witness.produce(first, ages=[0])

    items = await purge(live, f"{tenant}-*")

    assert [getattr(item.items[0].error, "name", None) for item in items] == ["AGE_UNKNOWN"] * 2 + [None]
    assert [witness.watermarks(topic) for topic in (only, first, last)] == [(0, 1), (0, 2), (1, 2)]


async def test_an_open_transaction_keeps_its_records(live, kafka, tenant):
    topic = lane(kafka.witness, tenant, -1, [9 * DAY])
    producer = kafka.witness.produce(topic, ages=[9 * DAY, 8 * DAY], transaction="open")
    (item,) = await purge(live, topic)
    producer.commit_transaction(30)
    assert "an open transaction keeps the records from offset 1 on" in item.notes[0]
    assert kafka.witness.watermarks(topic)[0] == 1


async def test_records_that_arrive_during_the_search_or_the_question_stay(live, kafka, tenant):
    witness = kafka.witness
    topic = lane(witness, tenant, -1, [9 * DAY, 9 * DAY, 9 * DAY])
    search, arrived = live.admin.search_by_time, []

    async def search_and_append(at):
        found = await search(at)
        if not arrived:
            arrived.append(witness.produce(topic, ages=[8 * DAY]))
        return found

    live.admin.search_by_time = search_and_append
    shown = await preview_old_records(live, [topic], WEEK)
    witness.produce(topic, ages=[8 * DAY, 0])
    await delete_old_records(live, shown, accept_loss=True)
    assert witness.watermarks(topic) == (3, 6)


async def test_the_preview_asks_about_all_topics_at_once(live, kafka, tenant):
    topics = kafka.witness.create_topics([f"{tenant}-{number}" for number in range(8)], retention=-1)
    for topic in topics:
        await live.admin.append_records(topic, 0, [Record(None, b"x", at) for at in (1000, 2000, 2000)])

    async def requests(*wanted):
        before = kafka.proxy.requests.copy()
        assert (await preview_old_records(live, wanted, WEEK)).records == 3 * len(wanted)
        return [kafka.proxy.requests[api] - before[api] for api in (Api.LIST_OFFSETS, Api.FETCH)]

    await live.connect()
    assert await requests(*topics) == await requests(topics[0])


async def test_consent_does_not_cover_a_new_group_or_a_new_topic(fake):
    admin = fake.admin
    for topic in "abc":
        await fill(admin, topic, [9 * DAY, 0])
    shown = await preview_old_records(fake, ["*"], WEEK)
    with pytest.raises(NeedsConsent):
        await delete_old_records(fake, shown)
    admin.commit_offsets("siem", "a", {0: 0})
    admin.delete_topic("b")
    await fill(admin, "b", [9 * DAY, 0])

    read, recreated, same = (await delete_old_records(fake, shown, accept_loss=True)).items

    assert isinstance(read.error, NotAsShown)
    assert "made again" in str(recreated.error)
    assert (same.records, [line["topic"] for line in audited(fake, action="records_delete")]) == (1, ["c"])


async def test_last_records_that_cannot_be_read_stay(fake, monkeypatch):
    async def denied(*_):
        raise KafkaError("TOPIC_AUTHORIZATION_FAILED", "no Read")

    await fill(fake.admin, "a", [9 * DAY] * 3)
    await fill(fake.admin, "b", [9 * DAY] * 4)
    monkeypatch.setattr(old_records, "MAX_READ", 2)
    monkeypatch.setattr(fake.admin, "read_records", denied)

    few, many = await purge(fake, "a", "b")

    assert (few.records, many.records) == (1, 1)
    assert "the last 2 records could not be read" in few.notes[0]
    assert "cannot date the last 3 records" in many.notes[0]
