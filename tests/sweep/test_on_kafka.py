"""The main job through `elman plan` and `elman apply`, on a real broker and checked by another client."""

import pytest

from tests.rigs.brokers.proxy import Api
from tests.rigs.witness import DAY, HOUR

ALTER = Api.INCREMENTAL_ALTER_CONFIGS
POLICY = """
    [elman]
    exclude=events.lab.*

    [rule:audit]
    topics=events.*.audit, billing
    min=7d
    optimal=30d
    max=90d
"""
# topic: its retention, the retention after a sweep, the state in a plan, the reason
RESET = {
    "billing": (DAY, 30 * DAY, "drift", "below_min"),
    "events.acme.at-max": (7 * DAY, 7 * DAY, "ok", None),
    "events.acme.at-min": (DAY, DAY, "ok", None),
    "events.acme.audit": (90 * DAY, 90 * DAY, "ok", None),
    "events.acme.largest": (2**63 - 1, 3 * DAY, "drift", "above_max"),
    "events.acme.new": (None, 3 * DAY, "drift", "new_topic"),
    "events.acme.unlimited": (-1, 3 * DAY, "drift", "above_max"),
    "others.acme": (7 * DAY + 1, 3 * DAY, "drift", "above_max"),
    "received.acme.short": (DAY - 1, 3 * DAY, "drift", "below_min"),
    "received.acme.zero": (0, 3 * DAY, "drift", "below_min"),
}


def test_the_whole_table_is_planned_then_applied_once_and_nothing_else_is_touched(clean_kafka, elman):
    witness, proxy = clean_kafka.witness, clean_kafka.proxy
    others = {"segment.ms": str(HOUR), "retention.bytes": "5000000000", "cleanup.policy": "compact,delete"}
    for topic, (retention, *_) in RESET.items():
        witness.create_topic(topic, others, retention=retention)
    witness.create_topic("events.acme.lookup", {"cleanup.policy": "compact"}, retention=HOUR)
    witness.create_topics(["events.lab.x", "orders"], retention=-1)
    witness.produce(witness.create_topic("events.acme.old"), ages=[5 * DAY])
    left = {topic: witness.overrides(topic) for topic in set(witness.topics()) - set(RESET)}
    arguments = ("-b", proxy.bootstrap, "-c", elman.config(POLICY), "--json")

    topics_before = witness.topics()
    plan = elman("plan", "--check", *arguments, expect=3).json
    expected = {topic: row[2:] for topic, row in RESET.items()}
    expected |= {"events.acme.lookup": ("skipped", "compacted"), "events.acme.old": ("ok", None)}
    assert [(one["topic"], (one["state"], one["reason"])) for one in plan["items"]] == sorted(
        expected.items()
    )
    assert plan["summary"] == {"ok": 4, "drift": 7, "corrected": 0, "held": 0, "skipped": 1, "failed": 0}
    assert (witness.topics(), set(witness.groups()), proxy.requests[ALTER]) == (topics_before, set(), 0)
    assert not elman.state_dir.exists()

    applied = elman("apply", *arguments, expect=0).json
    assert applied["summary"]["corrected"] == 7
    for topic, (_, retention, *_) in RESET.items():
        assert witness.overrides(topic) == others | {"retention.ms": str(retention)}
    assert {topic: witness.overrides(topic) for topic in left} == left
    lines = elman.audit()
    assert sorted(line["topic"] for line in lines) == [
        topic for topic, row in RESET.items() if row[2] == "drift"
    ]
    assert [line["reason"] for line in lines[:3]] == ["below_min"] * 3
    assert elman.audit(topic="events.acme.new")[0].items() >= {
        ("v", 1),
        ("clusterId", witness.cluster_id()),
        ("action", "correct"),
        ("inherited", True),
        ("outcome", "applied"),
    }

    elman("apply", *arguments, expect=0)
    proxy.requests.clear()
    assert elman("apply", *arguments, expect=0).json["summary"]["ok"] == 11
    assert (proxy.requests[ALTER], proxy.requests[Api.PRODUCE], elman.audit()) == (0, 0, lines)


def test_a_receivers_bounds_clamp_and_leave_new_topics(kafka, elman, tenant):
    before = {"short": HOUR, "long": -1, "new": None}
    for stream, retention in before.items():
        kafka.witness.create_topic(f"received.{tenant}.{stream}", retention=retention)
    other_lane = kafka.witness.create_topic(f"events.{tenant}.fw", retention=-1)
    config = elman.config("[kafka:sanity]\nmax.retention.ms=8d\n[elman]\nlanes=received")

    elman("-b", kafka.bootstrap, "-c", config, "apply", f"*.{tenant}.*", expect=0)

    after = [kafka.witness.overrides(f"received.{tenant}.{stream}").get("retention.ms") for stream in before]
    assert after == [str(12 * HOUR), str(8 * DAY), None]
    assert kafka.witness.retention(other_lane) == -1


def test_a_plan_counts_the_records_that_a_cut_would_expire_in_every_partition(kafka, elman, tenant):
    topic = kafka.witness.create_topic(f"events.{tenant}.fw", retention=-1, partitions=3)
    kafka.witness.produce(topic, ages=[9 * DAY, 4 * DAY, DAY, 0], partition=0)
    kafka.witness.produce(topic, ages=[5 * DAY], partition=1)

    [item] = elman("plan", topic, "--json", "-b", kafka.bootstrap, expect=0).json["items"]

    assert (item["currentMs"], item["targetMs"], item["impact"]["records"]) == (-1, 3 * DAY, 3)


@pytest.mark.parametrize(
    ("batch_s", "count", "done_before"),
    [(0, 130, [0, 50, 100]), (600, 230, [0, 50, 220])],
    ids=["slow", "quick"],
)
def test_many_corrections_go_out_in_batches_each_once_the_last_can_be_read(
    kafka, elman, tenant, batch_s, count, done_before
):
    elman.timings |= {"WRITE_BATCH_S": batch_s}
    topics = [f"events.{tenant}.{number}" for number in range(count)]
    kafka.witness.create_topics(topics, retention=-1)
    readable = []
    kafka.proxy.before(ALTER, lambda: readable.append(len(elman.audit(outcome="applied"))), times=None)
    legacy = kafka.proxy.before(33, lambda: None)

    elman("apply", f"events.{tenant}.*", "-b", kafka.proxy.bootstrap, expect=0)

    assert (readable, legacy.hits) == (done_before, 0)
    assert not any(line["note"] for line in elman.audit(action="correct"))
    assert kafka.witness.retentions(topics) == dict.fromkeys(topics, 3 * DAY)
    kafka.witness.delete_topics(*topics, wait=False)


def test_another_cluster_than_the_configured_one_is_refused(kafka, elman, tenant):
    topic = kafka.witness.create_topic(f"events.{tenant}.fw", retention=HOUR)
    config = elman.config("[elman]\ncluster_id=production")

    result = elman("apply", topic, "-b", kafka.bootstrap, "-c", config, expect=1)

    assert kafka.witness.cluster_id() in result.stderr
    assert "elman.conf:2" in result.stderr
    assert kafka.witness.retention(topic) == HOUR
