"""People and programs change topics that elman knows."""

from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR, MINUTE
from tests.stories.checks import assert_audit_whole, by_topic, changes, lane, let_the_broker_expire, started

SLOW_TO_EXPIRE = {"log.retention.check.interval.ms": HOUR}


def test_drift_is_set_back_unasked_and_a_change_within_bounds_is_left_and_recorded(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    raised, lowered = (lane(witness, f"events.acme.{name}", 7 * DAY, [5 * DAY, 2 * DAY, 0]) for name in "ab")
    witness.commit("siem", raised, {0: 2})
    witness.commit("console-consumer-17", raised, {0: 0})
    daemon = started(elman)

    witness.set_retention(raised, 30 * DAY, wait=False)
    witness.set_retention(lowered, DAY)
    wait_until(lambda: witness.watermarks(raised) == (1, 3))
    (seen,) = wait_until(lambda: elman.audit(topic=lowered))
    assert (seen["action"], seen["principal"]) == ("observed", None)
    assert (seen["before"], seen["after"]) == ({"retention.ms": str(7 * DAY)}, {"retention.ms": str(DAY)})
    assert abs(seen["atMs"] - elman.audit(topic=raised)[0]["atMs"]) < MINUTE
    daemon.wait_log(f"elman exempt add {raised}")

    # Another writer keeps undoing it.
    for times in (2, 3):
        assert daemon.metric("elman_contested_topics") == 0
        witness.set_retention(raised, (30 + times) * DAY, wait=False)
        wait_until(lambda times=times: len(changes(elman)) == times)
    wait_until(lambda: daemon.metric("elman_contested_topics") == 1)
    assert by_topic(elman("plan", "--json", expect=0))[raised]["notes"][0].startswith("Contested")
    assert witness.retentions([raised, lowered]) == {raised: 3 * DAY, lowered: DAY}
    assert changes(elman) == {(raised, days * DAY): 1 for days in (30, 32, 33)}
    assert (len(elman.audit()), len(elman.audit(action="observed"))) == (7, 4)
    assert_audit_whole(elman, witness)


def test_a_raise_for_a_stopped_consumer_is_held_until_it_has_caught_up(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    topic = lane(witness, "events.acme.fw", 7 * DAY, [6 * DAY, 4 * DAY, 2 * HOUR, 0])
    witness.commit("siem", topic, {0: 2})
    daemon = started(elman)

    witness.set_retention(topic, 14 * DAY)
    (hold,) = wait_until(lambda: elman.audit(action="hold"))
    assert (hold["hold"], hold["impact"]["unreadGroups"]) == ("unread", ["siem"])
    assert all(
        words in hold["note"] for words in ("siem (2 unread", "--accept-loss", "exempt", "ignore_groups")
    )

    assert daemon.stop() == 0
    witness.delete_groups("siem")  # as Kafka does after offsets.retention.minutes
    successor = elman.another()  # a new container, with an empty state folder
    daemon = started(successor)
    let_the_broker_expire(witness)
    assert daemon.metric("elman_held_topics", hold="unread") == 1
    assert "gone from Kafka" in by_topic(elman("plan", "--json", expect=0))[topic]["notes"][0]
    assert (witness.retention(topic), witness.watermarks(topic)) == (14 * DAY, (0, 4))

    witness.commit("siem", topic, {0: 4})
    wait_until(lambda: witness.watermarks(topic) == (2, 4))
    assert witness.retention(topic) == 3 * DAY
    assert_audit_whole(successor, witness)
    assert [line["action"] for line in elman.audit() + successor.audit()] == ["observed", "hold", "correct"]


def test_seconds_typed_for_milliseconds_lose_no_unread_record(private_kafka, elman):
    """The broker looks for expired segments only as it starts, so the test decides the race with it."""
    kafka = private_kafka(SLOW_TO_EXPIRE)
    witness, elman.bootstrap = kafka.witness, kafka.bootstrap
    lagging, read = (lane(witness, f"events.acme.{name}", 7 * DAY, [6 * DAY, 5 * DAY, 0]) for name in "ab")
    witness.commit("siem", lagging, {0: 1})
    witness.commit("siem", read, {0: 3})
    daemon = started(elman)

    witness.set_retention([lagging, read], 1209600, wait=False)
    wait_until(lambda: len(changes(elman)) == 2)
    assert daemon.stop() == 0
    assert witness.retentions([lagging, read]) == {lagging: 7 * DAY, read: 3 * DAY}
    assert "would expire unread records" in elman.audit(topic=lagging, action="correct")[0]["note"]
    assert_audit_whole(elman, witness)

    kafka.restart()
    kafka.heal()
    wait_until(lambda: witness.watermarks(read) == (2, 3), timeout=90)
    assert len(witness.consume(lagging)) == 3


def test_a_live_group_that_never_committed_holds_a_cut_and_lengthening_is_never_held(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    long = lane(witness, "events.acme.long", 30 * DAY, [DAY, 0])
    short = lane(witness, "events.acme.short", 12 * HOUR, [6 * HOUR, 0])
    with witness.live_consumer("newcomer", long, short):
        items = by_topic(elman("apply", "--json", expect=3))
    assert (items[long]["hold"], items[long]["impact"]["unreadGroups"]) == ("unread", ["newcomer"])
    assert witness.retentions([long, short]) == {long: 30 * DAY, short: 3 * DAY}
