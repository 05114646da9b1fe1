"""What a last good retention vouches for, and when it stops."""

import pytest

from elman.state import entries
from tests.rigs.witness import DAY
from tests.stories.desk import desk_fixture  # noqa: F401

TOPIC = "events.acme.fw"


@pytest.fixture
async def kafka(desk):
    await desk.kafka.topic(TOPIC, 7 * DAY, [5 * DAY])
    await desk.apply()
    return desk.kafka


async def hold_of_a_raise(desk):
    await desk.kafka.set(TOPIC, 90 * DAY)
    return (await desk.apply("b"))[TOPIC].hold


async def test_another_node_corrects_a_known_topic_unasked(desk, kafka):
    assert await hold_of_a_raise(desk) is None
    assert await kafka.retention(TOPIC) == 3 * DAY


async def test_a_topic_that_was_out_of_the_policy_comes_back_as_a_stranger(desk, kafka):
    await desk.apply(config="[elman]\nexclude=events.acme.*")
    assert await hold_of_a_raise(desk) == "unconfirmed"


async def test_a_sweep_of_other_topics_or_by_another_group_forgets_nothing(desk, kafka):
    await desk.apply("receiver", "[elman]\nlanes=received\ngroup=receivers")
    await desk.apply(topics=("received.*",))
    assert await hold_of_a_raise(desk) is None


async def test_a_deleted_topic_does_not_vouch_for_its_namesake(desk, kafka):
    kafka.delete_topic(TOPIC)
    await desk.apply()
    await kafka.topic(TOPIC, -1, [9 * DAY])
    assert await hold_of_a_raise(desk) == "unconfirmed"


async def test_a_retention_that_kafka_ignored_vouches_for_nothing(desk, kafka):
    await kafka.set(TOPIC, "compact", "cleanup.policy")
    await desk.apply()
    await kafka.set(TOPIC, "delete", "cleanup.policy")
    assert await hold_of_a_raise(desk) == "unconfirmed"


@pytest.mark.parametrize("entry", [{"lastGoodMs": "soon"}, {"lastGoodMs": 1e999}, {"replaced": {}}])
async def test_an_entry_that_cannot_be_understood_errs_towards_holding(desk, kafka, entry):
    node = desk.node()
    await node.connect()
    node.store.put(entries.TOPIC, TOPIC, entry)
    await node.publish_changes()
    assert await hold_of_a_raise(desk) == "unconfirmed"
