"""How elman's own topics come about, on clusters that are still starting or have rules of their own."""

from pathlib import Path

import pytest

from tests.rigs.brokers.java import compiled
from tests.rigs.brokers.kafka import Kafka
from tests.rigs.brokers.proxy import Api
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR

OWN = ("_elman.audit", "_elman.nodes", "_elman.state")
NEEDS_TWO = {"min.insync.replicas": 2}


def listed_nodes(elman):
    return [node["id"] for node in elman("status", "--json", expect=0).json["items"]]


@pytest.mark.slow
def test_a_daemon_whose_broker_starts_first_waits_for_the_others(private_kafka, elman):
    """In ZooKeeper mode a broker that is down is unknown, like one that has never started."""
    kafka = private_kafka(NEEDS_TWO, version="3.5.2", brokers=3)
    witness, elman.bootstrap = kafka.witness, kafka.address(1)
    for broker in (2, 3):
        kafka.kill(broker)
    witness.reconnect(kafka.address(1))
    wait_until(lambda: len(witness.brokers()) == 1, 90)
    witness.create_topic("events.acme.fw", retention=HOUR)

    daemon = elman.start().wait_log("a larger cluster than 1 broker, so elman waits up to 5m")
    assert not set(OWN).intersection(witness.topics())
    assert "nor a daemon that cannot write _elman.nodes" in elman("status", expect=0).stdout
    kafka.heal()
    daemon.wait_ready(120).wait_log("_elman.nodes can be written again")
    wait_until(lambda: set(OWN) <= set(witness.topics()))
    assert [len(witness.layout(name)[0]) for name in OWN] == [3, 3, 3]
    assert wait_until(lambda: listed_nodes(elman)) == [daemon.id]
    assert daemon.log.count("Cannot use _elman.nodes") == 1


@pytest.mark.slow
def test_a_topic_with_fewer_replicas_than_must_be_in_sync_is_made_writable(private_kafka, elman):
    kafka = private_kafka(NEEDS_TWO, version="3.5.2")
    witness, elman.bootstrap = kafka.witness, kafka.bootstrap
    witness.create_topic("__consumer_offsets", {"cleanup.policy": "compact", "min.insync.replicas": 1})
    witness.create_topic("_elman.nodes", {"cleanup.policy": "compact"})  # as an earlier release has left it
    topic = witness.create_topic("events.acme.fw", retention=HOUR)
    assert "_elman.nodes has only 1 replica, and min.insync.replicas is 2" in " ".join(
        elman("doctor").stdout.split()
    )

    elman.timings |= {"MORE_BROKERS_S": 1}
    daemon = elman.start().wait_ready()
    wait_until(lambda: all(witness.consume(name) for name in OWN if name in witness.topics()))
    wait_until(lambda: [witness.overrides(name).get("min.insync.replicas") for name in OWN] == ["1"] * 3)
    assert (witness.retention(topic), listed_nodes(elman)) == (3 * DAY, [daemon.id])
    assert daemon.log.count("_elman.nodes has only 1 replica, so elman has set its min.insync.replicas") == 1


def test_status_tells_of_a_running_node_that_cannot_list_itself(clean_kafka, elman):
    clean_kafka.proxy.drop_request(Api.PRODUCE, containing="_elman.nodes", times=None)
    elman.start("-b", clean_kafka.proxy.bootstrap).wait_ready()
    status = elman("status", "-b", clean_kafka.bootstrap, expect=0)
    assert "Group elman has a running node that is not in _elman.nodes" in status.stderr
    assert "No daemon" not in status.stdout


class Hosted(Kafka):
    def _java_options(self, jars):
        class_path = compiled(Path(__file__).with_name("NoSegmentMs.java"), f"{jars}/*")
        return [*super()._java_options(jars), "-cp", class_path]


def test_they_are_created_where_segment_ms_is_refused(jars, elman):
    with Hosted(properties={"create.topic.policy.class.name": "NoSegmentMs"}) as kafka:
        witness, elman.bootstrap = kafka.witness, kafka.bootstrap
        assert "would refuse" not in elman("doctor").stdout
        daemon = elman.start().wait_ready()
        wait_until(lambda: set(OWN) <= set(witness.topics()))
        wanted = {"cleanup.policy": "compact", "message.timestamp.type": "LogAppendTime"}
        assert witness.overrides("_elman.state") == witness.overrides("_elman.nodes") == wanted
        assert wait_until(lambda: listed_nodes(elman)) == [daemon.id]
        assert (daemon.stop(), "Cannot use" in daemon.log) == (0, False)
