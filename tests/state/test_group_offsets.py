"""Consumer groups that Kafka has forgotten."""

import pytest

from elman import clock
from elman.cluster.model import NewTopic
from elman.state import entries, group_offsets
from elman.sweep import record
from elman.sweep.sweeper import Sweeper
from tests.rigs.witness import DAY, HOUR
from tests.stories.desk import desk_fixture, sweep  # noqa: F401

TOPIC, OTHER = "events.acme.fw", "events.acme.dns"


@pytest.fixture
async def kafka(desk):
    """With two known topics, and a group that was behind on both when it vanished."""
    for topic in (TOPIC, OTHER):
        await desk.kafka.topic(topic, 7 * DAY, [5 * DAY, 2 * HOUR])
        desk.kafka.commit_offsets("old:siem", topic, {0: 1})
    await desk.apply()
    desk.kafka.forget_group("old:siem")
    await desk.apply()
    return desk.kafka


async def remembered(desk):
    node = desk.node("elsewhere")
    await node.connect()
    return {
        topic: list(groups)
        for topic, groups in (await node.offset_tracker.survey((), persist=False)).by_topic.items()
    }


async def test_accepting_one_topic_forgets_the_vanished_group_there_alone(desk, kafka):
    for topic in (TOPIC, OTHER):
        await kafka.set(topic, 14 * DAY)
    assert (await desk.apply(topics=(TOPIC,), accept_loss=True))[TOPIC].state == "corrected"
    (lag,) = (await desk.apply())[OTHER].impact.unread_groups
    assert (lag.group, lag.unread, lag.vanished) == ("old:siem", 1, True)
    assert await remembered(desk) == {OTHER: ["old:siem"]}


async def test_a_vanished_group_is_forgotten_after_a_month_unless_it_holds_the_topic(
    desk, kafka, monkeypatch
):
    await kafka.set(TOPIC, 14 * DAY)
    monkeypatch.setattr(record, "now_ms", lambda: clock.now_ms() + group_offsets.FORGET_GROUP_AFTER_MS + DAY)
    await desk.apply()
    assert await remembered(desk) == {TOPIC: ["old:siem"]}


async def test_a_deleted_topic_takes_its_readers_along(desk, kafka):
    kafka.delete_topic(TOPIC)
    await desk.apply()
    assert await remembered(desk) == {OTHER: ["old:siem"]}


async def test_a_group_that_moves_is_not_written_until_it_stops_or_vanishes(desk):
    await desk.kafka.topic(TOPIC, 7 * DAY, [HOUR] * 9)
    node = desk.node()

    async def stored_after_a_sweep():
        await sweep(Sweeper(node))
        return node.store.get(entries.READER, f"{TOPIC}:siem")["offsets"]["0"]

    stored = []
    for offset in (1, 2, 3, 3, 4):
        desk.kafka.commit_offsets("siem", TOPIC, {0: offset})
        stored.append(await stored_after_a_sweep())
    desk.kafka.forget_group("siem")
    assert [*stored, await stored_after_a_sweep()] == [1, 1, 1, 3, 3, 4]


async def test_a_group_that_goes_back_is_written_at_once(desk):
    await desk.kafka.topic(TOPIC, 7 * DAY, [5 * DAY] * 3)
    node = desk.node()
    await node.connect()
    for offset in (3, 0):
        desk.kafka.commit_offsets("siem", TOPIC, {0: offset})
        await node.offset_tracker.survey((), persist=True)
    await node.publish_changes()
    desk.kafka.forget_group("siem")
    await desk.kafka.set(TOPIC, 14 * DAY)
    assert (await desk.apply("b"))[TOPIC].hold == "unread"


async def test_a_group_that_reads_thousands_of_topics_does_not_outgrow_a_record(desk):
    node = desk.node()
    await node.connect()
    names = [f"events.acme.{number:0230}" for number in range(4000)]
    await desk.kafka.create_topics([NewTopic(name) for name in names])
    for topic in names:
        desk.kafka.commit_offsets("depositor", topic, {0: 0})
    await node.offset_tracker.survey((), persist=True)
    await node.publish_changes()
    assert node.store.shared


@pytest.mark.parametrize("committed", [0, 99])
async def test_a_commit_outside_the_log_may_need_all_of_it(desk, committed):
    await desk.kafka.topic(TOPIC, 30 * DAY, [DAY] * 3)
    await desk.kafka.delete_records(TOPIC, {0: 1})
    desk.kafka.commit_offsets("siem", TOPIC, {0: committed})
    result = (await desk.apply())[TOPIC]
    assert (result.hold, result.impact.lags[0].unread) == ("unread", 2)
