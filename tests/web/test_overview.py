import asyncio
from unittest import mock

import pytest

from elman.clock import now_ms
from elman.cluster.errors import KafkaError
from elman.cluster.in_memory.admin import InMemoryAdmin
from elman.cluster.model import NewTopic, Record
from elman.node import watcher
from elman.node.overview import overview_of
from tests.rigs.brokers.proxy import Api
from tests.rigs.witness import DAY, HOUR
from tests.web.rigs import APART, Client, node_on, with_tokens


def test_the_overview_has_the_sums_and_what_stands_out_and_is_kept(elman, kafka, witness, tenant):
    big, behind, urgent = witness.create_topics([f"{tenant}.{name}" for name in "abc"], retention=10 * DAY)
    witness.produce(big, ["x" * 900_000] * 3, ages=[0] * 3)
    witness.produce(behind, ["x"] * 5000, ages=None, keys=["k"] * 5000)
    witness.produce(urgent, ages=[10 * DAY - HOUR, 10 * DAY - 2 * HOUR, 0])
    witness.commit(f"{tenant}-slow", behind, {0: 10})
    witness.commit(f"{tenant}-down", urgent, {0: 1})
    config = with_tokens(elman, APART.replace("no-such-topic", f"{urgent}\nmax=30d"))
    api = Client(elman.start("-b", kafka.proxy.bootstrap, "-c", config, interval="1h").wait_ready())

    found = api.get("/admin/overview")
    topics = [topic for topic in witness.topics() if not topic.startswith("_elman.")]
    edges = [
        witness.watermarks(topic, index) for topic in topics for index in range(len(witness.layout(topic)))
    ]
    assert (found["topics"], found["records"]) == (len(topics), sum(end - start for start, end in edges))
    assert (found["managed"], found["summary"]["ok"], found["warnings"]) == (1, 1, [])
    assert found["nodes"] == len(api.get("/admin/nodes")["items"])
    assert (found["mostBytes"][0]["topic"], found["mostBytes"][0]["records"]) == (big, 3)
    assert found["bytes"] > found["mostBytes"][0]["bytes"] > 2_700_000
    assert found["mostLag"][0] == {
        "topic": behind,
        "group": f"{tenant}-slow",
        "lag": 4990,
        "lost": 0,
        "atMost": False,
    }
    oldest = witness.consume(urgent)[1].timestamp()[1]
    assert found["closestToExpiry"][0] == {
        "topic": urgent,
        "group": f"{tenant}-down",
        "unread": 2,
        "atMost": False,
        "oldestUnreadAtMs": oldest,
        "expiresAtMs": oldest + 10 * DAY,
    }

    witness.produce(big, ages=[0])
    kafka.proxy.requests.clear()
    assert api.get("/admin/overview") == found
    assert kafka.proxy.requests[Api.DESCRIBE_LOG_DIRS] == 0


async def test_it_is_computed_once_a_minute_however_many_ask_and_a_failure_is_not_kept(tmp_path):
    admin = InMemoryAdmin()
    await admin.create_topics([NewTopic("orders")])
    node = node_on(admin, tmp_path)
    with (
        mock.patch.object(admin, "log_dirs", side_effect=KafkaError("DOWN", "down")),
        pytest.raises(KafkaError),
    ):
        await overview_of(node)

    with mock.patch.object(admin, "log_dirs", wraps=admin.log_dirs) as measured:
        await asyncio.gather(*(overview_of(node) for _ in range(5)))
        await admin.append_records("orders", 0, [Record(None, b"x")])
        assert ((await overview_of(node)).records, measured.call_count) == (0, 1)
        with mock.patch.object(watcher, "MAX_FRESH_S", 0):
            assert ((await overview_of(node)).records, measured.call_count) == (1, 2)


async def test_the_ten_closest_to_expiry_are_found_among_many_without_reading_a_record(tmp_path):
    admin, now = InMemoryAdmin(), now_ms()
    hours_left = {f"t{number}": number * 37 % 300 - 3 for number in range(300)}
    for number, (topic, left) in enumerate(hours_left.items()):
        retention = (20 + number % 7) * DAY
        await admin.create_topics([NewTopic(topic, config={"retention.ms": str(retention)})])
        times = (now - 40 * DAY, now - retention + left * HOUR, now)
        await admin.append_records(topic, 0, [Record(None, b"x", at) for at in times])
        admin.commit_offsets("siem", topic, {0: 1})

    with mock.patch.object(admin, "read_records", wraps=admin.read_records) as read:
        found = await overview_of(node_on(admin, tmp_path))
    closest = sorted(hours_left, key=hours_left.get)[:10]
    assert [(expiry.topic, expiry.expires_at_ms) for expiry in found.closest_to_expiry] == [
        (topic, now + hours_left[topic] * HOUR) for topic in closest
    ]
    assert {call.args[0] for call in read.call_args_list} & hours_left.keys() == set()
