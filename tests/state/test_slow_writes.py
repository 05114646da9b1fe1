"""A broker that answers reads and holds appends, as while a follower is frozen. Cuts must still be undone."""

from elman import timings
from elman.cluster.kafka import KafkaAdmin
from elman.config.model import Config, ElmanSettings
from elman.workspace.workspace import Workspace
from tests.rigs.brokers.proxy import Api
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import lane, started

TOPIC, NEW = "events.acme.fw", "events.acme.new"


async def test_after_one_unanswered_write_changes_go_to_the_folder(clean_kafka, elman, monkeypatch):
    async with KafkaAdmin(clean_kafka.proxy.bootstrap) as admin:
        config = Config(elman=ElmanSettings(state_dir=elman.state_dir))
        workspace = Workspace(admin, config, principal="elman", node="inside")
        store = workspace.store

        async def flush(name):
            await workspace.connect()
            store.put("note", name, {"value": 1})
            await store.flush()

        await flush("before")
        assert store.shared
        monkeypatch.setattr(timings, "WRITE_STATE_S", 2)
        monkeypatch.setattr(timings, "WRITE_STATE_AGAIN_S", 600)
        held = clean_kafka.proxy.drop_request(Api.PRODUCE, close=False, times=None)
        await flush("first")
        held.end()
        await flush("second")
    assert (held.hits, store.shared) == (1, False)
    assert [record.key() for record in clean_kafka.witness.consume("_elman.state")] == [b"note:before"]
    [unsent] = elman.state_dir.glob("unsent-*.json")
    assert "note:first" in unsent.read_text() and "note:second" in unsent.read_text()


def test_a_daemon_undoes_a_cut_meanwhile_and_shares_its_state_afterwards(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.proxy.bootstrap
    elman.timings |= {"WRITE_STATE_AGAIN_S": 5}
    lane(witness, TOPIC, 5 * DAY, [0])
    started(elman)
    held = clean_kafka.proxy.drop_request(Api.PRODUCE, close=False, times=None)
    lane(witness, NEW, 2 * DAY, [0])
    wait_until(lambda: elman.audit(action="appeared", topic=NEW) and held.hits)

    witness.set_retention(TOPIC, HOUR)
    wait_until(lambda: witness.retention(TOPIC) >= 3 * DAY)
    held.end()
    wait_until(lambda: f"topic:{NEW}".encode() in {one.key() for one in witness.consume("_elman.state")})
    assert [line["outcome"] for line in elman.audit(action="correct")] == ["applied"]
