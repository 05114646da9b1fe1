"""Rules and commands by tenant, on a real broker."""

from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import QUICK, by_topic

ACME = ["events.acme.fw", "others.acme", "received.acme.fw"]
OTHERS = ["billing.acme.eu", "events.beta.acme.fw", "others.acme.dns"]
RULE = "[rule:paying]\ntenants=acme\nmin=10d\noptimal=20d\nmax=30d"


def test_a_tenants_rule_and_the_option_reach_its_lanes_and_nothing_else(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    witness.create_topics(ACME + OTHERS, retention=HOUR)
    elman.env["ELMAN_CONFIG"] = elman.config(RULE)

    assert list(by_topic(elman("plan", "--tenant", "acme", "--json", expect=0))) == ACME
    assert list(by_topic(elman("plan", "--tenant", "acme", "events.*", "--json", expect=0))) == ACME[:1]
    listed = by_topic(elman("topic", "list", "--tenant", "acme", "--json", expect=0))
    assert list(listed) == sorted([*ACME, "others.acme.dns"])
    assert "by tenant acme (elman.conf:2)" in elman("explain", "others.acme", expect=0).stdout
    assert "topics=others.*.* would" in elman("explain", "others.acme.dns", expect=0).stdout

    assert "no managed topic is of tenant acne" in elman("apply", "--tenant", "acne", expect=0).stderr
    assert "is no tenant's name" in elman("apply", "--tenant", "", expect=2).stderr
    assert "left out by --tenant" in elman("apply", "--tenant", "beta", "others.acme", expect=0).stderr
    assert set(witness.retentions(ACME + OTHERS).values()) == {HOUR}

    elman("apply", "--tenant", "acme", expect=0)
    expected = dict.fromkeys(ACME, 20 * DAY) | dict.fromkeys(OTHERS, HOUR)
    wait_until(lambda: witness.retentions(ACME + OTHERS) == expected)


def test_a_report_judges_a_tenant_by_the_rule_that_the_leader_stored(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    witness.create_topic("others.acme", retention=20 * DAY)
    witness.create_topic("others.beta", retention=3 * DAY)
    daemon = elman.start("-c", elman.config(RULE), interval=QUICK).wait_ready()
    wait_until(lambda: elman.audit(action="start"))
    daemon.wait_sweeps(3).stop()

    # This host has no config, so the bounds can come only from what the leader has stored.
    items = by_topic(elman.another()("report", "--json"))
    assert {topic: item["timeline"][-1]["maxMs"] for topic, item in items.items()} == {
        "others.acme": 30 * DAY,
        "others.beta": 7 * DAY,
    }
