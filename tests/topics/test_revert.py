import pytest

from elman.policy.actions import Action
from elman.topics.change.exempt import add_exemptions
from elman.topics.change.revert import revert
from elman.topics.errors import Conflict, Invalid, NotFound
from tests.rigs.witness import DAY, HOUR
from tests.stories.desk import desk_fixture  # noqa: F401

TOPIC, OTHER = "events.acme.fw", "events.acme.dns"


async def corrected(desk, topic=TOPIC):
    await desk.apply()
    return desk.audit(topic=topic)[-1]["id"]


async def recorded(desk, before, after):
    node = desk.node()
    await node.connect()
    line = node.record(Action.CONFIG_SET, topic=TOPIC, before=before, after=after, outcome="applied")
    await node.audit.write([line])
    return line.id


async def test_a_topic_that_has_changed_since_is_left_and_the_others_go_back(desk):
    for topic in (TOPIC, OTHER):
        await desk.kafka.topic(topic, 30 * DAY)
    ids = [await corrected(desk, topic) for topic in (TOPIC, OTHER)]
    await desk.kafka.set(TOPIC, 5 * DAY)
    left, back = await revert(desk.node("b"), ids, HOUR)
    assert "has changed since (retention.ms is 5d)" in left.error
    assert (left.exemption, back.error, back.exemption.pattern) == (None, None, OTHER)
    await desk.apply()
    assert [await desk.kafka.retention(topic) for topic in (TOPIC, OTHER)] == [5 * DAY, 30 * DAY]


@pytest.mark.parametrize(
    ("age", "behind", "complaint"),
    [
        (DAY, False, "going back, retention.ms would expire about 1 record"),
        (HOUR, True, "going back is a cut, and consumers are behind: siem"),
    ],
)
async def test_a_revert_that_is_a_cut_is_guarded_like_one(desk, age, behind, complaint):
    await desk.kafka.topic(TOPIC, 12 * HOUR, [age])
    desk.kafka.commit_offsets("siem", TOPIC, {0: 0 if behind else 1})
    line = await corrected(desk)
    (refused,) = await revert(desk.node(), [line], HOUR)
    assert complaint in refused.error
    assert (refused.exemption, await desk.kafka.retention(TOPIC)) == (None, 3 * DAY)
    (accepted,) = await revert(desk.node(), [line], HOUR, accept_loss=True)
    assert accepted.record.impact["recordsWithinHour"] == (not behind)
    assert await desk.kafka.retention(TOPIC) == 12 * HOUR


@pytest.mark.parametrize(
    ("key", "before", "after", "loses"),
    [
        ("retention.bytes", "1000", "-1", True),
        ("retention.bytes", "1000", "2000", True),
        ("retention.bytes", "-1", "1000", False),
        ("cleanup.policy", "delete", "compact", True),
        ("cleanup.policy", "compact", "delete", True),
        ("cleanup.policy", "delete", "compact,delete", False),
    ],
)
async def test_going_back_on_other_keys_that_remove_records_needs_acceptance(desk, key, before, after, loses):
    await desk.kafka.topic(TOPIC, None, [9 * DAY] * 50, config={key: after})
    (result,) = await revert(desk.node(), [await recorded(desk, {key: before}, {key: after})], HOUR)
    assert ("--accept-loss" in (result.error or "")) == loses
    assert await desk.kafka.value(TOPIC, key) == (after if loses else before)


@pytest.mark.parametrize("changed_to", [DAY, None])
async def test_someone_elses_change_can_be_reverted_too(desk, changed_to):
    await desk.kafka.topic(TOPIC, 5 * DAY, [4 * DAY])
    await desk.apply()
    await desk.kafka.set(TOPIC, changed_to)
    (result,) = await revert(desk.node(), [await corrected(desk)], HOUR)
    assert (result.error, await desk.kafka.retention(TOPIC)) == (None, 5 * DAY)
    await desk.apply()
    assert [line["action"] for line in desk.audit()] == ["observed", "exempt_add", "revert"]


async def test_a_longer_exemption_is_not_cut_short(desk):
    await desk.kafka.topic(TOPIC, 30 * DAY)
    line = await corrected(desk)
    (longer,) = (await add_exemptions(desk.node(), [TOPIC], 7 * DAY, "audit")).added
    assert (await revert(desk.node(), [line[:6]], HOUR))[0].exemption == longer


async def test_ids_that_name_no_change_are_refused_before_any_is_reverted(desk):
    await desk.kafka.topic(TOPIC, 30 * DAY)
    await desk.kafka.topic(OTHER, -1, [9 * DAY])
    good, hold = await corrected(desk), await corrected(desk, OTHER)
    for bad, refusal, words in (
        ("no-such-id", NotFound, "no audit line has the id"),
        ("ab", Invalid, "too short"),
        (hold, Conflict, "action hold"),
        (await recorded(desk, {"retention.ms": "soon"}, {"retention.ms": "1"}), Conflict, "does not say"),
        (await recorded(desk, {}, {"retention.ms": "1"}), Conflict, "does not say"),
        (await recorded(desk, {"segment.ms": "5"}, {"segment.ms": "1"}), Invalid, "one by one"),
    ):
        with pytest.raises(refusal, match=words):
            await revert(desk.node(), [good, bad], HOUR)
    assert await desk.kafka.retention(TOPIC) == 3 * DAY
