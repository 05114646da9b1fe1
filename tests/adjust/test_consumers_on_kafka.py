"""`[extend]` and the cap on `segment.ms` on a real broker."""

import re
import time

import pytest
from confluent_kafka import Producer, TopicPartition

from tests.adjust.rigs import EXTEND, SECONDS, leading, old_lane, steps
from tests.rigs.brokers.proxy import Api
from tests.rigs.processes.daemon import leader_of
from tests.rigs.processes.timings import SHORT_SESSION
from tests.rigs.traffic import Reader, Writer
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR, SECOND
from tests.stories.checks import QUICK, assert_audit_whole, by_topic, lane, let_the_broker_expire

TOPIC = "received.acme.fw"


@pytest.fixture
def witness(clean_kafka, elman):
    elman.bootstrap = clean_kafka.bootstrap
    return clean_kafka.witness


@pytest.mark.slow
def test_a_consumer_that_is_down_for_twice_the_retention_reads_every_record_and_without_extend_does_not(
    witness, elman
):
    on, off = "received.on.fw", "events.off.fw"
    for topic in (on, off):
        witness.create_topic(topic, {"segment.ms": SECOND}, retention=16 * SECOND)
    daemon = leading(elman, f"{SECONDS}{EXTEND}[elman]\nlanes=received")
    leading(without := elman.another(), f"{SECONDS}[elman]\nlanes=events\ngroup=other")
    read = {on: [], off: []}
    with Writer(witness, on), Writer(witness, off):
        with Reader(witness, "on", on, read[on]), Reader(witness, "off", off, read[off]):
            wait_until(lambda: all(read.values()))
        back_at = time.monotonic() + 32
        wait_until(lambda: witness.retention(on) == 300 * SECOND)
        wait_until(lambda: daemon.metric("elman_adjusted_topics", reason="lagging_consumer") == 1)
        wait_until(lambda: time.monotonic() > back_at and witness.watermarks(off)[0] > read[off][-1] + 1)
        ends = {topic: witness.watermarks(topic)[1] for topic in read}
        with Reader(witness, "on", on, read[on]) as spared, Reader(witness, "off", off, read[off]) as hurt:
            wait_until(lambda: all(read[topic][-1] >= ends[topic] for topic in read))
            wait_until(lambda: witness.retention(on) == 16 * SECOND)
    assert (spared.missed(), hurt.missed() > 0) == (0, True)
    assert_audit_whole(elman, witness)
    assert steps(elman) == [("lagging_consumer", 300 * SECOND), ("restored", 16 * SECOND)]
    assert (elman.audit(action="lost"), elman.audit(action="observed"), steps(without)) == ([], [], [])
    assert (daemon.metric("elman_adjustments_total"), daemon.metric("elman_corrections_total")) == (2, 0)
    assert "enabled=yes in [extend] would gain time" in without.audit(action="risk")[0]["note"]


def test_plan_shows_an_extension_apply_makes_it_every_command_shows_it_and_revert_ends_it(witness, elman):
    elman.env["ELMAN_CONFIG"] = elman.config(EXTEND + "max=14d")
    old_lane(witness, TOPIC, 1, read=0.1)
    due = by_topic(elman("plan", "--json", expect=0))[TOPIC]
    assert (due["state"], due["reason"], due["targetMs"]) == ("drift", "lagging_consumer", 14 * DAY)
    assert (due["adjustment"]["baselineMs"], due["adjustment"]["sinceMs"]) == (3 * DAY, None)
    assert f"is due. To gain time now: elman apply {TOPIC}" in elman("risks", expect=3).stdout
    dry = elman.start("--dry-run", interval=QUICK).wait_log(f"Dry run: would adjust {TOPIC}: 3d -> 14d")
    assert (dry.stop(), witness.retention(TOPIC), witness.topics()) == (0, 3 * DAY, [TOPIC])

    elman("apply", expect=0)
    assert witness.retention(TOPIC) == 14 * DAY
    assert re.search(
        rf"ok +{TOPIC} +14d +extended from 3d: reader fell behind", elman("plan", "--check", expect=0).stdout
    )
    explained = elman("explain", TOPIC, expect=0).stdout
    assert re.search(
        r"baseline +3d\n +cause +reader fell behind\n +ends +when no consumer group is more than 15m",
        explained,
    )
    assert re.search(r"Last good +3d", explained)
    status = elman("status", expect=0).stdout
    assert re.search(rf"{TOPIC} +extended to 14d +3d .* reader fell behind +not before a node leads", status)
    assert "retention.ms: 3d" in elman("topic", "export", expect=0).stdout

    (line,) = elman.audit(action="adjust")
    assert "--accept-loss goes ahead" in elman("audit", "revert", line["id"], expect=1).stderr
    assert witness.retention(TOPIC) == 14 * DAY
    elman("audit", "revert", line["id"], "--accept-loss", expect=0)
    assert by_topic(elman("apply", "--json", expect=0))[TOPIC]["adjustment"] is None
    assert (witness.retention(TOPIC), elman("status", "--json").json["adjustments"]) == (3 * DAY, [])


def test_a_compacted_or_held_extension_is_not_said_to_end_when_its_group_has_caught_up(witness, elman):
    compacted, held = (old_lane(witness, f"received.acme.{name}", 1, read=0) for name in ("a", "b"))
    elman.env["ELMAN_CONFIG"] = elman.config(EXTEND)
    elman("apply", expect=0)
    witness.set_config(compacted, {"cleanup.policy": "compact"})
    for topic in (compacted, held):
        witness.commit("reader", topic, {0: 100})
    leading(elman, EXTEND + "[kafka]\nretention.ms_optimal=1d\nretention.ms_max=2d")
    wait_until(lambda: elman.audit(action="hold"))
    planned = [item["adjustment"]["ends"] for item in by_topic(elman("plan", "--json")).values()]
    assert set(planned) == {"not while its cleanup.policy lacks delete", "when someone accepts its held cut"}
    wait_until(lambda: {one["ends"] for one in elman("status", "--json").json["adjustments"]} == set(planned))
    assert [witness.retention(topic) for topic in (compacted, held)] == [7 * DAY, 7 * DAY]


def test_a_group_that_still_reads_another_topic_is_waited_for_unless_it_left_long_ago(witness, elman):
    just_left, long_gone = (old_lane(witness, f"received.acme.{name}", 1, read=0) for name in ("a", "b"))
    witness.admin.delete_records([TopicPartition(long_gone, 0, 2)])[TopicPartition(long_gone, 0)].result()
    with Reader(witness, "reader", lane(witness, "received.acme.other", 3 * DAY, [0])) as member:
        wait_until(lambda: member.offsets)
        elman("apply", "-c", elman.config(EXTEND), expect=0)
    assert [witness.retention(topic) for topic in (just_left, long_gone)] == [7 * DAY, 3 * DAY]


def test_a_leader_that_dies_right_after_a_restore_is_not_taken_for_an_admin(clean_kafka, witness, elman):
    other = elman.another()
    old_lane(witness, TOPIC, 1, read=0)
    elman.bootstrap = clean_kafka.proxy.bootstrap
    first = leading(elman, EXTEND)
    wait_until(lambda: steps(elman))
    clean_kafka.proxy.drop_reply(Api.INCREMENTAL_ALTER_CONFIGS, close=False)
    witness.commit("reader", TOPIC, {0: 100})
    wait_until(lambda: witness.retention(TOPIC) == 3 * DAY)
    first.kill()
    witness.commit("reader", TOPIC, {0: 0})
    other("apply", "-c", other.config(EXTEND), expect=0)
    assert (witness.retention(TOPIC), other.audit(action="observed")) == (7 * DAY, [])


def test_plan_warns_that_records_without_timestamps_get_no_extension(witness, elman):
    witness.create_topic(TOPIC, retention=3 * DAY)
    producer = Producer(witness.settings)
    producer.produce(TOPIC, "undated", timestamp=-1)
    assert producer.flush(30) == 0
    witness.commit("reader", TOPIC, {0: 0})
    warning = f"[extend] may miss a consumer that is behind: {TOPIC} could not be measured or dated"
    assert warning in elman("plan", "-c", elman.config(EXTEND), expect=0).stderr


def test_a_topic_is_extended_for_the_broker_with_the_shortest_default(clean_kafka3, elman):
    witness, elman.bootstrap = clean_kafka3.witness, clean_kafka3.bootstrap
    witness.set_default_retention(2, 3 * DAY)
    witness.create_topic(TOPIC, {"segment.ms": HOUR}, assignment=[[2, 1]])
    witness.produce(TOPIC, ages=[70 * HOUR, 0])
    witness.commit("reader", TOPIC, {0: 0})
    elman("apply", "-c", elman.config("[kafka]\nretention.ms_optimal=1d\n" + EXTEND), expect=0)
    wait_until(lambda: witness.overrides(TOPIC).get("retention.ms") == str(7 * DAY))


@pytest.mark.slow
def test_a_partition_with_no_leader_does_not_keep_the_others_from_being_extended(clean_kafka3, elman):
    witness, elman.bootstrap = clean_kafka3.witness, f"{clean_kafka3.address(1)},{clean_kafka3.address(2)}"
    behind, read = (
        old_lane(witness, f"received.acme.{name}", 1, read=share, assignment=[[1], [3]])
        for name, share in (("behind", 0), ("read", 1))
    )
    clean_kafka3.kill(3)
    clean_kafka3.wait_without(3)
    daemon = elman.start("-c", elman.config(EXTEND), interval=QUICK)
    wait_until(lambda: witness.retention(behind) == 7 * DAY)
    daemon.wait_log("[extend] may miss a consumer that is behind").wait_sweeps(14)
    assert steps(elman) == [("lagging_consumer", 7 * DAY)]
    assert witness.retention(read) == 3 * DAY


def test_a_topic_that_inherited_its_baseline_inherits_again_unless_the_default_has_moved(witness, elman):
    elman.env["ELMAN_CONFIG"] = elman.config(EXTEND + "max=14d")
    topics = [lane(witness, f"received.acme.{name}", None, [6 * DAY, 0]) for name in ("first", "second")]
    for topic in topics:
        witness.commit("reader", topic, {0: 0})
    elman("apply", expect=0)
    assert [witness.retention(topic) for topic in topics] == [14 * DAY] * 2
    witness.commit("reader", topics[0], {0: 2})
    elman("apply", expect=0)
    assert "retention.ms" not in witness.overrides(topics[0])
    witness.set_default_retention(1, 5 * DAY)
    witness.commit("reader", topics[1], {0: 2})
    elman("apply", expect=0)
    assert witness.overrides(topics[1])["retention.ms"] == str(7 * DAY)


@pytest.mark.slow
def test_a_group_that_never_returns_gets_the_ceiling_and_no_more_until_it_is_ignored(witness, elman):
    config = f"{SECONDS}ignore_groups={{}}\n{EXTEND}max=16s"
    witness.create_topic(TOPIC, {"segment.ms": SECOND}, retention=12 * SECOND)
    witness.commit("gone", TOPIC, {0: 0})
    daemon = leading(elman, config.format("none"))
    with Writer(witness, TOPIC):
        (lost, *_) = wait_until(lambda: elman.audit(action="lost"))
        assert lost["atMs"] > elman.audit(action="adjust")[0]["atMs"]
        assert (
            "[extend] stops at 16s, and a higher max in [extend]"
            in elman("risks", "-c", elman.config(config.format("none")), expect=3).stdout
        )
        witness.delete_groups("gone")
        daemon.wait_sweeps(14)
        assert steps(elman) == [("lagging_consumer", 16 * SECOND)]
        elman.config(config.format("gone"))
        wait_until(lambda: witness.retention(TOPIC) == 12 * SECOND)


def test_an_admins_edit_stands_and_an_accidental_cut_is_undone_to_the_extension(witness, elman):
    old_lane(witness, TOPIC, 1, read=0)
    daemon = leading(elman, EXTEND + "max=14d")
    wait_until(lambda: steps(elman))
    witness.set_retention(TOPIC, 23 * HOUR + 59 * 60_000, wait=False)
    wait_until(lambda: elman.audit(action="correct", outcome="applied"))
    assert witness.retention(TOPIC) == 14 * DAY
    (shown,) = elman("status", "--json", "-c", elman.config(EXTEND + "max=14d")).json["adjustments"]
    assert (shown["baselineMs"], shown["ends"]) == (3 * DAY, "when no consumer group is more than 15m behind")
    assert "by the config of" in elman("status", expect=0).stdout

    witness.set_retention(TOPIC, 5 * DAY)
    (line,) = wait_until(lambda: elman.audit(action="observed")[1:])
    assert "That ends the extension from 3d" in line["note"]
    witness.commit("reader", TOPIC, {0: 100})
    daemon.wait_sweeps(14)
    assert (witness.retention(TOPIC), len(steps(elman))) == (5 * DAY, 1)


@pytest.mark.slow
def test_a_leader_that_dies_right_after_the_write_leaves_an_adjustment_that_the_next_one_undoes(
    clean_kafka, witness, elman
):
    elman.timings |= SHORT_SESSION
    other = elman.another()
    elman.bootstrap = clean_kafka.proxy.bootstrap
    first = leading(elman, EXTEND)
    second = other.start("-c", other.config(EXTEND), interval=QUICK)
    assert leader_of([first, second]) is first
    clean_kafka.proxy.drop_reply(Api.INCREMENTAL_ALTER_CONFIGS, close=False)
    old_lane(witness, TOPIC, 1, read=0)
    wait_until(lambda: witness.retention(TOPIC) == 7 * DAY)
    first.kill()
    assert steps(elman) == []
    wait_until(lambda: second.metric("elman_adjusted_topics") == 1)
    witness.commit("reader", TOPIC, {0: 100})
    wait_until(lambda: witness.retention(TOPIC) == 3 * DAY)
    wait_until(lambda: steps(other) == [("restored", 3 * DAY)])
    assert other.audit(action="observed") == []


@pytest.mark.slow
def test_a_released_node_that_leads_meanwhile_loses_nothing_unread_and_the_baselines_come_back(
    witness, elman, released
):
    config = EXTEND + "[rule:far]\ntopics=*.far\nextend_max=14d"
    near, far = (old_lane(witness, f"received.acme.{name}", 1, read=0) for name in ("near", "far"))
    new = leading(elman, config)
    wait_until(lambda: len(steps(elman)) == 2)
    old = released.start(interval=QUICK)
    assert leader_of([new, old]) is new
    assert new.stop() == 0
    wait_until(lambda: released.audit(action="hold", hold="unread", topic=far))
    let_the_broker_expire(witness)
    assert [(witness.retention(topic), witness.watermarks(topic)[0]) for topic in (near, far)] == [
        (7 * DAY, 0),
        (14 * DAY, 0),
    ]
    assert released.audit(action="observed") == []
    assert old.stop() == 0
    new = leading(elman, config)
    wait_until(lambda: (new.metric("elman_adjusted_topics"), new.metric("elman_held_topics")) == (2, 0))
    for topic in (near, far):
        witness.commit("reader", topic, {0: 100})
    wait_until(lambda: [witness.retention(topic) for topic in (near, far)] == [3 * DAY] * 2)


def test_segment_ms_is_lowered_to_its_cap_in_a_line_of_its_own_and_plan_and_doctor_count_the_segments(
    witness, elman
):
    rules = "[rule:fine]\ntopics=*.fine\nsegment_max=1h\n[rule:free]\ntopics=*.free\nsegment_max=unlimited"
    elman.env["ELMAN_CONFIG"] = elman.config(f"[kafka]\nsegment.ms_max=6h\n{rules}")
    both = witness.create_topic("events.acme.both", retention=30 * DAY)
    fine, free = (witness.create_topic(f"events.acme.{name}", retention=3 * DAY) for name in ("fine", "free"))
    low = witness.create_topic("events.acme.low", {"segment.ms": 2 * HOUR}, retention=3 * DAY)
    assert re.search(
        rf"drift +{fine} +3d +7d -> 1h +segment_above_max", elman("plan", "--check", expect=3).stdout
    )
    most = elman("plan", "--json").json["mostSegments"]
    assert 13 + 73 + 2 + 37 <= most["segments"] <= 140  # Kafka's own topics add a few.
    elman("apply", expect=0)
    caps = [witness.overrides(topic).get("segment.ms") for topic in (both, fine, free, low)]
    assert caps == [str(6 * HOUR), str(HOUR), None, str(2 * HOUR)]
    assert [line["reason"] for line in elman.audit(topic=both)] == ["above_max", "segment_above_max"]
    elman("plan", "--check", expect=0)
    assert re.search(r"ok +segments +With the caps", elman("doctor", expect=0).stdout)
    tiny = {"ELMAN_KAFKA__SEGMENT_MS_MAX": "10s"}
    assert re.search(r"warning +segments .* about 51,9\d\d segments", elman("doctor", env=tiny).stdout)
    assert "over 30,000 a broker can run out" in elman("plan", env=tiny, expect=0).stderr


def test_doctor_checks_settle_against_the_brokers_own_delays(witness, elman):
    witness.create_topic(TOPIC, {"file.delete.delay.ms": 4 * SECOND}, retention=3 * DAY)
    short = elman("doctor", "-c", elman.config("[shrink]\nenabled=yes\nsettle=5s"), expect=0).stdout
    assert (
        "settle (5s) does not cover log.retention.check.interval.ms (1s) and file.delete.delay.ms (4s)"
        in short
    )
    assert (
        "settle (6s) covers the brokers'"
        in elman("doctor", "-c", elman.config("[shrink]\nenabled=yes\nsettle=6s")).stdout
    )
