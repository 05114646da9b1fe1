import time

import pytest

from elman.audit.reading.filter import AuditFilter
from elman.state.store import STATE_TOPIC
from elman.topics.change.exempt import add_exemptions, remove_exemption
from elman.topics.errors import Invalid, NotFound
from tests.rigs.witness import DAY, HOUR
from tests.stories.desk import desk_fixture  # noqa: F401

TOPIC = "events.acme.fw"


async def test_an_exemption_ends_by_itself_and_the_policy_applies_again(desk, monkeypatch):
    await desk.kafka.topic(TOPIC, 30 * DAY)
    await add_exemptions(desk.node("b"), ["events.acme.*"], HOUR, "replay")
    result = (await desk.apply())[TOPIC]
    assert (result.state, result.reason) == ("skipped", "exempt")
    assert "by alice (events.acme.*): replay" in result.notes[0]

    later = time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: later)
    for _ in range(2):
        await desk.apply()
    assert await desk.kafka.retention(TOPIC) == 3 * DAY
    assert [line["action"] for line in desk.audit()] == ["exempt_expire", "correct"]


async def test_an_end_that_two_nodes_record_is_one_line_of_history(desk, monkeypatch):
    await add_exemptions(desk.node(), [TOPIC], HOUR, "replay")
    later = time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: later)
    added = (await desk.kafka.read_records(STATE_TOPIC, 0, 0, 1)).records
    await desk.apply("a")
    await desk.kafka.append_records(STATE_TOPIC, 0, added)  # as if its removal had not arrived
    await desk.apply("b")
    assert len(desk.audit("b")) == 1
    assert len(await desk.node("c").audit_reader.history(AuditFilter(actions=("exempt_expire",))).all()) == 1


async def test_adding_again_renews_and_removing_goes_by_pattern_or_id(desk):
    await add_exemptions(desk.node("a"), [TOPIC, "others.*"], HOUR, "first")
    (renewed,) = (await add_exemptions(desk.node("b"), [TOPIC], DAY, "second")).added
    assert [one.reason for one in await remove_exemption(desk.node("c"), "others.*")] == ["first"]
    assert await remove_exemption(desk.node("c"), renewed.id) == [renewed]
    with pytest.raises(NotFound):
        await remove_exemption(desk.node("a"), TOPIC)
    assert [(line["action"], line["outcome"]) for line in desk.audit("c")] == [
        ("exempt_remove", "applied")
    ] * 2


@pytest.mark.parametrize(
    ("pattern", "for_ms", "reason", "complaint"),
    [
        ("", HOUR, "why", "can match no topic"),
        ("a.*, b.*", HOUR, "why", "can match no topic"),
        ("a\n", HOUR, "why", "can match no topic"),
        (TOPIC, 0, "why", "up to 366d"),
        (TOPIC, 400 * DAY, "why", "up to 366d"),
        (TOPIC, HOUR, " ", "needs a reason"),
        (TOPIC, HOUR, "x" * 1001, "at most 1000"),
    ],
)
async def test_nonsense_is_refused_before_anything_is_written(desk, pattern, for_ms, reason, complaint):
    with pytest.raises(Invalid, match=complaint):
        await add_exemptions(desk.node(), [pattern], for_ms, reason)
    assert (desk.audit(), (await desk.kafka.list_topics()).topics) == ([], ())
