"""Kafka 3.5 in ZooKeeper mode, as older LogMan.io sites run it. This runs whatever ELMAN_TEST_KAFKA says."""

from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import QUICK, assert_audit_whole, by_topic, changes, lane


def test_on_kafka_3_5_elman_plans_leads_corrects_holds_and_audits(private_kafka, elman):
    cluster = private_kafka(version="3.5.2")
    witness, elman.bootstrap = cluster.witness, cluster.bootstrap
    assert cluster.zookeeper_mode
    short = witness.create_topic("events.acme.fw", {"segment.ms": HOUR}, retention=HOUR)
    unread = lane(witness, "received.acme.fw", -1, [9 * DAY, 0])
    witness.commit("siem", unread, {0: 0})
    stranger = witness.create_topic("billing", retention=HOUR)

    assert elman("doctor", expect=0).stdout.endswith("\n1 notice.\n")
    (lag,) = elman("lag", "--json", expect=0).json["items"]
    assert (lag["unread"], lag["oldestUnreadAtMs"]) == (2, witness.consume(unread)[0].timestamp()[1])
    usage = elman("usage", "--json", expect=0).json
    assert (usage["items"][0]["bytes"] > 0, usage["disks"][0]["totalBytes"] > 0, usage["warnings"]) == (
        True,
        True,
        [],
    )
    plan = by_topic(elman("plan", "--check", "--json", expect=3))
    assert {topic: item["hold"] for topic, item in plan.items()} == {short: None, unread: "unread"}
    assert (plan[unread]["impact"]["records"], plan[unread]["impact"]["unreadGroups"]) == (1, ["siem"])
    assert plan[unread]["impact"]["bytes"] > 0
    assert witness.topics() == sorted([short, unread, stranger])

    daemon = elman.start(interval=QUICK).wait_ready()
    wait_until(lambda: daemon.metric("elman_held_topics", hold="unread") == 1 and changes(elman))
    assert daemon.roles == ["leader"]
    assert witness.overrides(short) == {"retention.ms": str(3 * DAY), "segment.ms": str(HOUR)}
    assert witness.retention(unread) == -1

    elman("apply", "--accept-loss", unread, expect=0)
    daemon.wait_sweeps(2)

    assert witness.retentions([unread, stranger]) == {unread: 3 * DAY, stranger: HOUR}
    assert changes(elman) == {(short, HOUR): 1, (unread, -1): 1}
    assert_audit_whole(elman, witness)
    assert daemon.id in elman("status", expect=0).stdout
    assert daemon.stop() == 0
