"""Histories that look like drift, and are not. Each cut would expire records, and waits for consent."""

import pytest

from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import by_topic, lane, let_the_broker_expire, started

TOPIC, STATE = "events.acme.fw", "_elman.state"
WIDE = "[kafka]\nretention.ms_max=30d"


@pytest.fixture
def witness(clean_kafka, elman):
    elman.bootstrap = clean_kafka.bootstrap
    return clean_kafka.witness


def apply(elman, config=""):
    return by_topic(elman("apply", "--json", "-c", elman.config(config))).get(TOPIC)


def assert_held(item, because):
    assert item["hold"] == "unconfirmed"
    assert because in item["notes"][0]


def test_a_topic_that_was_made_again_between_two_sweeps(witness, elman):
    lane(witness, TOPIC, 5 * DAY, [0])
    daemon = started(elman)
    daemon.freeze()
    witness.delete_topics(TOPIC)
    lane(witness, TOPIC, -1, [90 * DAY, 0])
    daemon.thaw()
    daemon.wait_sweeps(3)

    let_the_broker_expire(witness)
    assert (witness.retention(TOPIC), witness.watermarks(TOPIC)) == (-1, (0, 2))
    assert_held(by_topic(elman("plan", "--json"))[TOPIC], "deleted and made again")


def test_a_brokers_default_that_is_raised_even_if_the_topic_then_pins_it(witness, elman):
    lane(witness, TOPIC, None, [5 * DAY, 0])
    assert apply(elman)["state"] == "ok"
    witness.set_default_retention(1, 8 * DAY)
    wait_until(lambda: witness.retention(TOPIC) == 8 * DAY)
    assert_held(apply(elman), "check the broker's default")
    witness.set_retention(TOPIC, 8 * DAY)
    assert apply(elman)["hold"] == "unconfirmed"


def test_an_excluded_topic_that_a_typo_brings_back_after_the_group_was_renamed(witness, elman):
    lane(witness, TOPIC, 5 * DAY, [4 * DAY, 0])
    apply(elman)
    assert apply(elman, f"[elman]\ngroup=renamed\nexclude={TOPIC}") is None
    witness.set_retention(TOPIC, -1)
    assert_held(apply(elman, "[elman]\ngroup=renamed\nexclude=events.acme.wf"), "outside the policy")
    assert witness.retention(TOPIC) == -1


def test_an_edit_of_optimal_that_makes_a_known_topic_look_new(witness, elman):
    lane(witness, TOPIC, None, [4 * DAY - HOUR // 2, 0])
    assert apply(elman)["state"] == "ok"
    item = apply(elman, "[kafka]\nretention.ms_optimal=4d")
    assert item["reason"] == "new_topic"
    assert_held(item, "check optimal")


def test_an_accident_to_a_held_topic_is_undone_to_the_held_value(witness, elman):
    witness.create_topic(TOPIC, {"segment.ms": 365 * DAY}, retention=-1)
    witness.produce(TOPIC, ages=[90 * DAY, 0])  # one segment, which the accident cannot expire
    assert apply(elman)["hold"] == "unconfirmed"
    witness.set_retention(TOPIC, HOUR)
    apply(elman)
    assert witness.retention(TOPIC) == -1
    assert apply(elman)["hold"] == "unconfirmed"
    assert len(elman.audit(action="hold")) == 1


def test_a_held_topic_that_is_cut_to_within_bounds_and_put_back(witness, elman):
    witness.create_topic(TOPIC, retention=-1)
    witness.produce(TOPIC, ages=[5 * DAY, 0])  # One segment, so that the broker expires neither meanwhile.
    apply(elman)
    witness.set_retention(TOPIC, 3 * DAY)
    assert apply(elman)["state"] == "ok"
    witness.set_retention(TOPIC, -1)
    assert_held(apply(elman), "put back")


@pytest.mark.parametrize(("reset_to", "target"), [("optimal", 3 * DAY), ("last_good", 7 * DAY)])
def test_reset_to_says_where_plain_drift_goes_back_to(witness, elman, reset_to, target):
    config = f"[elman]\nreset_to={reset_to}"
    lane(witness, TOPIC, 7 * DAY, [0])
    stranger = lane(witness, "events.acme.stranger", 14 * DAY, [0])
    apply(elman, config)
    for drifted in (14 * DAY, HOUR):
        witness.set_retention(TOPIC, drifted)
        assert apply(elman, config)["state"] == "corrected"
        assert witness.retentions([TOPIC, stranger]) == {TOPIC: target, stranger: 3 * DAY}


def set_through_elman(elman, retention, config=""):
    change = f"retention.ms={retention}"
    elman("topic", "config", "set", TOPIC, "--config", change, "-c", elman.config(config), expect=0)


def test_a_value_that_was_set_through_elman_and_that_the_policy_then_disallows(witness, elman):
    lane(witness, TOPIC, 5 * DAY, [4 * DAY, 0])
    apply(elman, WIDE)
    set_through_elman(elman, "20d", WIDE)
    assert_held(apply(elman), "last was in bounds at 20d")


def test_a_default_that_moves_just_after_a_reset_through_elman(witness, elman):
    lane(witness, TOPIC, 5 * DAY, [4 * DAY, 0])
    witness.create_topic("inheriting")
    apply(elman)
    elman("topic", "config", "reset", TOPIC, "retention.ms", expect=0)
    witness.set_default_retention(1, 30 * DAY)
    assert_held(apply(elman), "broker's default")


def test_a_held_topic_that_is_shortened_through_elman_with_no_loss_and_put_back(witness, elman):
    lane(witness, TOPIC, -1, [5 * DAY, 0])
    apply(elman)
    set_through_elman(elman, "7d")
    apply(elman)
    witness.set_retention(TOPIC, -1)
    assert_held(apply(elman), "put back")


def test_a_state_topic_that_is_made_again_from_an_old_backup(witness, elman):
    lane(witness, TOPIC, 5 * DAY, [4 * DAY, 0])
    apply(elman, WIDE)
    backup = {record.key(): record.value() for record in witness.consume(STATE)}
    witness.set_retention(TOPIC, 20 * DAY)
    apply(elman, WIDE)
    witness.delete_topics(STATE)
    witness.create_topic(STATE, {"cleanup.policy": "compact"})
    witness.produce(STATE, list(backup.values()), keys=list(backup))
    assert_held(apply(elman), "since the shared state was lost")
