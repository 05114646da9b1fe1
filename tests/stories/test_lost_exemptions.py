"""An exemption that cannot be read, or whose topic is gone, does not count as none."""

import json

import pytest

from elman import timings
from elman.cluster.codes import ErrorCode, topic_error
from elman.sweep.sweeper import Sweeper
from elman.topics.change.exempt import add_exemptions
from elman.workspace.write import finish_writing
from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import by_topic, lane
from tests.stories.desk import desk_fixture, sweep  # noqa: F401

STATE = "_elman.state"
KEPT, OTHER = TOPICS = ["events.acme.kept", "events.globex.other"]
WHOLE = {
    "v": 1,
    "pattern": "events.acme.*",
    "reason": "x",
    "principal": "ann",
    "createdAtMs": 1,
    "expiresAtMs": 2**50,
}


@pytest.fixture
def witness(clean_kafka, elman):
    elman.bootstrap = clean_kafka.bootstrap
    for topic in TOPICS:
        lane(clean_kafka.witness, topic, 5 * DAY, [4 * DAY, 0])
    elman("apply", expect=0)
    return clean_kafka.witness


@pytest.mark.parametrize(
    ("entry", "held"),
    [
        (json.dumps(WHOLE | {"v": 2}), [KEPT]),
        (json.dumps(WHOLE | {"expiresAtMs": "2030-01-01"}), [KEPT]),
        (json.dumps({"v": 1, "patterns": ["events.acme.*"]}), TOPICS),
        ("not JSON", TOPICS),
    ],
    ids=["later version", "odd field", "no pattern", "junk"],
)
def test_one_that_cannot_be_understood_holds_what_it_may_cover_until_it_is_removed(
    witness, elman, entry, held
):
    witness.produce(STATE, [entry], keys=["exemption:abc123"])
    witness.set_retention(TOPICS, 30 * DAY)
    result = elman("apply", "--json", expect=3)
    assert [topic for topic in TOPICS if witness.retention(topic) == 30 * DAY] == held
    assert "exemption abc123 cannot be understood" in by_topic(result)[KEPT]["notes"][0]
    for said in (result.stderr, elman("exempt", "list").stderr, elman("doctor").stdout):
        assert "Exemption abc123 is of a version or shape" in said

    elman("exempt", "remove", "abc123", expect=0)
    elman("apply", expect=0)


@pytest.mark.parametrize("made_again", [False, True])
def test_a_state_topic_that_is_deleted_while_elman_is_down_is_restored_from_the_copy(
    witness, elman, made_again
):
    elman("exempt", "add", KEPT, "--for", "90d", "--reason", "legal hold", expect=0)
    witness.set_retention(KEPT, -1)
    witness.delete_topics(STATE)
    if made_again:
        witness.create_topic(STATE, {"cleanup.policy": "compact"})

    assert elman("apply", expect=0).stderr.count(f"{STATE} was deleted or emptied") == 1
    assert "deleted or emptied" not in elman("apply", expect=0).stderr
    assert by_topic(elman.another()("apply", "--json", expect=0))[KEPT]["reason"] == "exempt"
    assert witness.retention(KEPT) == -1


async def test_one_stale_answer_that_the_state_topic_is_unknown_drops_nothing(desk):
    await desk.kafka.topic(KEPT, 5 * DAY, [4 * DAY])
    daemon = Sweeper(node := desk.node())
    await sweep(daemon)
    await add_exemptions(desk.node("b"), [KEPT], HOUR, "replay")
    await desk.kafka.set(KEPT, -1)
    read = desk.kafka.read_records

    async def stale_once(topic, *place):
        desk.kafka.read_records = read
        raise topic_error(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, topic, "Read")

    for _ in range(2):
        desk.kafka.read_records = stale_once
        assert (await sweep(daemon))[KEPT].reason == "exempt"
    assert node.state_warnings() == []


@pytest.mark.parametrize("sweeps", [1, 2], ids=["it has only made the topic", "it has read the topic"])
async def test_a_daemon_restores_an_exemption_that_only_a_command_on_its_folder_had_seen(desk, sweeps):
    await desk.kafka.topic(KEPT, 5 * DAY, [4 * DAY])
    daemon = Sweeper(node := desk.node())
    for _ in range(sweeps):
        await sweep(daemon)
        await node.publish_changes()
    await add_exemptions(command := desk.node(), [KEPT], HOUR, "replay")
    await finish_writing(command)
    await desk.kafka.set(KEPT, -1)
    desk.kafka.delete_topic(STATE)

    assert (await sweep(daemon))[KEPT].reason == "exempt"


async def test_a_running_daemon_restores_what_is_cut_off_the_start_of_the_state_topic(desk, monkeypatch):
    monkeypatch.setattr(timings, "CHECK_TOPIC_EVERY_S", 0)
    await desk.kafka.topic(KEPT, 5 * DAY, [4 * DAY])
    daemon = Sweeper(node := desk.node())
    await add_exemptions(desk.node("b"), [KEPT], HOUR, "replay")
    for _ in range(2):
        await sweep(daemon)
    await desk.kafka.alter_configs({STATE: {"cleanup.policy": "compact,delete"}})
    assert await desk.kafka.delete_records(STATE, {0: 1}) == {0: 1}
    await sweep(daemon)
    await node.publish_changes()

    assert (await desk.apply("c"))[KEPT].reason == "exempt"
