"""A policy meets topics that it has never seen within its bounds."""

from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY
from tests.stories.checks import QUICK, assert_audit_whole, by_topic, changes, lane, let_the_broker_expire

AUDIT_RULE = "[rule:audit]\ntopics={}\nmin=30d\noptimal=90d\nmax=90d\n"


def test_a_first_start_holds_old_records_and_accepting_some_topics_releases_no_other(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    *accepted, kept = [lane(witness, f"events.acme.{name}", -1, [40 * DAY, 9 * DAY, 0]) for name in "abc"]
    inherits = lane(witness, "events.acme.inherits", None, [5 * DAY, 0])
    harmless = lane(witness, "events.acme.young", -1, [DAY, 0])

    impact = by_topic(elman("plan", "--check", "--json", expect=3))[kept]["impact"]
    assert (impact["records"], impact["unreadGroups"]) == (2, [])
    assert impact["bytes"] > 0
    daemon = elman.start(interval=QUICK)
    wait_until(lambda: daemon.metric("elman_held_topics", hold="unconfirmed") == 3)
    wait_until(lambda: witness.retention(harmless) == 3 * DAY)

    elman("apply", "--accept-loss", *accepted, expect=0)
    wait_until(lambda: [witness.watermarks(topic) for topic in accepted] == [(2, 3)] * 2)
    daemon.wait_sweeps(8)
    assert daemon.metric("elman_held_topics", hold="unconfirmed") == 1
    assert (witness.retention(kept), witness.watermarks(kept)) == (-1, (0, 3))
    assert "retention.ms" not in witness.overrides(inherits)
    assert witness.watermarks(inherits) == (0, 2)

    assert changes(elman) == {(topic, -1): 1 for topic in (*accepted, harmless)}
    (hold,) = elman.audit(topic=kept)
    assert (hold["action"], hold["hold"], hold["impact"]) == ("hold", "unconfirmed", impact)
    assert f"elman apply --accept-loss {kept}" in hold["note"]
    (cut,) = elman.audit(topic=accepted[0], action="correct")
    assert cut["impact"]["records"] == 2
    assert "Loss accepted by" in cut["note"]
    assert daemon.log.count(f"hold {kept}") == 1
    assert_audit_whole(elman, witness)


def test_a_misspelt_rule_or_a_laptop_with_no_config_expires_nothing(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    topic = lane(witness, "events.acme.audit", 90 * DAY, [80 * DAY, 20 * DAY, 0])
    legal = lane(witness, "events.legal.cases", 5 * DAY, [DAY])
    elman("apply", "-c", elman.config(AUDIT_RULE.format("events.acme.audit*")), expect=0)
    right = elman.config("[elman]\nexclude=events.legal.*\n" + AUDIT_RULE.format("events.acme.audit*"))
    elman("apply", "-c", right, expect=0)
    witness.set_retention(legal, -1)
    witness.produce(legal, ages=[0])
    shorter = "[kafka]\nretention.ms_min=1h\nretention.ms_optimal=12h\n"

    typos = elman.config(
        shorter + "[elman]\nexclude=events.leagl.*\n" + AUDIT_RULE.format("events.acme.adit*")
    )
    items = by_topic(elman("apply", "--json", "-c", typos, expect=3))
    assert [items[one]["hold"] for one in (topic, legal)] == ["unconfirmed"] * 2
    assert "it last was in bounds at 90d" in items[topic]["notes"][0]
    laptop = elman.another()
    assert by_topic(laptop("apply", "--json", topic, expect=3))[topic]["hold"] == "unconfirmed"

    let_the_broker_expire(witness)
    assert (witness.retention(topic), witness.watermarks(topic)) == (90 * DAY, (0, 3))
    assert (witness.retention(legal), witness.watermarks(legal)) == (-1, (0, 2))
    assert changes(elman) == changes(laptop) == {}
    assert_audit_whole(elman, witness)
