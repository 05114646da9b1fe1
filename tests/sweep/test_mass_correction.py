"""Sweeps of several batches, on a real broker. Here a batch is one topic."""

import asyncio
import json

import pytest

from elman import timings
from elman.cluster.kafka import KafkaAdmin
from elman.config.model import Config, ElmanSettings
from elman.sweep import sweeper
from elman.sweep.request import Permit, SweepRequest
from elman.sweep.sweeper import Sweeper
from elman.workspace.workspace import Workspace
from tests.rigs.waiting import eventually
from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import changes
from tests.stories.desk import sweep

A, B, C = TOPICS = ["events.acme.a", "events.acme.b", "events.acme.c"]


class Watched(KafkaAdmin):
    def __init__(self, bootstrap):
        super().__init__(bootstrap)
        self.asked, self.measured, self.written = set(), set(), []
        """The topics whose offsets were asked for, whose sizes have come, and that were changed."""
        self.stalled, self.waiting = set(), 0
        """A request for the offsets of these topics gets no answer. `waiting` counts such requests."""
        self.before_writing = self.after_writing = None
        """Each is awaited once, at the first write."""

    async def list_offsets(self, at, **how):
        self.asked.update(at)
        if self.stalled & set(at):
            self.waiting += 1
            try:
                await asyncio.Event().wait()
            finally:
                self.waiting -= 1
        return await super().list_offsets(at, **how)

    async def partition_sizes(self, topics):
        sizes = await super().partition_sizes(topics)
        self.measured.update(topics)
        return sizes

    async def alter_configs(self, changes, **how):
        hooks = self.before_writing, self.after_writing
        self.before_writing = self.after_writing = None
        if hooks[0]:
            await hooks[0]()
        self.written += changes
        errors = await super().alter_configs(changes, **how)
        if hooks[1]:
            await hooks[1]()
        return errors

    async def fall_quiet(self):
        """Returns once the sweep has sent nothing in the time that three requests of the test's own take."""

        async def quiet():
            before = self.requests.total()
            for _ in range(3):
                await self.describe_configs([A], ["retention.ms"])
            return self.requests.total() == before + 3

        await eventually(quiet)

    def forget(self):
        self.asked.clear()
        self.measured.clear()


@pytest.fixture
def witness(clean_kafka):
    return clean_kafka.witness


@pytest.fixture
async def node(clean_kafka, witness, elman, monkeypatch):
    """It knows the topics. They have been raised since, and have a record that the cut expires."""
    monkeypatch.setattr(sweeper, "MEASURE_BATCH", 1)
    witness.create_topics(TOPICS, retention=7 * DAY)
    for topic in TOPICS:
        witness.produce(topic, ages=[5 * DAY])
    async with Watched(clean_kafka.bootstrap) as admin:
        node = Workspace(admin, Config(elman=ElmanSettings(state_dir=elman.state_dir)), principal="elman")
        await sweep(Sweeper(node))
        witness.set_retention(TOPICS, 30 * DAY)
        admin.forget()
        yield node


async def test_the_next_batch_and_no_other_is_measured_while_this_one_is_written(node, witness, elman):
    async def look():
        await eventually(lambda: B in node.admin.measured)
        await node.admin.fall_quiet()
        assert node.admin.asked & set(TOPICS) == node.admin.measured == {A, B}

    node.admin.before_writing = look
    await sweep(Sweeper(node))
    assert node.admin.written == TOPICS
    assert witness.retentions(TOPICS) == dict.fromkeys(TOPICS, 3 * DAY)
    assert changes(elman) == {(topic, 30 * DAY): 1 for topic in TOPICS}


async def test_a_measurement_that_waited_behind_a_slow_write_is_made_again(node, witness, monkeypatch):
    monkeypatch.setattr(timings, "MEASUREMENT_FRESH_S", 0)

    async def a_reader_appears():
        await eventually(lambda: B in node.admin.measured)
        witness.commit("siem", B, {0: 0})

    node.admin.before_writing = a_reader_appears
    assert (await sweep(Sweeper(node)))[B].hold == "unread"
    assert witness.retentions(TOPICS) == {A: 3 * DAY, B: 30 * DAY, C: 3 * DAY}


async def test_a_sweep_out_of_time_leaves_the_rest_to_the_next_which_undoes_an_accident_first(node, witness):
    daemon, request = Sweeper(node), SweepRequest(permit=lambda: Permit.EVERYTHING, budget_s=0)
    node.admin.stalled = {B}
    node.admin.before_writing = lambda: eventually(lambda: node.admin.waiting)
    report = await daemon.sweep(request)
    assert (report.unfinished, report.summary["drift"]) == (True, 2)
    assert not node.admin.waiting, "a measurement has outlived its sweep"
    node.admin.stalled = set()
    node.admin.forget()

    async def no_cut_is_being_measured():
        await node.admin.fall_quiet()
        assert not node.admin.asked & {B, C}

    witness.set_retention(witness.create_topic(slip := "events.acme.z", retention=3 * DAY), HOUR)
    node.admin.before_writing = no_cut_is_being_measured
    assert [(await daemon.sweep(request)).unfinished for _ in range(3)] == [True, True, False]
    assert node.admin.written == [A, slip, B, C]
    assert set(witness.retentions([*TOPICS, slip]).values()) == {3 * DAY}


async def test_what_a_sweep_out_of_time_wrote_is_shipped_before_the_next_writes(node, witness):
    daemon, request = Sweeper(node), SweepRequest(permit=lambda: Permit.EVERYTHING, budget_s=0)
    for _ in range(2):
        assert (await daemon.sweep(request)).unfinished
    shipped = [json.loads(one.value()) for one in witness.consume("_elman.audit")]
    assert [line["topic"] for line in shipped if line["action"] == "correct"] == [A]


async def test_a_topic_that_is_changed_back_at_once_does_not_hide_the_rest_of_its_batch(
    node, witness, monkeypatch
):
    monkeypatch.setattr(sweeper, "MEASURE_BATCH", 3)

    async def change_back():
        witness.set_retention(A, 30 * DAY, wait=False)
        witness.set_retention(witness.create_topic("later", retention=DAY), 2 * DAY)

    node.admin.after_writing = change_back
    results = await sweep(Sweeper(node))
    assert [topic for topic in TOPICS if "does not show it yet" in " ".join(results[topic].notes)] == [A]
