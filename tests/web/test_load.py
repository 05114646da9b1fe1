"""No request hurts the sweep: what it takes of the daemon's memory, and how much it gives to one answer."""

import asyncio
import contextlib
import random
import socket
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest
from confluent_kafka import Producer

from elman import timings
from elman.cluster.in_memory.admin import InMemoryAdmin
from elman.cluster.model import NewTopic, Record
from elman.demo.server import HOST
from elman.policy.watch.position import Position
from elman.web.http import queues
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY
from tests.web.rigs import APART, SECRETS, Client, node_on, serving, with_tokens

MIB = 2**20


def peak_mib(daemon):
    status = dict(line.split(":", 1) for line in Path(f"/proc/{daemon.pid}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) / 1024


def write_one_batch(kafka, topic, partition, values, codec):
    largest = {"message.max.bytes": 10**9, "batch.size": 10**9, "queue.buffering.max.kbytes": 2**20}
    producer = Producer({**kafka.witness.settings, **largest, "compression.type": codec, "linger.ms": 30_000})
    producer.list_topics(topic, 30)
    for value in values:
        producer.produce(topic, value, partition=partition)
    assert producer.flush(60) == 0


@pytest.mark.slow
def test_no_mix_of_requests_for_huge_batches_takes_the_daemon_past_200_mib(kafka, elman, tenant):
    witness, noise = kafka.witness, random.Random(1).randbytes(MIB)
    topic = witness.create_topic(f"events.{tenant}.huge", {"max.message.bytes": 64 * MIB}, partitions=10)
    for partition in range(8):
        write_one_batch(kafka, topic, partition, [b"the same text " * (MIB // 14)] * 100, "zstd")
    write_one_batch(kafka, topic, 8, [noise] * 11, "none")
    write_one_batch(kafka, topic, 9, [noise] * 40, "none")
    witness.commit(tenant, topic, dict.fromkeys(range(8), 99))
    elman.fresh = True  # A forked daemon would count the memory of all that the tests have imported.
    config = with_tokens(elman, APART.replace("no-such-topic", topic))
    api = Client(elman.start("-b", kafka.bootstrap, "-c", config).wait_ready())

    def records(partition, **query):
        return api.get(f"/admin/topics/{topic}/partitions/{partition}/records", **query)

    with ThreadPoolExecutor(24) as pool:
        oldest = [pool.submit(records, partition, limit=20) for partition in range(9)]
        newest = [pool.submit(records, partition, newest="true", limit=2) for partition in range(8)]
        others = [
            pool.submit(api.using(None).get, f"/admin/{path}") for path in ("overview", "lag", "report")
        ]
        refusal = records(9, expect=409)
    assert [len(page.result()["items"]) for page in oldest] == [20] * 8 + [11]
    assert {tuple(item["offset"] for item in page.result()["items"]) for page in newest} == {(98, 99)}
    assert {(one["topic"], one["lag"]) for one in others[0].result()["mostLag"]} >= {(topic, 8 + 11 + 40)}
    assert all(other.result() for other in others)
    assert "too large for elman: Kafka's reply to Fetch is larger than 12 MiB" in refusal
    assert len(records(0, limit=1)["items"]) == 1, "the connection is opened again"
    assert peak_mib(api.daemon) < 200
    assert api.daemon.metric("elman_sweeps_total", outcome="failed") in (None, 0)
    witness.delete_topics(topic)


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """2,000 groups that have each read one of 2,000 partitions, of a topic whose cut they hold."""

    async def node():
        admin = InMemoryAdmin()
        await admin.create_topics([NewTopic("events.acme.wide", 2000, 1, {"retention.ms": "-1"})])
        for number in range(2000):
            await admin.append_records("events.acme.wide", number, [Record(None, b"x", 1000)] * 2)
            admin.commit_offsets(f"group-{number:04}", "events.acme.wide", {number: 2})
        return node_on(admin, tmp_path_factory.mktemp("crowded"))

    with serving(node) as served:
        yield Client(served)


@pytest.mark.slow
def test_the_work_for_partitions_follows_the_page(crowded):
    path = "/admin/topics/events.acme.wide/partitions"
    crowded.get("/admin/risks")
    with mock.patch.object(Position, "of", wraps=Position.of) as placed:
        first = crowded.get(path, limit=1)
    assert (len(first["items"][0]["groups"]), placed.call_count) == (2000, 2000)
    rest = crowded.get(path, limit=1000, cursor=first["next"])
    assert ([item["index"] for item in rest["items"]], bool(rest["next"])) == ([1, 2, 3, 4, 5], True)
    assert [(one["committed"], one["lag"]) for one in rest["items"][0]["groups"][:2]] == [(None, 2), (2, 0)]


@pytest.mark.slow
def test_no_other_answer_grows_with_groups_times_partitions(crowded):
    tracemalloc.start()
    try:
        detail = crowded.get("/admin/topics/events.acme.wide")
        lag = crowded.get("/admin/lag", topic="events.acme.wide", limit=1000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (detail["state"], detail["partitions"], len(detail["partitionStates"])) == ("held", 2000, 5)
    assert "only the first 5 of its 2,000 partitions" in detail["warnings"][0]
    assert {group["unread"] for group in detail["decision"]["impact"]["groups"]} == {3998}
    assert ([len(item["partitions"]) for item in lag["items"]], lag["total"]) == ([2000] * 5, 2000)
    assert (lag["items"][0]["unread"], bool(lag["next"])) == (3998, True)
    assert peak < 60 * MIB


@pytest.fixture
def served(tmp_path):
    """A node whose topic `slow` gives its records only once `served.go` is set."""
    admin, go, reading = InMemoryAdmin(), threading.Event(), []
    read_records = admin.read_records

    async def read_slowly(topic, *place):
        if topic == "slow":
            reading.append(place)
            await asyncio.to_thread(go.wait)
        return await read_records(topic, *place)

    async def node():
        await admin.create_topics([NewTopic("slow"), NewTopic("large")])
        await admin.append_records("slow", 0, [Record(None, b"x")])
        await admin.append_records("large", 0, [Record(b"\t" * 4000, "\U0001f600".encode() * 1000)] * 500)
        admin.read_records = read_slowly
        return node_on(admin, tmp_path)

    with serving(node) as served:
        served.go, served.reading = go, reading
        yield served
        go.set()


def test_a_full_queue_refuses_at_once_and_keeps_no_other_kind_waiting(served, monkeypatch):
    monkeypatch.setattr(queues, "MAX_WAITING", 2)
    api = Client(served)
    with ThreadPoolExecutor(4) as pool:
        asked = [pool.submit(api.send, "GET", "/admin/topics/slow/partitions/0/records") for _ in range(4)]
        refused = wait_until(lambda: next((one.result() for one in asked if one.done()), None))
        assert (refused.status, refused.headers["Retry-After"]) == (503, "5")
        assert "busy with other requests for records" in refused.json["error"]
        assert api.get("/admin/topics/slow")["partitions"] == 1
        assert api.post("/admin/exemptions", {"pattern": "*", "forMs": DAY, "reason": "stop"})["id"]
        assert wait_until(lambda: len(served.reading)) == 1
        served.go.set()
    assert sorted(one.result().status for one in asked) == [200, 200, 200, 503]


def test_a_client_that_does_not_take_its_answer_is_dropped(served, monkeypatch):
    monkeypatch.setattr(timings, "SEND_ANSWER_S", 0.2)
    path = "/admin/topics/large/partitions/0/records"
    request = (
        f"GET {path}?limit=500 HTTP/1.1\r\nHost: {HOST}\r\nAuthorization: Bearer {SECRETS['ops']}\r\n\r\n"
    )
    with socket.socket() as idle:
        idle.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        idle.connect((HOST, served.port))
        idle.sendall(request.encode() * 8)
        assert idle.recv(12) == b"HTTP/1.1 200"
        for _ in range(8):
            assert len(Client(served).get(path, limit=1)["items"]) == 1
        received = b""
        with contextlib.suppress(ConnectionResetError):
            while chunk := idle.recv(MIB):
                received += chunk
    assert received.count(b"HTTP/1.1 200") < 7
