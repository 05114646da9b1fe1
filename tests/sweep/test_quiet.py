"""Sweeps that find little to do, and take short cuts. They run on a real broker."""

import asyncio
import json

import pytest

from elman.cluster.kafka import KafkaAdmin
from elman.config.model import Config, ElmanSettings
from elman.policy.decide import State
from elman.sweep.request import Permit, SweepRequest
from elman.sweep.sweeper import Sweeper
from elman.workspace.workspace import Workspace
from tests.rigs.brokers.proxy import Api
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import lane, started

OLD, NEW = "events.acme.old", "events.acme.new"
SCHEDULED = SweepRequest(permit=lambda: Permit.EVERYTHING, may_share_later=True)


@pytest.fixture
def witness(clean_kafka):
    return clean_kafka.witness


@pytest.fixture
async def workspace(clean_kafka, elman):
    async with KafkaAdmin(clean_kafka.bootstrap) as admin:
        config = Config(elman=ElmanSettings(state_dir=elman.state_dir))
        yield Workspace(admin, config, principal="elman", node="inside")


async def settle(sweeper):
    """The first sweep creates the shared state, and the second reads it from its start. Both are rounds."""
    for _ in range(3):
        await sweeper.sweep(SCHEDULED)
    assert sweeper.was_quiet


def shared_keys(witness):
    return {record.key().decode() for record in witness.consume("_elman.state")}


async def test_a_new_topics_state_is_on_disk_when_the_sweep_ends_and_a_corrections_is_in_kafka(
    workspace, witness, elman
):
    sweeper = Sweeper(workspace)
    witness.create_topic(OLD, retention=3 * DAY)
    await settle(sweeper)
    witness.create_topic(NEW, retention=2 * DAY)
    assert (await sweeper.sweep(SCHEDULED)).results[NEW].state is State.OK
    [unsent] = elman.state_dir.glob("unsent-*")
    assert (sweeper.was_quiet, list(json.loads(unsent.read_bytes())["entries"])) == (True, [f"topic:{NEW}"])
    assert f"topic:{NEW}" not in shared_keys(witness)

    witness.set_retention(OLD, HOUR)
    assert (await sweeper.sweep(SCHEDULED)).results[OLD].state is State.CORRECTED
    assert (sweeper.was_quiet, f"topic:{NEW}" in shared_keys(witness)) == (False, True)


async def test_what_changes_after_the_scan_ahead_is_never_acted_on_as_it_was(workspace, witness, monkeypatch):
    sweeper, list_topics = Sweeper(workspace), workspace.list_topics
    witness.create_topics([OLD, "events.acme.gone"], retention=3 * DAY)
    await settle(sweeper)
    witness.set_retention(OLD, 30 * DAY)
    scanned, scan = asyncio.Event(), workspace.admin.scan_configs

    async def scan_and_tell(*arguments):
        configs = await scan(*arguments)
        scanned.set()
        return configs

    async def list_after_changes():
        await scanned.wait()
        witness.set_retention(OLD, 6 * DAY)
        witness.delete_topics("events.acme.gone")
        witness.create_topic(NEW, retention=HOUR)
        return await list_topics()

    monkeypatch.setattr("elman.sweep.scan._SCAN_FRESH_S", 600)
    monkeypatch.setattr(workspace.admin, "scan_configs", scan_and_tell)
    monkeypatch.setattr(workspace, "list_topics", list_after_changes)
    results = (await sweeper.sweep(SCHEDULED)).results
    assert {topic: result.state for topic, result in results.items()} == {OLD: State.OK, NEW: State.CORRECTED}
    assert (witness.retention(OLD), witness.retention(NEW)) == (6 * DAY, 3 * DAY)


def test_a_daemon_that_is_killed_before_kafka_has_a_new_topics_state_shares_it_after_a_restart(
    clean_kafka, witness, elman
):
    elman.bootstrap, proxy = clean_kafka.proxy.bootstrap, clean_kafka.proxy
    daemon = started(elman)
    lost = proxy.drop_request(Api.PRODUCE, containing="_elman.state", close=False, times=None)
    lane(witness, NEW, 2 * DAY, [DAY])
    wait_until(lambda: any(NEW in path.read_text() for path in elman.state_dir.glob("unsent-*.json")))
    daemon.kill()
    lost.end()
    assert f"topic:{NEW}" not in shared_keys(witness)

    started(elman)
    wait_until(lambda: f"topic:{NEW}" in shared_keys(witness))
    assert len(elman.audit(action="appeared", topic=NEW)) == 1
