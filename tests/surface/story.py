"""One story on the in-memory cluster: commands, then a daemon, then what both have stored.

The clock stands still unless the story moves it, and ids count up, so every run gives the same bytes.
"""

import asyncio
import http.client
import itertools
import json
import os
import re
import signal
import socket
import stat
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unittest import mock

import elman
from elman.__main__ import main
from tests.surface import config, internals
from tests.surface.tools import pretty, run, without_prose

START_S = 1_700_000_000
"""It is in the past, or the daemon would take the files that are just being written for abandoned ones."""
DAY = 86_400_000
STATE = Path("state")
TOKENS = {
    "ops": "ops-0123456789abcdef",
    "viewer": "viewer-0123456789abcdef",
    "wrong": "wrong-0123456789abcdef",
}
CONFIG = """
[elman]
node_id=node-1
state_dir=state
interval=1h
[rule:audit]
topics=events.*.audit
max=30d
[admin]
admin_address=127.0.0.1:0
[token:ops]
role=write
file=ops.token
[token:viewer]
role=read
file=viewer.token
"""
TOPICS_FILE = """
topics:
  - {name: invoices, partitions: 2, config: {retention.ms: 30d}}
  - {name: orders, partitions: 3, config: {segment.ms: 2h}}
"""
COMMANDS = """
plan --json
plan --check --json events.acme.good
plan --check --json events.acme.held
plan --json missing
plan --json --tenant globex
plan --json --check --against old.conf
apply --json
explain events.acme.held --json
explain events.acme.good --json
explain orders --json
explain missing --json
exempt add events.acme.exempt --for 48h --reason replay --json
exempt add events.globex.* --for 1m --reason short --yes --json
exempt add events.initech.* --for 1h --reason ended --yes --json
exempt list --json
exempt remove --reason short --dry-run --json
exempt remove events.initech.* --json
exempt remove events.initech.* --json
topic list --json
topic describe events.acme.lagging --json
topic describe orders --json
topic describe missing --json
topic config describe orders missing --own --json
topic config set orders --config retention.ms=1d --dry-run --json
topic config set orders --config retention.ms=1d --json
topic config set orders missing --config retention.ms=30d --config segment.ms=6h --json
topic config set events.acme.good --config retention.ms=30d --json
topic config set events.acme.good --config retention.ms=30d --exempt-for 1h --reason replay --json
topic config reset orders segment.ms --json
topic partitions create orders --count 2 --validate-only --json
topic partitions create orders --count 2 --assign 0 --json
topic partitions create orders --count 1 --json
topic records list orders --partition 0 --offset 0 --json
topic records delete orders --partition 0 --before-offset 1 --dry-run --json
topic records delete orders --partition 0 --before-offset 1 --yes --json
topic records delete orders --partition 0 --before-offset 99 --yes --json
topic records delete orders missing --older-than 7d --dry-run --json
topic create payments --partitions 2 --config segment.ms=6h --dry-run --json
topic apply -f topics.yaml --dry-run --json
topic apply -f topics.yaml --json
topic export orders invoices --json
topic export orders invoices
lane create globex vpn --partitions 1 --json
lane list --tenant globex --json
audit list --action hold --json
audit revert ffff --json
notify test --json
status --json
reload --json
doctor --json -c other-cluster.conf
plan --json -c other-cluster.conf
plan --json -c missing.conf
plan --unknown
"""
REQUESTS = """
GET /health
GET /live
GET /ready
GET /admin/cluster
GET /admin/access
GET /admin/overview
GET /admin/risks?limit=1
GET /admin/lag?topic=events.acme.audit
GET /admin/usage?by=broker
GET /admin/nodes
GET /admin/nodes/node-1
GET /admin/nodes/missing
GET /admin/leases
GET /admin/plan?state=held&limit=1
GET /admin/topics?limit=2
GET /admin/topics/events.acme.held
GET /admin/topics/missing
GET /admin/topics/events.acme.lagging/partitions
GET /admin/topics/orders/partitions/0/records?offset=1&limit=2
GET /admin/topics/orders/partitions/0/records?offset=99
GET /admin/topics/orders/partitions/0/records?newest=true&limit=1
GET /admin/lanes?tenant=acme&stream=held
GET /admin/audit?action=correct&limit=1
GET /admin/report?tenant=globex
GET /admin/exemptions
POST /admin/topics {"name": "refunds", "partitions": 1, "configs": {"segment.ms": "6h"}}
POST /admin/topics {"name": "refunds"}
PATCH /admin/topics/orders {"configs": {"retention.ms": "1d"}, "validateOnly": true}
PATCH /admin/topics/orders {"configs": {"retention.ms": "1d"}}
PATCH /admin/topics/orders {"configs": {"retention.ms": "1d", "segment.ms": null}, "acceptLoss": true}
POST /admin/topics/refunds/partitions {"count": 2}
DELETE /admin/topics/orders/partitions/0/records?beforeOffset=2&acceptLoss=true
POST /admin/lanes {"tenant": "globex", "stream": "dns", "partitions": 1}
POST /admin/exemptions {"pattern": "events.hooli.*", "forMs": 3600000, "reason": "replay"}
GET /admin/exemptions/events.hooli.*/ending
DELETE /admin/exemptions?pattern=events.hooli.*
POST /admin/sweeps {"topics": ["events.acme.held"], "acceptLoss": true}
POST /admin/reload {}
GET /admin/topics?unknown=1
GET /admin/unknown
PUT /admin/topics {}
"""


class Cluster(elman.InMemoryAdmin):
    """Can fail on demand, and keeps the journal as it stood during the first config change."""

    down = False
    refuses_state = False
    journal = None

    async def list_topics(self):
        if self.down:
            raise elman.KafkaError("UNREACHABLE", "no broker gave an answer", temporary=True)
        return await super().list_topics()

    async def log_dirs(self):
        """elman's own topics are left out, since their size follows from ports, paths and timing."""
        ((log_dir,),) = (await super().log_dirs()).values()
        sizes = {topic: size for topic, size in log_dir.sizes.items() if not topic.startswith("_elman.")}
        return {0: (replace(log_dir, usable_bytes=log_dir.total_bytes // 2, sizes=sizes),)}

    async def alter_configs(self, changes, **options):
        if not self.journal and (STATE / "journal.jsonl").exists():
            self.journal = (STATE / "journal.jsonl").read_text()
        return await super().alter_configs(changes, **options)

    async def append_records(self, topic, partition, records):
        if self.refuses_state and topic == "_elman.state":
            raise elman.KafkaError("NOT_ENOUGH_REPLICAS", "too few replicas are in sync", temporary=True)
        await super().append_records(topic, partition, records)


class Story:
    def __init__(self):
        self.now_s = START_S
        self.cluster = Cluster(clock=lambda: self.now_s)
        self.address = None
        self.outputs, self.answers, self.stored, self.metrics, self.openapi = [], [], [], [], []

    def tell(self):
        asyncio.run(self._create_topics())
        self._use_commands()
        with ThreadPoolExecutor() as pool, mock.patch.object(sys, "argv", ["elman", "run"]):
            visit = pool.submit(self._visit_and_stop_daemon)
            try:
                main()
            except SystemExit as end:
                self.outputs.append(f"\n$ elman run, until SIGTERM\nexit {end.code}")
            visit.result()
        run("apply")  # ships the daemon's last lines
        self._note_stored()

    async def _create_topics(self):
        lanes = {
            "good": 3 * DAY,
            "short": 1000,
            "lagging": 3 * DAY,
            "exempt": 3 * DAY,
            "held": -1,
            "audit": None,
        }
        topics = {f"events.acme.{name}": retention for name, retention in lanes.items()} | {"orders": None}
        old, now = START_S * 1000 - 10 * DAY, START_S * 1000
        records = [
            elman.Record(None, b"text", old),
            elman.Record(b"key", b'{"paid": true}', old, (("source", b"shop"), ("empty", None))),
            elman.Record(b"\xff", None, now),
        ]
        for name, retention in topics.items():
            settings = {"retention.ms": str(retention)} if retention else {}
            await self.cluster.create_topics([elman.NewTopic(name, 1, config=settings)])
            await self.cluster.append_records(name, 0, records)
        self.cluster.commit_offsets("siem", "events.acme.lagging", {0: 1})

    def _use_commands(self):
        run("apply")  # remembers the good retentions, from which two topics then drift
        drift = {"lagging": 30 * DAY, "exempt": 5 * DAY}
        changes = {f"events.acme.{name}": {"retention.ms": str(ms)} for name, ms in drift.items()}
        asyncio.run(self.cluster.alter_configs(changes))
        for command in COMMANDS.strip().splitlines():
            self._command(command)
        run("topic config set events.acme.short --config retention.ms=2d --yes")
        overtaken, *_, last = json.loads(run("audit list --action config_set --json")[1])["items"]
        self._command(f"audit revert {overtaken['id']} --json")
        self._command(f"audit revert {last['id']} --json")

        self.cluster.down = True
        self._command("plan --json", "with Kafka down")
        self.cluster.down = False

        self.now_s += 120  # ends the short exemption
        self.cluster.forget_group("siem")
        self.cluster.refuses_state = True
        run("apply")
        self._note_files("unsent-*")
        self.cluster.refuses_state = False
        run("apply")

        self.cluster.commit_offsets("parsec", "events.acme.audit", {0: 0})
        asyncio.run(self.cluster.delete_records("events.acme.audit", {0: 1}))
        for command in ("risks", "lag events.acme.audit", "lag missing", "usage", "report --tenant globex"):
            self._command(f"{command} --json")

    def _command(self, command, remark=None):
        code, stdout = run(command)
        shown = pretty(json.loads(without_prose(stdout))) if stdout and "--json" in command else stdout
        heading = f"$ elman {command}" + (f", {remark}" if remark else "")
        self.outputs.append(f"\n{heading}\nexit {code}\n{shown}".rstrip())

    def _visit_and_stop_daemon(self):
        try:
            self._visit_daemon()
        finally:
            os.kill(os.getpid(), signal.SIGTERM)

    def _visit_daemon(self):
        self.address = _wait_for(self._swept_node)["adminAddress"]
        self._command("status --json", "with a daemon")
        self._note_topic("_elman.nodes", last=1)
        self._note_files("daemon-*")
        for request in REQUESTS.strip().splitlines():
            self._request(*request.split(" ", 2))
        self._request("GET", "/admin/cluster", token=None)
        self._request("GET", "/admin/cluster", token="wrong")
        self._request("POST", "/admin/sweeps", "{}", token=None)
        self._request("POST", "/admin/sweeps", "{}", token="viewer")
        self.openapi = [pretty(_without_wording(json.loads(self._fetch("GET", "/admin/openapi.json")[1])))]
        self.metrics = _series(self._fetch("GET", "/metrics")[1])
        self._request("GET", "/metrics", show_body=False)
        self._request("GET", "/admin/nodes/node-1/metrics", show_body=False)
        self.cluster.down = True
        self.answers.append("\n# With Kafka down")
        self._request("GET", "/admin/topics")
        self.cluster.down = False
        self._reload()

    def _swept_node(self):
        records = self._records("_elman.nodes")
        node = json.loads(records[-1].value) if records else {}
        has_announced = any(b'"action": "lost"' in line.value for line in self._records("_elman.audit"))
        return node if node.get("ready") and node.get("lastWatch") and has_announced else None

    def _reload(self):
        """Edits go through the environment, since the daemon would race the request to an edited file."""
        (STATE / "request").write_text('{"v": 1, "principal": "alice"}')  # as `elman reload` asks
        (STATE / "request").rename(STATE / "daemon-1.reload-0.ask")
        self._command("reload --json", "with a daemon")
        _wait_for((STATE / "daemon-1.reload-0.answer").exists)
        self._note_files("*.answer")
        (STATE / "daemon-1.reload-0.answer").unlink()
        self.answers.append("\n# An edit that is invalid")
        with mock.patch.dict(os.environ, ELMAN_ELMAN__INTERVAL="never"):
            self._request("POST", "/admin/reload", "{}")
        self.answers.append("\n# An edit of every key, which shows those that need a restart")
        with mock.patch.dict(os.environ, config.variables(config.KEYS)):
            self._request("POST", "/admin/reload", "{}")

    def _fetch(self, method, path, body=None, token="ops"):
        headers = {"Content-Type": "application/json"} if body else {}
        if token:
            headers["Authorization"] = f"Bearer {TOKENS[token]}"
        link = http.client.HTTPConnection(self.address, timeout=30)
        try:
            link.request(method, path, body, headers)
            answer = link.getresponse()
            return answer, answer.read().decode()
        finally:
            link.close()

    def _request(self, method, path, body=None, token="ops", show_body=True):
        answer, text = self._fetch(method, path, body, token)
        self.answers += [
            f"\n> {method} {path} {body or ''}".rstrip() + f", token {token}",
            str(answer.status),
        ]
        headers = ("Content-Type", "Location", "Allow", "WWW-Authenticate")
        self.answers += [f"{name}: {answer.headers[name]}" for name in headers if name in answer.headers]
        if show_body:
            is_json = answer.headers.get_content_type() == "application/json"
            self.answers.append(pretty(json.loads(without_prose(text))) if is_json else text)

    def _records(self, topic):
        with suppress(elman.KafkaError):
            return asyncio.run(self.cluster.read_records(topic, 0, 0, 10_000)).records
        return ()

    def _note_stored(self):
        self.stored += ["\n# journal.jsonl, during a write", without_prose(self.cluster.journal).rstrip()]
        self._note_files("*")
        self._note_topic("_elman.state")
        self._note_topic("_elman.nodes", last=1)
        self._note_topic("_elman.audit", last=1)
        shipped = [record.value.decode() for record in self._records("_elman.audit")]
        self.stored.append(
            f"holds audit.jsonl: {shipped == (STATE / 'audit.jsonl').read_text().splitlines()}"
        )
        self.stored += ["\n# the election", *internals.election_messages()]

    def _note_files(self, pattern):
        for path in sorted(STATE.glob(pattern)):
            content = re.sub(r'"(pid|inode|offset)": \d+', r'"\1": <number>', without_prose(path.read_text()))
            self.stored += [f"\n# {path.name}, {stat.filemode(path.stat().st_mode)}", content.rstrip()]

    def _note_topic(self, topic, last=0):
        configs = asyncio.run(self.cluster.describe_configs([topic], None))[topic]
        described = {key: one.value for key, one in sorted(configs.items()) if not one.inherited}
        heading = f"{topic}, its last record" if last else f"{topic}, by key"
        self.stored += [f"\n# {heading}", f"config {json.dumps(described)}"]
        for record in sorted(self._records(topic)[-last:], key=lambda one: one.key):
            value = without_prose(record.value.decode()) if record.value else None
            self.stored.append(f"{record.key.decode()} -> {value}")


def record():
    Path("elman.conf").write_text(CONFIG)
    Path("other-cluster.conf").write_text("[elman]\nstate_dir=state\ncluster_id=other")
    Path("old.conf").write_text("[elman]\nexclude=*.held\n[rule:audit]\ntopics=events.*.audit\nmax=30d")
    Path("topics.yaml").write_text(TOPICS_FILE)
    for name, secret in TOKENS.items():
        Path(f"{name}.token").write_text(secret)
    os.umask(0o022)
    story, numbers = Story(), itertools.count(0xA000)
    with (
        socket.socket() as closed_port,
        mock.patch.dict(os.environ, ELMAN_CONFIG="elman.conf"),
        mock.patch.object(elman.KafkaAdmin, "__new__", lambda *_, **__: story.cluster),
        mock.patch("time.time", lambda: story.now_s),
        mock.patch("time.time_ns", lambda: story.now_s * 10**9),
        mock.patch("uuid.uuid4", lambda: uuid.UUID(f"{next(numbers):x}" * 8)),
        mock.patch("socket.gethostname", lambda: "host-1"),
    ):
        closed_port.bind(("127.0.0.1", 0))  # a real client, should one be made, reaches nothing
        os.environ["ELMAN_KAFKA__BOOTSTRAP_SERVERS"] = f"127.0.0.1:{closed_port.getsockname()[1]}"
        story.tell()
    files = {
        "json-output.txt": story.outputs,
        "http.txt": story.answers,
        "stored.txt": story.stored,
        "metrics.txt": story.metrics,
        "openapi.json": story.openapi,
    }
    version = run("--version")[1].split()[-1]
    return {name: [_stable(line, version) for line in lines] for name, lines in files.items()}


def _stable(text, version):
    text = re.sub(r"\b(a[0-9a-f]{3})\1{2,}(0000)?\b", lambda found: f"<{len(found[0])} hex>", text)
    text = re.sub(r"127\.0\.0\.1:\d{4,}", "127.0.0.1:<port>", text)
    return text.replace(str(Path.cwd()), "<folder>").replace(f'"{version}"', '"<version>"')


def _wait_for(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {condition}"
        time.sleep(0.02)
    return found


def _without_wording(node):
    """An OpenAPI document with its descriptions left out. A field of that name is an object, and stays."""
    if isinstance(node, list):
        return [_without_wording(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: sorted(value) if key == "required" and isinstance(value, list) else _without_wording(value)
        for key, value in sorted(node.items())
        if not (key in ("description", "summary") and isinstance(value, str))
    }


def _series(page):
    """Each of elman's metrics with its type, and each series without its value."""
    lines = [line for line in page.splitlines() if line.startswith(("elman_", "# TYPE elman_"))]
    types = sorted(line.removeprefix("# TYPE ") for line in lines if line.startswith("#"))
    series = sorted(line.rpartition(" ")[0] for line in lines if not line.startswith("#"))
    return ["# Types", *types, "\n# Series", *series]
