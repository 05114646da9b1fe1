"""A change that fails takes its exemption with it, unless it may have been made."""

import pytest

from elman import timings
from elman.clock import now_ms
from elman.cluster.errors import KafkaError
from elman.cluster.model import NewTopic
from elman.topics.change.configs.preview import preview_configs
from elman.topics.change.configs.write import change_configs
from elman.topics.change.create import create_topics
from elman.topics.change.exempt import ExemptionRequest, add_exemptions
from elman.topics.change.revert import revert
from tests.rigs.witness import DAY, HOUR
from tests.stories.desk import DENIED, desk_fixture  # noqa: F401

TOPIC = "events.acme.fw"
NO_ANSWER = KafkaError("TIMED_OUT", "the broker did not answer", temporary=True, sent=True)


async def in_force(desk):
    await (other := desk.node("b")).connect()
    return [one.reason for one in other.exemptions.active(now_ms())]


async def set_60_days(desk):
    plan = await preview_configs(
        node := desk.node(), [TOPIC], {"retention.ms": "60d"}, exemption_request=ExemptionRequest(DAY, "new")
    )
    return (await change_configs(node, plan)).items[0].to_json()


async def test_a_refused_change_gives_back_the_exemption_that_it_replaced(desk):
    await desk.kafka.topic(TOPIC, 3 * DAY)
    await add_exemptions(desk.node(), [TOPIC], HOUR, "earlier")
    desk.kafka.refusing[TOPIC] = DENIED
    item = await set_60_days(desk)
    assert (bool(item["error"]), item["exempted"], await in_force(desk)) == (True, False, ["earlier"])
    assert "In force again" in desk.audit(action="exempt_remove")[0]["note"]


async def test_an_unanswered_change_keeps_its_exemption_and_says_so(desk, monkeypatch):
    await desk.kafka.topic(TOPIC, 3 * DAY)

    async def unanswered(changes, *, validate_only=False):
        return dict.fromkeys(changes, None if validate_only else NO_ANSWER)

    monkeypatch.setattr(desk.kafka, "alter_configs", unanswered)
    monkeypatch.setattr(timings, "READ_BACK_S", 0)
    item = await set_60_days(desk)
    assert (item["exempted"], await in_force(desk)) == (True, ["new"])
    assert "its exemption stays" in item["error"]


@pytest.mark.parametrize(
    ("error", "left"), [(KafkaError("POLICY_VIOLATION", "no"), []), (NO_ANSWER, ["new"])]
)
async def test_a_creation_that_fails(desk, monkeypatch, error, left):
    create = desk.kafka.create_topics

    async def failing(topics, *, validate_only=False):
        fails = topics[0].name == TOPIC and not validate_only
        return {TOPIC: error} if fails else await create(topics, validate_only=validate_only)

    monkeypatch.setattr(desk.kafka, "create_topics", failing)
    (made,) = await create_topics(
        desk.node(),
        [NewTopic(TOPIC, config={"retention.ms": "60d"})],
        exemption_request=ExemptionRequest(DAY, "new"),
    )
    assert (made.to_json()["exempted"], await in_force(desk)) == (bool(left), left)


async def test_a_revert_that_is_refused(desk):
    await desk.kafka.topic(TOPIC, 30 * DAY)
    await desk.apply()
    desk.kafka.refusing[TOPIC] = DENIED
    (result,) = await revert(desk.node(), [desk.audit(action="correct")[0]["id"]], DAY)
    assert (bool(result.error), result.exemption, await in_force(desk)) == (True, None, [])
