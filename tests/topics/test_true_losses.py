"""Losses that one broker's description of a topic does not show."""

import time

import pytest

from tests.rigs.brokers.java import extra_jar
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import by_topic, lane


def test_a_topic_inherits_from_the_brokers_that_hold_it(clean_kafka3, elman):
    witness, elman.bootstrap = clean_kafka3.witness, clean_kafka3.bootstrap
    for broker, retention in {1: HOUR, 2: -1, 3: 5 * DAY}.items():
        witness.set_default_retention(broker, retention)
    short = witness.create_topic("events.acme.short", assignment=[[1]])
    endless = lane(witness, "events.acme.endless", None, [20 * DAY, 0], assignment=[[2]])
    fine = lane(witness, "events.acme.fine", None, [4 * DAY, 0], assignment=[[3]])
    mixed = witness.create_topic("events.acme.mixed", partitions=2, assignment=[[2], [1]])
    witness.produce(mixed, ages=[20 * DAY, 0])
    own = lane(witness, "plain", 5 * DAY, [DAY, 0], assignment=[[1]])

    for broker in clean_kafka3.ids:
        items = by_topic(elman("plan", "--json", "-b", clean_kafka3.address(broker)))
        assert {
            topic: (item["currentMs"], item["hold"] or item["reason"]) for topic, item in items.items()
        } == {
            short: (HOUR, "below_min"),
            endless: (-1, "unconfirmed"),
            fine: (5 * DAY, None),
            mixed: (-1, "unconfirmed"),
        }
    assert "keep from 1h to unlimited" in " ".join(items[mixed]["notes"])
    said = "defaults for retention.ms differ: 1h on broker 1; unlimited on broker 2; 5d on broker 3"
    assert said in elman("doctor").stdout

    pin = elman("topic", "config", "set", endless, "--config", "retention.ms=7d", expect=2)
    assert "would expire about 1 record" in pin.stderr
    assert (
        "would expire about 1 record"
        in elman("topic", "config", "reset", own, "retention.ms", expect=2).stderr
    )
    elman("apply", expect=3)
    assert [witness.overrides(topic).get("retention.ms") for topic in (short, endless, fine, mixed)] == [
        str(3 * DAY),
        None,
        None,
        None,
    ]


@pytest.fixture
def tiered_kafka(private_kafka, tmp_path):
    store = extra_jar("kafka-storage", "4.4.0", "test-fixtures")
    manager = "org.apache.kafka.server.log.remote.storage.LocalTieredStorage"
    metadata = "rlmm.config.remote.log.metadata.topic"
    (tmp_path / "remote").mkdir()
    properties = {
        "remote.log.storage.system.enable": "true",
        "remote.log.storage.manager.class.name": manager,
        "remote.log.storage.manager.class.path": f"{store.parent}/*",
        "rsm.config.dir": tmp_path / "remote",
        "remote.log.metadata.manager.listener.name": "PLAINTEXT",
        "remote.log.manager.task.interval.ms": 200,
        **{f"{metadata}.{key}": 1 for key in ("replication.factor", "num.partitions", "min.isr")},
    }
    return private_kafka(properties, version="4.4.0")


def test_remote_records_count_towards_a_loss_and_a_risk_but_take_no_disk(tiered_kafka, elman):
    witness, elman.bootstrap, topic = tiered_kafka.witness, tiered_kafka.bootstrap, "events.acme.fw"
    tiering = {"remote.storage.enable": "true", "local.retention.ms": HOUR, "segment.ms": HOUR}
    witness.create_topic(topic, tiering, retention=30 * DAY)
    ages = [days * DAY for days in range(19, 9, -1)] + [0]
    witness.produce(topic, ["x" * 10_000] * 11, ages=ages)
    folder = tiered_kafka.folder / "1" / "data" / f"{topic}-0"
    wait_until(lambda: [path.stem for path in folder.glob("*.log")] == [f"{10:020}"], 90)

    impact = by_topic(elman("plan", "--json"))[topic]["impact"]
    assert impact["records"] == 10
    assert 100_000 <= impact["bytes"] <= 102_000
    assert (impact["freedMinBytes"], impact["freedMaxBytes"]) == (0, 0)
    refused = elman("topic", "config", "set", topic, "--config", "retention.bytes=20000", expect=2)
    assert "retention.bytes would expire up to 10 records" in refused.stderr
    assert "retention.bytes" not in witness.overrides(topic)
    assert witness.watermarks(topic) == (0, 11)

    witness.commit("siem", topic, {0: 3})
    (lag,) = elman("lag", "--json", expect=0).json["items"]
    assert (lag["unread"], round((time.time() * 1000 - lag["oldestUnreadAtMs"]) / DAY)) == (8, 16)
    (risk,) = elman("risks", "--json", expect=0).json["items"]
    assert (risk["risk"], risk["records"]) == ("overdue", 10)
    usage = by_topic(elman("usage", "--by", "topic", "--json", expect=0))[topic]
    on_disk = sum(path.stat().st_size for path in folder.glob("*.log"))
    assert (usage["bytes"], usage["bytesPerDay"]) == (on_disk, 24 * on_disk)


def test_a_revert_to_a_default_that_has_fallen_since_is_measured(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    topic = lane(witness, "events.acme.fw", None, [2 * DAY, 0])
    change = elman("topic", "config", "set", topic, "--config", "retention.ms=5d", "--json", expect=0)
    audit_id = change.json["items"][0]["auditId"]
    witness.set_default_retention(1, HOUR)

    assert "would expire about 1 record" in elman("audit", "revert", audit_id, expect=1).stderr
    assert (witness.retention(topic), elman.audit(action="exempt_add")) == (5 * DAY, [])
    elman("audit", "revert", audit_id, "--accept-loss", expect=0)
    wait_until(lambda: witness.watermarks(topic) == (1, 2))
