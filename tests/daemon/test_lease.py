"""What a daemon writes when it is not sure to be the leader, on a real broker."""

import fcntl

import pytest

from tests.rigs.brokers.proxy import Api
from tests.rigs.processes.daemon import leader_of
from tests.rigs.processes.timings import SHORT_SESSION
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import QUICK, assert_audit_whole, changes, complaints, started

ALTER = Api.INCREMENTAL_ALTER_CONFIGS
COORDINATOR_NOT_AVAILABLE = (15).to_bytes(2)


@pytest.mark.slow
def test_a_leader_frozen_between_its_intent_and_its_request_never_sends_it(clean_kafka, elman):
    elman.timings |= SHORT_SESSION
    witness, proxy, other = clean_kafka.witness, clean_kafka.proxy, elman.another()
    topic = witness.create_topic("events.acme.fw", retention=7 * DAY)
    frozen = elman.start("-b", proxy.bootstrap).wait_ready()
    successor = other.start("-b", clean_kafka.bootstrap).wait_ready()
    assert leader_of([frozen, successor]) is frozen

    def freeze_once_it_intends():
        if (journal := elman.state_dir / "journal.jsonl").exists() and journal.read_bytes():
            checking.end()
            frozen.freeze()

    # elman checks a connection with this request, just before each write.
    checking = proxy.before(Api.API_VERSIONS, freeze_once_it_intends, times=None)
    witness.set_retention(topic, 30 * DAY, wait=False)
    wait_until(lambda: changes(other))
    witness.set_retention(topic, 6 * DAY)
    frozen.thaw()

    [line] = wait_until(lambda: elman.audit(action="correct"))
    assert (line["outcome"], proxy.requests[ALTER], witness.retention(topic)) == ("failed", 0, 6 * DAY)
    assert leader_of([frozen, successor]) is successor
    assert_audit_whole(elman, witness)


@pytest.mark.slow
def test_with_no_coordinator_every_node_lengthens_and_none_shortens(clean_kafka, elman):
    elman.timings |= SHORT_SESSION
    witness, proxy, elman.bootstrap = clean_kafka.witness, clean_kafka.proxy, clean_kafka.proxy.bootstrap
    long, short = witness.create_topics(["events.acme.long", "events.acme.short"], retention=2 * DAY)
    other = elman.another()
    daemons = [started(elman), other.start(interval=QUICK).wait_ready()]

    faults = [
        proxy.rewrite(api, lambda reply: reply[:4] + COORDINATOR_NOT_AVAILABLE + reply[6:], times=None)
        for api in (Api.FIND_COORDINATOR, Api.HEARTBEAT)
    ]
    wait_until(lambda: [daemon.roles for daemon in daemons] == [["candidate"]] * 2)
    witness.set_retention(long, 30 * DAY)
    witness.set_retention(short, HOUR, wait=False)

    wait_until(lambda: [daemon.roles for daemon in daemons] == [["lengthener"]] * 2, 90)
    wait_until(lambda: witness.retention(short) == 3 * DAY)
    for daemon in daemons:
        wait_until(lambda daemon=daemon: daemon.metric("elman_held_topics", hold="impact_unknown") == 1)
        assert (daemon.get("/ready").status, daemon.metric("elman_leader")) == (200, 0)
        assert sum("none shortens" in line for line in complaints(daemon)) == 1
    assert witness.retention(long) == 30 * DAY

    for fault in faults:
        fault.end()
    leader_of(daemons)
    wait_until(lambda: (changes(elman) + changes(other))[long, 30 * DAY] == 1)
    assert witness.retention(long) == 3 * DAY


def test_nodes_with_one_name_and_two_policies_are_told_of_each(clean_kafka, elman):
    elman.fresh = True  # Forks share a hash seed, and equal policies must agree without one.
    elman.bootstrap = clean_kafka.bootstrap
    other, named = elman.another(), {"ELMAN_ELMAN__NODE_ID": "kafka-1"}
    first = elman.start(env=named).wait_ready()
    second = other.start(env=named).wait_ready()
    assert leader_of([first, second]) is first
    wait_until(lambda: "Another node is called kafka-1" in first.log + second.log)
    second.stop()

    second = other.start("-c", other.config("[kafka]\nretention.ms_max=14d"))
    wait_until(lambda: first.metric("elman_policies_differ") == second.metric("elman_policies_differ") == 1)
    assert "have different policies" in elman("status", expect=0).stderr
    other.config("[kafka]\nretention.ms_max=168h")
    first.wait_log("have one policy again")
    assert (first.log.count("have different policies"), first.metric("elman_policies_differ")) == (1, 0)


@pytest.mark.slow
def test_a_leader_whose_sweep_is_stuck_fails_its_probe_and_hands_the_lease_on(clean_kafka, elman):
    witness, proxy, other = clean_kafka.witness, clean_kafka.proxy, elman.another()
    elman.timings |= {"STUCK_AFTER_S": 3}
    topic = witness.create_topic("events.acme.fw", retention=3 * DAY)
    stuck = elman.start("-b", proxy.bootstrap).wait_ready()
    successor = other.start("-b", clean_kafka.bootstrap).wait_ready()
    assert (leader_of([stuck, successor]), stuck.get("/live").text) == (stuck, "ok")

    # Another process keeps the state folder's lock for longer than a sweep may take.
    lock = (elman.state_dir / "lock").open("a")
    fcntl.flock(lock, fcntl.LOCK_EX)
    wait_until(lambda: stuck.get("/live").status == 503)
    assert (stuck.get("/health").status, stuck.get("/ready").status) == (200, 503)
    assert "the sweep has made no progress for over 3s" in stuck.get("/ready").json["error"]
    wait_until(lambda: successor.roles == ["leader"])
    witness.set_retention(topic, HOUR, wait=False)
    wait_until(lambda: changes(other))
    assert (witness.retention(topic), stuck.metric("elman_leader")) == (3 * DAY, 0)

    lock.close()
    stuck.wait_ready().wait_log("The sweep goes on again")
    assert (stuck.get("/live").status, stuck.roles) == (200, ["standby"])
    assert stuck.log.count("gives up any lease") == 1


def test_a_broker_with_narrow_session_bounds_has_an_election(private_kafka, elman):
    kafka = private_kafka({"group.min.session.timeout.ms": 12_000, "group.max.session.timeout.ms": 18_000})
    daemon = elman.start("-b", kafka.bootstrap).wait_ready()
    assert (daemon.roles, kafka.witness.groups()) == (["leader"], ["elman"])
