"""Brokers die and freeze under a running daemon, which is never restarted."""

import pytest

from tests.rigs.brokers.proxy import Api
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import QUICK, assert_audit_whole, by_topic, changes, complaints, lane, started

FEW = 10
"""Lines of complaint, over outages that last hundreds of intervals."""


def test_the_daemon_outlasts_a_broker_that_is_down_at_start_killed_mid_sweep_and_frozen(clean_kafka, elman):
    kafka, witness = clean_kafka, clean_kafka.witness
    elman.bootstrap = kafka.proxy.bootstrap
    topics = witness.create_topics([f"events.acme.s{number:03}" for number in range(110)], retention=30 * DAY)
    kafka.kill()
    daemon = elman.start(interval=QUICK).wait_sweeps(3, outcome="failed")
    assert (daemon.get("/health").status, daemon.get("/ready").status) == (200, 503)

    killing = kafka.proxy.before(Api.INCREMENTAL_ALTER_CONFIGS, kafka.kill, containing=topics[-1])
    kafka.restart()
    wait_until(lambda: killing.hits, timeout=90)
    daemon.wait_sweeps(2, outcome="failed")
    kafka.heal()
    wait_until(lambda: len(changes(elman)) == len(topics), timeout=90)

    freezing = kafka.proxy.before(Api.INCREMENTAL_ALTER_CONFIGS, kafka.freeze, containing=topics[0])
    witness.set_retention(topics[0], 40 * DAY, wait=False)
    wait_until(lambda: freezing.hits and daemon.get("/ready").status == 503, timeout=90)
    kafka.heal()
    daemon.wait_ready()
    wait_until(lambda: len(changes(elman)) == len(topics) + 1, timeout=90)

    assert set(witness.retentions(topics).values()) == {3 * DAY}
    assert_audit_whole(elman, witness)
    assert set(changes(elman).values()) == {1}
    assert [line["after"] for line in elman.audit(action="observed")] == [{"retention.ms": str(40 * DAY)}]
    assert len(complaints(daemon)) <= FEW, complaints(daemon)


@pytest.mark.parametrize("hurt", ["kill", "freeze"])
def test_losing_the_group_coordinator_among_three_brokers_cuts_nothing_unread(clean_kafka3, elman, hurt):
    kafka, witness = clean_kafka3, clean_kafka3.witness
    elman.bootstrap = kafka.bootstrap
    unread = lane(witness, "events.acme.unread", 7 * DAY, [5 * DAY, 0], replicas=3)
    witness.commit("siem", unread, {0: 0})
    victim = witness.coordinator("siem")
    offline = lane(witness, "events.acme.offline", 7 * DAY, [5 * DAY, 0], assignment=[[victim]])
    plain, short = witness.create_topics(
        ["events.acme.plain", "events.acme.short"], retention=DAY, replicas=3
    )
    daemon = started(elman)

    getattr(kafka, hurt)(victim)
    kafka.wait_without(victim)
    witness.set_retention([unread, offline, plain], 30 * DAY, wait=False)
    witness.set_retention(short, HOUR, wait=False)
    wait_until(lambda: len(changes(elman)) == 2, timeout=120)
    # A broker describes one topic after another, so two sweeps may each see a part of the one change.
    for hold in ("unread", "impact_unknown"):
        wait_until(lambda hold=hold: daemon.metric("elman_held_topics", hold=hold) == 1, timeout=90)
    assert witness.retentions([unread, offline]) == {unread: 30 * DAY, offline: 30 * DAY}
    if hurt == "kill":
        assert "LEADER_NOT_AVAILABLE" in by_topic(elman("plan", "--json", expect=0))[offline]["notes"][0]
        assert_a_broker_that_is_down_is_not_taken_for_fine(elman, victim, offline, unread)

    kafka.heal()
    wait_until(lambda: witness.watermarks(offline) == (1, 2), timeout=90)
    assert (witness.retention(unread), witness.watermarks(unread)) == (30 * DAY, (0, 2))
    assert_audit_whole(elman, witness)
    assert changes(elman) == {(plain, 30 * DAY): 1, (short, HOUR): 1, (offline, 30 * DAY): 1}
    assert len(complaints(daemon)) <= FEW, complaints(daemon)


def assert_a_broker_that_is_down_is_not_taken_for_fine(elman, victim, offline, replicated):
    risks = elman("risks", expect=1)
    assert risks.stdout == "No risk in what elman can see.\n"
    assert f"The disks of broker {victim} cannot be seen: it is down" in risks.stderr
    assert f"could not be measured (LEADER_NOT_AVAILABLE): {offline}" in risks.stderr
    usage = elman("usage", "--by", "broker", "--json", expect=1).json
    assert {item["broker"]: item["bytes"] is None for item in usage["items"]} == {
        broker: broker == victim for broker in (1, 2, 3)
    }
    assert by_topic(elman("lag", "--json", expect=0))[replicated]["unread"] == 2
