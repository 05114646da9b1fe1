from dataclasses import replace

import pytest

from elman.cluster.errors import KafkaError
from elman.cluster.model import NewTopic
from elman.policy.retention import Retention
from elman.policy.rules import DEFAULT_BOUNDS, Bounds, Policy, Rule
from elman.topics.change.create import create_topic
from elman.topics.change.exempt import ExemptionRequest
from elman.topics.errors import Conflict, Invalid
from elman.topics.lanes import Lane, create_lane, list_lanes
from tests.rigs.witness import DAY, HOUR
from tests.topics.rigs import audited


async def test_a_lane_is_born_with_each_rules_optimal_and_existing_topics_are_kept(live, kafka, tenant):
    rule = Rule("raw", Bounds(Retention(DAY), Retention(2 * DAY), Retention(7 * DAY)), ("received.*",))
    live.config = replace(live.config, policy=Policy(rules=(rule,)))
    others = kafka.witness.create_topic(f"others.{tenant}", retention=5 * DAY)
    made = await create_lane(live, tenant, "fw.v2")

    names = received, events, _ = f"received.{tenant}.fw.v2", f"events.{tenant}.fw.v2", others
    assert [item.created for item in made.items] == [True, True, False]
    assert kafka.witness.retentions(names) == {received: 2 * DAY, events: 3 * DAY, others: 5 * DAY}
    assert [len(kafka.witness.layout(name)) for name in names] == [6, 6, 1]
    assert all(item.existed for item in (await create_lane(live, tenant, "fw.v2")).items)
    assert [line["topic"] for line in audited(live, action="topic_create")] == [received, events]
    assert await list_lanes(live, tenant=tenant) == [Lane(tenant, "fw.v2", names, ())]


async def test_in_clamp_mode_a_lane_inherits_its_retention(fake):
    fake.config = replace(fake.config, policy=Policy(Rule("default", replace(DEFAULT_BOUNDS, optimal=None))))
    assert [(item.created, item.config) for item in (await create_lane(fake, "a", "b")).items] == [
        (True, {})
    ] * 3


@pytest.mark.parametrize(
    ("tenant", "stream"), [("a.b", "c"), ("", "c"), ("a", ""), ("a", "*"), ("a", "c" * 240)]
)
async def test_a_lane_with_a_bad_name_creates_nothing(fake, tenant, stream):
    with pytest.raises(Invalid):
        await create_lane(fake, tenant, stream)
    assert (await fake.admin.list_topics()).topics == ()


async def test_a_topic_is_created_once_and_outside_the_bounds_only_with_an_exemption(live, kafka, tenant):
    topic = NewTopic(f"events.{tenant}.fw", 2, config={"retention.ms": "30d"})
    with pytest.raises(Conflict, match="--exempt-for 48h"):
        await create_topic(live, topic)
    with pytest.raises(KafkaError, match="INVALID_REPLICATION_FACTOR"):
        await create_topic(
            live, replace(topic, replication_factor=3), exemption_request=ExemptionRequest(HOUR)
        )
    assert (topic.name in kafka.witness.topics(), audited(live)) == (False, [])

    await create_topic(live, topic, exemption_request=ExemptionRequest(HOUR))
    assert kafka.witness.retention(topic.name) == 30 * DAY
    assert [line["action"] for line in audited(live)] == ["exempt_add", "topic_create"]
    with pytest.raises(Conflict, match="TOPIC_ALREADY_EXISTS"):
        await create_topic(live, topic)
