"""elman's nodes in this process, on an in-memory cluster that can refuse and be interrupted."""

import json
import tempfile
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from elman import timings
from elman.clock import now_ms
from elman.cluster.codes import ErrorCode, topic_error
from elman.cluster.in_memory.admin import InMemoryAdmin
from elman.cluster.model import NewTopic, Record
from elman.config.load import load_config
from elman.sweep.request import Permit, SweepRequest
from elman.sweep.sweeper import Sweeper
from elman.workspace.workspace import Workspace
from elman.workspace.write import finish_writing
from tests.rigs.processes.command import having

OFFLINE, DENIED = ErrorCode.LEADER_NOT_AVAILABLE, ErrorCode.TOPIC_AUTHORIZATION_FAILED


class Cluster(InMemoryAdmin):
    def __init__(self):
        super().__init__()
        self.calls = Counter()
        self.unusable = {}
        """Kafka's error code for the records and offsets of these topics."""
        self.refusing = {}
        """Likewise for config changes that pass validation."""
        self.while_measuring = None
        """Awaited once, after a sweep has read the settings and before it writes."""

    async def topic(self, name, retention=None, ages=(), config=None):
        config = {key: str(value) for key, value in (config or {}).items()}
        if retention is not None:
            config["retention.ms"] = str(retention)
        assert await self.create_topics([NewTopic(name, 1, 1, config)]) == {name: None}
        await self.append_records(name, 0, [Record(b"k", b"v", now_ms() - age) for age in ages])
        return name

    async def set(self, topic, value, key="retention.ms"):
        change = {topic: {key: None if value is None else str(value)}}
        assert await super().alter_configs(change) == {topic: None}

    async def value(self, topic, key="retention.ms"):
        return (await self.describe_configs([topic], [key]))[topic][key].value

    async def retention(self, topic):
        return int(await self.value(topic))

    async def survey_groups(self, known=()):
        self.calls["survey_groups"] += 1
        hook, self.while_measuring = self.while_measuring, None
        if hook:
            await hook()
        return await super().survey_groups(known)

    async def list_offsets(self, at, **how):
        self.calls.update(f"list_offsets {topic}" for topic in at)
        return await super().list_offsets(at, **how) | _errors(self.unusable, at)

    async def alter_configs(self, changes, *, validate_only=False, **how):
        errors = {} if validate_only else _errors(self.refusing, changes)
        rest = {topic: change for topic, change in changes.items() if topic not in errors}
        return await super().alter_configs(rest, validate_only=validate_only, **how) | errors

    async def read_records(self, topic, partition, offset, limit):
        for error in _errors(self.unusable, [topic]).values():
            raise error
        return await super().read_records(topic, partition, offset, limit)

    async def append_records(self, topic, partition, records):
        for error in _errors(self.unusable, [topic]).values():
            raise error
        await super().append_records(topic, partition, records)


def _errors(codes, topics):
    return {topic: topic_error(codes[topic], topic, "Read") for topic in topics if topic in codes}


@cache
def _load(text):
    """The random histories start thousands of nodes on a few dozen configs."""
    with tempfile.NamedTemporaryFile("w", suffix=".conf") as file:
        file.write(text)
        file.flush()
        return load_config([Path(file.name)], environ={})


class Desk:
    def __init__(self, folder):
        self.kafka = Cluster()
        self._folder = folder

    def node(self, name="a", config=""):
        """A new process. Those of one name share a state folder."""
        loaded = _load(config)
        loaded = replace(loaded, elman=replace(loaded.elman, state_dir=self._folder / name))
        return Workspace(self.kafka, loaded, principal="alice", node=name)

    async def apply(self, name="a", config="", **request):
        """As `elman apply` does it. Returns the results by topic."""
        node = self.node(name, config)
        results = await sweep(Sweeper(node), **request)
        await finish_writing(node)
        return results

    def audit(self, name="a", **fields):
        lines = map(json.loads, self.node(name).folder.read("audit.jsonl").splitlines())
        return having(lines, fields)


@pytest.fixture(name="desk")
def desk_fixture(tmp_path, monkeypatch):
    monkeypatch.setattr(timings, "OTHER_ELMAN_S", 0)
    return Desk(tmp_path)


async def sweep(sweeper, **request):
    return (await sweeper.sweep(SweepRequest(permit=lambda: Permit.EVERYTHING, **request))).results
