"""Several daemons on real brokers."""

import socket
import threading
from collections import Counter
from contextlib import ExitStack

from tests.rigs.brokers.proxy import Api
from tests.rigs.processes.daemon import leader_of
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR


def listed(elman, kafka, *nodes):
    """`elman status --json`, once it shows just these nodes, all ready."""

    def status():
        document = elman("status", "--json", "-b", kafka.bootstrap).json
        assert [(node["id"], node["ready"]) for node in document["items"]] == [
            (one, True) for one in sorted(nodes)
        ]
        return document

    return wait_until(status)


def corrections(elman, kafka):
    lines = elman("audit", "list", "--json", "-b", kafka.bootstrap).json["items"]
    return [line for line in lines if line["action"] == "correct"]


class Fleet:
    """Three installations, of which the first reaches Kafka through the proxy."""

    def __init__(self, elman, kafka, tenant):
        self.kafka = kafka
        self.homes = {name: elman.another() for name in "abc"}
        self.daemons = {}
        self.corrected = {}
        """Who should have an audit line for each topic."""
        topics = [f"events.{tenant}.s{number}" for number in range(6)]
        kafka.witness.create_topics(topics, replicas=3, retention=2 * DAY)
        self._topics = iter(topics)

    def start(self, name):
        servers = self.kafka.proxy.bootstrap if name == "a" else self.kafka.bootstrap
        self.daemons[name] = self.homes[name].start("-b", servers, env={"ELMAN_ELMAN__NODE_ID": name})
        return self.daemons[name]

    def leader(self, *without):
        return leader_of([daemon for name, daemon in self.daemons.items() if name not in without]).id

    def drift(self):
        topic = next(self._topics)
        self.kafka.witness.set_retention(topic, 30 * DAY, wait=False)
        return topic

    def expect(self, topic, name):
        wait_until(lambda: self.homes[name].audit(action="correct", topic=topic), 90)
        wait_until(lambda: self.kafka.witness.retention(topic) == 3 * DAY)
        self.corrected[topic] = name


def test_three_daemons_write_one_audit_line_for_each_correction_through_every_failover(
    elman, clean_kafka3, tenant
):
    """This one runs as in production, with fresh processes and the real timings."""
    kafka, elman.fresh = clean_kafka3, True
    fleet = Fleet(elman, kafka, tenant)
    fleet.start("a").wait_ready()
    for daemon in fleet.start("b"), fleet.start("c"):
        daemon.wait_ready()
    assert fleet.leader() == "a", "a node that joins does not move the lease"
    fleet.expect(fleet.drift(), "a")
    for standby in fleet.daemons["b"], fleet.daemons["c"]:
        numbers = [standby.metric(name) for name in ("elman_leader", "elman_topics", "elman_sweeps_total")]
        assert numbers == [0, 0, 0]
    epochs = [listed(elman, kafka, "a", "b", "c")["leases"][0]["epoch"]]

    # Cut off. It gives up by its own clock, before another may begin.
    kafka.proxy.cut(close=False)
    topic = fleet.drift()
    wait_until(lambda: fleet.daemons["b"].metric("elman_leader") + fleet.daemons["c"].metric("elman_leader"))
    assert fleet.daemons["a"].metric("elman_leader") == 0
    fleet.expect(topic, leader := fleet.leader("a"))
    kafka.proxy.restore()
    assert fleet.leader() == leader

    # A clean stop.
    assert fleet.daemons[leader].stop() == 0
    fleet.expect(fleet.drift(), fleet.leader(leader))
    epochs.append(listed(elman, kafka, *set("abc") - {leader})["leases"][0]["epoch"])
    fleet.start(leader)

    # Frozen, and thawed with drift in sight that the new leader cannot get to first.
    frozen = fleet.leader()
    fleet.daemons[frozen].freeze()
    fleet.expect(fleet.drift(), leader := fleet.leader(frozen))
    fleet.daemons[leader].freeze()
    topic = fleet.drift()
    kafka.witness.catch_up(kafka.ids)
    fleet.daemons[frozen].thaw()
    fleet.daemons[frozen].wait_log("has ended, so this node writes nothing")
    assert kafka.witness.retention(topic) == 30 * DAY
    fleet.daemons[leader].thaw()
    fleet.expect(topic, fleet.leader())

    # kill -9, together with the broker that coordinates the group.
    dead = fleet.leader()
    broker = kafka.witness.coordinator("elman")
    fleet.daemons[dead].kill()
    kafka.kill(broker)
    leader = fleet.leader(dead)
    kafka.wait_without(broker)
    fleet.expect(fleet.drift(), leader)
    epochs.append(listed(elman, kafka, *set("abc") - {dead})["leases"][0]["epoch"])

    assert epochs == sorted(set(epochs))
    in_files = [line for home in fleet.homes.values() for line in home.audit(action="correct")]
    assert Counter((line["topic"], line["node"]) for line in in_files) == Counter(fleet.corrected.items())
    assert {line["outcome"] for line in in_files} == {"applied"}
    fleet.start(dead)  # It may have been killed before it shipped its last line, and then ships it now.
    wait_until(lambda: corrections(elman, kafka) == sorted(in_files, key=lambda line: line["atMs"]))


def test_a_restart_after_kill_9_ends_its_own_old_membership_and_sweeps_at_once(elman, clean_kafka, tenant):
    kafka = clean_kafka
    named = {"ELMAN_ELMAN__NODE_ID": tenant}  # Any daemon on this host may take a default name that is free.
    first = elman.start("-b", kafka.proxy.bootstrap, env=named, interval="1h").wait_ready()
    assert first.metric("elman_sweeps_total", outcome="ok") == 1, (
        "a leader is ready only after its first sweep"
    )
    first.kill()
    topic = kafka.witness.create_topic(f"events.{tenant}.fw", retention=HOUR)
    assert kafka.proxy.requests[Api.LEAVE_GROUP] == 0

    second = elman.start("-b", kafka.proxy.bootstrap, env=named, interval="1h").wait_ready()

    assert kafka.proxy.requests[Api.LEAVE_GROUP] == 1
    assert (second.roles, kafka.witness.retention(topic)) == (["leader"], 3 * DAY)
    assert kafka.witness.overrides("_elman.nodes")["cleanup.policy"] == "compact"
    wait_until(lambda: elman("status", "--json", "-b", kafka.bootstrap).json["items"])
    assert second.stop() == 0
    assert kafka.witness.consume("_elman.nodes")[-1].value() is None
    assert "No daemon is listed" in elman("status", "-b", kafka.bootstrap, expect=0).stdout


def test_a_node_is_not_ready_and_writes_nothing_before_its_role_is_known(elman, clean_kafka, tenant):
    kafka, elected = clean_kafka, threading.Event()
    topic = kafka.witness.create_topic(f"events.{tenant}.fw", retention=HOUR)
    held = kafka.proxy.delay(Api.SYNC_GROUP, elected, times=None)
    daemon = elman.start("-b", kafka.proxy.bootstrap, interval="200ms")
    wait_until(lambda: held.hits and "has not elected a leader yet" in daemon.get("/ready").text)
    assert (daemon.roles, daemon.metric("elman_leader")) == (["candidate"], 0)
    assert kafka.witness.retention(topic) == HOUR

    elected.set()

    daemon.wait_ready()
    assert kafka.witness.retention(topic) == 3 * DAY


def test_nodes_with_different_lanes_are_warned_until_each_has_a_group(elman, clean_kafka, tenant):
    kafka, other = clean_kafka, elman.another()
    raw = elman.start("-b", kafka.bootstrap, env={"ELMAN_ELMAN__LANES": "received"}).wait_ready()
    lanes = {"ELMAN_ELMAN__LANES": "events,others", "ELMAN_ADMIN__METRICS_ADDRESS": "127.0.0.1:0"}
    parsed = other.start("-b", kafka.bootstrap, env=lanes).wait_ready()
    assert raw.id != parsed.id
    assert parsed.id.startswith(socket.gethostname())
    wait_until(lambda: raw.metric("elman_policies_differ") == parsed.metric("elman_policies_differ") == 1)
    advice = "Give each set of lanes a group of its own"
    assert advice in elman("status", "-b", kafka.bootstrap, expect=0).stderr

    parsed.stop()
    parsed = other.start(
        "-b", kafka.bootstrap, env=lanes | {"ELMAN_ELMAN__GROUP": "elman-events"}
    ).wait_ready()
    topics = [f"received.{tenant}.fw", f"events.{tenant}.fw"]
    kafka.witness.create_topics(topics, retention=HOUR)

    wait_until(
        lambda: [line["topic"] for one in (elman, other) for line in one.audit(action="correct")] == topics
    )
    wait_until(lambda: raw.metric("elman_policies_differ") == parsed.metric("elman_policies_differ") == 0)
    assert raw.log.count(advice) == 1
    status = listed(elman, kafka, raw.id, parsed.id)
    assert [(one["group"], one["holder"]) for one in status["leases"]] == [
        ("elman", raw.id),
        ("elman-events", parsed.id),
    ]
    [facts] = [node for node in status["items"] if node["id"] == parsed.id]
    assert (facts["lanes"], facts["adminAddress"]) == (["events", "others"], f"127.0.0.1:{parsed.port}")
    socket.create_connection(facts["metricsAddress"].split(":")).close()
    table = elman("status", "-b", kafka.bootstrap, expect=0).stdout
    assert f"Leader      {parsed.id} (epoch" in table


def test_status_and_a_dry_run_create_no_topic_and_no_group(elman, clean_kafka, tenant):
    kafka = clean_kafka
    topic = kafka.witness.create_topic(f"events.{tenant}.fw", retention=HOUR)
    daemon = elman.start("--dry-run", "-b", kafka.proxy.bootstrap, interval="200ms").wait_sweeps(2)

    assert elman("status", "--json", "-b", kafka.proxy.bootstrap, expect=0).json["items"] == []
    assert (daemon.roles, daemon.metric("elman_leader"), daemon.stop()) == (["dry_run"], 0, 0)
    assert [kafka.proxy.requests[api] for api in (Api.JOIN_GROUP, Api.PRODUCE, Api.CREATE_TOPICS)] == [
        0,
        0,
        0,
    ]
    assert (kafka.witness.groups(), kafka.witness.retention(topic)) == ([], HOUR)


def test_a_node_that_may_use_neither_group_nor_topics_says_so_once_and_runs_alone(
    elman, clean_secured, tenant
):
    kafka = clean_secured
    kafka.grant("elman", "topic", "events.*", "describe", "alter_configs")
    topic = kafka.witness.create_topic(f"events.{tenant}.fw", retention=HOUR)

    daemon = elman.start("-c", elman.config(kafka.ini()), interval="200ms").wait_ready()

    daemon.wait_log("Cannot use _elman.nodes").wait_sweeps(5)
    assert (daemon.roles, daemon.metric("elman_leader")) == (["leader", "alone"], 1)
    assert kafka.witness.retention(topic) == 3 * DAY
    assert daemon.log.count("runs alone") == daemon.log.count("Cannot use _elman.nodes") == 1
    assert "the ACL Read on group elman" in daemon.log or "the ACL Describe on group elman" in daemon.log


def test_a_leader_that_cannot_write_its_audit_log_hands_on_the_lease(elman, clean_kafka, tenant):
    kafka, other = clean_kafka, elman.another()
    broken = elman.start("-b", kafka.bootstrap).wait_ready()
    healthy = other.start("-b", kafka.bootstrap).wait_ready()
    assert leader_of([broken, healthy]) is broken

    (elman.state_dir / "audit.jsonl").rename(elman.state_dir / "moved")
    (elman.state_dir / "audit.jsonl").mkdir()

    topic = kafka.witness.create_topic(f"events.{tenant}.fw", retention=HOUR)
    wait_until(lambda: other.audit(action="correct", topic=topic))
    assert (broken.get("/ready").status, broken.metric("elman_audit_writable")) == (503, 0)


def test_another_node_sees_each_line_once_after_an_outage_and_across_rotation(elman, clean_kafka, tenant):
    kafka = clean_kafka
    small = {"ELMAN_AUDIT__MAX_SIZE": "1KiB"}
    daemon = elman.start("-b", kafka.proxy.bootstrap, env=small, interval="200ms").wait_ready()
    with ExitStack() as outage:
        # The lines land and elman does not hear of it, so it sends them again and again.
        outage.callback(kafka.proxy.drop_reply(Api.PRODUCE, containing="_elman.audit", times=2).end)
        outage.callback(
            kafka.proxy.drop_request(Api.PRODUCE, containing="_elman.audit", skip=2, times=None).end
        )
        for round_ in range(3):
            kafka.witness.create_topics([f"events.{tenant}.s{round_}{n}" for n in range(3)], retention=HOUR)
            wait_until(lambda: daemon.metric("elman_corrections_total") == 3 * (round_ + 1))  # noqa: B023
    assert (elman.state_dir / "audit.jsonl.2").exists()

    written = sorted(line["id"] for line in elman.audit(action="correct"))
    reader = elman.another()
    wait_until(lambda: sorted(line["id"] for line in corrections(reader, kafka)) == written)
    assert len(kafka.witness.consume("_elman.audit")) > len(written) == 9
