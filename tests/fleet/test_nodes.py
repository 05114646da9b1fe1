"""The list of nodes."""

from dataclasses import replace

from elman.clock import now_ms
from elman.cluster.model import Record
from elman.fleet.lease import Grant
from elman.fleet.nodes import (
    FORGET_NODE_AFTER_MS,
    LIVE_MS,
    NODES_TOPIC,
    NodeRegistry,
    disagreement,
    leases_of,
)
from elman.node.node import Node
from tests.stories.desk import desk_fixture  # noqa: F401


def facts(desk, name, config="", **fields):
    return replace(Node(desk.node(name, config)).facts(), **fields)


async def seen_after(desk, *published):
    for one in published:
        writer = NodeRegistry(desk.kafka)
        await writer.refresh()
        await writer.publish(one)
    reader = NodeRegistry(desk.kafka)
    await reader.refresh()
    return reader


async def test_a_node_is_read_as_it_was_published_and_without_its_password(desk):
    login = (
        "[kafka]\nsecurity_protocol=SASL_SSL\nsasl_mechanism=PLAIN\nsasl_username=u\nsasl_password=hunter2"
    )
    node = facts(desk, "a", login, grant=Grant("m", "a", 1, 1, ("a",)), admin_address="10.0.0.1:8950")

    assert (await seen_after(desk, node)).live() == [node]
    [record] = (await desk.kafka.read_records(NODES_TOPIC, 0, 0, 10)).records
    assert b"kafka.sasl_password" in record.value
    assert b"hunter2" not in record.value


async def test_a_silent_node_is_gone_after_a_minute_and_forgotten_after_a_day(desk):
    ancient = facts(desk, "ancient", seen_at_ms=now_ms() - FORGET_NODE_AFTER_MS - 1)
    silent = facts(desk, "silent", seen_at_ms=now_ms() - LIVE_MS)
    registry = await seen_after(desk, ancient, silent, facts(desk, "a"))
    assert (list(registry.entries), [one.id for one in registry.live()]) == (["silent", "a"], ["a"])


async def test_a_killed_leader_is_gone_as_soon_as_its_group_has_dropped_it(desk):
    killed = facts(desk, "a", grant=Grant("m", "a", 1, 2, ("a", "b")))
    apart = facts(desk, "c", "[elman]\ngroup=other", grant=Grant("o", "c", 1, 1, ("c",)))
    successor = facts(desk, "b", grant=Grant("n", "b", 3, 3, ("b",)))
    live = (await seen_after(desk, killed, apart, successor)).live()
    assert [one.id for one in live] == ["b", "c"]
    assert {group: lease.holder for group, lease in leases_of(live).items()} == {"elman": "b", "other": "c"}


async def test_a_node_that_wrote_after_it_was_dropped_is_back(desk):
    dropped = facts(desk, "a", grant=Grant("m", "a", 1, 2, ("a", "b")))
    successor = facts(desk, "b", grant=Grant("n", "b", 3, 3, ("b",)))
    assert [one.id for one in (await seen_after(desk, dropped, successor, dropped)).live()] == ["a", "b"]


async def test_an_entry_that_is_no_node_hides_no_other(desk):
    await seen_after(desk, facts(desk, "a"))
    await desk.kafka.append_records(NODES_TOPIC, 0, [Record(b"b", b'{"v": 1, "id": "b", "settings": 3}')])
    assert [one.id for one in (await seen_after(desk)).live()] == ["a"]


def test_policies_differ_by_their_meaning_and_within_one_group(desk):
    def warning(config):
        return disagreement([facts(desk, "a"), facts(desk, "b", config)], "elman")

    assert warning("[kafka]\nretention.ms_max=168h\n[elman]\ninterval=1m") is None
    assert warning("[kafka]\nretention.ms_max=14d\n[elman]\ngroup=other") is None
    assert "different policies" in warning("[kafka]\nretention.ms_max=14d")
    assert "different policies" in warning("[guard]\nenabled=no")
    assert "a group of its own" in warning("[elman]\nlanes=received")
