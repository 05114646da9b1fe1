"""Every kind of consumer holds a cut: Kafka's own Java clients, with elman under the least ACLs."""

import pytest

from tests.deploy.acls import grant, least_acls
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, MINUTE
from tests.stories.checks import by_topic, lane, let_the_broker_expire

PROMPT_STREAMS = {"group.streams.initial.rebalance.delay.ms": 0}


def logged_in(elman, secured):
    grant(secured, least_acls())
    elman.env["ELMAN_CONFIG"] = elman.config(secured.ini())
    return secured.witness


def old_lanes(witness, *streams):
    return [lane(witness, f"events.acme.{stream}", 5 * DAY, [4 * DAY] * 3) for stream in streams]


def raise_and_apply(elman, witness, topics):
    """Each topic's hold, and the groups behind it."""
    witness.set_retention(topics, 30 * DAY)
    items = by_topic(elman("apply", "--json", *topics))
    return {topic: (item["hold"], item["impact"]["unreadGroups"]) for topic, item in items.items()}


def test_each_kind_of_group_holds_its_own_topic_and_no_other(private_kafka, elman, java):
    secured = private_kafka(PROMPT_STREAMS, secured=True, version="4.4.0")
    witness, bootstrap = logged_in(elman, secured), secured.bootstrap
    topics = veiled, queued, done, streamed, free = old_lanes(
        witness, "veiled", "queued", "done", "streamed", "free"
    )
    private = witness.create_topic("billing")
    elman("apply", expect=0)

    witness.commit("siem", veiled, {0: 1})
    witness.share_from_the_start("queue")
    witness.share_from_the_start("drained")
    java.wait_ready(
        java.start(
            "blocked", bootstrap, "siem", [veiled, private], {"group.protocol": "consumer"}, wait=False
        ),
        java.start("share-blocked", bootstrap, "queue", [queued], wait=False),
        java.start("share-done", bootstrap, "drained", [done], wait=False),
        java.start("streams", bootstrap, "enricher", [streamed], wait=False),
    )

    assert raise_and_apply(elman, witness, list(topics)) == {
        veiled: ("unread", ["siem"]),
        queued: ("unread", ["queue"]),
        streamed: ("unread", ["enricher"]),
        done: (None, []),
        free: (None, []),
    }
    wait_until(lambda: witness.watermarks(free) == (3, 3))
    let_the_broker_expire(witness)
    assert [witness.watermarks(topic) for topic in (veiled, queued, streamed)] == [(0, 3)] * 3

    (warning,) = elman("plan", "--json").json["warnings"]
    assert "sees only the commits of siem" in warning
    doctor = elman("doctor", expect=0).stdout
    assert "sees only the commits of siem" in doctor
    assert "every consumer group" not in doctor


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_blocked_consumer_that_never_committed_still_holds_once_it_is_evicted(
    clean_secured, elman, java, protocol
):
    if protocol == "consumer" and clean_secured.release < (4,):
        pytest.skip("the consumer protocol needs Kafka 4")
    witness = logged_in(elman, clean_secured)
    (topic,) = old_lanes(witness, "fw")
    daemon = elman.start(interval="200ms").wait_ready().wait_sweeps(2)
    settings = {"group.protocol": protocol, "max.poll.interval.ms": 6000}
    java.start("blocked", clean_secured.bootstrap, "siem", [topic], settings)
    wait_until(lambda: witness.group_state("siem") in ("EMPTY", "DEAD"), 60)
    daemon.stop()

    assert raise_and_apply(elman, witness, [topic]) == {topic: ("unread", ["siem"])}
    assert witness.retention(topic) == 30 * DAY


def test_on_kafka_3_a_fresh_process_holds_for_a_group_that_is_rebalancing(private_kafka, elman, java):
    secured = private_kafka(secured=True, version="3.9.1")
    witness = logged_in(elman, secured)
    (topic,) = old_lanes(witness, "fw")
    elman("apply", expect=0)
    java.start("blocked", secured.bootstrap, "siem", [topic])
    java.start("blocked", secured.bootstrap, "siem", [topic], wait=False)  # It waits for the first to rejoin.
    wait_until(lambda: witness.group_state("siem") == "PREPARING_REBALANCING", 60)

    assert raise_and_apply(elman, witness, [topic]) == {topic: ("unread", ["siem"])}
    assert witness.retention(topic) == 30 * DAY


def test_a_record_stamped_in_the_future_does_not_hide_the_old_ones_behind_it(clean_secured, elman):
    witness = logged_in(elman, clean_secured)
    topic = lane(witness, "events.acme.fw", 5 * DAY, [-30 * MINUTE, 4 * DAY, 4 * DAY])
    witness.commit("siem", topic, {0: 1})
    elman("apply", expect=0)

    assert raise_and_apply(elman, witness, [topic]) == {topic: ("unread", ["siem"])}
    assert "behind one stamped in the future" in elman("explain", topic).stdout
    witness.commit("siem", topic, {0: 3})
    assert by_topic(elman("apply", "--json", expect=0))[topic]["state"] == "corrected"


def test_a_group_under_a_deny_acl_holds_no_cut_and_is_named(clean_secured, elman):
    witness = logged_in(elman, clean_secured)
    (topic,) = old_lanes(witness, "fw")
    witness.commit("payroll", topic, {0: 1})
    elman("apply", expect=0)
    clean_secured.grant("elman", "group", "payroll", "describe", deny=True)

    assert "partly blind to payroll" in elman("doctor", expect=0).stdout
    cut = elman("topic", "config", "set", topic, "--config", "retention.ms=1d", "--dry-run", expect=0)
    assert "hidden from elman, such as payroll" in cut.stderr
    witness.set_retention(topic, 30 * DAY)
    assert "partly blind to payroll" in elman("apply", expect=0).stderr
    assert witness.retention(topic) == 3 * DAY


def test_a_member_that_never_committed_still_holds_when_it_leaves_a_group_that_lives_on(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    topic, other = old_lanes(witness, "fw", "other")
    witness.commit("siem", other, {0: 3})
    member = witness.live_consumer("siem", topic)
    elman("apply", expect=0)
    member.stop()
    witness.live_consumer("siem", other)

    assert raise_and_apply(elman, witness, [topic]) == {topic: ("unread", ["siem"])}
    assert "left the topic before it ever committed" in elman("explain", topic).stdout


def test_a_reader_of_a_topic_that_was_made_again_is_remembered_at_first_sight(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    (topic,) = old_lanes(witness, "fw")
    lane(witness, "events.acme.inherits", None, [4 * DAY, 0])
    elman("apply", expect=0)
    witness.delete_topics(topic)
    old_lanes(witness, "fw")
    witness.commit("siem", topic, {0: 0})
    elman("apply", expect=0)
    witness.delete_groups("siem")

    assert raise_and_apply(elman, witness, [topic]) == {topic: ("unread", ["siem"])}
