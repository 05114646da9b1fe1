"""Whole sweeps over generated clusters, in memory."""

import asyncio
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from elman.clock import now_ms
from elman.cluster.in_memory.admin import InMemoryAdmin
from elman.cluster.model import NewTopic, Record
from elman.config.model import Config, ElmanSettings
from elman.policy.durations import DAY, MINUTE
from elman.policy.rules import Policy, Rule
from elman.sweep.request import Permit, SweepRequest
from elman.sweep.sweeper import Sweeper
from elman.workspace.workspace import Workspace
from tests.policy.strategies import bounds, retentions

APPLY = SweepRequest(permit=lambda: Permit.EVERYTHING)
topics = st.tuples(
    st.none() | retentions,
    st.sampled_from(["delete", "compact", "compact,delete"]),
    st.lists(st.sampled_from([MINUTE, 2 * DAY, 30 * DAY]), max_size=3),
    st.none() | st.integers(0, 3),
)


async def build(specs):
    admin = InMemoryAdmin()
    for number, (retention, cleanup, ages, committed) in enumerate(specs):
        name = f"events.acme.{number}"
        own = {"retention.ms": str(retention.to_kafka())} if retention else {}
        await admin.create_topics([NewTopic(name, config=own | {"cleanup.policy": cleanup})])
        await admin.append_records(
            name, 0, [Record(b"k", b"v", now_ms() - age) for age in sorted(ages)[::-1]]
        )
        if committed is not None:
            admin.commit_offsets("siem", name, {0: committed})
    return admin


@settings(max_examples=40)
@given(st.lists(topics, min_size=1, max_size=6), bounds())
def test_apply_does_what_plan_says_loses_nothing_on_a_first_start_and_is_idempotent(specs, policy):
    async def check(folder):
        config = Config(Policy(Rule("default", policy)), elman=ElmanSettings(state_dir=folder))
        workspace = Workspace(await build(specs), config, principal="test")
        plan = await Sweeper(workspace).sweep(SweepRequest())
        first = await Sweeper(workspace).sweep(APPLY)
        lines = (folder / "audit.jsonl").read_bytes()
        second = await Sweeper(workspace).sweep(APPLY)

        assert (folder / "audit.jsonl").read_bytes() == lines
        for topic, result in first.results.items():
            planned = plan.results[topic]
            assert (result.state, result.target) == (
                planned.state.replace("drift", "corrected"),
                planned.target,
            )
            assert second.results[topic].state == result.state.replace("corrected", "ok")
            assert second.results[topic].retention == result.retention
            if result.state == "corrected" and result.shortens:
                assert (result.impact.records_soon, result.impact.unread_groups) == (0, ())

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(check(Path(folder)))
