"""Random histories on the in-memory cluster, held to `oracle` both ways. Then each condition is taken out."""

import asyncio
import itertools
import json
import math
import os
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.internal.conjecture import providers
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from elman import timings
from elman.clock import now_ms
from elman.cluster.errors import KafkaError
from elman.cluster.in_memory.admin import InMemoryAdmin
from elman.cluster.model import Edge, GroupSurvey, Record
from elman.policy import events, plain_drift
from elman.policy.topic_state import Doubt
from elman.sweep.sweeper import MIN_ROUND, Sweeper
from elman.topics.change.exempt import add_exemptions, remove_exemption
from elman.workspace.write import finish_writing
from tests.rigs.witness import DAY, HOUR
from tests.stories import oracle
from tests.stories.desk import OFFLINE, Cluster, Desk, sweep

TOPICS = ("events.acme.a", "events.acme.b", "events.acme.c")
STATE = "_elman.state"
HISTORIES = int(os.environ.get("ELMAN_TEST_HISTORIES", "128"))
HISTORIES_PER_SEED = 8
SEEDS = range(1, math.ceil(HISTORIES / HISTORIES_PER_SEED) + 1)
ERROR = KafkaError("UNREACHABLE", "a broker does not answer", temporary=True)

topics = st.sampled_from(TOPICS)
retentions = st.sampled_from([14 * DAY, -1, 5 * DAY, 3 * DAY, HOUR, None])
ages = st.sampled_from([[20 * DAY, 60 * HOUR], [60 * HOUR], [2 * HOUR], []])
groups = st.sampled_from(["elman", "renamed"])
sweeps = st.sampled_from([1, MIN_ROUND, 0])
"""How many follow an event. A round has a full look at every topic, and one sweep at those that changed."""


class FailingCluster(Cluster):
    failing = frozenset()

    def fail(self, what):
        self.failing = frozenset([what] if what else [])
        self.unusable = dict.fromkeys({"state": [STATE], "offsets": TOPICS}.get(what, []), OFFLINE)

    async def survey_groups(self, known=()):
        return GroupSurvey({}, ERROR) if "groups" in self.failing else await super().survey_groups(known)

    async def topic_ids(self, names):
        return dict.fromkeys(names, ERROR) if "ids" in self.failing else await super().topic_ids(names)


class InlineExecutor(ThreadPoolExecutor):
    """Does the disk work at once. Handing it to a thread and back takes longer than the work."""

    def submit(self, work):
        future = Future()
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)
        return future


class World(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.runner, self.folder = asyncio.Runner(), tempfile.TemporaryDirectory()
        # The runner's own method sets and resets a signal handler, which takes longer than most calls here.
        self.run = self.runner.get_loop().run_until_complete
        self.runner.get_loop().set_default_executor(InlineExecutor())
        self.desk = Desk(Path(self.folder.name))
        self.desk.kafka = self.kafka = FailingCluster()
        self.policy, self.group = oracle.Policy(DAY, 3 * DAY, 7 * DAY), "elman"
        self.hosts = (f"host-{number}" for number in itertools.count())
        self.host = next(self.hosts)
        self.histories, self.commits, self.surveyed, self.last_seen = {}, {}, {}, {}
        self.exempt, self.unreadable = set(), set()
        self.is_saved_twice = False
        """Both `_elman.state` and this host's copy have everything."""

    def teardown(self):
        self.runner.close()
        self.folder.cleanup()

    @initialize(retention=retentions, record_ages=ages)
    def begin(self, retention, record_ages):
        self._create(TOPICS[0], 5 * DAY, [20 * DAY, 60 * HOUR])
        self._create(TOPICS[1], None, [20 * DAY, 60 * HOUR])
        self._create(TOPICS[2], retention, record_ages)
        self.restart(1)

    # Other admins, producers, consumers and the broker

    @rule(topic=topics, retention=retentions, then=sweeps)
    def edit(self, topic, retention, then):
        self.run(self.kafka.set(topic, retention))
        self.sweep(then)

    @rule(then=sweeps)
    def raise_all(self, then):
        for topic in TOPICS:
            self.run(self.kafka.set(topic, 30 * DAY))
        self.sweep(then)

    @rule(retention=st.sampled_from([8 * DAY, 7 * DAY, 5 * DAY, HOUR]), then=sweeps)
    def edit_default(self, retention, then):
        self.kafka.set_default("retention.ms", str(retention))
        self.sweep(then)

    @rule(topic=topics, retention=retentions, restored=ages, then=sweeps)
    def recreate(self, topic, retention, restored, then):
        self.kafka.delete_topic(topic)
        self._create(topic, retention, restored)
        self.sweep(then)

    @rule(topic=topics, new=ages)
    def expire_and_produce(self, topic, new):
        self.kafka.expire()
        records = [Record(b"k", b"v", now_ms() - age) for age in new]
        self.run(InMemoryAdmin.append_records(self.kafka, topic, 0, records))

    @rule(topic=topics, edge=st.sampled_from([Edge.EARLIEST, Edge.LATEST]), then=sweeps)
    def consume(self, topic, edge, then):
        self.commits[topic] = self.run(self._offset(topic, edge))
        self.surveyed.pop(topic, None)
        self.histories[topic].gone_readers.clear()
        self.kafka.commit_offsets(f"reader of {topic}", topic, {0: self.commits[topic]})
        self.sweep(then)

    @precondition(lambda self: self.commits)
    @rule(data=st.data(), then=sweeps)
    def kafka_forgets_a_group(self, data, then):
        topic = data.draw(st.sampled_from(sorted(self.commits)))
        self.kafka.forget_group(f"reader of {topic}")
        del self.commits[topic]
        self.histories[topic].gone_readers["at"] = self.surveyed.pop(topic, None)
        self.sweep(then)

    # elman's admins

    @rule(optimal=st.sampled_from([2 * DAY, 3 * DAY]), high=st.sampled_from([4 * DAY, 7 * DAY]), then=sweeps)
    def edit_bounds(self, optimal, high, then):
        self.policy = replace(self.policy, optimal=optimal, high=high)
        self.restart(then)

    @rule(topic=st.none() | topics, group=groups, then=sweeps)
    def edit_exclude_and_group(self, topic, group, then):
        self.policy, self.group = replace(self.policy, excluded=topic), group
        self.restart(then)

    @rule(topic=topics, retention=retentions, group=groups, then=sweeps)
    def edit_while_excluded(self, topic, retention, group, then):
        self.edit_exclude_and_group(topic, group, 1)
        self.edit(topic, retention, 0)
        self.edit_exclude_and_group(None, group, then)

    @precondition(lambda self: "state" not in self.kafka.failing)
    @rule(topic=topics, then=sweeps)
    def toggle_exemption(self, topic, then):
        node = self._node()
        if topic in self.exempt:
            self.run(remove_exemption(node, topic))
        else:
            self.run(add_exemptions(node, [topic], DAY, "a replay"))
        self.run(finish_writing(node))
        self.exempt ^= {topic}
        self.sweep(then)

    @precondition(lambda self: self.is_saved_twice and not self.kafka.failing)
    @rule(topic=topics, then=sweeps)
    def a_later_release_toggles_an_exemption(self, topic, then):
        entry = None if topic in self.unreadable else json.dumps({"v": 2, "pattern": topic}).encode()
        self.run(self.kafka.append_records(STATE, 0, [Record(f"exemption:later-{topic}".encode(), entry)]))
        self.unreadable ^= {topic}
        self.is_saved_twice = False
        self.sweep(then)

    @rule(topic=topics)
    def accept(self, topic):
        self._observed(self.desk.apply(self.host, self._config(), topics=(topic,), accept_loss=True), [topic])
        if self.kafka.failing:
            self.is_saved_twice = False

    # Mishaps

    @rule(what=st.sampled_from([None, None, "groups", "state", "offsets", "ids"]), then=sweeps)
    def fail_reads(self, what, then):
        self.kafka.fail(what)
        self.sweep(then)

    @precondition(lambda self: self.is_saved_twice and not self.kafka.failing)
    @rule(what=st.sampled_from(["topic", "folder"]), while_down=st.booleans(), then=sweeps)
    def lose_state(self, what, while_down, then):
        self.is_saved_twice = False
        if what == "folder":
            self.host = next(self.hosts)
        else:
            self.kafka.delete_topic(STATE)
            for history in self.histories.values():
                history.is_sure_to_be_known = False
        if while_down or what == "folder":
            self.restart(0)
        self.sweep(then)

    @rule(then=sweeps)
    def restart(self, then):
        self.node = self._node()
        self.sweeper, self.last_seen = Sweeper(self.node), {}
        self.sweep(then)

    # Sweeps, and the checks around them

    def sweep(self, count):
        async def sweep_and_share():
            await sweep(self.sweeper)
            await self.node.publish_changes()

        for number in range(1, count + 1):
            self._observed(sweep_and_share(), ends_round=number == MIN_ROUND)
            self.is_saved_twice = not self.kafka.failing

    def _observed(self, work, accepted=(), *, ends_round=False):
        async def views():
            return {topic: await self._view(topic) for topic in accepted or TOPICS}

        async def views_around_the_work():
            before = await views()
            await work
            return before, await views()

        before, after = self.run(views_around_the_work())
        for topic, was in before.items():
            now, history, setting = after[topic], self.histories[topic], (was.retention, was.inherited)
            if topic == self.policy.excluded:
                assert now == was, "an excluded topic was changed"
                self.histories[topic] = oracle.History(
                    lowest_held=history.lowest_held, gone_readers=history.gone_readers
                )
                continue
            full_look = bool(accepted) or ends_round or self.last_seen.get(topic) != setting
            facts = was, now, history, self.policy, self.kafka.failing
            oracle.check_nothing_is_lost(*facts, accepted=bool(accepted))
            if full_look:
                oracle.check_drift_is_corrected(*facts, accepted=bool(accepted))
            oracle.learn(*facts, full_look=full_look)
            if not accepted:
                self.last_seen[topic] = setting
            elif now.retention < was.retention and history.gone_readers:
                history.gone_readers["at"] = None
            if ends_round and not self.kafka.failing and topic in self.commits:
                self.surveyed[topic] = self.commits[topic]

    async def _view(self, topic):
        config = (await self.kafka.describe_configs([topic], ["retention.ms"]))[topic]["retention.ms"]
        start, end = await self._offset(topic, Edge.EARLIEST), await self._offset(topic, Edge.LATEST)
        first = (await InMemoryAdmin.read_records(self.kafka, topic, 0, start, 1)).records
        places = self.commits.get(topic), self.histories[topic].gone_readers.get("at")
        return oracle.View(
            retention=math.inf if config.value == "-1" else int(config.value),
            inherited=config.inherited,
            oldest_age=round((now_ms() - first[0].timestamp_ms) / HOUR) * HOUR if first else 0,
            behind=any(at is not None and max(at, start) < end for at in places),
            exempt=topic in self.exempt,
            under_unreadable_exemption=topic in self.unreadable,
        )

    async def _offset(self, topic, edge):
        return (await InMemoryAdmin.list_offsets(self.kafka, {topic: edge}))[topic][0]

    def _create(self, topic, retention, record_ages):
        unusable, self.kafka.unusable = self.kafka.unusable, {}
        self.run(self.kafka.topic(topic, retention, record_ages))
        self.kafka.unusable = unusable
        had_reader = topic in self.commits or (topic in self.histories and self.histories[topic].gone_readers)
        self.histories[topic] = oracle.History(gone_readers={"at": None} if had_reader else {})
        self.commits.pop(topic, None)
        self.surveyed.pop(topic, None)

    def _config(self):
        policy = self.policy
        bounds = f"retention.ms_optimal={policy.optimal}\nretention.ms_max={policy.high}"
        return f"[kafka]\n{bounds}\n[elman]\ngroup={self.group}\nexclude={policy.excluded or ''}"

    def _node(self):
        return self.desk.node(self.host, self._config())


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(timings, "OTHER_ELMAN_S", 0)
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture(autouse=True)
def _same_histories(monkeypatch):
    """Hypothesis also draws the literals of all loaded modules, so any edit would change the histories."""
    monkeypatch.setattr(providers, "_get_local_constants", providers.Constants)
    monkeypatch.setattr(providers, "CONSTANTS_CACHE", {})


def run(seeds):
    """A long run of Hypothesis mostly varies its earlier histories. Many short runs reach more states."""
    limits = settings(
        max_examples=HISTORIES_PER_SEED,
        stateful_step_count=20,
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
        phases=[Phase.generate],  # Shrinking a failed history would take minutes.
    )
    for number in seeds:
        run_state_machine_as_test(seed(number)(lambda: World()), settings=limits)


@pytest.mark.parametrize(
    "seeds", [SEEDS[:2], pytest.param(SEEDS[2:], marks=pytest.mark.slow)], ids=["first", "rest"]
)
def test_no_record_expires_without_consent_or_plain_drift_and_plain_drift_is_corrected_at_once(seeds):
    run(seeds)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "name", "without", "complaint"),
    [
        pytest.param(plain_drift, "is_recreated", lambda *_: False, "condition 1", id="same-topic"),
        pytest.param(events, "_out_of_reach", lambda state, _: state, "condition 1", id="within-reach"),
        pytest.param(plain_drift, "bounds_doubt", lambda *_: None, "condition 2", id="good-in-bounds"),
        pytest.param(plain_drift, "setting_doubt", lambda *_: None, "condition 3", id="own-setting"),
        pytest.param(plain_drift, "readers_hold", lambda *_: None, "condition 4", id="readers"),
        pytest.param(plain_drift, "exemptions_doubt", lambda *_: None, "condition 5", id="exemptions"),
        pytest.param(
            plain_drift, "history_doubt", lambda *_: Doubt.NEVER_GOOD, "was held", id="holds-every-cut"
        ),
    ],
)
def test_the_oracle_notices_a_condition_that_is_taken_out(monkeypatch, module, name, without, complaint):
    """It must notice within the very histories that the test above runs."""
    monkeypatch.setattr(module, name, without)
    with pytest.raises(AssertionError, match=complaint):
        run(SEEDS)
