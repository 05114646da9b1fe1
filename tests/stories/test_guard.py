"""The guard's finer points, where a real broker would add nothing."""

import pytest

from elman.cluster.model import ConfigValue
from elman.policy.retention import Retention
from elman.sweep import sweeper
from elman.sweep.notes import on_limits
from elman.topics.change.exempt import add_exemptions
from elman.workspace.describe import limits_of
from tests.rigs.witness import DAY, HOUR, MINUTE
from tests.stories.desk import OFFLINE, desk_fixture, sweep  # noqa: F401

TOPIC, OTHER = "events.acme.fw", "events.acme.dns"
THROTTLED = 89


async def a_minute_of_sweeps(daemon):
    for _ in range(6):
        results = await sweep(daemon)
    return results


async def test_a_held_topic_is_measured_once_a_minute_and_recorded_once(desk):
    await desk.kafka.topic(TOPIC, -1, [9 * DAY])
    daemon = sweeper.Sweeper(desk.node())
    await sweep(daemon)
    once = desk.kafka.calls[f"list_offsets {TOPIC}"]
    for _ in range(3):
        assert (await a_minute_of_sweeps(daemon))[TOPIC].hold == "unconfirmed"
    assert desk.kafka.calls[f"list_offsets {TOPIC}"] == 4 * once > 0
    assert desk.kafka.calls["survey_groups"] == 4
    assert len(desk.audit()) == 1


async def test_what_arrives_between_measuring_and_writing_is_respected(desk):
    third = "events.acme.web"
    for topic in (TOPIC, OTHER, third):
        await desk.kafka.topic(topic, 30 * DAY)

    async def meanwhile():
        await add_exemptions(desk.node("b"), [TOPIC], HOUR, "just in time")
        await desk.kafka.set(OTHER, 5 * DAY)

    desk.kafka.while_measuring = meanwhile
    results = await desk.apply()
    assert [results[topic].state for topic in (TOPIC, OTHER, third)] == ["skipped", "ok", "corrected"]
    assert [await desk.kafka.retention(topic) for topic in (TOPIC, OTHER)] == [30 * DAY, 5 * DAY]
    assert [line["topic"] for line in desk.audit()] == [third]


async def test_a_topic_deleted_before_it_is_measured_is_gone_and_not_held(desk):
    await desk.kafka.topic(TOPIC, 30 * DAY)

    async def delete():
        desk.kafka.delete_topic(TOPIC)

    desk.kafka.while_measuring = delete
    assert await desk.apply() == {}


async def test_a_hold_goes_on_as_one_while_its_topic_blinks(desk):
    await desk.kafka.topic(TOPIC, -1, [9 * DAY])
    for unusable, hold in (({}, "unconfirmed"), ({TOPIC: OFFLINE}, "impact_unknown"), ({}, "unconfirmed")):
        desk.kafka.unusable = unusable
        assert (await desk.apply())[TOPIC].hold == hold
    assert len(desk.audit()) == 1


async def test_a_new_topic_that_is_held_does_not_confirm_its_own_cut(desk):
    await desk.kafka.topic(TOPIC, ages=[3 * DAY - 30 * MINUTE])
    for _ in range(2):
        result = (await desk.apply())[TOPIC]
        assert (result.reason, result.hold) == ("new_topic", "unconfirmed")


@pytest.mark.parametrize("was_good", [True, False])
async def test_a_slip_on_a_held_topic_is_undone_to_the_held_value(desk, was_good):
    await desk.kafka.topic(TOPIC, 3 * DAY, [5 * DAY])
    desk.kafka.commit_offsets("siem", TOPIC, {0: 0})
    if was_good:
        await desk.apply()
    await desk.kafka.set(TOPIC, 14 * DAY)
    assert (await desk.apply())[TOPIC].hold == "unread"
    await desk.kafka.set(TOPIC, 1209600)
    await desk.apply()
    assert await desk.kafka.retention(TOPIC) == 14 * DAY
    assert (await desk.apply())[TOPIC].hold == "unread"


async def test_a_slip_that_cannot_be_measured_goes_back_to_the_last_good_retention(desk):
    await desk.kafka.topic(TOPIC, 7 * DAY)
    await desk.apply()
    await desk.kafka.set(TOPIC, 1209600)
    desk.kafka.unusable[TOPIC] = OFFLINE
    assert "could not be shown to be safe" in (await desk.apply())[TOPIC].notes[0]
    assert await desk.kafka.retention(TOPIC) == 7 * DAY


@pytest.mark.parametrize(
    ("guard", "holds"),
    [
        ("accept_loss_until=2020-01-01", ["unconfirmed", "unread"]),
        ("accept_loss_until=2999-01-01", [None, "unread"]),
        ("ignore_groups=si*", ["unconfirmed", "unconfirmed"]),
        ("unread_age=10d", ["unconfirmed", "unconfirmed"]),
        ("enabled=no", [None, None]),
    ],
)
async def test_each_guard_setting_ends_only_its_own_holds(desk, guard, holds):
    for topic in (TOPIC, OTHER):
        await desk.kafka.topic(topic, -1, [9 * DAY])
    desk.kafka.commit_offsets("siem", OTHER, {0: 0})
    results = await desk.apply(config=f"[guard]\n{guard}")
    for topic, hold in zip((TOPIC, OTHER), holds, strict=True):
        assert (results[topic].hold, await desk.kafka.retention(topic)) == (hold, -1 if hold else 3 * DAY)
        assert desk.audit(topic=topic)[0]["impact"]["records"] == 1


async def test_a_cut_that_passes_validation_and_fails_is_not_tried_at_every_sweep(desk):
    await desk.kafka.topic(TOPIC, 30 * DAY)
    desk.kafka.refusing[TOPIC] = THROTTLED
    daemon = sweeper.Sweeper(desk.node())
    assert (await a_minute_of_sweeps(daemon))[TOPIC].state == "failed"
    assert len(desk.audit(outcome="failed")) == 2
    desk.kafka.refusing.clear()
    assert (await sweep(daemon))[TOPIC].state == "corrected"


async def test_a_size_limit_is_noted_because_it_can_cut_earlier(desk):
    await desk.kafka.topic(TOPIC, 3 * DAY, config={"retention.bytes": 2**30})
    (note,) = (await desk.apply())[TOPIC].notes
    assert note.startswith("retention.bytes cuts each partition at 1")


@pytest.mark.parametrize(
    ("tiered", "local", "noted"),
    [("true", 5 * DAY, True), ("true", DAY, False), ("true", -2, False), ("false", 5 * DAY, False)],
)
def test_a_local_retention_is_noted_where_it_will_make_the_broker_refuse(tiered, local, noted):
    config = {"remote.storage.enable": tiered, "local.retention.ms": str(local)}
    limits = limits_of({key: ConfigValue(value, inherited=False) for key, value in config.items()})
    notes = on_limits(limits, Retention(3 * DAY))
    assert any("The broker will refuse 3d" in note for note in notes) == noted
