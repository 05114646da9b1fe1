import pytest

from elman.policy.retention import UNLIMITED, Retention
from elman.policy.rules import DEFAULT_BOUNDS, LaneTopic, Policy, Rule, lane_topics, parse_lane_topic


@pytest.mark.parametrize(
    ("topic", "parts"),
    [
        ("received.acme.fw", LaneTopic("received", "acme", "fw")),
        ("events.acme.fw.eu.1", LaneTopic("events", "acme", "fw.eu.1")),
        ("others.acme", LaneTopic("others", "acme", None)),
        *((name, None) for name in ("events", "events.acme", "events..fw", "events.acme.", "others.")),
        *((name, None) for name in ("others.acme.fw", "Events.acme.fw", "my.events.acme.fw", "")),
    ],
)
def test_a_lane_topic_is_known_by_its_name(topic, parts):
    assert parse_lane_topic(topic) == parts


def test_a_lane_has_three_topics():
    assert lane_topics("acme", "fw") == ("received.acme.fw", "events.acme.fw", "others.acme")


POLICY = Policy(
    rules=(
        Rule("audit", DEFAULT_BOUNDS, ("events.acme.audit*", "billing.*")),
        Rule("acme", DEFAULT_BOUNDS, ("*.acme.*",)),
    ),
    lanes=("events", "others"),
    exclude=("events.lab.*", "billing.tmp"),
)


@pytest.mark.parametrize(
    ("topic", "rule"),
    [
        ("events.globex.fw", "default"),
        ("received.globex.fw", None),
        ("received.acme.fw", "acme"),
        ("events.acme.audit-eu", "audit"),
        ("billing.invoices", "audit"),
        ("Billing.invoices", None),
        ("billing.tmp", None),
        ("events.lab.fw", None),
        ("orders", None),
    ],
)
def test_exclude_beats_the_first_matching_rule_which_beats_the_lanes(topic, rule):
    found = POLICY.rule_for(topic)
    assert (found and found.name) == rule


@pytest.mark.parametrize(
    "topic", ["__consumer_offsets", "__transaction_state", "_elman.state", "_elman.audit"]
)
def test_no_rule_can_claim_an_internal_topic(topic):
    assert Policy(rules=(Rule("all", DEFAULT_BOUNDS, ("*",)),)).rule_for(topic) is None


def test_unlimited_is_above_the_largest_number_and_both_survive_the_round_trip():
    largest = Retention.from_kafka("9223372036854775807")
    assert Retention(0) < largest < Retention.from_kafka("-1") == UNLIMITED
    assert (largest.to_kafka(), UNLIMITED.to_kafka()) == (2**63 - 1, -1)


@pytest.mark.parametrize(
    ("retention", "cutoff"), [(Retention(400), 600), (Retention(2**62), 0), (UNLIMITED, 0)]
)
def test_a_cutoff_is_never_before_1970(retention, cutoff):
    assert retention.cutoff_ms(1000) == cutoff
