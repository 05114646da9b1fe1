"""What needs thousands of topics or audit lines, a peer that misbehaves, or a fault at an exact place."""

import asyncio
import json
import random
import socket
import threading
from dataclasses import replace
from unittest import mock

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from elman.audit.reading.filter import AuditFilter
from elman.audit.reading.pages import PageRequest
from elman.audit.record import Outcome
from elman.cluster.errors import Unreachable
from elman.cluster.in_memory.admin import InMemoryAdmin
from elman.cluster.model import NewTopic, Record
from elman.demo.server import HOST
from elman.policy.actions import Action
from elman.web.caches import Caches
from elman.web.context import RequestContext
from elman.web.http.access import Caller
from elman.web.http.errors import HttpError
from elman.web.resources import nodes
from elman.web.resources.nodes import NodeParams
from tests.rigs.waiting import wait_until
from tests.web.rigs import SECRETS, Client, node_on, serving


@pytest.fixture
def admin():
    return InMemoryAdmin()


@pytest.fixture
def serve(admin, tmp_path):
    def serve(topics=(), text=""):
        async def node():
            await admin.create_topics(
                [NewTopic(name, config={"retention.ms": "86400000"}) for name in topics]
            )
            return node_on(admin, tmp_path, text)

        return serving(node)

    return serve


@pytest.mark.slow
def test_ten_thousand_topics_come_in_pages_of_which_only_one_is_described_at_a_time(serve, admin):
    topics = sorted(f"events.t{number % 100}.s{number}" for number in range(10_000))
    with (
        serve(topics) as served,
        mock.patch.object(admin, "describe_configs", wraps=admin.describe_configs) as spy,
    ):
        api = Client(served)
        page = api.get("/admin/topics")
        assert (len(page["items"]), page["total"]) == (100, 10_000)
        assert sum(len(call.args[0]) for call in spy.call_args_list) == 100
        assert api.every("/admin/topics", "topic", limit=1000) == topics
        assert api.every("/admin/plan", "topic", limit=1000) == topics


def test_no_answer_holds_kafkas_password_or_a_token(serve):
    login = (
        "security_protocol=SASL_PLAINTEXT\nsasl_mechanism=PLAIN\nsasl_username=elman\nsasl_password=hunter2"
    )
    with serve(text=f"[kafka]\n{login}") as served:
        api = Client(served)
        assert api.get("/admin/nodes/inside")["settings"]["kafka.sasl_password"] == "<redacted>"
        said = str(
            [api.get(f"/admin/{path}") for path in ("nodes/inside", "nodes/inside/metrics", "cluster")]
        )
    assert [secret for secret in ("hunter2", *SECRETS.values()) if secret in said] == []


def test_a_fault_is_a_500_whose_details_are_only_in_the_log(serve, admin, caplog):
    with serve() as served, mock.patch.object(admin, "list_topics", side_effect=KeyError("detail")):
        assert "detail'" not in Client(served).get("/admin/topics", expect=500)
    assert "KeyError: 'detail'" in caplog.text


def test_a_write_goes_on_to_its_audit_line_when_the_client_hangs_up(serve, admin):
    arrived, left, create = threading.Event(), threading.Event(), admin.create_topics

    async def slowly(*arguments, **options):
        arrived.set()
        await asyncio.to_thread(left.wait, 30)
        return await create(*arguments, **options)

    body = json.dumps({"name": "orders"})
    head = f"Host: localhost\r\nAuthorization: Bearer {SECRETS['ops']}\r\nContent-Type: application/json"
    with serve() as served, mock.patch.object(admin, "create_topics", slowly):
        with socket.create_connection((HOST, served.port)) as link:
            link.sendall(
                f"POST /admin/topics HTTP/1.1\r\n{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            assert arrived.wait(30)
        assert served.request("GET", "/health").status == 200
        left.set()
        wait_until(lambda: Client(served).every("/admin/audit", "outcome", topic="orders") == ["applied"])


async def test_pages_of_history_miss_and_repeat_nothing_across_rotations_and_nodes(admin, tmp_path):
    ours, theirs = (node_on(admin, tmp_path / name, "[audit]\nmax_size=60KiB").workspace for name in "ab")
    chance, written = random.Random(7), []

    async def write(workspace, lines):
        await workspace.connect()
        batch = [
            replace(
                workspace.record(Action.CONFIG_SET, topic=f"t{chance.randrange(5)}", outcome=Outcome.APPLIED),
                at_ms=1_800_000_000_000 + len(written) // 10 + chance.randrange(30),  # ties, and out of order
            )
            for _ in range(lines)
        ]
        async with workspace.audit.locked():
            await workspace.audit.write(batch)
        written.extend(batch)

    async def read(wanted, newest_first):
        found, after = [], None
        while page := (
            await ours.audit_reader.read_page(PageRequest(wanted, newest_first, after, 97))
        ).records:
            found, after = found + [line.id for line in page], (page[-1].at_ms, page[-1].id)
        return found

    for lines in (3, 247, 1, 400):
        await write(theirs, lines)
        await theirs.publish_changes()
        await ours.publish_changes()
        await write(ours, lines)  # not shipped yet
        for wanted in (AuditFilter(), AuditFilter(("t[12]",), written[len(written) // 2].at_ms)):
            for sign in (1, -1):
                expected = sorted((sign * one.at_ms, one.id) for one in written if wanted.passes(one))
                assert await read(wanted, sign < 0) == [line_id for _, line_id in expected]
        await admin.append_records("_elman.audit", 0, [Record(None, b"no audit line")])
    assert (tmp_path / "a/state/audit.jsonl.1").exists()


@pytest.mark.parametrize(
    ("answer", "host", "words"),
    [
        ({"status": 302, "headers": {"Location": "/elsewhere"}}, None, "status 302"),
        ({"text": "<script>", "content_type": "text/html"}, None, "not plain text"),
        ({"text": "x" * (nodes.METRICS_BYTES + 1)}, None, "above 8 MiB"),
        ({"text": "up 1"}, "another-host", "only on its own host"),
    ],
    ids=["redirect", "page", "endless", "loopback of another host"],
)
async def test_what_is_not_another_nodes_metrics_is_not_passed_on(admin, tmp_path, answer, host, words):
    asked, app, node = [], web.Application(), node_on(admin, tmp_path)

    async def respond(request):
        asked.append((request.path, request.headers.get("Authorization")))
        return web.Response(**answer)

    app.router.add_get("/{path}", respond)
    async with TestServer(app, host=HOST) as peer:
        own = node.facts()
        facts = replace(own, id="peer", host=host or own.host, metrics_address=f"{HOST}:{peer.port}")
        with (
            mock.patch.object(node, "find_node", return_value=facts),
            pytest.raises(HttpError, match=words) as refusal,
        ):
            await nodes.get_node_metrics(RequestContext(node, Caches(node), Caller()), NodeParams(id="peer"))
    assert (refusal.value.status, asked) == (502, [] if host else [("/metrics", None)])


def test_a_search_finds_words_anywhere_in_a_name(serve):
    with serve(["events.acme.firewall", "events.globex.firewall", "old.acme.fire"]) as served:
        api = Client(served)
        assert api.every("/admin/topics", "topic", search="fire acme") == [
            "events.acme.firewall",
            "old.acme.fire",
        ]
        assert api.every("/admin/topics", "topic", search="elman.state") == ["_elman.state"]
        assert api.every("/admin/plan", "topic", search="*.globex.*") == ["events.globex.firewall"]


def test_a_callers_access_is_known_while_kafka_is_down(serve, admin):
    down = Unreachable("UNREACHABLE", "no broker gave an answer", temporary=True)
    with serve() as served, mock.patch.object(admin, "describe_cluster", side_effect=down):
        api = Client(served, "viewer")
        api.get("/admin/cluster", expect=502)
        assert api.get("/admin/access")["access"]["role"] == "read"
