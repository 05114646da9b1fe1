"""Watching on a real broker, where records really expire."""

import threading
import time

from confluent_kafka import Consumer, Producer, TopicPartition

import elman as library
from elman.cluster.kafka import KafkaAdmin
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR, MINUTE
from tests.stories.checks import QUICK, assert_audit_whole, complaints, lane

FUTURE = {"message.timestamp.after.max.ms": 365 * DAY}


def risks_of(result):
    return {(item["risk"], item["topic"]): item for item in result.json["items"]}


def lines(elman):
    return [(line["action"], line["reason"]) for line in elman.audit() if line.get("group")]


def test_a_consumer_that_is_down_is_warned_of_then_its_loss_is_counted_and_then_it_is_over(
    clean_kafka, elman
):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    topic = lane(witness, "received.acme.fw", 3 * DAY, [68 * HOUR, 64 * HOUR, 60 * HOUR, 50 * HOUR, HOUR, 0])
    witness.commit("parsec", topic, {0: 1})
    due_at_ms = witness.consume(topic)[1].timestamp()[1] + 3 * DAY

    (risk,) = elman("risks", "--json", expect=3).json["items"]
    fixed = ("risk", "level", "topic", "group", "broker", "records", "dueAtMs")
    assert [risk[key] for key in fixed] == ["unread_expiring", "warning", topic, "parsec", None, 5, due_at_ms]
    assert witness.topics() == [topic]
    headline = f"parsec has 5 unread in {topic}; the first expires in 7h5"
    daemon = elman.start(interval=QUICK)
    wait_until(lambda: headline in elman("status").stdout)
    assert headline in elman("explain", topic, expect=0).stdout
    assert headline in (doctor := elman("doctor", expect=0).stdout)
    assert doctor.endswith("1 warning.\n")
    assert 7 * 3600 < daemon.metric("elman_unread_expiry_seconds", topic=topic, group="parsec") <= 8 * 3600
    assert daemon.get("/admin/risks").json["items"][0]["dueAtMs"] == due_at_ms

    witness.set_retention(topic, 2 * DAY)
    wait_until(lambda: witness.watermarks(topic) == (4, 6))
    wait_until(lambda: daemon.metric("elman_unread_records_lost_total") == 3 and len(lines(elman)) == 4)
    (lag,) = elman("lag", "--json", expect=0).json["items"]
    assert (lag["unread"], lag["lost"], lag["partitions"][0]["commit"]) == (2, 3, "before_start")
    assert "commit before the log's start" in elman("topic", "describe", topic, expect=0).stdout
    assert (daemon.stop(), daemon.log.count(headline)) == (0, 1)

    successor = elman.another()
    second = successor.start(interval=QUICK)
    wait_until(lambda: second.metric("elman_risk_warnings", risk="unread_lost") == 1)
    witness.commit("parsec", topic, {0: 6})
    wait_until(lambda: lines(successor))
    assert (lines(successor), second.metric("elman_unread_records_lost_total")) == (
        [("risk_end", "unread_lost")],
        0,
    )
    assert sorted(lines(elman)) == [
        ("lost", "unread_lost"),
        ("risk", "unread_expiring"),
        ("risk", "unread_lost"),
        ("risk_end", "unread_expiring"),
    ]
    assert elman("risks", expect=0).stdout == "No risk.\n"
    assert witness.overrides(topic) == {"retention.ms": str(2 * DAY), "segment.ms": str(HOUR)}
    assert_audit_whole(successor, witness)


def test_lag_labels_each_commit_and_counts_no_marker_and_no_group_that_has_left(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    parts = witness.create_topic("events.acme.parts", retention=3 * DAY, partitions=4)
    for partition in range(4):
        witness.produce(parts, ages=[HOUR] * 5, partition=partition)
    witness.admin.delete_records([TopicPartition(parts, 1, 3)])[TopicPartition(parts, 1)].result()
    witness.commit("siem", parts, {0: 4, 1: 1, 2: 99})
    marked = witness.create_topic("events.acme.marked", retention=3 * DAY)
    witness.produce(marked, ["x"], transaction="commit")
    witness.commit("siem", marked, {0: 1})
    keys = witness.create_topic("events.acme.keys", {"cleanup.policy": "compact,delete"}, retention=3 * DAY)
    witness.produce(keys, ages=[0, 0], keys=["k", "k"])
    witness.commit("siem", keys, {0: 0})
    left = lane(witness, "events.acme.left", 3 * DAY, [71 * HOUR])
    witness.commit("moved", left, {0: 0})
    witness.live_consumer("moved", witness.create_topic("elsewhere"))

    items = {item["topic"]: item for item in elman("lag", "--json", expect=0).json["items"]}
    assert list(items) == [parts, keys, marked, left]
    assert [
        (at["committed"], at["commit"], at["unread"], at["lost"]) for at in items[parts]["partitions"]
    ] == [
        (4, "in_log", 1, 0),
        (1, "before_start", 2, 2),
        (99, "past_end", 5, 0),
        (None, "missing", 5, 0),
    ]
    assert (witness.watermarks(marked), items[marked]["unread"], items[left]["left"]) == ((0, 2), 0, True)
    table = elman("lag", parts, marked, keys, expect=0).stdout
    for words in (
        "no commit in partition 3",
        "commit past the log's end",
        "at a transaction marker",
        "up to 2",
    ):
        assert words in table
    assert list(risks_of(elman("risks", "--json", expect=3))) == [("unread_lost", parts)]
    assert "events.acme.parts" in elman("lag", "events.acme.part", expect=1).stderr

    daemon = elman.start(interval=QUICK)
    wait_until(lambda: elman.audit(action="lost") and daemon.metric("elman_last_watch_timestamp_seconds"))
    witness.admin.delete_records([TopicPartition(marked, 0, 2)])[TopicPartition(marked, 0)].result()
    (expired,) = elman("lag", marked, "--json", expect=0).json["items"]
    assert (witness.watermarks(marked), expired["lost"]) == ((2, 2), 0)


def test_overdue_catches_kafkas_defaults_and_a_future_stamp_even_once_it_is_deleted(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    defaults = witness.create_topic("events.acme.defaults", retention=7 * DAY)
    witness.produce(defaults, ages=[13 * DAY, 6 * DAY + 12 * HOUR, 0])
    config = {"segment.ms": 300 * DAY} | (FUTURE if clean_kafka.release >= (3, 6) else {})
    middle, deleted = witness.create_topics(
        ["events.acme.middle", "events.acme.deleted"], config, retention=DAY
    )
    for topic in (middle, deleted):
        witness.produce(topic, ages=[2 * HOUR, -90 * DAY, 20 * HOUR])
    witness.set_config(deleted, {"segment.ms": MINUTE})
    witness.produce(deleted, ages=[MINUTE, 0])
    witness.admin.delete_records([TopicPartition(deleted, 0, 2)])[TopicPartition(deleted, 0)].result()
    witness.commit("siem", deleted, {0: 4})
    limited = witness.create_topic(
        "events.acme.limited", {"retention.bytes": 25_000, "segment.ms": MINUTE}, retention=3 * DAY
    )
    witness.produce(limited, ["x" * 10_000] * 6, ages=[hours * HOUR for hours in range(6, 0, -1)])
    wait_until(lambda: witness.watermarks(limited) == (3, 6))

    result = elman("risks", "--json", expect=3)
    risks = risks_of(result)
    assert list(risks) == [
        ("size_limit", limited),
        *(("overdue", topic) for topic in (defaults, deleted, middle)),
    ]
    assert len(witness.consume(defaults)) == 3
    assert (
        "keeps 1 record beyond the maximum of 7d, the oldest 13d old" in risks["overdue", defaults]["message"]
    )
    assert "segment.ms is 7d" in risks["overdue", defaults]["message"]
    for topic in (middle, deleted):
        assert "offset 1 of partition 0 is stamped 89d23h in the future" in risks["overdue", topic]["message"]
    assert [deleted in warning for warning in result.json["warnings"]] == [True]


def test_a_healthy_busy_cluster_has_no_warning(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    config = {"segment.ms": HOUR}
    topics = witness.create_topics(
        ["received.acme.fw", "events.acme.fw"], config, retention=DAY, partitions=2
    )
    for topic in topics:
        witness.produce(topic, ages=[hours * HOUR + MINUTE for hours in range(30, 0, -2)])
        witness.commit("siem", topic, {0: 15, 1: 0})
    stop = threading.Event()

    def work():
        producer = Producer(witness.settings | {"transactional.id": "busy"})
        consumer = Consumer(witness.settings | {"group.id": "siem", "auto.commit.interval.ms": 300})
        producer.init_transactions(60)
        consumer.subscribe(topics)
        while not stop.is_set():
            producer.begin_transaction()
            for number in range(20):
                producer.produce(topics[number % 2], "x" * 100, partition=number // 10)
            producer.commit_transaction(60)
            consumer.consume(100, 0.1)
        consumer.close()

    (worker := threading.Thread(target=work)).start()
    try:
        daemon, looks = elman.start(interval="100ms"), set()
        wait_until(lambda: witness.committed("siem")[topics[0]][1] > 0)
        wait_until(lambda: looks.add(daemon.metric("elman_last_watch_timestamp_seconds")) or len(looks) > 3)
        assert elman("risks", expect=0).stdout == "No risk.\n"
    finally:
        stop.set()
        worker.join()
    assert witness.watermarks(topics[0])[0] > 0
    assert (daemon.metric("elman_risks"), daemon.metric("elman_blind_spots")) == (0, 0)
    assert (elman.audit(), complaints(daemon)) == ([], [])


async def test_requests_do_not_grow_with_the_topics(clean_kafka, tmp_path):
    witness = clean_kafka.witness
    topics = witness.create_topics([f"events.acme.s{number}" for number in range(60)], retention=3 * DAY)
    producer, now = Producer(witness.settings), int(time.time() * 1000)
    for topic in topics:
        for age in (70 * HOUR, 69 * HOUR, 0):
            producer.produce(topic, "x", timestamp=now - age)
    assert producer.flush(60) == 0
    consumer = Consumer(witness.settings | {"group.id": "siem"})
    witness.commit("siem", topics[0], {0: 1})
    consumer.commit(offsets=[TopicPartition(topic, 0, 1) for topic in topics], asynchronous=False)
    consumer.close()

    async with KafkaAdmin(clean_kafka.bootstrap) as admin:
        report = await library.risks(admin, state_dir=tmp_path)
    assert {risk.topic: risk.due_at_ms for risk in report.items if risk.topic} == dict.fromkeys(
        topics, now + 3 * HOUR
    )
    assert admin.requests.total() < len(topics), admin.requests


def test_a_plan_says_what_its_lengthenings_will_add(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    topic = witness.create_topic("events.acme.fw", retention=2 * HOUR)
    witness.produce(topic, ["x" * 10_000] * 6, ages=[minutes * MINUTE for minutes in range(55, 0, -10)])
    size = sum(
        path.stat().st_size for path in (clean_kafka.folder / "1" / "data" / f"{topic}-0").glob("*.log")
    )

    assert elman("plan", "--json", expect=0).json["addsBytes"] == 71 * size
    assert "Lengthening 1 topic will add about 4.1 MiB over all replicas" in elman("plan", expect=0).stdout
