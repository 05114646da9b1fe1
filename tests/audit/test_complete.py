"""The history has every change that elman has seen, and no change that did not happen."""

import random
from itertools import pairwise

import pytest

from elman import AuditedAdmin
from elman.sweep.sweeper import Sweeper
from elman.topics.change.exempt import add_exemptions
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import assert_audit_whole, started
from tests.stories.desk import OFFLINE, desk_fixture, sweep  # noqa: F401
from tests.topics.rigs import change


def steps(lines, key="retention.ms"):
    changes = [line for line in lines if key in line["before"] and key in line["after"]]
    return [(line["action"], line["before"][key], line["after"][key]) for line in changes]


def test_a_topics_whole_life_is_in_its_history_also_while_a_pattern_exempts_it(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    for name in ("events.acme.old", "events.acme.fw-suffix", "others.globex"):
        witness.create_topic(name, retention=3 * DAY)
    started(elman)
    assert (len(elman.audit(action="start")), elman.audit()) == (1, [])

    topic = witness.create_topic("events.acme.fw", {"segment.ms": HOUR}, retention=6 * DAY)
    wait_until(lambda: elman.audit(action="appeared"))
    elman("exempt", "add", "events.acme.*", "--for", "1h", "--reason", "replay", expect=0)
    elman("exempt", "add", "*.globex.*", "--for", "1h", "--reason", "not acme's", expect=0)
    for number, ms in enumerate((60 * DAY, HOUR, 2 * DAY), 1):
        witness.set_retention(topic, ms)
        wait_until(lambda number=number: len(elman.audit(action="observed")) == number)
    witness.set_config(
        topic, {"retention.bytes": 4096, "cleanup.policy": "compact,delete", "segment.ms": None}
    )
    wait_until(lambda: len(elman.audit(action="observed")) == 4)
    witness.delete_topics(topic)
    wait_until(lambda: elman.audit(action="deleted"))
    assert_audit_whole(elman, witness)

    laptop = elman.another()
    lines = laptop("audit", "list", "--topic", topic, "--json", expect=0).json["items"]
    assert [line["action"] for line in lines] == ["appeared", "exempt_add", *["observed"] * 4, "deleted"]
    assert (lines[0]["reason"], lines[0]["after"]) == (
        "new",
        {"retention.ms": "518400000", "segment.ms": "3600000"},
    )
    values = [str(ms) for ms in (6 * DAY, 60 * DAY, HOUR, 2 * DAY)]
    assert steps(lines) == [("observed", *pair) for pair in pairwise(values)]
    assert "It is below the minimum of 1d. Exemption " in lines[3]["note"]
    assert (lines[5]["before"], lines[5]["after"]) == (
        {"retention.bytes": "-1", "cleanup.policy": "delete", "segment.ms": "3600000"},
        {"retention.bytes": "4096", "cleanup.policy": "compact,delete", "segment.ms": "604800000"},
    )
    assert {line["principal"] for line in lines if line["action"] != "exempt_add"} == {None}
    assert laptop("audit", "list", "--tenant", "acme", "--json", expect=0).json["items"] == lines


def test_brokers_with_different_defaults_cause_no_line_when_another_one_answers(clean_kafka3, elman):
    witness, topic = clean_kafka3.witness, clean_kafka3.witness.create_topic("others.acme", retention=3 * DAY)
    witness.set_default(2, "log.roll.ms", HOUR)
    for broker in (*clean_kafka3.ids, 1):
        elman("apply", "-b", clean_kafka3.address(broker), expect=0)
    assert elman.audit() == []
    witness.set_config(topic, {"segment.ms": DAY})
    witness.catch_up(clean_kafka3.ids)
    elman("apply", "-b", clean_kafka3.bootstrap, expect=0)
    assert steps(elman.audit(), "segment.ms") == [("observed", "varies", str(DAY))]


async def test_a_change_is_recorded_before_its_correction_or_its_hold(desk):
    cut = await desk.kafka.topic("events.acme.cut", 3 * DAY)
    held = await desk.kafka.topic("events.acme.held", 3 * DAY, ages=[2 * DAY, 0])
    desk.kafka.commit_offsets("siem", held, {0: 0})
    await desk.apply()
    await desk.kafka.set(cut, HOUR)
    await desk.kafka.set(cut, 4096, "retention.bytes")
    await desk.kafka.set(held, -1)
    await desk.apply()
    await desk.apply()
    three_days, hour = str(3 * DAY), str(HOUR)
    assert steps(desk.audit(topic=cut)) == [("observed", three_days, hour), ("correct", hour, three_days)]
    assert steps(desk.audit(topic=cut), "retention.bytes") == [("observed", "-1", "4096")]
    assert steps(desk.audit(topic=held)) == [("observed", three_days, "-1"), ("hold", "-1", three_days)]


async def test_elmans_own_changes_are_nobody_elses(desk):
    topic = await desk.kafka.topic("events.acme.fw", 3 * DAY, ages=[2 * DAY, 0])
    await desk.apply()
    for edit in ({"segment.ms": "1h", "retention.ms": "5d"}, {"segment.ms": None}):
        await change(desk.node("laptop"), topic, edit)
        await desk.apply()
    assert desk.audit() == []

    await change(desk.node("laptop"), topic, {"retention.ms": None})
    await desk.kafka.set(topic, 6 * DAY)  # before any sweep has read what the topic inherits
    await desk.apply()
    assert steps(desk.audit()) == [("observed", None, str(6 * DAY))]


async def test_a_topic_made_again_under_its_name_was_deleted_and_has_appeared(desk):
    topic = await desk.kafka.topic("events.acme.fw", 3 * DAY, config={"cleanup.policy": "compact"})
    await desk.apply()
    await desk.apply()
    desk.kafka.delete_topic(topic)
    await desk.kafka.topic(topic, 30 * DAY)
    await desk.apply()
    await desk.apply()
    lines = sorted(desk.audit(), key=lambda line: line["atMs"])
    assert [(line["action"], line["reason"]) for line in lines] == [
        ("deleted", None),
        ("appeared", "new"),
        ("correct", "above_max"),
    ]
    assert lines[1]["after"] == {"retention.ms": str(30 * DAY)}


async def test_unmanaged_topics_get_no_line_and_one_that_the_policy_takes_is_not_called_new(desk):
    await desk.kafka.topic("events.acme.fw", 3 * DAY)
    for name in ("orders", "invoices"):
        await desk.kafka.topic(name, 3 * DAY)
    await desk.apply()
    await change(desk.node("laptop"), "invoices", {"retention.ms": "4d"})
    await desk.kafka.set("orders", 5 * DAY)
    desk.kafka.delete_topic("invoices")
    await desk.apply()
    assert desk.audit() == []
    await desk.apply(config="[rule:shop]\ntopics=orders\n")
    assert [(line["action"], line["reason"]) for line in desk.audit()] == [("appeared", "first_seen")]


async def test_a_change_that_is_seen_while_the_state_is_offline_is_recorded_once(desk):
    topic = await desk.kafka.topic("events.acme.fw", 3 * DAY)
    sweeper = Sweeper(desk.node())
    await sweep(sweeper)
    desk.kafka.unusable["_elman.state"] = OFFLINE
    await desk.kafka.set(topic, 5 * DAY)
    await sweep(sweeper)
    desk.kafka.unusable.clear()
    await sweep(sweeper)
    await sweep(sweeper)
    assert steps(desk.audit()) == [("observed", str(3 * DAY), str(5 * DAY))]


@pytest.mark.parametrize("seed", range(8))
async def test_each_line_begins_where_the_one_before_it_ended_whichever_node_sweeps(desk, seed):
    chance, topic = random.Random(seed), await desk.kafka.topic("events.acme.fw", 3 * DAY, ages=[2 * DAY, 0])
    await desk.apply()
    seen = [str(3 * DAY)]
    for _ in range(25):
        node = chance.choice("ab")
        if (roll := chance.random()) < 0.1:
            await add_exemptions(desk.node(node), ["events.*"], 1, "a moment")
        elif roll < 0.3:
            desk.kafka.commit_offsets("siem", topic, {0: chance.choice((0, 2))})
        else:
            await desk.kafka.set(topic, chance.choice((HOUR, 2 * DAY, 6 * DAY, 60 * DAY, -1)))
        seen.append(await desk.kafka.value(topic))
        await desk.apply(node)
        seen.append(await desk.kafka.value(topic))
    lines = sorted(desk.audit("a", topic=topic) + desk.audit("b", topic=topic), key=lambda line: line["atMs"])
    recorded = [(before, after) for action, before, after in steps(lines) if action != "hold"]
    assert sorted(recorded) == sorted(pair for pair in pairwise(seen) if pair[0] != pair[1])


async def test_a_lane_that_elman_has_made_does_not_also_appear(desk):
    await desk.apply()
    await AuditedAdmin(desk.kafka, state_dir=desk.node("laptop").folder.path).create_lane("acme", "fw")
    await desk.apply()
    await desk.kafka.set("others.acme", 5 * DAY)
    await desk.apply()
    assert [line["action"] for line in desk.audit()] == ["observed"]
