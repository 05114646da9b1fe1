"""The shared state, while its topic is deleted, made anew, offline or denied."""

import asyncio

import pytest

from elman.cluster.model import Record
from elman.state.store import STATE_TOPIC
from elman.storage.folder import StateError
from elman.topics.change.exempt import add_exemptions
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import complaints, lane, started
from tests.stories.desk import DENIED, OFFLINE, desk_fixture  # noqa: F401

TOPIC = "events.acme.fw"


async def connected(node):
    await node.connect()
    return node


async def put(node, name, value):
    await node.connect()
    node.store.put("note", name, value and {"value": value})
    await node.publish_changes()


async def seen(node):
    store = (await connected(node)).store
    return {name: store.get("note", name)["value"] for name in store.names("note")}


async def test_reading_creates_nothing_and_writing_is_only_on_change(desk, tmp_path):
    assert await seen(desk.node()) == {}
    assert ((await desk.kafka.list_topics()).topics, (tmp_path / "a").exists()) == ((), False)
    await desk.kafka.topic(TOPIC, 7 * DAY, [0])
    desk.kafka.commit_offsets("siem", TOPIC, {0: 1})
    for name in "aab":
        await desk.apply(name)
    assert (await desk.kafka.read_records(STATE_TOPIC, 0, 0, 10)).end_offset == 3  # with the first start


async def test_a_save_of_the_copy_that_a_stop_cuts_short_is_made_up_for(desk):
    daemon = await connected(desk.node())
    daemon.store.put("note", "last", {"value": 1})
    await daemon.store.flush()
    async with daemon.folder.task_lock:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(daemon.store.save_copy(), 0.05)
    await daemon.publish_changes()

    desk.kafka.delete_topic(STATE_TOPIC)
    assert await seen(desk.node()) == {"last": 1}


@pytest.mark.parametrize("written_since", [1, 2, 5])
async def test_a_topic_made_anew_is_read_from_its_start_however_far_it_has_grown(desk, written_since):
    daemon = desk.node()
    for name in ("old-1", "old-2"):
        await put(daemon, name, 1)
    assert len(await seen(daemon)) == 2
    desk.kafka.delete_topic(STATE_TOPIC)
    for number in range(written_since):
        await put(desk.node("b"), f"new-{number}", 1)
    assert set(await seen(daemon)) == {
        "old-1",
        "old-2",
        *(f"new-{number}" for number in range(written_since)),
    }


async def test_while_the_topic_is_offline_cuts_wait_and_lengthening_goes_on_from_the_copy(desk):
    short = await desk.kafka.topic("events.acme.short", 7 * DAY, [5 * DAY])
    exempt = await desk.kafka.topic("events.acme.exempt", HOUR)
    await desk.kafka.topic(TOPIC, 7 * DAY, [5 * DAY])
    desk.kafka.commit_offsets("siem", short, {0: 0})
    await add_exemptions(desk.node("b"), [exempt], HOUR, "a drill")
    await desk.apply()
    await desk.kafka.set(TOPIC, 30 * DAY)
    await desk.kafka.set(short, HOUR)

    desk.kafka.unusable[STATE_TOPIC] = OFFLINE
    for _ in range(2):
        assert (await desk.apply())[TOPIC].hold == "impact_unknown"
    assert [await desk.kafka.retention(one) for one in (TOPIC, short, exempt)] == [30 * DAY, 7 * DAY, HOUR]
    desk.kafka.unusable.clear()
    assert (await desk.apply())[TOPIC].state == "corrected"
    assert [line["action"] for line in desk.audit()] == ["observed", "correct", "observed", "hold", "correct"]


async def test_what_was_remembered_from_an_old_copy_never_replaces_what_the_topic_knows(desk):
    """Or the laptop would vouch for 7d, and its next run would cut the topic as plain drift."""
    await desk.kafka.topic(TOPIC, 7 * DAY, [5 * DAY])
    await desk.apply("laptop")
    await desk.kafka.set(TOPIC, 90 * DAY)
    await desk.apply("server", "[kafka]\nretention.ms_max=90d")
    desk.kafka.unusable[STATE_TOPIC] = OFFLINE
    await desk.apply("laptop")
    desk.kafka.unusable.clear()
    assert (await desk.apply("laptop"))[TOPIC].hold == "unconfirmed"
    assert await desk.kafka.retention(TOPIC) == 90 * DAY


@pytest.mark.parametrize("trouble", [OFFLINE, DENIED])
async def test_changes_wait_in_the_folder_until_the_topic_takes_them(desk, trouble):
    await put(desk.node(), "dropped", 1)
    desk.kafka.unusable[STATE_TOPIC] = trouble
    for name, value in (("added", 2), ("dropped", None)):
        await put(node := desk.node(), name, value)
    assert (node.store.shared, node.store.denied) == (False, trouble == DENIED)
    assert await seen(desk.node()) == {"added": 2}
    desk.kafka.unusable.clear()
    assert await seen(desk.node("b")) == {"dropped": 1}
    await (await connected(node := desk.node())).publish_changes()
    assert (node.store.shared, await seen(desk.node("b"))) == (True, {"added": 2})


async def test_a_wrong_cleanup_policy_is_mended_although_nothing_is_written(desk):
    await put(desk.node(), "one", 1)
    await desk.kafka.set(STATE_TOPIC, "delete", "cleanup.policy")
    await desk.apply()
    assert await desk.kafka.value(STATE_TOPIC, "cleanup.policy") == "compact"


async def test_foreign_records_are_skipped_with_one_warning(desk, caplog):
    await put(desk.node(), "one", 1)
    junk = [b"\xff", b"[]", b"{}", b"[" * 100_000] * 50
    await desk.kafka.append_records(STATE_TOPIC, 0, [Record(b"note:%d" % n, v) for n, v in enumerate(junk)])
    assert await seen(desk.node()) == {"one": 1}
    assert len(caplog.records) == 1


async def test_damaged_unsent_changes_stop_elman_with_the_files_name(desk, tmp_path):
    await put(desk.node(), "one", 1)
    (tmp_path / "a" / "unsent-in-memory.json").write_text('{"v": 1, "entr')
    with pytest.raises(StateError, match=r"unsent-in-memory\.json is damaged"):
        await desk.apply()


def test_losing_the_topic_to_a_namesake_is_said_and_mended_and_expires_nothing(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.proxy.bootstrap
    topic = lane(witness, TOPIC, 7 * DAY, [5 * DAY, 0])
    daemon = started(elman)
    elman("exempt", "add", topic, "--for", "1h", "--reason", "replay", expect=0)
    witness.set_retention(topic, 30 * DAY)
    wait_until(lambda: daemon.metric("elman_exemptions") == 1)

    clean_kafka.proxy.cut()
    witness.delete_topics(STATE_TOPIC)
    witness.create_topic(STATE_TOPIC)  # as any client does by asking for it
    clean_kafka.proxy.restore()
    wait_until(lambda: witness.config(STATE_TOPIC)["cleanup.policy"] == "compact")
    wait_until(lambda: any(b"replay" in one.value() for one in witness.consume(STATE_TOPIC)))
    elman("exempt", "remove", topic, expect=0)
    wait_until(lambda: daemon.metric("elman_held_topics", hold="unconfirmed") == 1)
    assert sum("was deleted or emptied" in line for line in complaints(daemon)) == 1
    assert (witness.retention(topic), witness.watermarks(topic)) == (30 * DAY, (0, 2))
